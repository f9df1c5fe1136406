"""Decide whether a step that an instance has reached may run, given what its item's record says."""

from dataclasses import replace

from maestro_queues.diagram.effects import RepeatPolicy, declaration
from maestro_queues.diagram.model import Behaviour
from maestro_queues.engine.requests import Fault, HumanTask, Request, RunScript, StepError
from maestro_queues.queues import steps
from maestro_queues.queues.form_schema import COMPLETED_BY
from maestro_queues.queues.item import Item
from maestro_queues.queues.steps import ANY_OCCURRENCE, WHOLE_INSTANCE, StepRecord, StepState
from maestro_queues.runtime.assignment import Decider
from maestro_queues.runtime.caught_doubts import step_not_heard
from maestro_queues.runtime.checkpoint import note
from maestro_queues.runtime.effects import SUBJECT, is_later_delivery, may_overlap, subject_of, write_pending
from maestro_queues.runtime.numbered_rounds import is_numbered, keep_given, matches_given
from maestro_queues.runtime.progress import Effect
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.unrecorded import note_unrecorded_steps
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction


class Halt(Exception):
    """The instance must not go on. Its item fails, with no automatic retry."""

    def __init__(self, element: str, code: str, message: str) -> None:
        super().__init__(message)
        self.fault = Fault(kind="incident", element=element, error=StepError(code=code, message=message))


def check_repeat(tx: Transaction, run: Run, request: Request, policy: RepeatPolicy) -> StepRecord | None:
    """None if the step may run. Otherwise the record whose result stands in for it, or this raises `Halt`."""
    if (item := run.item) is None:
        return None
    if policy is RepeatPolicy.IDEMPOTENT:
        earlier = _check_idempotent(tx, run, item, request) if item.attempt > 1 else None
        if earlier is None and run.watch_key(request):
            check_diagram_unchanged(tx, run, item, request.element)
        return earlier
    effect = run.effect_of(request, policy)
    overlaps = may_overlap(run)
    numbered = not isinstance(request, HumanTask) and is_numbered(run, request)
    if overlaps or run.effects.had_doubt or request.element in run.deployment.retried_steps:
        write_pending(tx, run)
        check_diagram_unchanged(tx, run, item, request.element)
        finished = _reusable_record(tx, run, item, effect)
        if finished is not None and isinstance(request, HumanTask):
            finished = _standing_decision(tx, run, item, request, finished)
        if finished is not None:
            if numbered:
                _check_same_round(tx, run, item, request)
            return reused(tx, run, request, finished)
    # Asking a person takes no effect by itself: only the decision is recorded.
    if not isinstance(request, HumanTask):
        if overlaps and not steps.begin_step(tx, item, effect.record(StepState.RUNNING, run.id)):
            raise _still_running(effect)
        run.effects.open[request.id] = effect
    if numbered:
        keep_given(run, item, request)
    return None


def _check_same_round(tx: Transaction, run: Run, item: Item, request: Request) -> None:
    if not matches_given(tx, run, item, request):
        message = (
            f"A round of '{request.element}' has finished for this item, but is now given other data. Its rounds are "
            "known only by their numbers, so this may be other work, and it was not passed. "
            "If they are the same work, retry the item with --resume. If all are new, retry with --repeat. "
            "That uses the same idempotency keys again. If neither is right, put the data back as it was, and resume."
        )
        raise Halt(request.element, "RoundChanged", message)


def _standing_decision(tx: Transaction, run: Run, item: Item, task: HumanTask, record: StepRecord) -> StepRecord | None:
    """None if the person must be asked again."""
    if not isinstance(record.result, dict):
        return record
    answers, subject = dict(record.result), subject_of(item, task)
    # An operator's answer for a step in doubt has no subject.
    if answers.pop(SUBJECT, subject) != subject:
        message = Sentence("What '{step}' decided on has changed, so it is asked again.", step=public(record.label))
        note(tx, run, "asked_again", message, record.element)
        return None
    # An earlier task may have been asked again, and decided by whoever decided this one.
    if isinstance(by := answers.get(COMPLETED_BY), str) and Decider(name=by).is_excluded(task.exclude):
        return None
    return replace(record, result=answers)


