"""Every lock on an instance's row is taken here. A performer's instance is covered by its item's lock."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from sqlalchemy import ColumnElement, Select, select

from maestro_queues.queues.locking import among_unlocked_items, locking_items
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.tables import instances
from maestro_queues.store.locks import Rank, among_unlocked
from maestro_queues.store.prepared import id_rows, one_of, with_id
from maestro_queues.store.transaction import Transaction

_ITS_ITEM = items.c.id == instances.c.item_id


def lock_instances(tx: Transaction, item_ids: Mapping[str, int | None]) -> dict[str, int]:
    """Given each instance's item, if it has one. Returns their epochs, which now hold until the commit."""
    found = (tx.fetch(read, *id_rows(ids, tx.is_postgres)) for read, ids in _locks(tx, item_ids))
    return {row.id: row.epoch for rows in found for row in rows}


def lock_instances_later(
    tx: Transaction, item_ids: Mapping[str, int | None], check: Callable[[list[str], list[Any]], None]
) -> None:
    """Likewise, but with the transaction's next statement. `check` is given ids, and the `id` and `epoch` found."""
    for read, ids in _locks(tx, item_ids):
        tx.fetch_later(read, *id_rows(ids, tx.is_postgres), then=partial(check, ids))


def among_unlocked_instances(chosen: Select[Any], postgres: bool, *, performers: bool) -> ColumnElement[bool]:
    """The instances that a subquery picks, which it locks, skipping those that are locked already.

    One may have changed just before it was locked, so the statement must repeat what it expects of them.
    """
    if performers:
        return among_unlocked_items(instances.c.id, chosen.where(_ITS_ITEM).correlate(None), postgres)
    return among_unlocked(instances.c.id, chosen.where(instances.c.item_id.is_(None)).correlate(None), postgres)


def _locks(tx: Transaction, item_ids: Mapping[str, int | None]) -> Iterator[tuple[Select[Any], list[str]]]:
    """Statements that read the epochs under their locks, each with its instances."""
    if performers := [each for each, item_id in item_ids.items() if item_id is not None]:
        wait = tx.locks.may_wait_for_rows(Rank.ITEMS)
        if tx.is_postgres:
            # By itself: a statement that has waited for a lock still sees other tables as they were before.
            tx.fetch_later(_locking_items(wait), {"ids": [item_ids[each] for each in performers]}, then=lambda _: None)
        yield _epochs(tx.is_postgres), performers
    if dispatchers := [each for each, item_id in item_ids.items() if item_id is None]:
        yield _locking_dispatchers(tx.is_postgres, tx.locks.may_wait_for_rows(Rank.DISPATCHERS)), dispatchers


@cache
def _epochs(postgres: bool) -> Select[Any]:
    return select(instances.c.id, instances.c.epoch).where(with_id(instances.c.id, postgres))


@cache
def _locking_items(wait: bool) -> Select[Any]:
    return locking_items(select(items.c.id).where(one_of(items.c.id, "ids", postgres=True)), wait=wait)


@cache
def _locking_dispatchers(postgres: bool, wait: bool) -> Select[Any]:
    return _epochs(postgres).order_by(instances.c.id).with_for_update(nowait=not wait)
