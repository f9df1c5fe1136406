"""The recent starts of a queue with a `rate_limit`. They are written under the queue's lock.

Rows carry a running total, so counting a window takes two look-ups however many starts it holds.
"""

from datetime import datetime, timedelta

from sqlalchemy import bindparam, delete, insert, select

from maestro_queues.project.settings import Rate
from maestro_queues.queues.tables import starts
from maestro_queues.store.transaction import Transaction

_LONGEST_MARGIN = timedelta(milliseconds=250)
# A transaction that has waited for the lock counts back from the time at which it began.
_KEPT_LONGER = timedelta(minutes=5)

_OF_QUEUE = starts.c.queue_id == bindparam("queue")
_ROW = select(starts.c.at, starts.c.total, starts.c.started).where(_OF_QUEUE).limit(1)
_LATEST = _ROW.order_by(starts.c.at.desc(), starts.c.total.desc())
_FIRST_SINCE = _ROW.where(starts.c.at > bindparam("since")).order_by(starts.c.at, starts.c.total)
_FIRST_ABOVE = _FIRST_SINCE.where(starts.c.total > bindparam("above"))
_INSERT = insert(starts)
_FORGET = delete(starts).where(_OF_QUEUE, starts.c.at < bindparam("before"))


def starts_left(tx: Transaction, queue_id: int, rate: Rate) -> tuple[int, datetime | None]:
    """How many may start now and, if none may, when the next can."""
    window = {"queue": queue_id, "since": tx.now - _span(rate)}
    # In this order, a reader that holds no lock finds a latest row whenever it has found a first.
    first, latest = tx.fetch(_FIRST_SINCE, window), tx.fetch(_LATEST, {"queue": queue_id})
    if not (first and latest):
        return rate.starts, None
    if (left := rate.starts - (latest[0].total - first[0].total + first[0].started)) > 0:
        return left, None
    leaving = tx.fetch(_FIRST_ABOVE, window | {"above": latest[0].total - rate.starts})
    return 0, (leaving or latest)[0].at + _span(rate)


def record_starts(tx: Transaction, queue_id: int, rate: Rate, count: int) -> None:
    at, total = tx.now, count
    for latest in tx.fetch(_LATEST, {"queue": queue_id}):
        at, total = max(at, latest.at), total + latest.total
    tx.batch(_FORGET, {"queue": queue_id, "before": tx.now - _span(rate) - _KEPT_LONGER})
    tx.batch(_INSERT, {"queue_id": queue_id, "at": at, "total": total, "started": count})


def _span(rate: Rate) -> timedelta:
    """With a margin, since work begins a little after its claim, and not always equally so."""
    return rate.window + min(rate.window / 20, _LONGEST_MARGIN)
