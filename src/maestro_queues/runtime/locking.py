"""Every lock on an instance's row is taken here. A performer's instance is locked only together with its item."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from sqlalchemy import ColumnElement, Select, select

from maestro_queues.queues.locking import among_unlocked_items, locking_items
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.tables import instances
from maestro_queues.store.locks import Rank, among_unlocked
from maestro_queues.store.prepared import Row, one_of
from maestro_queues.store.transaction import Transaction

_ITS_ITEM = items.c.id == instances.c.item_id


def lock_instances(tx: Transaction, item_ids: Mapping[str, int | None]) -> dict[str, int]:
    """Given each instance's item, if it has one. Returns their epochs, which now hold until the commit."""
    return {row.id: row.epoch for statement, wanted in _locks(tx, item_ids) for row in tx.fetch(statement, wanted)}


def lock_instances_later(
    tx: Transaction, item_ids: Mapping[str, int | None], check: Callable[[list[str], list[Any]], None]
) -> None:
    """Likewise, but with the transaction's next statement. `check` is given ids, and the `id` and `epoch` found."""
    for statement, wanted in _locks(tx, item_ids):
        tx.fetch_later(statement, wanted, partial(check, wanted["ids"]))


def among_unlocked_instances(chosen: Select[Any], postgres: bool, *, performers: bool) -> ColumnElement[bool]:
    """The instances that a subquery picks, which it locks, skipping those that are locked already.

    One may have changed just before it was locked, so the statement must repeat what it expects of them.
    """
    if performers:
        return among_unlocked_items(instances.c.id, chosen.where(_ITS_ITEM).correlate(None), postgres)
    return among_unlocked(instances.c.id, chosen.where(instances.c.item_id.is_(None)).correlate(None), postgres)


def _locks(tx: Transaction, item_ids: Mapping[str, int | None]) -> Iterator[tuple[Select[Any], Row]]:
    for rank in (Rank.ITEMS, Rank.DISPATCHERS):
        if ids := [each for each, item_id in item_ids.items() if (item_id is None) == (rank is Rank.DISPATCHERS)]:
            its_items = {"items": [item_ids[each] for each in ids]} if rank is Rank.ITEMS and tx.is_postgres else {}
            yield _lock_statement(tx.is_postgres, rank, tx.locks.may_wait_for_rows(rank)), {"ids": ids, **its_items}


@cache
def _lock_statement(postgres: bool, rank: Rank, wait: bool) -> Select[Any]:
    found = select(instances.c.id, instances.c.epoch).where(one_of(instances.c.id, "ids", postgres))
    if rank is Rank.DISPATCHERS:
        return found.order_by(instances.c.id).with_for_update(nowait=not wait)
    if not postgres:
        return found
    # The items are named too: a join that was planned while their table was small would go on reading all of it.
    return locking_items(found.where(_ITS_ITEM, one_of(items.c.id, "items", postgres)), instances, wait=wait)
