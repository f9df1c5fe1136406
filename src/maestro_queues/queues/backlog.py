"""How much unfinished work a queue holds."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select

from maestro_queues.queues.item import Status
from maestro_queues.queues.order import POSTPONED, READY
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.tables import items
from maestro_queues.store.transaction import Transaction


@dataclass(frozen=True, kw_only=True, slots=True)
class Backlog:
    queue: Queue
    ready: int
    """Postponed items that are due count as ready, promoted or not."""
    postponed: int
    running: int
    waiting: int
    closed: str | None = None
    """Why and until when, outside the queue's working time."""


def backlog_of(tx: Transaction, queue: Queue) -> Backlog:
    def count(*conditions: ColumnElement[bool]) -> int:
        return int(tx.execute(select(func.count()).where(items.c.queue_id == queue.id, *conditions)).scalar_one())

    in_progress = items.c.status == Status.IN_PROGRESS.value
    waiting = count(in_progress, items.c.waiting_for.is_not(None))
    return Backlog(
        queue=queue,
        ready=count(READY) + count(POSTPONED, items.c.postpone_until <= tx.now),
        postponed=count(POSTPONED, items.c.postpone_until > tx.now),
        running=max(0, count(in_progress) - waiting),
        waiting=waiting,
    )
