"""Every lock on an instance's row is taken here. A performer's instance is locked only together with its item."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Select, select

from maestro_queues.queues.locking import among_unlocked_items, locking_items
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.tables import instances
from maestro_queues.store.locks import Rank, among_unlocked
from maestro_queues.store.prepared import one_of
from maestro_queues.store.transaction import Transaction

_ITS_ITEM = items.c.id == instances.c.item_id


def lock_instances(tx: Transaction, item_ids: Mapping[str, int | None]) -> dict[str, int]:
    """Given each instance's item, if it has one. Returns their epochs, which now hold until the commit."""
    epochs: dict[str, int] = {}
    for rank in (Rank.ITEMS, Rank.DISPATCHERS):
        if ids := [each for each, item_id in item_ids.items() if (item_id is None) == (rank is Rank.DISPATCHERS)]:
            statement = _lock_statement(tx.is_postgres, rank, tx.locks.may_wait_for_rows(rank))
            epochs.update(tx.fetch(statement, {"ids": ids}))
    return epochs


def defer_instance_lock(
    tx: Transaction, instance_id: str, item_id: int, check: Callable[[dict[str, int]], None]
) -> None:
    """As a transaction's first lock. `check` is given the epoch, unless a mark of the item takes the lock instead."""
    statement = _lock_statement(tx.is_postgres, Rank.ITEMS, tx.locks.may_wait_for_rows(Rank.ITEMS))
    tx.defer_lock((Rank.ITEMS, item_id), lambda: check(dict(tx.fetch(statement, {"ids": [instance_id]}))))


def among_unlocked_instances(chosen: Select[Any], postgres: bool, *, performers: bool) -> ColumnElement[bool]:
    """The instances that a subquery picks, which it locks, skipping those that are locked already.

    One may have changed just before it was locked, so the statement must repeat what it expects of them.
    """
    if performers:
        return among_unlocked_items(instances.c.id, chosen.where(_ITS_ITEM).correlate(None), postgres)
    return among_unlocked(instances.c.id, chosen.where(instances.c.item_id.is_(None)).correlate(None), postgres)


@cache
def _lock_statement(postgres: bool, rank: Rank, wait: bool) -> Select[Any]:
    found = select(instances.c.id, instances.c.epoch).where(one_of(instances.c.id, "ids", postgres))
    if rank is Rank.DISPATCHERS:
        return found.order_by(instances.c.id).with_for_update(nowait=not wait)
    return locking_items(found.where(_ITS_ITEM), instances, wait=wait) if postgres else found
