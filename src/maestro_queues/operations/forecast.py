"""Which items will miss their deadlines, at the present pace, in the queue's order and within its working hours?"""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, exists, func, or_, select

from maestro_queues.operations.health_views import AtRisk
from maestro_queues.project.working_calendar import WorkingCalendar
from maestro_queues.queues.item import Priority, Status
from maestro_queues.queues.order import IN_ORDER, POSTPONED, READY, sort_key
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.held_values import CHAIN
from maestro_queues.runtime.roster import WorkerRecord
from maestro_queues.store.columns import constant
from maestro_queues.store.transaction import Transaction

_LATEST = 200
_FEWEST = 3
_NAMED = 5
_FOR_EVER = datetime(9999, 1, 1, tzinfo=UTC)
_COLUMNS = (items.c.id, CHAIN.label("chain"), items.c.deadline)


class Risk(NamedTuple):
    id: int
    chain: int
    deadline: datetime
    slots: int | None
    """How many would get it done in time. None if no number would."""


@dataclass(frozen=True)
class _Pace:
    seconds_each: float
    slots: float
    most_per_second: float

    def seconds_for(self, count: float) -> float:
        return max(self.seconds_each, count * self.seconds_each / self.slots, count / self.most_per_second)

    def slots_for(self, count: float, seconds: float) -> int | None:
        if seconds < max(self.seconds_each, count / self.most_per_second):
            return None
        return math.ceil(count * self.seconds_each / seconds)


class _WorkingTime:
    """The next so many seconds of it."""

    def __init__(self, calendar: WorkingCalendar | None, now: datetime, seconds: float) -> None:
        self._starts, self._totals, self.end = [now], [0.0, 0.0], _FOR_EVER
        for start, end in calendar.periods(now) if calendar else [(now, _FOR_EVER)]:
            before = self._totals[-1]
            self._starts.append(start)
            self._totals.append(before + (end - start).total_seconds())
            if self._totals[-1] >= seconds:
                self.end = start + timedelta(seconds=seconds - before)
                break

    def seconds_until(self, moment: datetime) -> float:
        period = bisect_right(self._starts, moment) - 1
        return min(self._totals[period] + (moment - self._starts[period]).total_seconds(), self._totals[period + 1])


def at_risk(tx: Transaction, queue: Queue, workers: list[WorkerRecord]) -> AtRisk | None:
    if not (found := list(risks(tx, queue, workers))):
        return None
    curable = [risk.slots for risk in found if risk.slots is not None]
    return AtRisk(
        count=len(found),
        first_deadline=min(risk.deadline for risk in found),
        item_ids=[risk.id for risk in found[:_NAMED]],
        slots_needed=max(curable, default=None),
        beyond_slots=len(found) - len(curable),
    )


def risks(tx: Transaction, queue: Queue, workers: list[WorkerRecord]) -> Iterator[Risk]:
    """New items whose deadlines are still to come. Nothing is forecast until a few items have shown the pace."""
    c, now = items.c, tx.now
    own = c.queue_id == queue.id
    put_off = (own, POSTPONED, c.deadline.is_not(None), c.deadline >= now)

    def ready_and_due(priority: Priority, until: datetime) -> tuple[ColumnElement[bool], ...]:
        first, last = (sort_key(queue.policy, priority, each) for each in (now, until))
        return own, READY, c.sort_key.between(first, last)

    def count(*conditions: ColumnElement[bool]) -> int:
        return int(tx.execute(select(func.count()).where(*conditions)).scalar_one())

    any_due = or_(exists().where(*put_off), *(exists().where(*ready_and_due(each, _FOR_EVER)) for each in Priority))
    if not tx.execute(select(any_due)).scalar() or (pace := _pace(tx, queue, workers)) is None:
        return
    # Those that are running are half done, on average.
    running = count(own, c.status == constant(Status.IN_PROGRESS), c.waiting_for.is_(None)) / 2
    # Whatever is due after the whole queue has drained is safe, and is not read.
    time = _WorkingTime(queue.policy.calendar, now, pace.seconds_for(running + count(own, READY)))
    for priority in Priority:
        due = tx.execute(select(*_COLUMNS).where(*ready_and_due(priority, time.end)).order_by(*IN_ORDER)).all()
        ahead = count(own, READY, c.sort_key < sort_key(queue.policy, priority, now)) if due else 0
        for position, row in enumerate(due, ahead + 1):
            if (seconds := time.seconds_until(row.deadline)) < pace.seconds_for(running + position):
                yield Risk(row.id, row.chain, row.deadline, pace.slots_for(running + position, seconds))
    for row in tx.execute(select(*_COLUMNS).where(*put_off, c.postpone_until >= c.deadline)).all():
        yield Risk(row.id, row.chain, row.deadline, None)


def _pace(tx: Transaction, queue: Queue, workers: list[WorkerRecord]) -> _Pace | None:
    """From the time that items took, so that a night or an empty queue does not read as slow work."""
    c, policy = items.c, queue.policy
    latest = select(c.started_at, c.ended_at, c.status).where(c.queue_id == queue.id, c.ended_at.is_not(None))
    spans = sorted(
        (row.started_at.timestamp(), row.ended_at.timestamp())
        for row in tx.execute(latest.order_by(c.ended_at.desc()).limit(_LATEST))
        if row.started_at is not None and row.status not in (Status.ABANDONED, Status.DELETED)
    )
    if len(spans) < _FEWEST:
        return None
    busy, reached = 0.001, 0.0
    for start, end in spans:
        busy += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    worked = max(busy, sum(end - start for start, end in spans))
    offered = sum(
        slots
        for worker in workers
        for name, slots in worker.report.queues.items()
        if name.casefold() == queue.name.casefold() and not worker.stopping
    )
    # Outside robots report no slots, an item that waits holds none, and busy keys leave some idle.
    slots = worked / busy if policy.exclusive_by else max(worked / busy, offered)
    rate = policy.rate.starts / policy.rate.window.total_seconds() if policy.rate else math.inf
    return _Pace(worked / len(spans), min(slots, policy.max_running or math.inf), rate)
