"""Where there is work now or later, in all queues and diagram versions, found with one statement.

It hops from each queue in an index to the next one there, so a queue with nothing in it costs nothing.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Executable, Select, bindparam, exists, null, select, union_all

from maestro_queues.queues.order import IN_ORDER, POSTPONED, READY
from maestro_queues.queues.read_only import items, queues
from maestro_queues.runtime.tables import instances, lingering_steps, waits
from maestro_queues.store.columns import Instant, constant
from maestro_queues.store.transaction import Transaction


@dataclass(frozen=True, slots=True)
class Survey:
    """Each part is by the id of a queue or of a deployment. Times are the earliest, and may be past."""

    ready_items: dict[int, Any] = field(default_factory=dict)
    """Of queues that are not paused."""
    postponed_items: dict[int, datetime] = field(default_factory=dict)
    lingering_steps: dict[int, Any] = field(default_factory=dict)
    """Those of the worker that asks."""
    ready_instances: dict[int, Any] = field(default_factory=dict)
    due_waits: dict[int, datetime] = field(default_factory=dict)


def _groups(part: str, where: ColumnElement[bool], *index: Any, timed: bool = False) -> Select[Any, Any, Any]:
    """Each value of an index's first column. `timed` adds the least value of its second."""
    group = index[0]
    # Ordered by the whole index, so that no planner takes another that begins with the same column.
    first = select(group).where(where).order_by(*index).limit(1)
    found = select(first.scalar_subquery().label("id")).cte(part, recursive=True)
    following = first.where(group > found.c.id).correlate(found).scalar_subquery()
    found = found.union_all(select(following).where(found.c.id.is_not(None)))
    earliest = first.with_only_columns(index[1]).where(group == found.c.id).correlate(found).scalar_subquery()
    return select(constant(part).label("part"), found.c.id, earliest if timed else _NO_TIME).where(
        found.c.id.is_not(None)
    )


_NO_TIME = null().cast(Instant)
_READY = _groups("ready_items", READY, items.c.queue_id, *IN_ORDER)
_IS_PAUSED = exists().where(queues.c.id == _READY.selected_columns.id, queues.c.paused_at.is_not(None))
_SURVEY: Executable = union_all(
    _groups("postponed_items", POSTPONED, items.c.queue_id, items.c.postpone_until, timed=True),
    _READY.where(~_IS_PAUSED),
    _groups("ready_instances", instances.c.status == constant("ready"), instances.c.deployment_id, instances.c.id),
    _groups("due_waits", waits.c.due_at.is_not(None), waits.c.deployment_id, waits.c.due_at, timed=True),
    select(constant("lingering_steps"), lingering_steps.c.queue_id, _NO_TIME).where(
        lingering_steps.c.worker_id == bindparam("worker")
    ),
)


def survey(tx: Transaction, worker_id: str) -> Survey:
    found = Survey()
    for part, group, earliest in tx.fetch(_SURVEY, {"worker": worker_id}):
        getattr(found, part)[group] = earliest
    return found
