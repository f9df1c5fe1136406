"""The items that claims would take next, read without claiming them."""

from collections.abc import Collection

from sqlalchemy import or_, select

from maestro_queues.queues.claim import PROMOTED_AT_ONCE
from maestro_queues.queues.exclusive_keys import free_heads
from maestro_queues.queues.item import Item
from maestro_queues.queues.lookup import ITEM_COLUMNS, item_from
from maestro_queues.queues.order import IN_ORDER, POSTPONED, READY
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.tables import items
from maestro_queues.store.transaction import Transaction


def upcoming_items(tx: Transaction, queue: Queue, count: int, busy: Collection[str]) -> list[Item]:
    """Postponed items that are due count as ready. Under `exclusive_by`, only the first of each free key is next."""
    c, exclusive = items.c, queue.policy.exclusive_by is not None
    due_from = tx.now if queue.policy.after_deadline == "fail" else None
    found = select(*IN_ORDER, c.id, c.exclusive_key).where(c.queue_id == queue.id).order_by(*IN_ORDER)
    if due_from is not None:
        found = found.where(or_(c.deadline.is_(None), c.deadline >= due_from))
    due = tx.execute(found.where(POSTPONED, c.postpone_until <= tx.now).limit(PROMOTED_AT_ONCE if exclusive else count))
    candidates = [tuple(row) for row in due]
    if exclusive:
        heads, _ = free_heads(tx, queue, count, lambda: busy, due_from=due_from)
        candidates += [(*head.position, head.item_id, head.key) for head in heads]
    else:
        candidates += map(tuple, tx.execute(found.where(READY).limit(count)))
    first: dict[object, int] = {}
    for _, _, item_id, key in sorted(candidates, key=lambda each: each[:2]):
        if key not in busy:
            first.setdefault(key if exclusive else item_id, item_id)
    ids = list(first.values())[:count]
    by_id = {row.id: item_from(row, queue.name) for row in tx.execute(select(*ITEM_COLUMNS).where(c.id.in_(ids)))}
    return [by_id[each] for each in ids if each in by_id]
