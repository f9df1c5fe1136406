"""How a claim ends: Successful, Failed or Postponed. Each write names the claim, so only one can land."""

from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, update

from maestro_queues import jsondata
from maestro_queues.errors import Invalid
from maestro_queues.failure_causes import stored_cause
from maestro_queues.queues import history, pause
from maestro_queues.queues.chain import end_chain, retry_or_end
from maestro_queues.queues.claim import Claim, StaleClaim
from maestro_queues.queues.exclusive_keys import note_moved
from maestro_queues.queues.item import Failure, FailureType, Status
from maestro_queues.queues.moves import Move
from maestro_queues.queues.order import queue_position
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.tables import items
from maestro_queues.records import read_only_record
from maestro_queues.sentences import Sentence
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import iso

_HELD = (items.c.id == bindparam("item"), items.c.claim == bindparam("token"))
_MARKS = {move: move.statement().where(*_HELD) for move in (Move.SUCCEED, Move.FAIL, Move.POSTPONE)}
_CHANGE = update(items).where(*_HELD)
_SHOW_WAIT = update(items).where(*_HELD).values(waiting_for=bindparam("wait"))
_MAX_DETAIL = 100_000
_SUCCESSFUL = Sentence("Successful.")


@read_only_record
class Marked:
    """What became of the item, which is not always what was asked."""

    status: Status
    failure: Failure | None = None
    retry_id: int | None = None


def succeed(
    tx: Transaction, queue: Queue, claim: Claim, output: Any = None, analytics: Any = None, *, at: str | None = None
) -> Marked:
    """`at` is the element that marks, if a diagram does."""
    try:
        if output is not None:
            queue.output_contract.check(output := jsondata.bounded(output, "the output"))
        elif queue.output_schema is not None:
            queue.output_contract.check({})
        if analytics is not None:
            queue.analytics_contract.check(analytics := jsondata.bounded(analytics, "the analytics"))
    except Invalid as error:
        # The work itself is done. As a technical failure it would be retried, and done twice.
        reason = f"The work was reported as successful, but {error}"
        return fail(tx, queue, claim, Failure(type=FailureType.BUSINESS, reason=reason), at=at)
    _mark(tx, claim, Move.SUCCEED, _SUCCESSFUL, at, output=output, analytics=analytics, ended_at=tx.now)
    pause.end_failure_streak(tx, queue)
    end_chain(tx, queue, claim.item, Status.SUCCESSFUL)
    return Marked(status=Status.SUCCESSFUL)


def fail(
    tx: Transaction,
    queue: Queue,
    claim: Claim,
    failure: Failure,
    *,
    retry: bool = True,
    at: str | None = None,
    output: Any = None,
    analytics: Any = None,
) -> Marked:
    """A technical failure is retried while the queue allows, unless `retry` is False.

    What a failure reports as output or analytics is partial, so it is kept without regard to the schemas.
    """
    reason = jsondata.storable_text(failure.reason)
    _mark(
        tx,
        claim,
        Move.FAIL,
        Sentence("Failed ({type}): {reason}", type=failure.type, reason=reason),
        at,
        failure_type=failure.type.value,
        failure_reason=reason,
        failure_cause=stored_cause(failure.type.value, reason, claim.item.reference, claim.item.specific_data),
        failure_detail=jsondata.storable_text(failure.detail, _MAX_DETAIL),
        output=jsondata.bounded(output, "the output"),
        analytics=jsondata.bounded(analytics, "the analytics"),
        ended_at=tx.now,
    )
    technical = failure.type is FailureType.TECHNICAL
    if technical:
        pause.count_technical_failure(tx, queue, reason)
    else:
        pause.end_failure_streak(tx, queue)
    if not (technical and retry):
        end_chain(tx, queue, claim.item, Status.FAILED)
    elif (retry_id := retry_or_end(tx, queue, claim.item, Status.FAILED)) is not None:
        return Marked(status=Status.RETRIED, failure=failure, retry_id=retry_id)
    return Marked(status=Status.FAILED, failure=failure)


def postpone(
    tx: Transaction,
    queue: Queue,
    claim: Claim,
    until: datetime | None = None,
    deadline: datetime | None = None,
    *,
    at: str | None = None,
) -> Marked:
    """Return the item to the queue. A time in the past makes it ready at once."""
    item, policy = claim.item, queue.policy
    until = until or tx.now + policy.postpone_for
    deadline = deadline or item.deadline
    refusal = None
    if deadline is not None and until > deadline:
        refusal = f"It was postponed until {iso(until)}, which is after its deadline, {iso(deadline)}."
    elif item.postponements >= policy.max_postponements:
        refusal = f"It was postponed more than {policy.max_postponements} times (max_postponements)."
    if refusal:
        return fail(tx, queue, claim, Failure(type=FailureType.BUSINESS, reason=refusal), at=at)
    values = queue_position(policy, tx.now, item.priority, deadline, until) | {"postponements": item.postponements + 1}
    _mark(tx, claim, Move.POSTPONE, Sentence("Postponed until {until}.", until=until), at, **values)
    if values["readiness"] == "ready":
        note_moved(tx, queue.id, items.c.id == item.id)
    tx.wake_workers()
    return Marked(status=Status.NEW)


def release(tx: Transaction, queue: Queue, claim: Claim) -> Marked:
    """Return an item whose work has not begun. It keeps its place, and uses no postponement."""
    _mark(tx, claim, Move.POSTPONE, Sentence("Given back before its work began."), None, readiness="ready")
    note_moved(tx, queue.id, items.c.id == claim.item.id)
    tx.wake_workers()
    return Marked(status=Status.NEW)


def report_progress(tx: Transaction, claim: Claim, text: str, *, at: str | None = None) -> None:
    text = jsondata.storable_text(text, 1000)
    _change(tx, claim, progress=text)
    item = claim.item
    history.record(
        tx, "progress", text, queue_id=item.queue_id, item_id=item.id, instance_id=claim.instance_id, element=at
    )


def heartbeat(tx: Transaction, queue: Queue, claim: Claim) -> datetime:
    """An outside performer is still at work. Returns when the item will be abandoned without another sign."""
    abandon_at = tx.now + queue.policy.abandon_after
    _change(tx, claim, abandon_at=abandon_at)
    return abandon_at


def show_wait(tx: Transaction, claim: Claim, description: str | None) -> None:
    tx.batch(_SHOW_WAIT, {"item": claim.item.id, "token": claim.token, "wait": description})


def _change(tx: Transaction, claim: Claim, **values: Any) -> None:
    if not tx.execute(_CHANGE, {"item": claim.item.id, "token": claim.token, **values}).rowcount:
        raise StaleClaim


def _mark(tx: Transaction, claim: Claim, move: Move, text: str, at: str | None, **values: Any) -> None:
    row = {"item": claim.item.id, "token": claim.token, **values}
    tx.batch(_MARKS[move], row, unless=StaleClaim)
    history.record_move(tx, claim.item, move, text, claim.instance_id, at)
