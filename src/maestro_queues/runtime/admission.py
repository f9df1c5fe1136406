"""How many of a queue's items may start now, and when to ask next: for workers, outside performers and `status` alike.

Every claim and every resumed instance is let in here, and nothing else reads a queue's limits. A pause is no limit:
it stops only claims, whose statement checks it.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import bindparam, func, select

from maestro_queues.queues import history
from maestro_queues.queues.claim import Claim, any_ready, claim_items, next_due, promote_due, retry_due_by
from maestro_queues.queues.moves import Move
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.tables import instances
from maestro_queues.sentences import Sentence
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction

LimitName = Literal["max_running"]

# Instances on a worker, and items with an outside performer. Waiting instances do not count, and a dispatcher's
# instance has no queue.
_ON_WORKERS = select(func.count()).where(instances.c.queue_id == bindparam("queue"), instances.c.worker_id.is_not(None))
_OUTSIDE = select(func.count()).where(items.c.queue_id == bindparam("queue"), items.c.abandon_at.is_not(None))
_RUNNING = select(_ON_WORKERS.scalar_subquery() + _OUTSIDE.scalar_subquery())


@dataclass(frozen=True, kw_only=True, slots=True)
class Allowance:
    """What one limit allows at this moment."""

    limit: LimitName
    count: int
    explanation: str
    """For `status`, when the count is 0."""


def holding_back(tx: Transaction, queue: Queue) -> Allowance | None:
    """The limit that lets nothing start now, if one does. It only reads."""
    return next((each for each in _allowances(tx, queue) if not each.count), None)


def admit(tx: Transaction, queue: Queue, wanted: int) -> int:
    """How many may start or resume. The answer holds until the commit."""
    if not _has_limits(queue):
        return wanted
    tx.lock(queue.id, Rank.QUEUE)
    return min(wanted, *(each.count for each in _allowances(tx, queue)))


def next_start(tx: Transaction, queue: Queue) -> datetime | None:
    """When time alone may next let an item start. It may be past, if nothing has promoted that item yet."""
    return next_due(tx, queue)


def has_work(tx: Transaction, queue: Queue, patience: timedelta) -> bool:
    """Whether a drain must go on: an item can start once there is room, or an automatic retry is due soon enough."""
    if queue.pause is not None:
        return False
    first = next_start(tx, queue)
    if (first is not None and first <= tx.now) or any_ready(tx, queue):
        return True
    return bool(patience) and retry_due_by(tx, queue, tx.now + patience)


def slot_freed(tx: Transaction, queue: Queue) -> None:
    """Something of this queue has stopped running, which other workers may have been waiting for."""
    if _has_limits(queue):
        tx.wake_workers()


def claim_for_instances(tx: Transaction, queue: Queue, wanted: int) -> list[Claim]:
    """For the queue trigger, which promotes due items itself and records each claim with its instance."""
    return claim_items(tx, queue, admit(tx, queue, wanted))


def claim_next(
    tx: Transaction,
    queue: Queue,
    *,
    reference: str | None = None,
    prefix: str | None = None,
    item_id: int | None = None,
    promote: bool = True,
) -> Claim | None:
    """For an outside performer: the next item, or the next that matches. One `promote` does for a transaction."""
    if promote:
        promote_due(tx, queue)
    choices = {"reference": reference, "prefix": prefix, "id": item_id}
    only = next(((name, value) for name, value in choices.items() if value is not None), None)
    for claim in claim_items(tx, queue, admit(tx, queue, 1), only=only, abandon_at=tx.now + queue.policy.abandon_after):
        history.record_move(tx, claim.item, Move.CLAIM, Sentence("Claimed by an outside performer."))
        return claim
    return None


def _has_limits(queue: Queue) -> bool:
    return queue.policy.max_running is not None


def _allowances(tx: Transaction, queue: Queue) -> list[Allowance]:
    """One for each limit that the queue sets."""
    if (most := queue.policy.max_running) is None:
        return []
    [[running]] = tx.fetch(_RUNNING, {"queue": queue.id})
    explanation = f"The queue is at max_running ({most:,}), so the next item waits for one to end."
    return [Allowance(limit="max_running", count=max(0, most - running), explanation=explanation)]
