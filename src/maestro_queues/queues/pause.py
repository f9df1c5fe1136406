"""Stop a queue handing out items: by hand, or by itself when an outage fails one item after another."""

from typing import NamedTuple

from sqlalchemy import bindparam, select, update

from maestro_queues.queues import history
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.tables import queues
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction

LONGEST_QUOTE = 300
"""Of the failure that paused a queue."""

_THIS = update(queues).where(queues.c.id == bindparam("queue"))
_STREAK = select(queues.c.failure_streak).where(queues.c.id == bindparam("queue"))
_EXTEND_STREAK = _THIS.values(failure_streak=queues.c.failure_streak + 1).returning(queues.c.failure_streak)


class QueuePaused(NamedTuple):
    queue_id: int
    reason: str


def pause_queue(tx: Transaction, queue: Queue, reason: str = "") -> bool:
    """Running items finish, and adding goes on. False if it was paused already."""
    # What a person gives as the reason is meant for everyone who sees the queue.
    reason = public(reason)
    pause = {"paused_at": tx.now, "paused_by": tx.actor.agent, "paused_reason": reason}
    tx.lock(queue.id, Rank.QUEUE)
    if not tx.execute(_THIS.where(queues.c.paused_at.is_(None)).values(pause), {"queue": queue.id}).rowcount:
        return False
    history.record(tx, "paused", Sentence("Paused. {reason}", reason=reason), queue_id=queue.id, level="WARNING")
    tx.announced.append(QueuePaused(queue.id, reason))
    return True


def resume_queue(tx: Transaction, queue: Queue, reason: str = "") -> bool:
    """False if it was not paused."""
    cleared = {"paused_at": None, "paused_by": None, "paused_reason": None, "failure_streak": 0}
    tx.lock(queue.id, Rank.QUEUE)
    if not tx.execute(_THIS.where(queues.c.paused_at.is_not(None)).values(cleared), {"queue": queue.id}).rowcount:
        return False
    history.record(tx, "resumed", Sentence("Resumed. {reason}", reason=public(reason)), queue_id=queue.id)
    tx.wake_workers()
    return True


def count_technical_failure(tx: Transaction, queue: Queue, reason: str) -> None:
    if (limit := queue.policy.pause_after_failures) is None:
        return
    tx.lock(queue.id, Rank.QUEUE)
    tx.checked.discard(("no streak", queue.id))
    if tx.execute(_EXTEND_STREAK, {"queue": queue.id}).scalar_one() >= limit:
        why = Sentence(
            "{count} technical failures in a row. The last: {reason}", count=limit, reason=reason[:LONGEST_QUOTE]
        )
        pause_queue(tx, queue, why)


def end_failure_streak(tx: Transaction, queue: Queue) -> None:
    """A success or a business failure shows that the other system is answering."""
    if queue.policy.pause_after_failures is None or ("no streak", queue.id) in tx.checked:
        return
    # Read first, so that the workers of a healthy queue never wait for each other.
    if any(row.failure_streak for row in tx.fetch(_STREAK, {"queue": queue.id})):
        tx.lock(queue.id, Rank.QUEUE)
        tx.execute(_THIS.values(failure_streak=0), {"queue": queue.id})
    tx.checked.add(("no streak", queue.id))
