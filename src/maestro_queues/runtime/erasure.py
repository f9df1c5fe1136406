"""Erase what this package's rows hold of a retry chain. The caller has locked its items."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Text, delete, exists, select, type_coerce, update

from maestro_queues.jsondata import dumps
from maestro_queues.queues.erasure import ERASED, NotErasable
from maestro_queues.queues.history import Event
from maestro_queues.queues.item import Item
from maestro_queues.queues.payloads import PAYLOAD
from maestro_queues.queues.read_only import events, items
from maestro_queues.runtime.locking import lock_instances
from maestro_queues.runtime.tables import alerts, closed_tasks, instances, messages, waits
from maestro_queues.runtime.waits import lock_waits
from maestro_queues.sentences import Sentence
from maestro_queues.store.transaction import Transaction


def erase_chain(tx: Transaction, chain: Sequence[Item]) -> None:
    """Raises while any instance needs the content."""
    ids = [each.id for each in chain]
    _erase_instances(tx, instances.c.item_id.in_(ids))
    if tx.execute(select(exists().where(waits.c.awaited_item == chain[0].first_attempt))).scalar():
        raise NotErasable("An instance that waits for this item has yet to read its result. Let a worker run first.")
    tx.execute(delete(closed_tasks).where(closed_tasks.c.item_id.in_(ids)))


def erase_dispatchers(tx: Transaction, dispatch_ids: Collection[int]) -> list[str]:
    """The instances of these dispatches, which have had the item's row in hand. Returns their ids."""
    ids = _erase_instances(tx, instances.c.item_id.is_(None) & instances.c.dispatch_id.in_(dispatch_ids))
    tx.execute(delete(closed_tasks).where(closed_tasks.c.item_id.is_(None), closed_tasks.c.instance_id.in_(ids)))
    return ids


def erase_messages(tx: Transaction, chain: Sequence[Item]) -> None:
    """Those that are kept under its reference, or a correlation that it waited for. Call it before its history goes."""
    waited = select(events).where(events.c.item_id.in_([each.id for each in chain]), events.c.kind == "waiting")
    keys = {key for row in tx.execute(waited) for key in _correlations(Event.from_row(row).message)}
    keys |= {chain[0].key, chain[0].reference or ""}
    kept = select(messages.c.correlation).where(messages.c.correlation.in_(keys)).distinct()
    for key in tx.execute(kept).scalars().all():
        # One that may be meant for an unfinished item is that item's, and losing it would strand the item.
        quoting = type_coerce(PAYLOAD, Text).contains(dumps(key)[1:-1], autoescape=True)
        needing = select(items.c.id).where(items.c.ended_at.is_(None), (items.c.reference == key) | quoting)
        if tx.execute(needing.limit(1)).first() is None:
            lock_waits(tx)
            tx.execute(delete(messages).where(messages.c.correlation == key))


def _correlations(text: Any) -> Iterator[str]:
    for name, field in text.fields.items() if isinstance(text, Sentence) else ():
        yield from [field] if name == "correlation" else _correlations(field)


def _erase_instances(tx: Transaction, which: ColumnElement[bool]) -> list[str]:
    c = instances.c
    found = tx.execute(select(c.id, c.item_id, c.ended_at, c.fault).where(which)).all()
    if running := [row.id for row in found if row.ended_at is None]:
        raise NotErasable(f"The instance {running[0]} still holds the item's content. Let it end, or cancel it.")
    lock_instances(tx, {row.id: None for row in found if row.item_id is None})
    tx.execute(update(instances).where(which).values(variables={}))
    for row in found:
        if row.fault:
            tx.execute(update(instances).where(c.id == row.id).values(fault=row.fault | {"message": str(ERASED)}))
    return [row.id for row in found]


def erase_from_alerts(tx: Transaction, queue_id: int, quoted: str) -> None:
    reasons = select(alerts.c.id, alerts.c.reason).where(alerts.c.queue_id == queue_id, alerts.c.reason.is_not(None))
    ids = [row.id for row in tx.execute(reasons) if quoted in (row.reason or "")]
    tx.execute(update(alerts).where(alerts.c.id.in_(ids)).values(reason=ERASED))
