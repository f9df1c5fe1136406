"""Take an instance as far as it can go inside one transaction, and store where it stands."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from maestro_queues.diagram.effects import RepeatPolicy, repeat_policy
from maestro_queues.engine.requests import (
    AddItems,
    AwaitMessage,
    Call,
    HttpCall,
    HumanTask,
    Mark,
    Progress,
    Request,
    RoutedError,
    SendMessage,
    StepError,
    Timer,
)
from maestro_queues.errors import Invalid
from maestro_queues.queues.mark import Marked, report_progress, show_wait
from maestro_queues.runtime import adds, caught_doubts, compensation, effects, messages, waits
from maestro_queues.runtime.checkpoint import note, save_checkpoint
from maestro_queues.runtime.driver import Answer
from maestro_queues.runtime.effects import Ending
from maestro_queues.runtime.ending import end_instance
from maestro_queues.runtime.human_tasks import open_task
from maestro_queues.runtime.loop_lists import check_list
from maestro_queues.runtime.marks import apply_mark
from maestro_queues.runtime.moves import InstanceStatus
from maestro_queues.runtime.progress import Step
from maestro_queues.runtime.provenance import note_result
from maestro_queues.runtime.repeats import Halt, check_repeat
from maestro_queues.runtime.replies import earlier_reply, keep_reply
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.task_endings import withdraw_tasks
from maestro_queues.sentences import Sentence, joined, public
from maestro_queues.store.transaction import Transaction

# An instance that adds items in a loop must not keep the transaction, which others share, to itself.
_ROUNDS_PER_COMMIT = 200


@dataclass(kw_only=True, slots=True)
class Settled:
    """What the worker must do once the transaction has committed."""

    run: Run
    status: InstanceStatus = "running"
    start: list[Step] = field(default_factory=list)
    stop: list[str] = field(default_factory=list)
    """Started steps whose results are no longer wanted."""
    marked: Marked | None = None
    next_due: datetime | None = None
    """The earliest of the timers that it has just set."""


def accept(tx: Transaction, run: Run, answer: Answer, ending: Ending, used_key: bool = True) -> None:
    """Take a step's result. One that is late, or stored already, is dropped."""
    if answer.request_id not in run.steps.started:
        return
    run.steps.started.remove(answer.request_id)
    run.driver.answers.append(answer)
    if run.deployment.program.compensates and answer.error is None:
        run.engine.expect(answer.request_id, answer.result)
        run.driver.unsaved = True
    effects.step_ended(tx, run, answer, ending, used_key=used_key)
    note_result(tx, run, answer.request_id, answer.result)


def show_progress(tx: Transaction, run: Run, text: str, element: str) -> None:
    if run.claim is not None and run.mark is None:
        report_progress(tx, run.claim, text, at=element)
    else:
        note(tx, run, "progress", text, element)


def settle(
    tx: Transaction,
    run: Run,
    worker_id: str,
    *,
    starting: bool = True,
    releasing: bool = False,
    may_start: Callable[[Step], bool] | None = None,
) -> Settled:
    """With `starting` off, no further step starts, and the instance is released once none is running. A step that
    `may_start` turns down stays queued.

    JavaScript and Python can take seconds, so a diagram with either is advanced by the caller, outside the transaction.
    """
    settled = Settled(run=run)
    inline = not run.deployment.program.runs_scripts
    unfinished_adds = list(run.adds.feeding)
    for _ in range(_ROUNDS_PER_COMMIT):
        if inline:
            run.advance(tx.now)
        _serve_changes(tx, run, settled)
        if run.steps.more_due and not run.driver.answers:
            waits.collect_due(tx, [run])
        if not (inline and run.driver.can_advance):
            break
    for request_id in unfinished_adds:
        if request_id in run.adds.feeding and isinstance(request := run.engine.requests[request_id], AddItems):
            adds.add(tx, run, request)

    if run.engine.status != "running":
        settled.marked = end_instance(tx, run) or settled.marked
        settled.status = "completed" if run.engine.fault is None else "faulted"
        return settled
    effects.store(tx, run, ended=False)
    if run.is_idle:
        settled.status = "waiting"
        _park(tx, run, worker_id)
    elif releasing or not (starting or run.steps.started or run.driver.can_advance):
        settled.status = "ready"
        note(
            tx,
            run,
            "released",
            Sentence("Its worker stopped, or has no session for it. Another will carry on from here."),
        )
        save_checkpoint(tx, run, "ready")
        tx.wake_workers()
    else:
        settled.start = run.steps.start(may_start) if starting and not run.driver.can_advance else []
        save_checkpoint(tx, run, "running", worker_id)
    return settled


