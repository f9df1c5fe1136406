"""Every lock on an item's row is taken here, in the order that `store/locks.py` states."""

from typing import Any

from sqlalchemy import ColumnElement, Select, select

from maestro_queues.queues.tables import items
from maestro_queues.store.locks import Lock, Rank, among_unlocked
from maestro_queues.store.transaction import Transaction


def lock_items(tx: Transaction, *conditions: ColumnElement[bool]) -> list[int]:
    """Nobody else changes these items, or their instances, before the commit. Lock all that you need at once."""
    found = select(items.c.id, items.c.queue_id).where(*conditions)
    rows = tx.execute(locking_items(found, wait=tx.locks.may_wait_for_rows(Rank.ITEMS))).all()
    # What is done to one of them may end a wait, and what is done to the next may then need its reference.
    for queue_id in {row.queue_id for row in rows}:
        tx.locks.expect(Lock(Rank.REFERENCES, queue_id))
    return [row.id for row in rows]


def locking_items(found: Select[Any], *, wait: bool) -> Select[Any]:
    """For a statement that is prepared."""
    return found.order_by(items.c.id).with_for_update(of=items, nowait=not wait)


def among_unlocked_items(column: ColumnElement[Any], chosen: Select[Any], postgres: bool) -> ColumnElement[bool]:
    """Rows picked by a subquery that has a limit. It locks their items, and skips those that are locked already."""
    return among_unlocked(column, chosen, postgres, locking=items.c.id)
