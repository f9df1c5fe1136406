"""Keep the record of an item's steps as its instance runs.

A step's ending is recorded when its answer arrives, and not when the engine applies it. So the record is right even
if a timer overtakes the answer, the result cannot be mapped, or the instance is cancelled in between.

A first delivery that has not marked its item is the only instance that its item ever had. It reads nothing from the
record, and writes nothing if it succeeds in the same transaction as its last step.
"""

import json
from enum import Enum
from hashlib import sha256
from typing import Any

from sqlalchemy import or_, select

from maestro_queues.diagram.effects import RepeatPolicy, repeat_policy
from maestro_queues.engine.requests import HumanTask, Request, StepError
from maestro_queues.queues import history, steps
from maestro_queues.queues.doubt import refresh_doubt
from maestro_queues.queues.item import Item
from maestro_queues.queues.lookup import is_erased
from maestro_queues.queues.read_only import items
from maestro_queues.queues.steps import StepRecord, StepState
from maestro_queues.runtime import caught_doubts
from maestro_queues.runtime.checkpoint import note
from maestro_queues.runtime.driver import Answer
from maestro_queues.runtime.progress import Effect
from maestro_queues.runtime.run import Run, effects_under_way
from maestro_queues.runtime.tables import instances
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction

SUBJECT = "$subject"
"""In the record of a human task, beside the answers: a digest of what was decided on."""


class Ending(Enum):
    """How a step's answer came about."""

    ANSWERED = "answered"
    """The step itself returned or raised."""
    RESULT_LOST = "result_lost"
    """It finished, but its result cannot be read or stored."""
    CUT_OFF = "cut_off"
    """Nobody can tell whether it took effect."""


def is_later_delivery(item: Item) -> bool:
    return item.attempt > 1 or item.postponements > 0


def may_overlap(run: Run) -> bool:
    """Whether another instance of the same item may be alive: an earlier one past its mark, or a later one."""
    return run.item is not None and (is_later_delivery(run.item) or run.mark in ("failed", "postponed"))


def step_ended(
    tx: Transaction, run: Run, answer: Answer, ending: Ending = Ending.ANSWERED, *, used_key: bool = True
) -> None:
    if run.effects.inquiries:
        caught_doubts.step_answered(run, answer)
    if (repeatable := run.effects.idempotent.get(answer.request_id)) is not None:
        if ending is Ending.CUT_OFF or (
            used_key and (ending is Ending.RESULT_LOST or _finished(run, repeatable, answer))
        ):
            run.effects.key_used(answer.request_id)
        del run.effects.idempotent[answer.request_id]
    if (effect := run.effects.open.pop(answer.request_id, None)) is None:
        return
    if ending is Ending.CUT_OFF:
        _record_doubt(tx, run, effect)
    elif ending is Ending.RESULT_LOST:
        run.effects.unwritten[effect] = (StepState.RESULT_LOST, None)
    elif _finished(run, effect, answer):
        run.effects.unwritten[effect] = (StepState.FINISHED, answer.result)
    else:
        _record_not_done(run, effect)


def step_served(
    tx: Transaction, run: Run, request: Request, result: Any = None, error: StepError | None = None
) -> None:
    """Answer a step that was carried out inside this transaction."""
    step_ended(tx, run, Answer(request.id, result, error))
    run.driver.serve(request, result, error)


def step_withdrawn(tx: Transaction, run: Run, request_id: str, *, began: bool) -> None:
    if began:
        step_ended(tx, run, Answer(request_id), Ending.CUT_OFF)
    elif (effect := run.effects.open.pop(request_id, None)) is not None:
        _record_not_done(run, effect)
    run.effects.idempotent.pop(request_id, None)
    caught_doubts.step_not_heard(run, request_id)


def task_decided(run: Run, request_id: str, result: Any) -> None:
    task = run.engine.requests.get(request_id)
    program = run.deployment.program
    if run.claim is not None and isinstance(task, HumanTask) and not program.is_refusal(task.element, result):
        policy = repeat_policy(program.diagram.nodes[task.element])
        if policy is not RepeatPolicy.IDEMPOTENT:
            decision = result | {SUBJECT: subject_of(run.claim.item, task)}
            run.effects.unwritten[run.effect_of(task, policy)] = (StepState.FINISHED, decision)


def subject_of(item: Item, task: HumanTask) -> str:
    return sha256(json.dumps([item.specific_data, task.inputs], sort_keys=True).encode()).hexdigest()


def error_caught_by_name(tx: Transaction, run: Run, element: str, occurrence: str) -> None:
    """A diagram that names the error of a cut-off step has taken it upon itself to find out what happened."""
    if run.item is None or not run.effects.had_doubt:
        return
    write_pending(tx, run)
    record = steps.find_step(tx, run.item, element, occurrence)
    if record is not None and record.state is StepState.IN_DOUBT:
        caught_doubts.begin_inquiry(run, Effect(element, occurrence, record.round, record.position, record.once))
        run.effects.doubt_changed = True
        message = Sentence("The diagram catches this very error, so '{step}' is not in doubt.", step=public(element))
        note(tx, run, "doubt_caught", message, element)


