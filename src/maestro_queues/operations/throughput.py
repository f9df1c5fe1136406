"""How many attempts ended, and how, in spans of time. Counted from indexes alone.

Retention leaves totals by the minute behind, so a rate does not depend on what is still stored.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Select, Subquery, bindparam, case, cast, func, insert, select, true

from maestro_queues.errors import Invalid
from maestro_queues.operations.tables import removed_totals
from maestro_queues.operations.views import View
from maestro_queues.queues.item import FailureType, Status
from maestro_queues.queues.read_only import items, queues
from maestro_queues.store.columns import constant, microseconds
from maestro_queues.store.transaction import Transaction

MOST_BUCKETS = 400
ARRIVED = "arrived"
_LONGEST_WINDOW = timedelta(days=3660)

_IN_SPAN = (
    items.c.queue_id.in_(bindparam("queues", expanding=True)),
    items.c.ended_at.is_not(None),
    items.c.ended_at >= bindparam("start"),
    items.c.ended_at < bindparam("end"),
)
UNSUCCESSFUL = items.c.status != constant(Status.SUCCESSFUL)
_OUTCOMES = {
    "business": items.c.failure_type == constant(FailureType.BUSINESS),
    "technical": items.c.failure_type == constant(FailureType.TECHNICAL),
    "other": items.c.failure_type.is_(None),
}


def _by_outcome(among: ColumnElement[bool]) -> Subquery:
    """In one pass over the index that holds them."""
    counts = (func.count().filter(each).label(name) for name, each in _OUTCOMES.items())
    return select(*counts).where(*_IN_SPAN, among).subquery()


_DELETED_SUCCESS = items.c.had_succeeded.is_not(None)
_UNSUCCESSFUL, _DELETED = _by_outcome(UNSUCCESSFUL), _by_outcome(_DELETED_SUCCESS)
_FAILURES = select(
    *((_UNSUCCESSFUL.c[name] - _DELETED.c[name]).label(name) for name in _OUTCOMES),
    reduce(add, _DELETED.c).label("deleted_successes"),
).join_from(_UNSUCCESSFUL, _DELETED, true())
# No index holds successes alone, since every item would pay for it. They are what is left of all that ended.
_ENDED = select(func.count()).where(*_IN_SPAN).scalar_subquery()
_EVERYTHING = _FAILURES.add_columns((_ENDED - reduce(add, _UNSUCCESSFUL.c)).label("successful"))


class Bucket(View):
    """An attempt that failed counts as a failure even if it was retried, deleted or removed since."""

    start: datetime
    end: datetime
    successful: int
    business: int
    technical: int
    other: int
    """Abandoned or deleted without having been marked."""

    @property
    def total(self) -> int:
        return self.successful + self.business + self.technical + self.other

    @property
    def success_rate(self) -> float | None:
        marked = self.total - self.other
        return self.successful / marked if marked else None


def throughput(
    tx: Transaction,
    queue_ids: Collection[int] | None = None,
    *,
    window: timedelta = timedelta(hours=1),
    buckets: int = 60,
) -> list[Bucket]:
    """Oldest first. The edges are round times, so that a chart stands still, and the last bucket is still filling."""
    check_window(window)
    ids = list(tx.execute(select(queues.c.id)).scalars() if queue_ids is None else queue_ids)
    width = timedelta(seconds=max(1, round(window.total_seconds() / buckets)))
    end = tx.now - timedelta(microseconds=microseconds(tx.now)) % width + width
    edges = [end - width * n for n in range(buckets, -1, -1)]
    removed: dict[int, Counter[str]] = defaultdict(Counter)
    for row in tx.execute(_removed(ids, edges[0], end, removed_totals.c.at, removed_totals.c.kind)):
        removed[(row.at - edges[0]) // width][row.kind] += row.attempts
    return [outcomes(tx, ids, *span, removed[place]) for place, span in enumerate(pairwise(edges))]


def outcomes(
    tx: Transaction,
    queue_ids: list[int],
    start: datetime,
    end: datetime,
    removed: Counter[str],
    successful: int | None = None,
) -> Bucket:
    """Pass the number of items that are successful now, if it is known: they are most of the work."""
    span = {"queues": queue_ids, "start": start, "end": end}
    counts = tx.execute(_EVERYTHING if successful is None else _FAILURES, span).one()._asdict()
    counts["successful"] = counts.get("successful", successful) + counts.pop("deleted_successes")
    return Bucket(start=start, end=end, **{kind: count + removed[kind] for kind, count in counts.items()})


def removed_since(tx: Transaction, queue_id: int, start: datetime) -> Counter[str]:
    """By outcome, and under `ARRIVED` how many had arrived."""
    totals = tx.execute(_removed([queue_id], start, tx.now, removed_totals.c.kind))
    return Counter({row.kind: row.attempts for row in totals})


def _removed(queue_ids: list[int], start: datetime, end: datetime, *by: ColumnElement[Any]) -> Select[Any]:
    c = removed_totals.c
    total = select(*by, cast(func.sum(c.attempts), BigInteger).label("attempts"))
    return total.where(c.queue_id.in_(queue_ids), c.at >= start, c.at <= end).group_by(*by)


def keep_totals(tx: Transaction, item_ids: Collection[int]) -> None:
    """Call before these finished attempts are removed."""
    c, totals = items.c, Counter[tuple[int, datetime, str]]()
    outcome = case((~UNSUCCESSFUL | _DELETED_SUCCESS, "successful"), else_=func.coalesce(c.failure_type, "other"))
    going = select(c.queue_id, c.created_at, c.ended_at, outcome.label("kind")).where(c.id.in_(item_ids))
    for row in tx.execute(going):
        for moment, kind in ((row.created_at, ARRIVED), (row.ended_at, row.kind)):
            totals[row.queue_id, moment.replace(second=0, microsecond=0), kind] += 1
    rows = [{"queue_id": queue, "at": at, "kind": kind, "attempts": n} for (queue, at, kind), n in totals.items()]
    tx.execute(insert(removed_totals), rows)


def check_window(window: timedelta) -> None:
    if not timedelta(seconds=1) <= window <= _LONGEST_WINDOW:
        raise Invalid("The window must be between a second and ten years.")


def percent(share: float | None) -> str:
    if share is None:
        return "—"
    # One failure in 10,000 must not read as 100%.
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"
