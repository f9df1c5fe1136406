"""Find a small queue's log entries or instances beside a large queue's.

No index orders those by queue, since every item would pay for it. Walking back from the newest soon finds a busy
queue's, but may read a whole table for a quiet one's. So those are found through the queue's items instead.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import CompoundSelect, FromClause, func, select, union_all

from maestro_queues.queues.tables import items
from maestro_queues.store.transaction import Transaction

_MOST_ITEMS = 20_000
_LARGEST_SHARE = 0.02


def ids_in_small_queues(tx: Transaction, table: FromClause, queue_ids: Collection[int]) -> CompoundSelect[Any] | None:
    """The ids of the queues' rows in a table that is indexed by `item_id`. None unless they have few of all items."""
    own = select(items.c.id).where(items.c.queue_id.in_(queue_ids))
    most = min(_MOST_ITEMS, int(_LARGEST_SHARE * (tx.execute(select(func.max(items.c.id))).scalar() or 0)))
    # In the order of the queues' own index, so that no planner looks for them by reading the table.
    counted = own.order_by(items.c.queue_id, items.c.status, items.c.id).limit(most).subquery()
    if tx.execute(select(func.count()).select_from(counted)).scalar_one() == most:
        return None
    rows = table.alias()
    return union_all(
        select(rows.c.id).where(rows.c.item_id.in_(select(counted))),
        select(rows.c.id).where(rows.c.item_id.is_(None), rows.c.queue_id.in_(queue_ids)),
    )