def open_doubt(tx: Transaction, run: Run) -> StepRecord | None:
    """The oldest step of the item's chain that is in doubt. Asked as the item is marked, and as it ends."""
    if run.item is None or not (run.effects.had_doubt or is_later_delivery(run.item)):
        return None
    write_pending(tx, run)
    doubts = steps.steps_in_doubt(tx, run.item)
    run.effects.doubt_changed |= bool(doubts)
    return doubts[0] if doubts else None


def item_marked(run: Run) -> None:
    """From here on the item may get another instance, which must not start a step that this one has in hand."""
    if run.effects.inquiries:
        caught_doubts.item_marked(run)
    if run.mark != "successful":
        run.effects.unwritten |= dict.fromkeys(run.effects.open.values(), (StepState.RUNNING, None))


def write_pending(tx: Transaction, run: Run) -> None:
    effects = run.effects
    if effects.unwritten and run.item is not None:
        records = (effect.record(state, run.id, result) for effect, (state, result) in effects.unwritten.items())
        steps.save_steps(tx, run.item, records)
        effects.unwritten, effects.recorded = {}, True


def store(tx: Transaction, run: Run, *, ended: bool) -> None:
    """At the end of the instance's part in a transaction, and before its checkpoint."""
    if (item := run.item) is None:
        return
    if ended and run.mark == "successful" and open_doubt(tx, run) is None and not _has_live_predecessor(tx, run, item):
        if run.effects.recorded or is_later_delivery(item):
            steps.forget_steps(tx, item)
        return
    write_pending(tx, run)
    if run.effects.doubt_changed and run.mark is not None:
        refresh_doubt(tx, item)
    run.effects.doubt_changed = False


def cut_off_stored(tx: Transaction, item: Item, instance_id: str, progress: dict[str, Any]) -> None:
    """An instance is being stopped from outside. The caller then closes the item, and calls `refresh_doubt`."""
    under_way = effects_under_way(progress).values()
    steps.save_steps(tx, item, (effect.record(StepState.IN_DOUBT, instance_id) for effect in under_way))
    repeatable = effects_under_way(progress, "idempotent").values()
    steps.save_steps(tx, item, (effect.record(StepState.KEY_USED, instance_id) for effect in repeatable))
    steps.end_running_steps(tx, item, instance_id)
    for effect in under_way:
        _note_cut_off(tx, item, instance_id, effect)


def keep_late_result(tx: Transaction, run: Run, effect: Effect, answer: Answer) -> None:
    """It changes nothing, but is the best evidence that the person who resolves the item has."""
    if run.item_id is not None and is_erased(tx, run.item_id):
        return
    if answer.error is None:
        wording = "The step '{step}' returned after it was cut off: {said}"
        said = "nothing" if answer.result is None else answer.result
    else:
        wording, said = "The step '{step}' failed after it was cut off: {said}", answer.error.message
    history.record(
        tx,
        history.LATE_RESULT,
        Sentence(wording, step=public(effect.label), said=said),
        queue_id=run.queue_id,
        item_id=run.item_id,
        instance_id=run.id,
        element=effect.element,
        level="WARNING",
        data=answer.result,
    )


def _has_live_predecessor(tx: Transaction, run: Run, item: Item) -> bool:
    """An earlier delivery may go on long after its mark, and must still find what has finished."""
    if not is_later_delivery(item):
        return False
    chain = select(items.c.id).where(or_(items.c.id == item.first_attempt, items.c.first_attempt == item.first_attempt))
    alive = (instances.c.item_id.in_(chain), instances.c.id != run.id, instances.c.ended_at.is_(None))
    return tx.execute(select(instances.c.id).where(*alive).limit(1)).first() is not None


def _finished(run: Run, effect: Effect, answer: Answer) -> bool:
    return answer.error is None and not run.deployment.program.is_refusal(effect.element, answer.result)


def _record_not_done(run: Run, effect: Effect) -> None:
    # A step is stored as running only where deliveries may overlap, so otherwise there is no row to correct.
    if may_overlap(run):
        run.effects.unwritten[effect] = (StepState.NOT_DONE, None)


def _record_doubt(tx: Transaction, run: Run, effect: Effect) -> None:
    assert run.item is not None
    run.effects.doubt(effect)
    _note_cut_off(tx, run.item, run.id, effect)


def _note_cut_off(tx: Transaction, item: Item, instance_id: str, effect: Effect) -> None:
    message = Sentence(
        "The step '{step}' was cut off while it ran, and may have taken effect.",
        step=public(effect.label),
    )
    place: dict[str, Any] = {"queue_id": item.queue_id, "item_id": item.id, "instance_id": instance_id}
    history.record(tx, "cut_off", message, **place, element=effect.element, level="WARNING")
