"""Remove this package's rows, for retention or with their queue."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, delete, exists, insert, select

from maestro_queues.intake.tables import (
    dispatch_files,
    dispatch_rows,
    dispatches,
    import_cursors,
    removed_items,
    source_rows,
)
from maestro_queues.queues.read_only import items
from maestro_queues.store.transaction import Transaction


def expired_dispatches(tx: Transaction, queue_id: int, ended_before: datetime, limit: int) -> dict[int, str | None]:
    """The oldest that have finished, each with its instance.

    Those of an unfinished import stay, since resuming it reads them, and so do those with a file still to move.
    """
    to_move = exists().where(dispatch_files.c.dispatch_id == dispatches.c.id, dispatch_files.c.move_state.is_not(None))
    unfinished = exists().where(
        import_cursors.c.id == dispatches.c.cursor_id, import_cursors.c.fingerprint.is_not(None)
    )
    old = select(dispatches.c.id, dispatches.c.instance_id).where(
        dispatches.c.queue_id == queue_id, dispatches.c.finished_at < ended_before, ~unfinished, ~to_move
    )
    return {row.id: row.instance_id for row in tx.execute(old.order_by(dispatches.c.ended_at).limit(limit))}


def remove_dispatches(tx: Transaction, dispatch_ids: Collection[int]) -> None:
    _remove(tx, dispatches.c.id.in_(dispatch_ids))


def note_removed(tx: Transaction, item_ids: Collection[int]) -> None:
    """Call before these attempts go, with every other of their chains."""
    later, c = items.alias(), items.c
    last = select(c.id, c.dispatch_id, c.source_file, c.source_row, c.status, c.attempt).where(
        c.id.in_(item_ids),
        exists().where(dispatches.c.id == c.dispatch_id),
        ~exists().where(later.c.retry_of.is_not(None), later.c.retry_of == c.id),
    )
    tx.execute(insert(removed_items).from_select(list(removed_items.c), last))


def remove_queue(tx: Transaction, queue_id: int) -> None:
    _remove(tx, dispatches.c.queue_id == queue_id)


def _remove(tx: Transaction, which: ColumnElement[bool]) -> None:
    ids = select(dispatches.c.id).where(which)
    cursors = import_cursors.c.id.in_(select(dispatches.c.cursor_id).where(which))
    # A running import locks these before its references, so waiting for it here would be against the lock order.
    files = dispatch_files.c.dispatch_id.in_(ids)
    for rows in (ids, select(import_cursors.c.id).where(cursors), select(dispatch_files.c.id).where(files)):
        tx.execute(rows.with_for_update(nowait=True))
    others = dispatch_files.alias()
    shared = exists().where(others.c.rows_id == dispatch_files.c.rows_id, others.c.dispatch_id.not_in(ids))
    unused = select(dispatch_files.c.rows_id).where(files, ~shared)
    tx.execute(delete(source_rows).where(source_rows.c.rows_id.in_(unused)))
    for table in (dispatch_rows, dispatch_files, removed_items):
        tx.execute(delete(table).where(table.c.dispatch_id.in_(ids)))
    tx.execute(delete(import_cursors).where(cursors))
    tx.execute(delete(dispatches).where(which))