def _serve_changes(tx: Transaction, run: Run, settled: Settled) -> None:
    engine, changes = run.engine, run.driver.take_changes()
    if run.steps.waits:
        waits.close_waits(tx, run, changes.answered)
        unused = waits.close_waits(tx, run, changes.withdrawn)
        messages.pass_on(tx, unused)
        withdraw_tasks(tx, unused)
    for wait, payload in changes.received:
        keep_reply(run, wait, payload)
    for request_id in changes.withdrawn:
        run.steps.queued.pop(request_id, None)
        began = run.adds.feeding.pop(request_id, None) is not None or request_id in run.steps.started
        effects.step_withdrawn(tx, run, request_id, began=began)
        if request_id in run.steps.started:
            run.steps.started.remove(request_id)
            settled.stop.append(request_id)
    for element, fired in engine.take_decisions():
        said = Sentence("In the decision '{name}', {rules}.", name=public(fired.decision), rules=public(fired))
        note(tx, run, "decision", said, element)
    for routed in engine.take_errors():
        _note_error(tx, run, routed)
    try:
        if run.deployment.program.compensates:
            compensation.record_changes(tx, run)
        for loop in engine.take_loop_passes():
            caught_doubts.loop_began(run)
            check_list(tx, run, loop)
        for request in changes.opened:
            if request.id not in engine.requests:
                continue
            if run.effects.inquiries:
                caught_doubts.step_reached(run, request)
            if not isinstance(request, HumanTask):
                _serve(tx, run, request, settled)
            elif _may_run(tx, run, request, repeat_policy(run.deployment.program.diagram.nodes[request.element])):
                open_task(tx, run, request, engine.task_expiry(request.id))
    except Halt as halt:
        run.driver.stop(halt.fault)
        _serve_changes(tx, run, settled)


def _note_error(tx: Transaction, run: Run, routed: RoutedError) -> None:
    caught_doubts.error_routed(run, routed)
    if routed.named:
        effects.error_caught_by_name(tx, run, routed.element, routed.occurrence)
    if routed.secondary:
        wording = "The step '{step}' failed, which does not change the item's outcome: {error}"
        message = Sentence(wording, step=public(routed.element), error=routed.error.message)
        note(
            tx, run, "second_error", joined("\n", filter(None, (message, routed.error.detail))), routed.element, "ERROR"
        )


def _serve(tx: Transaction, run: Run, request: Request, settled: Settled) -> None:
    nodes = run.deployment.program.diagram.nodes
    match request:
        case Call() | HttpCall():
            if _may_run(tx, run, request, run.deployment.policy_of(request)):
                run.steps.queued[request.id] = request
        case Mark():
            settled.marked = apply_mark(tx, run, request) or settled.marked
            run.driver.serve(request)
        case Progress():
            show_progress(tx, run, request.text, request.element)
            run.driver.serve(request)
        case AddItems():
            adds.add(tx, run, request)
        case Timer():
            waits.open_timer(tx, run, request)
            settled.next_due = min(request.due, settled.next_due or request.due)
        case SendMessage():
            if _may_run(tx, run, request, repeat_policy(nodes[request.element])):
                _serve_message(tx, run, request)
        case AwaitMessage():
            if (earlier := earlier_reply(tx, run, request)) is not None:
                run.driver.reuse(request, earlier.result)
            else:
                _serve_message(tx, run, request)


def _may_run(tx: Transaction, run: Run, request: Request, policy: RepeatPolicy) -> bool:
    """If not, the step has been given its earlier result."""
    if (earlier := check_repeat(tx, run, request, policy)) is not None:
        run.driver.reuse(request, earlier.result)
    return earlier is None


def _serve_message(tx: Transaction, run: Run, request: AwaitMessage | SendMessage) -> None:
    try:
        if isinstance(request, SendMessage):
            project = run.deployment.project
            sent = messages.send_message(
                tx, project, request.name, correlation=request.correlation, payload=request.payload
            )
            effects.step_served(tx, run, request, sent.as_json())
        elif messages.await_message(tx, run, request):
            run.steps.more_due = True
    except Invalid as error:
        effects.step_served(tx, run, request, error=StepError(code="BadMessage", message=str(error)))


def _park(tx: Transaction, run: Run, worker_id: str) -> None:
    description = waits.describe_waits(tx, run)
    if run.claim is not None and run.mark is None:
        show_wait(tx, run.claim, description)
    note(tx, run, "waiting", Sentence("Waiting for {what}.", what=description))
    save_checkpoint(tx, run, "waiting", worker_id)
