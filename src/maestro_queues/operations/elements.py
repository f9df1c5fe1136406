"""Counts on each element of a queue's diagram."""

from collections import Counter
from typing import Any

from sqlalchemy import Row, func, select

from maestro_queues.engine.saved import SavedState
from maestro_queues.engine.trail import Trail
from maestro_queues.operations.views import View
from maestro_queues.queues.order import POSTPONED
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.read_only import instances, waits
from maestro_queues.runtime.saved_states import SAVED_STATE, SAVED_TRAIL
from maestro_queues.runtime.versions import stored_versions
from maestro_queues.store.transaction import Transaction

LATEST_ENDED = 1000
_MOST_RUNNING = 500


class ElementCounts(View):
    """By element id, over every version of the diagram."""

    digest: str | None
    """Of the version that the latest instance ran, for `stored_diagram`. None if no worker has had the queue yet."""
    examined: int
    """How many finished instances `passed`, `flows` and `failed` describe: the latest."""
    passed: dict[str, int]
    flows: dict[str, int]
    failed: dict[str, int]
    """Where an instance faulted. A failure that the diagram marks shows as `passed` on its mark."""
    running: dict[str, int]
    """Now."""
    waiting: dict[str, int]
    """Now."""


def element_counts(tx: Transaction, queue: Queue, *, limit: int = LATEST_ENDED) -> ElementCounts:
    digests = stored_versions(tx, "performer", queue.name)
    finished = _latest_finished(tx, queue, limit)
    passed, flows = Counter[str](), Counter[str]()
    for text, count in Counter(row.trail for row in finished).items():
        trail = Trail.parse(text)
        passed.update(dict.fromkeys(trail.not_skipped, count))
        flows.update(dict.fromkeys(trail.flows, count))

    held = select(instances.c.id, instances.c.deployment_id, SAVED_STATE)
    busy = tx.execute(
        held.where(instances.c.queue_id == queue.id, instances.c.worker_id.is_not(None)).limit(_MOST_RUNNING)
    ).all()
    running = Counter(element for row in busy for element in SavedState.parse(row.state).running_steps)
    waiting = select(waits.c.element, func.count(waits.c.instance_id.distinct()).label("held")).where(
        waits.c.deployment_id.in_(digests)
    )
    newest = max([*finished, *busy], key=lambda row: row.id, default=None)
    return ElementCounts(
        digest=digests.get(newest.deployment_id if newest else max(digests, default=0)),
        examined=len(finished),
        passed=dict(passed),
        flows=dict(flows),
        failed=dict(Counter(row.fault["element"] for row in finished if row.fault and row.fault["element"])),
        running=dict(running),
        waiting={row.element: row.held for row in tx.execute(waiting.group_by(waits.c.element))},
    )


def _latest_finished(tx: Transaction, queue: Queue, limit: int) -> list[Row[Any]]:
    """Found through their items, since no index orders instances by their end. A postponed item has not ended."""
    c, own = instances.c, select(items.c.id).where(items.c.queue_id == queue.id).limit(limit)
    ended = own.where(items.c.ended_at.is_not(None)).order_by(items.c.ended_at.desc())
    postponed = own.where(POSTPONED).order_by(items.c.postpone_until.desc())
    ids = [*tx.execute(ended).scalars(), *tx.execute(postponed).scalars()]
    found = select(c.id, c.deployment_id, SAVED_TRAIL, c.fault)
    found = found.where(c.item_id.in_(ids), c.ended_at.is_not(None)).order_by(c.ended_at.desc())
    return list(tx.execute(found.limit(limit)))
