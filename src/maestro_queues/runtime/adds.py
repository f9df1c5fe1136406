"""Carry out a diagram's queue nodes. Each batch commits with its instance's checkpoint, so a crash cannot repeat it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from maestro_queues.diagram.effects import repeat_policy
from maestro_queues.engine.requests import AddItems, StepError
from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.intake.batch import Preview, check_all_or_nothing, store, to_entries, to_item
from maestro_queues.intake.dispatch_files import files_of
from maestro_queues.intake.dispatches import record_dispatch, rejected_labels
from maestro_queues.intake.moving import refuse_file
from maestro_queues.intake.reading import Entry, intake_settings
from maestro_queues.intake.report import Rejection, Report, Skip
from maestro_queues.intake.source_item import origin_of, rows_of
from maestro_queues.project.settings import IntakeSettings
from maestro_queues.queues import references
from maestro_queues.queues.add import MAX_BATCH, add_item
from maestro_queues.queues.chain import chain_outcome
from maestro_queues.queues.item import Item, NewItem, Status
from maestro_queues.queues.lookup import UnknownItem, attempts_of, get_item
from maestro_queues.queues.orchestrator_shape import orchestrator_record
from maestro_queues.queues.queue import Queue, UnknownQueue, get_queue
from maestro_queues.queues.references import DuplicateReference
from maestro_queues.runtime.checkpoint import note
from maestro_queues.runtime.dispatched_rows import by_file, tied_to_rows
from maestro_queues.runtime.driver import Answer
from maestro_queues.runtime.effects import step_ended, step_served
from maestro_queues.runtime.inheritance import pass_on_sensitive, with_inherited
from maestro_queues.runtime.provenance import note_reached, note_received
from maestro_queues.runtime.repeats import check_repeat
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.waits import ITEM_REMOVED, open_wait
from maestro_queues.sentences import Sentence, joined
from maestro_queues.store.transaction import Transaction

_NOTHING_ADDED = Sentence("Nothing was added, since the commit is all-or-nothing and a row was rejected.")


class BatchRefused(Invalid):
    """An all-or-nothing batch had a row that failed."""


def add(tx: Transaction, run: Run, request: AddItems) -> None:
    """One item, or the next batch of a list. A refusal is an error of the step, with its class's name as the code."""
    deployment = run.deployment
    try:
        name = request.queue or (deployment.dispatcher and deployment.dispatcher.queue)
        if not name:
            raise UnknownQueue(f"The step '{request.element}' names no queue.")
        run.hooks.before_add(tx, name)
        queue = get_queue(tx, name)
        if request.id not in run.adds.feeding and _was_added_earlier(tx, run, request, queue):
            return
        settings = intake_settings(deployment.project, queue.name, deployment.name if deployment.dispatcher else None)
        pass_on_sensitive(tx, run, request, queue)
        (_add_one if request.single else _add_batch)(tx, run, request, queue, settings)
    except (Invalid, UnknownQueue, DuplicateReference) as error:
        run.adds.feeding.pop(request.id, None)
        business = not isinstance(error, UnknownQueue)
        step_served(tx, run, request, error=StepError(code=type(error).__name__, message=str(error), business=business))


def _was_added_earlier(tx: Transaction, run: Run, request: AddItems, queue: Queue) -> bool:
    """If so, the step goes on with what it added then."""
    # Under "active", a reference is free again once its item has been done.
    unique = queue.policy.unique_reference == "always"
    policy = repeat_policy(run.deployment.program.diagram.nodes[request.element], unique_reference=unique)
    if (earlier := check_repeat(tx, run, request, policy)) is None:
        return False
    if not request.wait or not isinstance(earlier.result, dict) or "Id" not in earlier.result:
        run.driver.reuse(request, earlier.result)
        return True
    run.engine.trail.note(request.element, "reused")
    try:
        _await_item(tx, run, request, get_item(tx, earlier.result["Id"]))
    except UnknownItem:
        run.driver.serve(request, error=ITEM_REMOVED)
    return True


