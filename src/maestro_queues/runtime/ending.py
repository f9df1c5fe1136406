"""How an instance ends by itself. If it has not marked its item, that is done in the same transaction."""

from typing import Any

from maestro_queues.engine.requests import Fault
from maestro_queues.intake.dispatches import close_dispatch
from maestro_queues.queues.item import Failure, FailureType
from maestro_queues.queues.mark import Marked, fail
from maestro_queues.runtime import effects
from maestro_queues.runtime.checkpoint import note, save_end, summary
from maestro_queues.runtime.marks import apply_mark, may_retry
from maestro_queues.runtime.run import Run
from maestro_queues.sentences import Sentence, joined, public
from maestro_queues.store.transaction import Transaction


def end_instance(tx: Transaction, run: Run) -> Marked | None:
    engine, marked = run.engine, None
    fault = engine.fault
    is_unmarked = run.claim is not None and run.mark is None
    if is_unmarked and fault is not None and fault.item_mark is not None:
        if fault.kind != "error":
            message = Sentence("The instance could not go on: {reason}", reason=_reason(fault))
            note(tx, run, "later_fault", message, fault.element, "WARNING")
        marked = apply_mark(tx, run, fault.item_mark)
    elif is_unmarked:
        assert run.claim is not None and run.queue is not None
        element = fault.element if fault else engine.path[-1]
        # Only an error may pass. An unmarked end, a jam or an unusable result would recur, after the work was redone.
        retry = fault is not None and fault.kind == "error" and may_retry(fault.error.code)
        retry = effects.open_doubt(tx, run) is None and retry
        marked = fail(tx, run.queue, run.claim, _failure(fault, element), retry=retry, at=element)
        run.mark = "failed"
    elif fault is not None and run.claim is not None:
        message = Sentence("The instance faulted after its mark, which stands: {reason}", reason=_reason(fault))
        note(tx, run, "fault_after_mark", message, fault.element, "ERROR")
    effects.store(tx, run, ended=True)
    if run.dispatch_id is not None:
        _end_dispatch(tx, run, run.dispatch_id, fault)
    kept = summary(tx, run.deployment_id, engine.trail, run.hooks.kept_variables(engine.variables))
    save_end(tx, run, "faulted" if fault else "completed", _as_json(fault) if fault else None, kept)
    return marked


def _end_dispatch(tx: Transaction, run: Run, dispatch_id: int, fault: Fault | None) -> None:
    if fault is None:
        close_dispatch(tx, dispatch_id, None)
        message = Sentence("The dispatcher '{name}' finished.", name=public(run.deployment.name))
        note(tx, run, "completed", message, level="SUCCESS")
        return
    error = fault.error
    close_dispatch(tx, dispatch_id, Sentence("At '{step}': {error}", step=public(fault.element), error=error.message))
    note(tx, run, "faulted", joined("\n", filter(None, (error.message, error.detail.rstrip()))), fault.element, "ERROR")


def _failure(fault: Fault | None, element: str) -> Failure:
    if fault is None:
        return Failure(
            type=FailureType.TECHNICAL, reason=f"The instance ended at '{element}' without marking its item."
        )
    kind = FailureType.BUSINESS if fault.error.business else FailureType.TECHNICAL
    return Failure(type=kind, reason=_reason(fault), detail=fault.error.detail)


def _reason(fault: Fault) -> str:
    message = fault.error.message
    return message if fault.kind == "error" or fault.element in message else f"At '{fault.element}': {message}"


def _as_json(fault: Fault) -> dict[str, Any]:
    return {"kind": fault.kind, "element": fault.element, "code": fault.error.code, "message": fault.error.message}
