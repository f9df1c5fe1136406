"""Keeps what can be undone in the item's record, so that compensation holds across its deliveries and attempts."""

from dataclasses import replace
from hashlib import sha256

from pydantic_core import to_json

from maestro_queues.engine.undo_log import Finished, UndoLog
from maestro_queues.queues import steps
from maestro_queues.queues.item import Item
from maestro_queues.queues.steps import StepState
from maestro_queues.runtime.checkpoint import note
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.effects import is_later_delivery, write_pending
from maestro_queues.runtime.progress import Effect
from maestro_queues.runtime.repeats import Halt
from maestro_queues.runtime.run import Run
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction

# The step's own row has its plain occurrence.
_PREFIX = "undo "
_LARGE_BYTES = 1024


def inherited_log(tx: Transaction, deployment: Deployment, item: Item) -> UndoLog | None:
    """What the item's earlier deliveries finished and undid."""
    return recorded_log(tx, deployment, item, None) if is_later_delivery(item) else None


def recorded_log(tx: Transaction, deployment: Deployment, item: Item, instance_id: str | None) -> UndoLog | None:
    """The log as this instance has it. Its checkpoints leave it out, or each would grow with every step."""
    if not deployment.program.compensates:
        return None
    finished, undone, handlers = [], [], deployment.program.diagram.compensation.handlers
    records = steps.undo_records(tx, item)
    shared = {record.occurrence: record.result for record in records if record.state is StepState.SHARED}
    for record in records:
        element, occurrence = record.element, record.occurrence.removeprefix(_PREFIX)
        if record.state is StepState.UNDONE:
            undone.append((element, occurrence))
        elif record.state is StepState.UNDOABLE and element in handlers:
            step = Finished(**record.result)
            while step.shared:
                step.variables |= shared[step.shared.pop()]
            finished.append(step if record.instance_id == instance_id else step.for_another_instance())
    log = UndoLog()
    log.inherit(finished, undone)
    return log


def record_changes(tx: Transaction, run: Run) -> None:
    """Before the requests that came with them are served. Raises Halt."""
    too_late = None
    for (element, occurrence), step in run.engine.take_undo_changes().items():
        row = Effect(element, _PREFIX + occurrence)
        if step is None:
            message = Sentence("The step '{step}' was undone, and no longer counts as finished.", step=public(element))
            note(tx, run, "undone", message, element)
        if run.item is None:
            continue
        if step is None:
            run.effects.unwritten[row] = (StepState.UNDONE, None)
            _forget(tx, run, run.item, element, occurrence)
            continue
        if step.owed and run.mark is not None:
            # The item's next delivery may be relying on the step already.
            too_late, step.owed = element, False
        run.effects.unwritten[row] = (StepState.UNDOABLE, _without_large_values(run, step).as_json())
    if too_late is not None:
        raise Halt(too_late, "LateCompensation", f"The step '{too_late}' was not undone: its item is already marked.")


def _without_large_values(run: Run, step: Finished) -> Finished:
    """Each gets a row of its own, or every round of a loop would store a copy."""
    small, rows, known = {}, [], run.effects.shared
    for name, value in step.variables.items():
        if name not in known or known[name][0] is not value:
            if len(text := to_json({name: value})) < _LARGE_BYTES:
                small[name] = value
                continue
            known[name] = value, sha256(text).hexdigest()
            run.effects.unwritten[Effect(step.element, known[name][1])] = (StepState.SHARED, {name: value})
        rows.append(known[name][1])
    return replace(step, variables=small, shared=rows)


def _forget(tx: Transaction, run: Run, item: Item, element: str, occurrence: str) -> None:
    compensation = run.deployment.program.diagram.compensation
    inside = [node.id for node in compensation.within(element)]
    # Those with a handler of their own have occurrences of their own, and are each undone by name.
    apart = {node.id for each in inside[1:] if each in compensation.handlers for node in compensation.within(each)}
    undoing = [node.id for node in compensation.within(compensation.handlers[element].id)]
    write_pending(tx, run)
    steps.close_undoing(tx, item, undoing, f"{element} {occurrence}")
    steps.forget_undone(tx, item, [each for each in inside if each not in apart], occurrence)
