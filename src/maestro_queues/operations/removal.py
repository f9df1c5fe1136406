"""Remove a queue with everything that was ever stored about it."""

from sqlalchemy import delete, select

from maestro_queues.errors import Conflict
from maestro_queues.intake.tables import dispatch_rows, dispatches
from maestro_queues.operations.tables import comments, sample_retries, sample_retry_items
from maestro_queues.queues import history
from maestro_queues.queues.item import Status
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.tables import events, held_references, items, queues
from maestro_queues.runtime.tables import instances, waits
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction


class QueueInUse(Conflict):
    pass


def remove_queue(tx: Transaction, queue: Queue) -> None:
    """For a queue without a performer. Raises if it has unfinished items, and the caller must then roll back."""
    tx.lock("declare")
    tx.flush()
    own = items.c.queue_id == queue.id
    tx.execute(delete(items).where(own, items.c.status.not_in([Status.NEW.value, Status.IN_PROGRESS.value])))
    # Checked afterwards, so that an item which is retried meanwhile is seen.
    if tx.execute(select(items.c.id).where(own).limit(1)).first() is not None:
        raise QueueInUse(f"The queue '{queue.name}' has unfinished items. Finish or delete them first.")
    for parent, link in (
        (dispatches, dispatch_rows.c.dispatch_id),
        (sample_retries, sample_retry_items.c.sample_retry_id),
    ):
        tx.execute(delete(link.table).where(link.in_(select(parent.c.id).where(parent.c.queue_id == queue.id))))
    for table in (held_references, events, instances, waits, dispatches, comments, sample_retries):
        tx.execute(delete(table).where(table.c.queue_id == queue.id))
    tx.execute(delete(queues).where(queues.c.id == queue.id))
    message = Sentence("The queue '{queue}' was removed.", queue=public(queue.name))
    history.record(tx, "queue_removed", message, queue_id=None, level="WARNING")