def _check_idempotent(tx: Transaction, run: Run, item: Item, request: Request) -> StepRecord | None:
    """It has a record only if it was declared idempotent after it ran."""
    record = steps.find_step(tx, item, request.element, request.occurrence)
    if record is not None and record.resumed and not isinstance(request, HumanTask):
        return reused(tx, run, request, record)
    if record is not None and record.state is not StepState.RUNNING:
        steps.forget_step(tx, item, request.element, request.occurrence)
    return None


def _reusable_record(tx: Transaction, run: Run, item: Item, effect: Effect) -> StepRecord | None:
    element, label = effect.element, effect.label
    record = steps.find_step(tx, item, element, effect.occurrence)
    # By round and not by occurrence, since a flow that leads back to the step makes a new occurrence.
    if steps.is_in_doubt(tx, item, element, effect.round):
        raise Halt(element, "InDoubt", f"The step '{label}' may have taken effect already, so it was not run again.")
    if record is None and steps.find_step(tx, item, element, ANY_OCCURRENCE) is not None:
        run.effects.doubt(effect)
        message = f"The step '{label}' may have finished under release 0.1.0, which kept no record of it."
        raise Halt(element, "InDoubt", f"{message} It was not run again.")
    if record is not None and record.state is StepState.CAUGHT:
        run.effects.doubt(effect)
        message = f"The step '{label}' was cut off earlier, and the path that caught that did not rule out its effect."
        raise Halt(element, "InDoubt", f"{message} It was not run again.")
    if record is None or record.state is StepState.NOT_DONE:
        return None
    if record.state in (StepState.RUNNING, StepState.IN_DOUBT):
        raise _still_running(effect)
    if record.resumed or (effect.once and record.state is StepState.FINISHED):
        return record
    choose = "Retry the item with --resume to go on past it, or with --repeat to run it again."
    if record.state is StepState.RESULT_LOST:
        message = f"The step '{label}' has finished for this item already, but its result could not be stored."
        raise Halt(element, "RepeatedEffect", f"{message} {choose}")
    if record.once:
        # It is no longer declared once. Stored as it is declared today, it makes a retry ask for a choice.
        steps.save_steps(tx, item, [effect.record(StepState.FINISHED, run.id, record.result)])
    message = f"The step '{label}' has finished for this item already, so it was not run again."
    raise Halt(element, "RepeatedEffect", f"{message} {_how_to_declare(run, effect)} {choose}")


def check_diagram_unchanged(tx: Transaction, run: Run, item: Item, element: str) -> None:
    """Once per delivery, before its first effect. A step that was renamed or moved would not find its record."""
    if run.effects.reviewed or not is_later_delivery(item):
        return
    run.effects.reviewed = True
    recorded = steps.recorded_positions(tx, item)
    if any(name == WHOLE_INSTANCE for name, _ in recorded):
        note_unrecorded_steps(tx, run, item, {name for name, _ in recorded})
    today = run.deployment.positions
    if moved := [name for name, position in recorded if position is not None and today.get(name) != position]:
        message = (
            f"The step '{moved[0]}' has finished for this item, but the diagram has changed and no longer has it in "
            f"the same place, so the instance stopped at '{element}'. So will a retry, until you put the step back or "
            f"run `instances migrate`, with --map {moved[0]}=NEW if it was renamed, or with --map {moved[0]}= if it "
            "is gone or may run again."
        )
        raise Halt(element, "DiagramChanged", message)


def reused(tx: Transaction, run: Run, request: Request, record: StepRecord) -> StepRecord:
    step_not_heard(run, request.id)
    message = Sentence("The step '{step}' finished earlier, so its result is used.", step=public(record.label))
    note(tx, run, "reused", message, record.element)
    return record


def _still_running(effect: Effect) -> Halt:
    message = f"An earlier delivery of this item is still running the step '{effect.element}', so it was not run twice."
    return Halt(effect.element, "RepeatedEffect", message)


def _how_to_declare(run: Run, effect: Effect) -> str:
    element = effect.element
    asked = (each for each in run.engine.requests.values() if each.occurrence == effect.occurrence)
    if any(isinstance(each, RunScript) and each.element == element for each in asked):
        again, once = "the comment '# effect: idempotent'", "'# effect: once'"
    elif run.deployment.program.diagram.nodes[element].behaviour is Behaviour.HANDLER:
        again, once = "idempotent=True", "once=True"
    else:
        again, once = declaration(RepeatPolicy.IDEMPOTENT), declaration(RepeatPolicy.ONCE)
    return f"Declare it with {again} if it may run again, or with {once} to use its first result."
