"""The moments after `exclusive_by` has changed, on PostgreSQL.

A transaction that was adding or retrying an item during the change has given it the earlier key, or none, and the
change could not see that item. A lock would cost every add. So the change leaves a *notice* in `key_positions`, ahead
of every key, where claims read anyway. Claims that find it key the items again, until all those transactions have
ended. The first lists them in the notice's `key`, since only then is the change sure to have committed.
"""

from sqlalchemy import delete, insert, select, text, update

from maestro_queues.queues.tables import key_positions
from maestro_queues.store.transaction import Transaction

_UNLISTED = "?"
_AHEAD = -1

# A statement takes its locks on tables before its snapshot, so whoever read the earlier setting holds one.
_WRITERS = text(
    "SELECT virtualtransaction FROM pg_locks WHERE relation = 'items'::regclass AND mode <> 'AccessShareLock' "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) "
    "AND mode <> 'ShareUpdateExclusiveLock' AND pid <> pg_backend_pid()"
)


def is_notice(key: str) -> bool:
    return key.startswith(_UNLISTED)


def leave_notice(tx: Transaction, queue_id: int) -> None:
    """Hold the queue's lock."""
    if tx.is_postgres:
        notice = {"queue_id": queue_id, "sort_key": _AHEAD}
        tx.execute(delete(key_positions).filter_by(**notice))
        tx.execute(insert(key_positions), notice | {"key": _UNLISTED, "place": 0})


def follow_notice(tx: Transaction, queue_id: int) -> bool:
    """True if the queue had one, so that the caller must now key its items again. Hold the queue's lock."""
    notice = {"queue_id": queue_id, "sort_key": _AHEAD}
    if not tx.is_postgres or (key := tx.execute(select(key_positions.c.key).filter_by(**notice)).scalar()) is None:
        return False
    writers = set(tx.execute(_WRITERS).scalars())
    if key != _UNLISTED:
        writers &= set(key.split())
    if writers:
        tx.execute(update(key_positions).filter_by(**notice).values(key=" ".join([_UNLISTED, *writers])))
    else:
        tx.execute(delete(key_positions).filter_by(**notice))
    return True
