"""Remove this package's rows, for retention or with their queue."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, delete, exists, select

from maestro_queues.intake.tables import dispatch_rows, dispatches, import_cursors
from maestro_queues.store.transaction import Transaction


def expired_dispatches(tx: Transaction, queue_id: int, ended_before: datetime, limit: int) -> dict[int, str | None]:
    """The oldest, each with its instance. Those of an unfinished import stay, since resuming it reads them."""
    unfinished = exists().where(
        import_cursors.c.id == dispatches.c.cursor_id, import_cursors.c.fingerprint.is_not(None)
    )
    old = select(dispatches.c.id, dispatches.c.instance_id).where(
        dispatches.c.queue_id == queue_id, dispatches.c.ended_at < ended_before, ~unfinished
    )
    return {row.id: row.instance_id for row in tx.execute(old.order_by(dispatches.c.ended_at).limit(limit))}


def remove_dispatches(tx: Transaction, dispatch_ids: Collection[int]) -> None:
    _remove(tx, dispatches.c.id.in_(dispatch_ids))


def remove_queue(tx: Transaction, queue_id: int) -> None:
    _remove(tx, dispatches.c.queue_id == queue_id)


def _remove(tx: Transaction, which: ColumnElement[bool]) -> None:
    ids = select(dispatches.c.id).where(which)
    cursors = import_cursors.c.id.in_(select(dispatches.c.cursor_id).where(which))
    # A running import locks these before its references, so waiting for it here would be against the lock order.
    for rows in (ids, select(import_cursors.c.id).where(cursors)):
        tx.execute(rows.with_for_update(nowait=True))
    tx.execute(delete(dispatch_rows).where(dispatch_rows.c.dispatch_id.in_(ids)))
    tx.execute(delete(import_cursors).where(cursors))
    tx.execute(delete(dispatches).where(which))
