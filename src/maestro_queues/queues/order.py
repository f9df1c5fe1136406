"""Where a new item stands in its queue."""

from datetime import datetime
from typing import Any

from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.item import Priority
from maestro_queues.store.columns import microseconds

_RANK = {priority: rank for rank, priority in enumerate(Priority)}
_DEADLINE_BITS = 59
_NO_DEADLINE = (1 << _DEADLINE_BITS) - 1
_YEAR_ONE = -62_135_596_800_000_000


def sort_key(policy: QueuePolicy, priority: Priority, deadline: datetime | None) -> int:
    """Rank and deadline packed in one number, so that one index serves both orders. Arrival breaks ties."""
    rank = _RANK[priority]
    if deadline is not None:
        return rank << _DEADLINE_BITS | microseconds(deadline) - _YEAR_ONE
    if policy.order == "deadline":
        rank += len(_RANK)
    return rank << _DEADLINE_BITS | _NO_DEADLINE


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
