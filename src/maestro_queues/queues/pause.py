"""Stop a queue handing out items: by hand, or by itself when an outage fails one item after another."""

from sqlalchemy import bindparam, update

from maestro_queues.queues import history
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.tables import queues
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction

_THIS = update(queues).where(queues.c.id == bindparam("queue"))
_END_STREAK = _THIS.where(queues.c.failure_streak > 0).values(failure_streak=0)
_EXTEND_STREAK = _THIS.values(failure_streak=queues.c.failure_streak + 1).returning(queues.c.failure_streak)


def pause_queue(tx: Transaction, queue: Queue, reason: str = "") -> bool:
    """Running items finish, and adding goes on. False if it was paused already."""
    # What a person gives as the reason is meant for everyone who sees the queue.
    reason = reason if isinstance(reason, Sentence) else public(reason)
    pause = {"paused_at": tx.now, "paused_by": tx.actor.agent, "paused_reason": reason}
    if not tx.execute(_THIS.where(queues.c.paused_at.is_(None)).values(pause), {"queue": queue.id}).rowcount:
        return False
    history.record(tx, "paused", Sentence("Paused. {reason}", reason=reason), queue_id=queue.id, level="WARNING")
    return True


def resume_queue(tx: Transaction, queue: Queue, reason: str = "") -> bool:
    """False if it was not paused."""
    cleared = {"paused_at": None, "paused_by": None, "paused_reason": None, "failure_streak": 0}
    if not tx.execute(_THIS.where(queues.c.paused_at.is_not(None)).values(cleared), {"queue": queue.id}).rowcount:
        return False
    history.record(tx, "resumed", Sentence("Resumed. {reason}", reason=public(reason)), queue_id=queue.id)
    tx.wake_workers()
    return True


def count_technical_failure(tx: Transaction, queue: Queue, reason: str) -> None:
    limit = queue.policy.pause_after_failures
    if limit is not None and tx.execute(_EXTEND_STREAK, {"queue": queue.id}).scalar_one() >= limit:
        why = Sentence("{count} technical failures in a row. The last: {reason}", count=limit, reason=reason[:300])
        pause_queue(tx, queue, why)


def end_failure_streak(tx: Transaction, queue: Queue) -> None:
    """A success or a business failure shows that the other system is answering."""
    if queue.policy.pause_after_failures is not None:
        tx.batch(_END_STREAK, {"queue": queue.id})
