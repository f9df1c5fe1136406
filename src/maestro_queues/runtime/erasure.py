"""Erase what this package's rows hold of a retry chain. The caller has locked its items."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, delete, exists, select, update

from maestro_queues.queues.erasure import ERASED, NotErasable
from maestro_queues.queues.item import Item
from maestro_queues.runtime.locking import lock_instances
from maestro_queues.runtime.tables import alerts, closed_tasks, instances, waits
from maestro_queues.store.transaction import Transaction


def erase_chain(tx: Transaction, chain: Sequence[Item]) -> None:
    """Its dispatcher's variables go too, since they may hold its row. Raises while any instance needs the content."""
    ids, first = [each.id for each in chain], chain[0]
    theirs: ColumnElement[bool] = instances.c.item_id.in_(ids)
    if first.source is not None:
        theirs |= instances.c.item_id.is_(None) & (instances.c.dispatch_id == first.source.dispatch)
    found = tx.execute(
        select(instances.c.id, instances.c.item_id, instances.c.ended_at, instances.c.fault).where(theirs)
    ).all()
    if running := [row.id for row in found if row.ended_at is None]:
        raise NotErasable(f"The instance {running[0]} still holds the item's content. Let it end, or cancel it.")
    if tx.execute(select(exists().where(waits.c.awaited_item == first.first_attempt))).scalar():
        raise NotErasable("An instance that waits for this item has yet to read its result. Let a worker run first.")
    lock_instances(tx, {row.id: None for row in found if row.item_id is None})
    for row in found:
        fault = row.fault and row.fault | {"message": str(ERASED)}
        tx.execute(update(instances).where(instances.c.id == row.id).values(variables={}, fault=fault))
    tx.execute(delete(closed_tasks).where(closed_tasks.c.item_id.in_(ids)))


def erase_from_alerts(tx: Transaction, queue_id: int, quoted: str) -> None:
    reasons = select(alerts.c.id, alerts.c.reason).where(alerts.c.queue_id == queue_id, alerts.c.reason.is_not(None))
    ids = [row.id for row in tx.execute(reasons) if quoted in (row.reason or "")]
    tx.execute(update(alerts).where(alerts.c.id.in_(ids)).values(reason=ERASED))
