"""Note which other items and queues an instance has dealt with, so that their values stay masked in its own."""

from maestro_queues.queues import history
from maestro_queues.queues.item import Item
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime.run import Run
from maestro_queues.sentences import Sentence
from maestro_queues.store.transaction import Transaction

RECEIVED = "received"
"""The kind of these events. Their data has `queue_id`, `chain` and `values`."""


def note_received(tx: Transaction, run: Run, item: Item, element: str) -> None:
    """The instance is about to be given this item's record."""
    if run.item_id is None and item.queue_id == run.queue_id:
        return
    # Retention may remove the item long before whatever quotes it, so its values are kept here as well.
    values = [item.specific_data, item.output, item.analytics] if run.item_id else None
    data = {"queue_id": item.queue_id, "chain": item.first_attempt if run.item_id else None, "values": values}
    message = Sentence("Received the record of item {id} of the queue '{queue}'.", id=item.id, queue=item.queue)
    _note(tx, run, message, element, data)


def note_reached(tx: Transaction, run: Run, queue: Queue, element: str) -> None:
    """The instance is about to be told what a queue made of its rows."""
    if queue.id != run.queue_id:
        data = {"queue_id": queue.id, "chain": None, "values": None}
        _note(tx, run, Sentence("Received a report from the queue '{queue}'.", queue=queue.name), element, data)


def _note(tx: Transaction, run: Run, message: Sentence, element: str, data: object) -> None:
    history.record(
        tx,
        RECEIVED,
        message,
        queue_id=run.queue_id,
        item_id=run.item_id,
        instance_id=run.id,
        element=element,
        data=data,
    )
