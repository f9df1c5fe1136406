"""The events that no transaction causes: time passes, or a worker is missing. They are found by looking."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import select

from maestro_queues.access.principal import MASKED
from maestro_queues.operations.forecast import risks
from maestro_queues.operations.health import overview
from maestro_queues.project.settings import AlertEvent
from maestro_queues.queues.item import Status
from maestro_queues.queues.order import POSTPONED, READY, overdue_ranges
from maestro_queues.queues.queue import Queue, list_queues
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.alerts import Occurrence, deadline_occurrence, store_alerts
from maestro_queues.runtime.held_values import CHAIN
from maestro_queues.runtime.outbox import Outbox
from maestro_queues.runtime.roster import live_workers
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.columns import constant
from maestro_queues.store.transaction import Transaction

_WATCHED: tuple[AlertEvent, ...] = ("item.overdue", "item.at_risk", "queue.stalled")
_STALLS = ("no_session", "no_performer", "hung")
_TIME_FOR_A_RESTART = timedelta(minutes=1)
_STORED_AT_ONCE = 1000


class Watch:
    def __init__(self, workspace: Workspace, *, expects_workers: bool = True) -> None:
        """A single run expects none: it feeds a queue first, and only then works on it."""
        self._stalls = (*_STALLS, "no_worker") if expects_workers else _STALLS
        self._workspace, self._project = workspace, workspace.project
        self._stalled_since: dict[int, datetime] = {}

    def look(self) -> None:
        with self._workspace.database.read() as tx:
            queues = [each for each in list_queues(tx) if each.project in (None, self._project.name)]
        for queue in queues:
            for event in _WATCHED:
                outboxes = [
                    Outbox(self._project.name, name)
                    for name, target in self._project.settings.alert_targets.items()
                    if event in target.on and target.covers(queue.name)
                ]
                if outboxes:
                    self._look_for(event, queue, outboxes)

    def _look_for(self, event: AlertEvent, queue: Queue, outboxes: list[Outbox]) -> None:
        database = self._workspace.database
        with database.read() as tx:
            told = [outbox.told_of(tx, event, queue.id) for outbox in outboxes]
            found = self._stall(tx, queue) if event == "queue.stalled" else _late(tx, event, queue)
            news = [each for each in found if any(each.once not in known for known in told)]
        for first in range(0, len(news), _STORED_AT_ONCE):
            with database.write() as tx:
                store_alerts(tx, self._project, news[first : first + _STORED_AT_ONCE])
        if event == "queue.stalled" and queue.id not in self._stalled_since:
            for outbox, known in zip(outboxes, told, strict=True):
                for once in known:
                    with database.write() as tx:
                        outbox.forget(tx, once)

    def _stall(self, tx: Transaction, queue: Queue) -> Iterator[Occurrence]:
        standstill = overview(tx, [queue.id], reader=MASKED).queues[0].standstill
        if standstill is None or not standstill.needs_attention or standstill.code not in self._stalls:
            self._stalled_since.pop(queue.id, None)
            return
        since = self._stalled_since.setdefault(queue.id, tx.now)
        # A worker that has given up on its sessions has waited already.
        if standstill.code == "no_session" or tx.now - since >= _TIME_FOR_A_RESTART:
            yield Occurrence("queue.stalled", queue.id, reason=standstill.sentence, once=f"queue.stalled/{queue.id}")


def _late(tx: Transaction, event: AlertEvent, queue: Queue) -> Iterator[Occurrence]:
    if event == "item.at_risk":
        for risk in risks(tx, queue, live_workers(tx)):
            yield deadline_occurrence(event, queue.id, risk.id, risk.chain, risk.deadline)
        return
    c = items.c
    found = select(c.id, CHAIN.label("chain"), c.deadline).where(c.queue_id == queue.id)
    for conditions in (
        (c.status == constant(Status.IN_PROGRESS), c.deadline < tx.now),
        (POSTPONED, c.deadline.is_not(None), c.deadline < tx.now),
        *((READY, c.sort_key >= low, c.sort_key < high) for low, high in overdue_ranges(queue.policy, tx.now)),
    ):
        for row in tx.execute(found.where(*conditions)).all():
            yield deadline_occurrence(event, queue.id, row.id, row.chain, row.deadline)
