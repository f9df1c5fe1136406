"""Free the instances of dead workers. Any worker may, at the same time as any other."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Row, delete, exists, select

from maestro_queues.queues import history
from maestro_queues.runtime.cancel import fail_instance
from maestro_queues.runtime.locking import among_unlocked_instances
from maestro_queues.runtime.moves import InstanceMove
from maestro_queues.runtime.tables import instances, workers
from maestro_queues.sentences import Sentence
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction

MAX_RECOVERIES = 3

_HELD = instances.c.worker_id.is_not(None)
_GONE = select(instances.c.worker_id).where(_HELD, ~exists().where(workers.c.id == instances.c.worker_id)).distinct()
_ORPHANS = select(instances.c.id, instances.c.epoch, instances.c.recoveries, instances.c.queue_id, instances.c.item_id)


def recover_instances(tx: Transaction, worker_id: str, silent: Collection[str], limit: int = 500) -> int:
    """One bounded pass. A worker is dead when its lease has run out, however long its handlers have been running.

    `silent` are those whose silence the caller has timed itself: a step of the clock makes every lease run out.
    """
    expired = select(workers.c.id).where(
        workers.c.id.in_(silent), workers.c.expires_at < tx.now, workers.c.id != worker_id
    )
    if dead := tx.execute(expired.with_for_update(skip_locked=True)).scalars().all():
        tx.execute(delete(workers).where(workers.c.id.in_(dead)))
    # Two statements: when a row changes hands under a locking read, PostgreSQL checks the row again but not the join.
    if not (gone := set(tx.execute(_GONE).scalars()) - {worker_id}):
        return 0
    orphans: list[Row[Any]] = []
    theirs = (_HELD, instances.c.worker_id.in_(gone))
    tx.locks.note_rows(Rank.DISPATCHERS)
    for performers in (True, False):
        some = select(instances.c.id).where(*theirs).limit(limit)
        locked = select(instances.c.id).where(among_unlocked_instances(some, tx.is_postgres, performers=performers))
        # Read again, now that they are locked: another worker may have recovered one just before.
        orphans += tx.execute(_ORPHANS.where(instances.c.id.in_(tx.execute(locked).scalars().all()), *theirs))
    for row in orphans:
        if row.recoveries >= MAX_RECOVERIES:
            reason = f"Its worker died again after {MAX_RECOVERIES} recoveries, so this item may be what kills it."
            fail_instance(tx, row.id, row.epoch, reason)
            continue
        freed = InstanceMove.RECOVER.statement().where(instances.c.id == row.id)
        tx.execute(freed.values(recoveries=row.recoveries + 1))
        message = Sentence("Its worker fell silent. Recovery {n} of {most}.", n=row.recoveries + 1, most=MAX_RECOVERIES)
        history.record(
            tx, "recovered", message, queue_id=row.queue_id, item_id=row.item_id, instance_id=row.id, level="WARNING"
        )
        tx.wake_workers()
    return len(orphans)
