"""One batch of rows into a queue, or a preview of that. Files, diagrams and uploads all end here."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo

from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.intake.combining import combine
from maestro_queues.intake.reading import Entry, ImportContext
from maestro_queues.intake.report import Rejection, Report, Skip
from maestro_queues.intake.secrets import secret_warnings
from maestro_queues.intake.source_item import ItemMaker, origin_of, rows_of
from maestro_queues.project.settings import IntakeSettings
from maestro_queues.queues.add import MAX_BATCH, BatchTooLarge, add_items, check_item
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.references import DuplicateReference, duplicate, held
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction

_RUN_OF_DUPLICATES = Sentence("their references are already in the queue.")

Refusals = dict[int, MaestroError]
"""By position among the batch's items."""


def to_item(value: object, queue: Queue, zone: tzinfo, settings: IntakeSettings | None = None) -> NewItem:
    """One source item in any of its three forms. Raises Invalid with the reason.

    With `settings` it is a row of a source, whose text the schema converts. Without, its payload is taken as given.
    """
    context = (
        ImportContext(settings=IntakeSettings(), zone=zone)
        if settings is None
        else ImportContext.for_queue(queue, settings, zone)
    )
    return ItemMaker(context, from_program=True).make(value)


def to_entries(
    values: Sequence[object], queue: Queue, zone: tzinfo, settings: IntakeSettings | None = None, first_row: int = 1
) -> list[Entry]:
    context = ImportContext.for_queue(queue, settings or IntakeSettings(), zone)
    maker = ItemMaker(context, from_program=True)
    maker.survey(enumerate(values, first_row))
    candidates = [
        maker.candidate(value, *origin_of(value, position), rows_of(value))
        for position, value in enumerate(values, first_row)
    ]
    return list(combine(candidates, context))


def feed(
    tx: Transaction,
    queue: Queue,
    values: Sequence[object],
    *,
    zone: tzinfo,
    all_or_nothing: bool = False,
    first_row: int = 1,
    settings: IntakeSettings | None = None,
) -> Report:
    """Add one batch of source items in the caller's transaction."""
    if all_or_nothing:
        check_all_or_nothing(len(values))
    return store(tx, queue, to_entries(values, queue, zone, settings, first_row), all_or_nothing=all_or_nothing)


def check_all_or_nothing(count: int) -> None:
    if count > MAX_BATCH:
        raise BatchTooLarge(
            f"All-or-nothing takes at most {MAX_BATCH:,} rows, and this source has {count:,}. "
            "Split it, or commit per item."
        )


def store(tx: Transaction, queue: Queue, entries: Sequence[Entry], *, all_or_nothing: bool) -> Report:
    items = _items(entries)
    if all_or_nothing and len(items) < len(entries):
        return Preview(queue).of(tx, entries, all_or_nothing=True)
    return _report(entries, dict(add_items(tx, queue, items, all_or_nothing=all_or_nothing).refused), all_or_nothing)


class Preview:
    """Reports what storing each batch in turn would, and only reads."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._taken: set[str] = set()

    def of(self, tx: Transaction, entries: Sequence[Entry], *, all_or_nothing: bool) -> Report:
        refusals: Refusals = {}
        references: dict[int, str] = {}
        for index, item in enumerate(_items(entries)):
            try:
                references[index] = check_item(self._queue, item).reference or ""
            except Invalid as error:
                refusals[index] = error.with_traceback(None)
        if self._queue.policy.unique_reference != "off":
            stored = held(tx, self._queue, references.values())
            for index, reference in references.items():
                if reference in stored or reference in self._taken:
                    refusals[index] = duplicate(reference)
                else:
                    self._taken.add(reference)
        return _report(entries, refusals, all_or_nothing)


def _items(entries: Sequence[Entry]) -> list[NewItem]:
    return [entry.item for entry in entries if not isinstance(entry.item, str)]


def _report(entries: Sequence[Entry], refusals: Refusals, all_or_nothing: bool) -> Report:
    rejected: list[Rejection] = []
    skipped: list[Skip] = []
    index = added = grouped = duplicates = 0
    for entry in entries:
        if isinstance(entry.item, str):
            refusal: MaestroError | str | None = entry.item
        else:
            refusal, index = refusals.get(index), index + 1
        if refusal is None:
            added, grouped = added + 1, grouped + len(entry.more)
        # All-or-nothing has no skipping: a duplicate is a row that failed.
        elif all_or_nothing or not isinstance(refusal, DuplicateReference):
            rejected += (Rejection(row=row, reason=public(refusal), file=entry.file) for row in entry.rows)
        else:
            duplicates += len(entry.rows)
            for row in entry.rows:
                _skip(skipped, row, entry.file, refusal)
    spoiled = all_or_nothing and bool(rejected)
    return Report(
        read=added + grouped + duplicates + len(rejected),
        added=0 if spoiled else added,
        grouped=0 if spoiled else grouped,
        duplicates=duplicates,
        rejected=tuple(rejected),
        skipped=tuple(skipped),
        warnings=secret_warnings(item.specific_data for item in _items(entries)),
    )


def _skip(skipped: list[Skip], row: int, file: str | None, refusal: DuplicateReference) -> None:
    if skipped and (skipped[-1].file, skipped[-1].last_row) == (file, row - 1):
        skipped[-1] = replace(skipped[-1], last_row=row, reason=_RUN_OF_DUPLICATES)
    else:
        skipped.append(Skip(row=row, last_row=row, reason=public(refusal), file=file))
