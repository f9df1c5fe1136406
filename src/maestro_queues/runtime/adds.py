"""Carry out a diagram's queue nodes. Each batch commits with its instance's checkpoint, so a crash cannot repeat it."""

from dataclasses import replace
from typing import Any

from maestro_queues.diagram.effects import repeat_policy
from maestro_queues.engine.requests import AddItems, StepError
from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.intake.batch import Preview, check_all_or_nothing, feed, to_entries, to_item
from maestro_queues.intake.dispatches import record_dispatch
from maestro_queues.intake.reading import intake_settings
from maestro_queues.intake.report import Rejection, Report, Skip
from maestro_queues.intake.source_item import origin_of
from maestro_queues.project.settings import IntakeSettings
from maestro_queues.queues import references
from maestro_queues.queues.add import MAX_BATCH, add_item
from maestro_queues.queues.chain import chain_outcome
from maestro_queues.queues.item import Item, Status
from maestro_queues.queues.lookup import UnknownItem, attempts_of, get_item
from maestro_queues.queues.orchestrator_shape import orchestrator_record
from maestro_queues.queues.queue import Queue, UnknownQueue, get_queue
from maestro_queues.queues.references import DuplicateReference
from maestro_queues.runtime.checkpoint import note
from maestro_queues.runtime.driver import Answer
from maestro_queues.runtime.effects import step_ended, step_served
from maestro_queues.runtime.provenance import note_reached, note_received
from maestro_queues.runtime.repeats import check_repeat
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.waits import ITEM_REMOVED, open_wait
from maestro_queues.sentences import Sentence, joined
from maestro_queues.store.transaction import Transaction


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
    try:
        _await_item(tx, run, request, get_item(tx, earlier.result["Id"]))
    except UnknownItem:
        run.driver.serve(request, error=ITEM_REMOVED)
    return True


def _add_batch(tx: Transaction, run: Run, request: AddItems, queue: Queue, settings: IntakeSettings) -> None:
    whole, zone = _all_or_nothing(run, request), run.deployment.project.zone
    if whole:
        check_all_or_nothing(len(request.items))
    totals: dict[str, Any] = run.adds.feeding.pop(request.id, Report().as_json())
    done = totals["read"]
    batch = request.items[done : done + MAX_BATCH]
    if whole and run.adds.source_spoiled:
        entries = to_entries(batch, queue, zone, settings)
        report = replace(Preview(queue).of(tx, entries, all_or_nothing=True), added=0)
    else:
        report = feed(tx, queue, batch, zone=zone, all_or_nothing=whole, first_row=done + 1, settings=settings)
    note_reached(tx, run, queue, request.element)
    _record(tx, run, request, report)
    if whole and (report.rejected or run.adds.source_spoiled):
        first = f" Row {report.rejected[0].row}: {report.rejected[0].reason}" if report.rejected else ""
        raise BatchRefused(f"Nothing was added, since the commit is all-or-nothing and a row was rejected.{first}")
    totals = {name: totals[name] + value for name, value in report.as_json().items()}
    if totals["read"] < len(request.items):
        run.adds.feeding[request.id] = totals
    else:
        step_served(tx, run, request, totals)


def _add_one(tx: Transaction, run: Run, request: AddItems, queue: Queue, settings: IntakeSettings) -> None:
    if _all_or_nothing(run, request):
        _check_alone(run, request)
    run.adds.singles += 1
    row, file = origin_of(request.looped or request.items[0], run.adds.singles)
    item: Item | None = None
    try:
        new = to_item(request.items[0], queue, run.deployment.project.zone, settings)
        item = get_item(tx, add_item(tx, queue, new))
        _record(tx, run, request, Report(read=1, added=1))
    except DuplicateReference as error:
        # The work is in the queue already, as it is when a performer is retried. So the step goes on with that
        # item, unless the diagram catches this very error.
        skip = Skip(row=row, last_row=row, reason=str(error), file=file)
        _record(tx, run, request, Report(read=1, duplicates=1, skipped=(skip,)))
        item = references.holder(tx, queue, (new.reference or "").strip())
        if _caught_by(run, request, error) == "name" or (request.wait and item is None):
            raise
    except Invalid as error:
        _record(tx, run, request, Report(read=1, rejected=(Rejection(row=row, reason=str(error), file=file),)))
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
        raise BatchRefused("Nothing was added, since the commit is all-or-nothing and a row was rejected.")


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
