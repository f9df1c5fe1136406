"""Which keys of a queue with `exclusive_by` are in use.

An item holds its key while an outside performer has it, and while its instance is running or awaits its recovery. None
of that is stored twice, so nothing has to release a key. The exception is a step that was cut off: its thread may go
on after its instance has ended, so `lingering_steps` holds the key until the thread returns or its worker is gone.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import BigInteger, ColumnElement, Select, bindparam, delete, func, insert, or_, select, union_all

from maestro_queues.queues.exclusive_keys import current_key
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.tables import instances, lingering_steps, workers
from maestro_queues.store.columns import constant
from maestro_queues.store.transaction import Transaction

_CANDIDATES = 200

_QUEUE = bindparam("queue", type_=BigInteger)
_ITEM = items.alias("holder")


def _holding(kind: str, item_id: Any, since: Any, *conditions: ColumnElement[bool]) -> Select[Any]:
    # No join: one that was planned while the items were few would go on reading them all.
    key = select(func.coalesce(_ITEM.c.exclusive_key, constant(""))).where(_ITEM.c.id == item_id).scalar_subquery()
    return select(item_id, key.label("key"), constant(kind).label("kind"), since).where(*conditions)


_OF_INSTANCE = (instances.c.item_id, instances.c.started_at, instances.c.queue_id == _QUEUE)
_HOLDERS = union_all(
    _holding("running", *_OF_INSTANCE, instances.c.worker_id.is_not(None)),
    _holding("ready", *_OF_INSTANCE, instances.c.status == constant("ready")),
    _holding("running", items.c.id, items.c.started_at, items.c.queue_id == _QUEUE, items.c.abandon_at.is_not(None)),
    _holding(
        "lingering",
        lingering_steps.c.item_id,
        lingering_steps.c.since,
        lingering_steps.c.queue_id == _QUEUE,
        lingering_steps.c.worker_id.in_(select(workers.c.id)),
    ),
)
_OF_WORKER = select(lingering_steps.c.id, lingering_steps.c.item_id).where(
    lingering_steps.c.queue_id == _QUEUE, lingering_steps.c.worker_id == bindparam("worker")
)


@dataclass(frozen=True, slots=True)
class Holder:
    item_id: int
    key: str
    kind: Literal["running", "ready", "lingering"]
    since: datetime


def key_holders(tx: Transaction, queue: Queue) -> list[Holder]:
    """One statement, so an item that passes from one kind to another is never missed."""
    return _holders(tx, queue, tx.fetch(_HOLDERS, {"queue": queue.id}))


def busy_keys(tx: Transaction, queue: Queue) -> Callable[[], set[str]]:
    """Their keys, which are read with the transaction's next statement."""
    answers: list[list[Any]] = []
    tx.fetch_later(_HOLDERS, {"queue": queue.id}, then=answers.append)

    def keys() -> set[str]:
        if not answers:
            tx.flush()
        return {each.key for each in _holders(tx, queue, answers[0])}

    return keys


def _holders(tx: Transaction, queue: Queue, rows: list[Any]) -> list[Holder]:
    """An item that has been removed has no key."""
    return [
        Holder(item_id, current_key(tx, queue, item_id, key) or "", kind, since)
        for item_id, key, kind, since in rows
        if key is not None
    ]


def not_held_up_by(holders: Collection[Holder]) -> ColumnElement[bool]:
    """A condition on instances. None is held up by itself."""
    own = [each.item_id for each in holders if each.kind != "running"]
    other = items.alias("its_item")
    key = select(other.c.exclusive_key).where(other.c.id == instances.c.item_id).scalar_subquery()
    return or_(key.is_(None), key.not_in({each.key for each in holders}), instances.c.item_id.in_(own))


def with_free_keys(
    tx: Transaction, queue: Queue, candidates: Select[Any], parameters: dict[str, Any], count: int, *, ready: bool
) -> list[str]:
    """The first of these instances that may run, one for each key. `ready` ones have kept their keys."""
    holders = [each for each in key_holders(tx, queue) if not (ready and each.kind == "ready")]
    found = candidates.add_columns(items.c.id, items.c.exclusive_key).where(items.c.id == instances.c.item_id)
    chosen: dict[str | None, str] = {}
    rows: Sequence[Any] = tx.execute(found.where(not_held_up_by(holders)).limit(count + _CANDIDATES), parameters).all()
    for instance_id, item_id, stored in rows:
        key = current_key(tx, queue, item_id, stored)
        if len(chosen) < count and all(each.key != key or each.item_id == item_id for each in holders):
            chosen.setdefault(key, instance_id)
    return list(chosen.values())


def note_lingering(tx: Transaction, queue: Queue, worker_id: str, item_ids: Iterable[int]) -> None:
    """A step of each of these items is cut off, and may still be running on that worker."""
    for item_id in item_ids:
        tx.execute(
            insert(lingering_steps), {"queue_id": queue.id, "worker_id": worker_id, "item_id": item_id, "since": tx.now}
        )


def report_lingering(
    tx: Transaction, queue: Queue, worker_id: str, lingering: set[int], running: Collection[int | None]
) -> None:
    """A worker's own word, by item. One that it takes to be `running` may have been cancelled without its knowing."""
    rows = tx.fetch(_OF_WORKER, {"queue": queue.id, "worker": worker_id})
    note_lingering(tx, queue, worker_id, lingering - {row.item_id for row in rows})
    if over := [row.id for row in rows if row.item_id not in lingering and row.item_id not in running]:
        tx.execute(delete(lingering_steps).where(lingering_steps.c.id.in_(over)))
        tx.wake_workers()