def _add_batch(tx: Transaction, run: Run, request: AddItems, queue: Queue, settings: IntakeSettings) -> None:
    if (totals := run.adds.feeding.pop(request.id, None)) is None:
        # The rows that the reader rejected belong to the result of the step that adds the others.
        totals, run.adds.source_report = (run.adds.source_report or Report().as_json()) | {"done": 0}, None
    # Format 1 counted only the rows.
    done = totals.pop("done", totals["read"])
    if whole := _all_or_nothing(run, request):
        report, count = _add_whole_files(tx, run, request, queue, settings, done)
    else:
        # A group's rows may lie anywhere in a handler's list. Those of a file have been grouped by its reader.
        ungrouped = settings.group_by and not all(origin_of(each, 0)[0] for each in request.items[done:])
        batch = request.items[done : None if ungrouped else done + MAX_BATCH]
        entries, count = _entries(tx, run, batch, queue, settings, done + 1), len(batch)
        parts = (entries[first : first + MAX_BATCH] for first in range(0, len(entries), MAX_BATCH))
        report = Report.total([store(tx, queue, part, all_or_nothing=False) for part in parts])
    note_reached(tx, run, queue, request.element)
    _record(tx, run, request, report)
    totals |= {name: totals[name] + value for name, value in report.as_json().items()}
    if done + count < len(request.items):
        run.adds.feeding[request.id] = totals | {"done": done + count}
    elif whole and (totals["rejected"] or run.adds.source_spoiled):
        raise _batch_refused(tx, run, totals)
    else:
        totals["rejected"] = sorted(totals["rejected"], key=lambda each: (each.get("file", ""), each["row"]))
        step_served(tx, run, request, totals)


def _add_whole_files(
    tx: Transaction, run: Run, request: AddItems, queue: Queue, settings: IntakeSettings, done: int
) -> tuple[Report, int]:
    """All-or-nothing holds for each file of a glob by itself. Returns the report, and how many values it covers."""
    files, reports, passed = by_file(request.items), [], 0
    spoiled = rejected_labels(tx, run.dispatch_id) if run.dispatch_id and run.adds.source_spoiled else set()
    for label, values in files.items():
        if passed - done >= MAX_BATCH:
            break
        if passed >= done:
            check_all_or_nothing(len(values))
            entries = _entries(tx, run, values, queue, settings, 1)
            if run.adds.source_spoiled if label is None else label in spoiled:
                reports.append(replace(Preview(queue).of(tx, entries, all_or_nothing=True), added=0, grouped=0))
            else:
                reports.append(store(tx, queue, entries, all_or_nothing=True))
            if run.dispatch_id is not None and (reports[-1].rejected or reports[-1].withheld):
                for each in {entry.file or "" for entry in entries}:
                    refuse_file(tx, run.dispatch_id, each, _NOTHING_ADDED)
        passed += len(values)
    return Report.total(reports), passed - done


def _batch_refused(tx: Transaction, run: Run, totals: dict[str, Any]) -> BatchRefused:
    if run.dispatch_id is not None and run.adds.source_spoiled:
        # Also a file whose every row was rejected, and so never reached the step.
        for file in files_of(tx, run.dispatch_id):
            if file.is_read and not file.tried and file.label in rejected_labels(tx, run.dispatch_id):
                refuse_file(tx, run.dispatch_id, file.label, _NOTHING_ADDED)
    if not totals["rejected"]:
        return BatchRefused(_NOTHING_ADDED)
    first = totals["rejected"][0]
    where = f" from {first['file']}" if "file" in first else ""
    return BatchRefused(
        f"Nothing was added{where}, since the commit is all-or-nothing and a row was rejected. "
        f"Row {first['row']}: {first['reason']}"
    )


def _entries(
    tx: Transaction, run: Run, values: Sequence[object], queue: Queue, settings: IntakeSettings, first: int
) -> list[Entry]:
    entries = to_entries(values, queue, run.deployment.project.zone, settings, first, tx.now)
    if run.dispatch_id is not None:
        return tied_to_rows(tx, run, values, entries, first)
    return [
        each if isinstance(each.item, str) else each._replace(item=with_inherited(run, each.item)) for each in entries
    ]


