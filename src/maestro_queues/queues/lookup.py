"""Read items."""

from typing import Any

from sqlalchemy import Row, Select, bindparam, or_, select

from maestro_queues.errors import NotFound
from maestro_queues.queues.item import Failure, FailureType, Item, ItemSource, Priority, Status
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.payloads import PAYLOAD
from maestro_queues.queues.tables import items, queues
from maestro_queues.store.columns import is_id
from maestro_queues.store.transaction import Transaction

ITEM_COLUMNS = (*(column for column in items.c if column is not items.c.own_payload), PAYLOAD)
"""What `item_from` reads."""


class UnknownItem(NotFound):
    pass


def select_items() -> Select[Any]:
    """Rows for `item_from`, each with its queue's name. Add conditions on the `items` table."""
    name = select(queues.c.name).where(queues.c.id == items.c.queue_id).correlate(items).scalar_subquery()
    return select(*ITEM_COLUMNS, name.label("queue"))


_BY_ID = select_items().where(items.c.id == bindparam("item"))


def get_item(tx: Transaction, item_id: int, *, lock: bool = False) -> Item:
    """With `lock`, nobody else changes the item before this transaction ends."""
    if lock and is_id(item_id):
        lock_items(tx, items.c.id == item_id)
    row = tx.execute(_BY_ID, {"item": item_id}).first() if is_id(item_id) else None
    if row is None:
        raise UnknownItem(f"There is no item {item_id}.")
    return item_from(row)


def is_erased(tx: Transaction, item_id: int) -> bool:
    """Locks the item, so that what the caller then stores for it cannot slip past an erasure."""
    lock_items(tx, items.c.id == item_id)
    return tx.execute(select(items.c.erased_at).where(items.c.id == item_id)).scalar() is not None


def attempts_of(tx: Transaction, first_attempt: int) -> list[Item]:
    """A retry chain, oldest first."""
    chain = or_(items.c.id == first_attempt, items.c.first_attempt == first_attempt)
    return [item_from(row) for row in tx.execute(select_items().where(chain).order_by(items.c.id))]


def has_keys_by_position(tx: Transaction, item: Item) -> bool:
    """Whether the item's loops were first run when their idempotency keys followed an element's position."""
    if item.attempt == 1 and not item.postponements:
        return False
    return bool(tx.execute(select(items.c.keys_by_position).where(items.c.id == item.first_attempt)).scalar())


def item_from(row: Row[Any], queue: str | None = None) -> Item:
    # Reading a wide row by attribute takes several times as long.
    stored = dict(zip(row._fields, row, strict=True))
    failure = None
    if stored["failure_type"] is not None:
        failure = Failure(
            type=FailureType(stored["failure_type"]), reason=stored["failure_reason"], detail=stored["failure_detail"]
        )
    source = None
    if stored["dispatch_id"] is not None:
        source = ItemSource(dispatch=stored["dispatch_id"], file=stored["source_file"], row=stored["source_row"])
    return Item(
        id=stored["id"],
        key=stored["key"],
        queue_id=stored["queue_id"],
        queue=queue or stored["queue"],
        reference=stored["reference"],
        status=Status(stored["status"]),
        priority=Priority(stored["priority"]),
        deadline=stored["deadline"],
        postpone_until=stored["postpone_until"],
        specific_data=stored["specific_data"],
        output=stored["output"],
        analytics=stored["analytics"],
        progress=stored["progress"],
        failure=failure,
        attempt=stored["attempt"],
        retry_of=stored["retry_of"],
        first_attempt=stored["first_attempt"] or stored["id"],
        retries_used=stored["retries_used"],
        postponements=stored["postponements"],
        waiting_for=stored["waiting_for"],
        in_doubt=stored["in_doubt"],
        review=stored["review"],
        agent=stored["agent"],
        machine=stored["machine"],
        created_at=stored["created_at"],
        started_at=stored["started_at"],
        ended_at=stored["ended_at"],
        source=source,
        risk_sla_date=stored["risk_sla_date"],
        renamed_steps=stored["renamed_steps"],
        erased_at=stored["erased_at"],
    )
