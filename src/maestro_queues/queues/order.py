"""Where a new item stands in its queue."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, FromClause, func

from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.item import Priority
from maestro_queues.queues.tables import items
from maestro_queues.store.columns import constant, microseconds

_RANK = {priority: rank for rank, priority in enumerate(Priority)}
_DEADLINE_BITS = 59
_NO_DEADLINE = (1 << _DEADLINE_BITS) - 1
_YEAR_ONE = -62_135_596_800_000_000
_EARLIEST = datetime.min.replace(tzinfo=UTC)


def place_of(table: FromClause) -> ColumnElement[int]:
    """What breaks a tie of `sort_key`: arrival, or that of the first attempt for a retry that keeps its place."""
    return func.coalesce(table.c.kept_place, table.c.id)


READY = items.c.readiness == constant("ready")
POSTPONED = items.c.readiness == constant("postponed")
PLACE = place_of(items)
IN_ORDER = (items.c.sort_key, PLACE)


def sort_key(policy: QueuePolicy, priority: Priority, deadline: datetime | None) -> int:
    """Rank and deadline packed in one number, so that one index serves both orders. Arrival breaks ties."""
    rank = _RANK[priority]
    if deadline is not None:
        return rank << _DEADLINE_BITS | microseconds(deadline) - _YEAR_ONE
    if policy.order == "deadline":
        rank += len(_RANK)
    return rank << _DEADLINE_BITS | _NO_DEADLINE


def overdue_ranges(policy: QueuePolicy, now: datetime) -> list[tuple[int, int]]:
    """`sort_key` holds the deadline, so the overdue items are one range of it for each priority. Ends are left out."""
    return [(sort_key(policy, each, _EARLIEST), sort_key(policy, each, now)) for each in Priority]


def queue_position(
    policy: QueuePolicy, now: datetime, priority: Priority, deadline: datetime | None, until: datetime | None
) -> dict[str, Any]:
    """The columns that must change together whenever an item enters the queue."""
    return {
        "readiness": "postponed" if until is not None and until > now else "ready",
        "sort_key": sort_key(policy, priority, deadline),
        "priority": priority.value,
        "deadline": deadline,
        "postpone_until": until,
    }
