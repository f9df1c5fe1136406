"""Tie what a dispatcher adds to its rows: those of its files, or those that its handlers gave."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from maestro_queues.engine.requests import StepError
from maestro_queues.intake.dispatch_files import add_file, files_of, keep_rows, with_source
from maestro_queues.intake.moving import count_tried
from maestro_queues.intake.named_files import names_a_file
from maestro_queues.intake.reading import Entry
from maestro_queues.intake.source import Source, take_source
from maestro_queues.intake.source_item import origin_of
from maestro_queues.intake.written import Layout, WrittenRow
from maestro_queues.jsondata import dumps, storable_text
from maestro_queues.queues.attachments import kept_for_rows
from maestro_queues.runtime.driver import Answer
from maestro_queues.runtime.run import Run
from maestro_queues.store.transaction import Transaction

_OWN_ROWS = "the diagram"
"""The label of a handler's rows, beside those of files."""
_NOT_READ = "it names a file to attach, but none was read for it. A handler must keep its source_row."


class _File(NamedTuple):
    name: str | None
    rows_id: int | None
    is_read: bool


def source_taken(tx: Transaction, run: Run, answer: Answer, source: Source) -> Answer:
    """The answer of `fetch_source`, once its files are this dispatch's. A late one takes nothing."""
    if run.dispatch_id is None or answer.request_id not in run.steps.started:
        return answer
    taken = take_source(tx, run.dispatch_id, source)
    if (error := taken.error) is not None:
        return answer._replace(error=StepError(code=type(error).__name__, message=str(error)))
    report = taken.report
    run.adds.source_spoiled = bool(report.rejected)
    run.adds.source_report = report.as_json() if report.rejected or report.refused else None
    return answer._replace(result=taken.items)


def tied_to_rows(
    tx: Transaction,
    run: Run,
    values: Sequence[object],
    entries: list[Entry],
    first: int,
    made_from: Sequence[object] = (),
) -> list[Entry]:
    """The entries, each with its row in the dispatch. A value that is from no file is kept, as a file's rows have been.

    `first` is the first value's position. `made_from` are the source items, where those are not the values themselves.
    """
    dispatch_id, own = run.dispatch_id, _OWN_ROWS if run.deployment.has_file_source else None
    assert dispatch_id is not None
    files = {file.label: _File(file.name, file.rows_id, file.is_read) for file in files_of(tx, dispatch_id)}
    origins = [origin_of(each, position) for position, each in enumerate(made_from or values, first)]
    have_origins = (origin_of(each, 0)[0] for each in made_from or values)
    places: dict[tuple[int, str | None], tuple[int, str]] = {}
    for origin, has_origin in zip(origins, have_origins, strict=True):
        row, label = origin
        name = label = label and storable_text(label, 1000)
        if not has_origin:
            # Numbered through the whole run, since it may add many lists.
            run.adds.singles += 1
            row, label, name = run.adds.singles, own, None
        if (label or "") not in files:
            files[label or ""] = _File(name, add_file(tx, dispatch_id, label, name, Layout()), False)
        places[origin] = row, label or ""
    tied = []
    first_of: dict[tuple[int, str], int] = {}
    for entry in entries:
        row, label = places[entry.row, entry.file]
        more = tuple(places.get((each, entry.file), (each,))[0] for each in entry.more)
        first_of |= {(each, label): row for each in more}
        tied.append(with_source(entry._replace(row=row, file=label or None, more=more), dispatch_id, files[label].name))
    for value, origin in zip(values, origins, strict=True):
        row, label = place = places[origin]
        if (rows_id := files[label].rows_id) is not None and not files[label].is_read:
            keep_rows(tx, rows_id, [WrittenRow(row, first_of.get(place, row), [dumps(value)])])
    count_tried(tx, dispatch_id, Counter(places[origin][1] for origin in origins))
    dispatcher = run.deployment.dispatcher
    return _with_files(tx, dispatch_id, tied, dispatcher.attach) if dispatcher and dispatcher.attach else tied


def _with_files(tx: Transaction, dispatch_id: int, entries: list[Entry], columns: Sequence[str]) -> list[Entry]:
    """Each item with the files that its row named when it was read."""
    kept = kept_for_rows(tx, dispatch_id, {entry.row for entry in entries})

    def with_files(entry: Entry) -> Entry:
        if isinstance(entry.item, str):
            return entry
        if uploads := kept.get((entry.file or "", entry.row)):
            return entry._replace(item=replace(entry.item, attachments=tuple(uploads)))
        return entry._replace(item=_NOT_READ) if names_a_file(entry.item.specific_data, columns) else entry

    return list(map(with_files, entries))


def by_file(values: Sequence[object]) -> dict[str | None, list[object]]:
    """A list that is not wholly of rows from a glob's files stays in one piece."""
    files: dict[str | None, list[object]] = {}
    for value in values:
        files.setdefault(origin_of(value, 0)[1], []).append(value)
    return {None: list(values)} if None in files or not files else files
