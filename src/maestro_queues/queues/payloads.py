"""Where an item's payload is stored.

PostgreSQL copies a whole row for each claim and each mark, so there a new item's payload stands apart, in `payloads`.
A row of that table never changes. A statement that locks an item sees the item's newest version, but other tables as
they were when it began: a claim would hand out the payload that an operator had just corrected. So a changed payload
goes into the item's own row, which is also where SQLite and the first storage format keep every payload.
"""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, func, insert, select, update

from maestro_queues.queues.tables import items, payloads
from maestro_queues.store.columns import BoundedJson, constant
from maestro_queues.store.transaction import Transaction

# No payload is anything but an object.
APART = False
"""What an item's own row holds in place of a payload that stands apart."""

_APART = select(payloads.c.content).where(payloads.c.item_id == items.c.id).correlate(items).scalar_subquery()
_OWN = func.nullif(items.c.own_payload, constant("false"))
_INSERT = insert(payloads)

PAYLOAD: ColumnElement[Any] = func.coalesce(_OWN, _APART, type_=BoundedJson).label("specific_data")
"""For a statement on `items`."""


def store_apart(tx: Transaction, by_item: Iterable[tuple[int, dict[str, Any]]]) -> None:
    for item_id, payload in by_item:
        tx.batch(_INSERT, {"item_id": item_id, "content": payload})


def replace_payloads(tx: Transaction, item_ids: Collection[int], payload: dict[str, Any]) -> None:
    tx.execute(update(items).where(items.c.id.in_(item_ids)).values(own_payload=payload))
    remove_payloads(tx, item_ids)


def remove_payloads(tx: Transaction, item_ids: Collection[int] | Select[Any]) -> None:
    tx.execute(delete(payloads).where(payloads.c.item_id.in_(item_ids)))
