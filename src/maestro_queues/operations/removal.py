"""Remove items, dispatches or a queue, with everything that was stored about them.

Each package that owns tables removes its own rows, in its module of this name.
"""

from collections.abc import Collection, Mapping

from sqlalchemy import delete, exists, select

from maestro_queues.errors import Conflict
from maestro_queues.intake import removal as intake_rows
from maestro_queues.operations.tables import comments, removed_totals, sample_retries, sample_retry_items
from maestro_queues.operations.throughput import keep_totals
from maestro_queues.queues import history
from maestro_queues.queues import removal as queue_rows
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import items
from maestro_queues.runtime import removal as runtime_rows
from maestro_queues.runtime.read_only import instances
from maestro_queues.runtime.roster import live_workers
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction


class QueueInUse(Conflict):
    pass


def remove_chains(tx: Transaction, item_ids: Collection[int]) -> None:
    """Every attempt of each chain, which the caller has locked."""
    keep_totals(tx, item_ids)
    intake_rows.note_removed(tx, item_ids)
    queue_rows.remove_chains(tx, item_ids)
    runtime_rows.remove_chains(tx, item_ids)
    for column in (comments.c.item_id, sample_retry_items.c.first_attempt):
        tx.execute(delete(column.table).where(column.in_(item_ids)))


def remove_dispatches(tx: Transaction, instance_of: Mapping[int, str | None]) -> None:
    """Dispatches that have ended, each given with its instance."""
    instance_ids = list(filter(None, instance_of.values()))
    intake_rows.remove_dispatches(tx, list(instance_of))
    queue_rows.remove_dispatchers(tx, instance_ids)
    runtime_rows.remove_dispatchers(tx, instance_ids)


def require_removable(tx: Transaction, queue: Queue) -> None:
    its = items.c.queue_id == queue.id
    if tx.execute(select(exists().where(its, items.c.in_doubt.is_not(None)))).scalar():
        raise QueueInUse(f"The queue '{queue.name}' has items in doubt. Resolve them first, with `items resolve`.")
    if tx.execute(select(exists().where(its, items.c.status.in_(("new", "in_progress"))))).scalar():
        raise QueueInUse(f"The queue '{queue.name}' has unfinished items. Finish or delete them first.")
    # An instance may go on after it has marked its item.
    going_on = select(instances.c.id).where(instances.c.queue_id == queue.id, instances.c.ended_at.is_(None))
    if queue.origin == "project" and (instance_id := tx.execute(going_on.limit(1)).scalar()):
        raise QueueInUse(
            f"The queue '{queue.name}' has unfinished instances. Declare it again to let them finish, or cancel "
            f"each, as in `instances cancel {instance_id}`."
        )
    for worker in live_workers(tx):
        if queue.name.casefold() in map(str.casefold, worker.report.queues):
            raise QueueInUse(
                f"A worker on {worker.machine} still drains the queue '{queue.name}', so its maestro.toml declared it. "
                "Stop that worker, or restart it without the queue."
            )


def remove_queue(tx: Transaction, queue: Queue) -> None:
    """Raises if the queue is in use, and the caller must then roll back."""
    tx.lock("declare")
    tx.lock(f"retention/{queue.id}")
    lock_items(tx, items.c.queue_id == queue.id)
    require_removable(tx, queue)
    queue_rows.remove_queue(tx, queue.id)
    # Again, for an item that was added meanwhile.
    require_removable(tx, queue)
    runtime_rows.remove_queue(tx, queue.id)
    intake_rows.remove_queue(tx, queue.id)
    # A sample-first retry locks its row before its items, so waiting for it here would be against the lock order.
    samples = select(sample_retries.c.id).where(sample_retries.c.queue_id == queue.id)
    tx.execute(samples.with_for_update(nowait=True))
    tx.execute(delete(sample_retry_items).where(sample_retry_items.c.sample_retry_id.in_(samples)))
    for table in (comments, removed_totals, sample_retries):
        tx.execute(delete(table).where(table.c.queue_id == queue.id))
    message = Sentence("The queue '{queue}' was removed.", queue=public(queue.name))
    history.record(tx, "queue_removed", message, queue_id=None, level="WARNING")
