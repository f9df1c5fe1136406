"""Take an instance as far as it can go inside one transaction, and store where it stands."""

from dataclasses import dataclass, field
from datetime import datetime

from maestro_queues.engine.requests import (
    AddItems,
    AwaitMessage,
    Call,
    HttpCall,
    HumanTask,
    Mark,
    Progress,
    Request,
    SendMessage,
    StepError,
    Timer,
)
from maestro_queues.errors import Invalid
from maestro_queues.intake.dispatches import record_dispatch
from maestro_queues.intake.report import Report
from maestro_queues.queues.mark import Marked, report_progress, show_wait
from maestro_queues.runtime import adds, messages, waits
from maestro_queues.runtime.checkpoint import note, save_checkpoint
from maestro_queues.runtime.ending import end_instance
from maestro_queues.runtime.human_tasks import open_task
from maestro_queues.runtime.marks import apply_mark
from maestro_queues.runtime.moves import InstanceStatus
from maestro_queues.runtime.run import Answer, Run, Step
from maestro_queues.sentences import Sentence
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


def accept(tx: Transaction, run: Run, answer: Answer, source_report: Report | None = None) -> None:
    """Take a step's result. One that is late, or stored already, is dropped."""
    if answer.request_id not in run.started:
        return
    run.started.remove(answer.request_id)
    run.answers.append(answer)
    if source_report is not None and run.dispatch_id is not None:
        record_dispatch(tx, run.dispatch_id, source_report)
        run.source_spoiled = bool(source_report.rejected)


def show_progress(tx: Transaction, run: Run, text: str, element: str) -> None:
    if run.claim is not None and run.mark is None:
        report_progress(tx, run.claim, text, at=element)
    else:
        note(tx, run, "progress", text, element)


def settle(tx: Transaction, run: Run, worker_id: str, *, starting: bool = True, releasing: bool = False) -> Settled:
    """With `starting` off, no further step starts, and the instance is released once none is running.

    JavaScript can take seconds, so a diagram that has any is advanced by the caller, outside the transaction.
    """
    settled = Settled(run=run)
    inline = not run.deployment.program.runs_javascript
    unfinished_adds = list(run.feeding)
    for _ in range(_ROUNDS_PER_COMMIT):
        if inline:
            run.advance(tx.now)
        _serve_changes(tx, run, settled)
        if not (inline and run.can_advance):
            break
    for request_id in unfinished_adds:
        if request_id in run.feeding and isinstance(request := run.engine.requests[request_id], AddItems):
            adds.add(tx, run, request)

    if run.engine.status != "running":
        settled.marked = end_instance(tx, run) or settled.marked
        settled.status = "completed" if run.engine.fault is None else "faulted"
    elif run.is_idle:
        settled.status = "waiting"
        _park(tx, run)
    elif releasing or not (starting or run.started or run.can_advance):
        settled.status = "ready"
        note(tx, run, "released", Sentence("Its worker stopped. Another will carry on from here."))
        save_checkpoint(tx, run, "ready")
        tx.wake_workers()
    else:
        settled.start = run.start_steps() if starting and not run.can_advance else []
        save_checkpoint(tx, run, "running", worker_id)
    return settled


def _serve_changes(tx: Transaction, run: Run, settled: Settled) -> None:
    opened, withdrawn, answered = run.opened, run.withdrawn, run.answered
    run.opened, run.withdrawn, run.answered = [], [], []
    if run.waits:
        waits.close_waits(tx, run, answered)
        messages.pass_on(tx, waits.close_waits(tx, run, withdrawn))
    for request_id in withdrawn:
        run.queued.pop(request_id, None)
        run.feeding.pop(request_id, None)
        if request_id in run.started:
            run.started.remove(request_id)
            settled.stop.append(request_id)
    for request in opened:
        if request.id in run.engine.requests:
            _serve(tx, run, request, settled)


def _serve(tx: Transaction, run: Run, request: Request, settled: Settled) -> None:
    match request:
        case Call() | HttpCall():
            run.queued[request.id] = request
        case Mark():
            settled.marked = apply_mark(tx, run, request) or settled.marked
            run.serve(request)
        case Progress():
            show_progress(tx, run, request.text, request.element)
            run.serve(request)
        case AddItems():
            adds.add(tx, run, request)
        case Timer():
            description = Sentence("a timer, until {until}", until=request.due.replace(microsecond=0))
            waits.open_wait(tx, run, request, "timer", description, due_at=request.due)
            settled.next_due = min(request.due, settled.next_due or request.due)
        case HumanTask():
            open_task(tx, run, request)
        case AwaitMessage() | SendMessage():
            _serve_message(tx, run, request)


def _serve_message(tx: Transaction, run: Run, request: AwaitMessage | SendMessage) -> None:
    try:
        if isinstance(request, SendMessage):
            project = run.deployment.project
            sent = messages.send_message(
                tx, project, request.name, correlation=request.correlation, payload=request.payload
            )
            run.serve(request, sent.as_json())
        elif messages.await_message(tx, run, request):
            waits.collect_due(tx, [run])
    except Invalid as error:
        run.serve(request, error=StepError(code="BadMessage", message=str(error)))


def _park(tx: Transaction, run: Run) -> None:
    description = waits.describe_waits(tx, run)
    if run.claim is not None and run.mark is None:
        show_wait(tx, run.claim, description)
    note(tx, run, "waiting", Sentence("Waiting for {what}.", what=description))
    save_checkpoint(tx, run, "waiting")