def _add_one(tx: Transaction, run: Run, request: AddItems, queue: Queue, settings: IntakeSettings) -> None:
    if _all_or_nothing(run, request):
        _check_alone(run, request)
    made_from, position = request.looped or request.items[0], run.adds.singles + 1
    row, file = origin_of(made_from, position)
    try:
        new: NewItem | Invalid = to_item(request.items[0], queue, run.deployment.project.zone, settings, tx.now)
    except Invalid as error:
        new = error
    entry = Entry(row, str(new) if isinstance(new, Invalid) else new, file, rows_of(made_from))
    if run.dispatch_id is None:
        run.adds.singles += 1
    else:
        [entry] = tied_to_rows(tx, run, request.items, [entry], position, [made_from])
    rows, file = entry.rows, entry.file
    item: Item | None = None
    try:
        if isinstance(new, Invalid):
            raise new
        if isinstance(entry.item, str):
            raise Invalid(entry.item)
        item = get_item(tx, add_item(tx, queue, with_inherited(run, entry.item)))
        _record(tx, run, request, Report(read=len(rows), added=1, grouped=len(entry.more)))
    except DuplicateReference as error:
        # The work is in the queue already, as it is when a performer is retried. So the step goes on with that
        # item, unless the diagram catches this very error.
        if conflicts := bool(error.changed) and settings.changed_duplicates != "skip":
            rejected = tuple(Rejection(row=row, reason=str(error), file=file) for row in rows)
            _record(tx, run, request, Report(read=len(rows), rejected=rejected))
        else:
            skips = tuple(Skip(row=row, last_row=row, reason=str(error), file=file) for row in rows)
            _record(tx, run, request, Report(read=len(rows), duplicates=len(rows), skipped=skips))
        assert isinstance(new, NewItem)
        # A dispatcher's row that differs is a bad row. A retried performer may well compute another time or total.
        if not conflicts or run.dispatch_id is None:
            item = references.holder(tx, queue, (new.reference or "").strip())
        elif _all_or_nothing(run, request) or _caught_by(run, request, error):
            raise
        if _caught_by(run, request, error) == "name" or (request.wait and item is None):
            raise
    except Invalid as error:
        rejected = tuple(Rejection(row=row, reason=str(error), file=file) for row in rows)
        _record(tx, run, request, Report(read=len(rows), rejected=rejected))
        # A dispatcher reports a bad row and goes on. A performer has no report, so it must not.
        if run.dispatch_id is None or request.wait or _all_or_nothing(run, request) or _caught_by(run, request, error):
            raise
    if item is not None:
        note_received(tx, run, item, request.element)
    if request.wait and item is not None:
        _await_item(tx, run, request, item)
        # The effect is the add, however the wait for it ends.
        step_ended(tx, run, Answer(request.id, orchestrator_record(item)))
    else:
        step_served(tx, run, request, item and orchestrator_record(item))


def _check_alone(run: Run, request: AddItems) -> None:
    """Items that a loop adds one by one commit one by one, so a later bad row could not take them back."""
    diagram = run.deployment.program.diagram
    if any(node.loop for node in (diagram.nodes[request.element], *diagram.ancestors(request.element))):
        raise BatchRefused(
            f"The commit is all-or-nothing, but '{request.element}' adds items one at a time. "
            'Add the whole list in one step, or set commit = "per-item".'
        )
    if run.adds.source_spoiled:
        raise BatchRefused(_NOTHING_ADDED)


def _await_item(tx: Transaction, run: Run, request: AddItems, item: Item) -> None:
    if run.claim is not None and item.key == run.claim.item.key:
        raise DuplicateReference(
            f"the reference '{item.reference}' is this instance's own item, which it cannot await."
        )
    # Locked, so that the chain cannot end between this look and the commit of the wait.
    while (item := get_item(tx, item.id, lock=True)).status is Status.RETRIED:
        item = attempts_of(tx, item.first_attempt)[-1]
    ended = {}
    if item.status not in (Status.NEW, Status.IN_PROGRESS):
        ended = {"due_at": tx.now, "answer": chain_outcome(item, item.status)}
        tx.wake_workers()
    description = Sentence("item {id} of the queue '{queue}'", id=item.id, queue=item.queue)
    open_wait(tx, run, request, "item", description, awaited_item=item.first_attempt, **ended)


def _all_or_nothing(run: Run, request: AddItems) -> bool:
    if request.all_or_nothing is not None:
        return request.all_or_nothing
    return run.deployment.dispatcher is not None and run.deployment.dispatcher.commit == "all-or-nothing"


def _caught_by(run: Run, request: AddItems, error: MaestroError) -> str | None:
    catcher = run.deployment.program.diagram.error_handler(request.element, type(error).__name__)
    return None if catcher is None else "name" if catcher.events[0].code else "catch-all"


def _record(tx: Transaction, run: Run, request: AddItems, report: Report) -> None:
    if run.dispatch_id is not None:
        record_dispatch(tx, run.dispatch_id, report)
        return
    counts = {"added": report.added, "read": report.read, "duplicates": report.duplicates}
    summary = Sentence("Added {added:,} of {read:,} to a queue; {duplicates:,} were there already.", **counts)
    rows = [Sentence("Row {row}: {reason}", row=each.row, reason=each.reason) for each in report.rejected[:20]]
    message = joined(" ", [summary, *rows])
    note(tx, run, "enqueued", message, request.element, "WARNING" if report.rejected else "INFO")
