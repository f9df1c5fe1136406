"""Store alerts in the transaction that causes them. `operations/alerts/` sends them later.

A row names its item, dispatch or task, and holds none of their data: that is read and masked when it is sent.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import uuid4

from sqlalchemy import select

from maestro_queues.intake.read_only import dispatches
from maestro_queues.project.folder import Project
from maestro_queues.project.settings import AlertEvent
from maestro_queues.queues.chain import ChainEnded
from maestro_queues.queues.doubt import DoubtRaised
from maestro_queues.queues.item import Status
from maestro_queues.queues.pause import QueuePaused
from maestro_queues.queues.read_only import queues
from maestro_queues.runtime.human_tasks import TaskOpened
from maestro_queues.runtime.tables import alerts, waits
from maestro_queues.store.columns import microseconds
from maestro_queues.store.transaction import Transaction

_ENDINGS: dict[Status, AlertEvent] = {
    Status.SUCCESSFUL: "item.successful",
    Status.FAILED: "item.failed",
    Status.ABANDONED: "item.failed",
}


@dataclass(frozen=True, slots=True)
class Occurrence:
    event: AlertEvent
    queue_id: int | None
    subject_id: int | None = None
    """The item, dispatch or task that the event's name speaks of."""
    reason: str | None = None
    once: str | None = None
    """For a state, which may be seen many times: a target is told once for each value."""


def deadline_occurrence(event: AlertEvent, queue_id: int, item_id: int, chain: int, deadline: datetime) -> Occurrence:
    """Retries share it, and a new deadline makes a new one."""
    return Occurrence(event, queue_id, item_id, once=f"{event}/{chain}/{microseconds(deadline)}")


def store_alerts_of(
    tx: Transaction, project: Project, facts: Sequence[Any], fed: list[int], finished: list[int]
) -> None:
    occurrences = [*_of_items_and_queues(tx, facts), *_of_tasks(tx, facts), *_of_dispatches(tx, fed, finished)]
    store_alerts(tx, project, occurrences)


def store_alerts(tx: Transaction, project: Project, occurrences: Sequence[Occurrence]) -> None:
    """One row for each target that asks for each."""
    targets = project.settings.alert_targets
    asked = [(name, each) for name, target in targets.items() for each in occurrences if each.event in target.on]
    if any(targets[name].queues for name, _ in asked):
        names = {row.id: row.name for row in tx.execute(select(queues.c.id, queues.c.name))}
        asked = [(name, each) for name, each in asked if targets[name].covers(names.get(each.queue_id))]
    common = {"project": project.name, "status": "pending", "attempts": 0}
    rows = [
        {"key": f"msg_{uuid4().hex}", "target": name, "created_at": tx.now, "due_at": tx.now, **common}
        | {field: getattr(each, field) for field in ("event", "queue_id", "subject_id", "reason", "once")}
        # In one order, since a transaction waits for another that is storing the same `once`.
        for name, each in sorted(asked, key=lambda pair: (pair[0], pair[1].once or ""))
    ]
    if rows:
        tx.execute(tx.insert_new(alerts), rows)


def _of_items_and_queues(tx: Transaction, facts: Sequence[Any]) -> Iterator[Occurrence]:
    for fact in facts:
        if isinstance(fact, ChainEnded) and fact.status in _ENDINGS:
            item = fact.item
            yield Occurrence(_ENDINGS[fact.status], item.queue_id, item.id)
            # It may have passed its deadline and ended between two looks at the queue.
            if item.deadline is not None and item.is_overdue(tx.now):
                yield deadline_occurrence("item.overdue", item.queue_id, item.id, item.first_attempt, item.deadline)
        elif isinstance(fact, DoubtRaised):
            yield Occurrence("item.in_doubt", fact.queue_id, fact.item_id)
        elif isinstance(fact, QueuePaused):
            yield Occurrence("queue.paused", fact.queue_id, reason=fact.reason)


def _of_tasks(tx: Transaction, facts: Sequence[Any]) -> Iterator[Occurrence]:
    if opened := {fact for fact in facts if isinstance(fact, TaskOpened)}:
        found = select(waits.c.id, waits.c.queue_id, waits.c.instance_id, waits.c.request_id)
        found = found.where(waits.c.instance_id.in_({each.instance_id for each in opened})).order_by(waits.c.id)
        for row in tx.execute(found).all():
            if TaskOpened(row.instance_id, row.request_id) in opened:
                yield Occurrence("task.opened", row.queue_id, row.id)


def _of_dispatches(tx: Transaction, fed: list[int], finished: list[int]) -> Iterator[Occurrence]:
    if not fed and not finished:
        return
    for row in tx.execute(select(dispatches).where(dispatches.c.id.in_({*fed, *finished}))).all():
        if row.id in fed and row.error is not None:
            yield Occurrence("dispatch.faulted", row.queue_id, row.id)
        if row.id in fed and row.rejected:
            yield Occurrence("dispatch.rejected_rows", row.queue_id, row.id)
        # A firing that found nothing to read is no news.
        if row.id in finished and row.read:
            yield Occurrence("dispatch.finished", row.queue_id, row.id)
