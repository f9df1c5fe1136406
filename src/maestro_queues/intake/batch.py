"""One batch of rows into a queue, or a preview of that. Files, diagrams and uploads all end here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from typing import Any

from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.intake.combining import combine
from maestro_queues.intake.reading import Entry, ImportContext, intake_settings
from maestro_queues.intake.report import Rejection, Report, Skip
from maestro_queues.intake.secrets import secret_warnings
from maestro_queues.intake.source_item import ItemMaker, origin_of, rows_of
from maestro_queues.intake.text_values import TextValues
from maestro_queues.project.folder import Project
from maestro_queues.project.settings import IntakeSettings
from maestro_queues.queues.add import MAX_BATCH, BatchTooLarge, add_items, check_item
from maestro_queues.queues.duplicates import FirstAdded, duplicate, first_added
from maestro_queues.queues.fingerprints import fingerprint
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.references import DuplicateReference, held
from maestro_queues.sentences import Sentence, joined, public
from maestro_queues.store.transaction import Transaction

_RUN_OF_DUPLICATES = Sentence("their references are already in the queue.")
_RUN_OF_REMOVED = Sentence(
    "their references are held by items that retention has removed. "
    "To add one again, release it with: maestro-queues queues release QUEUE REFERENCE"
)
_IF_CHANGED = Sentence("If this source's rows change by design, use --changed-duplicates skip (changed_duplicates).")

Refusals = dict[int, MaestroError]
"""By position among the batch's items."""


def to_item(
    value: object, queue: Queue, zone: tzinfo, settings: IntakeSettings | None = None, now: datetime | None = None
) -> NewItem:
    """One source item in any of its three forms. Raises Invalid with the reason.

    Its text is read as the schema's types, as that of a list of one would be.
    """
    maker = ItemMaker(ImportContext.for_queue(queue, settings or IntakeSettings(), zone, now), from_program=True)
    maker.survey([(1, value)])
    return maker.make(value)


def typed_payloads(project: Project, queue: Queue) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """For a payload that comes apart from a source item: the same reading of its text."""
    context = ImportContext.for_queue(queue, intake_settings(project, queue.name), project.zone)
    return lambda payload: TextValues.of_payload(context, from_program=True).alone(payload)


def typed_correction(queue: Queue, payload: dict[str, Any]) -> dict[str, Any]:
    """An action knows no project, so it has no time zone to give a time that lacks one."""
    context = ImportContext.for_queue(queue, IntakeSettings(), UTC)
    kinds = {each.name: each.kind for each in context.fields if each.kind in ("number", "integer", "boolean", "date")}
    return TextValues(kinds, context, from_program=True).alone(payload)


def to_entries(
    values: Sequence[object],
    queue: Queue,
    zone: tzinfo,
    settings: IntakeSettings | None = None,
    first_row: int = 1,
    now: datetime | None = None,
) -> list[Entry]:
    context = ImportContext.for_queue(queue, settings or IntakeSettings(), zone, now)
    maker = ItemMaker(context, from_program=True)
    maker.survey(enumerate(values, first_row))
    candidates = [
        maker.candidate(value, *origin_of(value, position), rows_of(value))
        for position, value in enumerate(values, first_row)
    ]
    return list(combine(candidates, (each.reference for each in candidates), context))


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
        checked: dict[int, NewItem] = {}
        for index, item in enumerate(_items(entries)):
            try:
                checked[index] = check_item(self._queue, item)
            except Invalid as error:
                refusals[index] = error.with_traceback(None)
        if self._queue.policy.unique_reference != "off":
            stored = held(tx, self._queue, (str(item.reference) for item in checked.values()))
            known = first_added(tx, self._queue, stored)
            for index, item in checked.items():
                # A file's later batches need no fingerprint: its rows that differ have been rejected already.
                if (reference := str(item.reference)) in stored or reference in self._taken:
                    refusals[index] = duplicate(self._queue, item, known.get(reference))
                else:
                    self._taken.add(reference)
                    known[reference] = FirstAdded(fingerprint=fingerprint(item))
        return _report(entries, refusals, all_or_nothing)


def _items(entries: Sequence[Entry]) -> list[NewItem]:
    return [entry.item for entry in entries if not isinstance(entry.item, str)]


def _report(entries: Sequence[Entry], refusals: Refusals, all_or_nothing: bool) -> Report:
    rejected: list[Rejection] = []
    skipped: list[Skip] = []
    index = added = grouped = duplicates = 0
    was_removed = False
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
        elif refusal.changed and not entry.may_differ:
            reason = joined(" ", (public(refusal), _IF_CHANGED))
            rejected += (Rejection(row=row, reason=reason, file=entry.file) for row in entry.rows)
        else:
            duplicates += len(entry.rows)
            for row in entry.rows:
                _skip(skipped, row, entry.file, refusal, alike=refusal.is_removed == was_removed)
                was_removed = refusal.is_removed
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


def _skip(skipped: list[Skip], row: int, file: str | None, refusal: DuplicateReference, *, alike: bool) -> None:
    if alike and skipped and (skipped[-1].file, skipped[-1].last_row) == (file, row - 1):
        run = _RUN_OF_REMOVED if refusal.is_removed else _RUN_OF_DUPLICATES
        skipped[-1] = replace(skipped[-1], last_row=row, reason=run)
    else:
        skipped.append(Skip(row=row, last_row=row, reason=public(refusal), file=file))
