"""Note what an instance is given from elsewhere, so that sensitive values stay masked in whatever it stores."""

from typing import Any

from maestro_queues.jsondata import dumps
from maestro_queues.project.field_names import sensitive_fields, sensitive_names
from maestro_queues.queues import history
from maestro_queues.queues.item import Item
from maestro_queues.queues.queue import Queue, queue_by_id
from maestro_queues.runtime.run import Run
from maestro_queues.sentences import Sentence
from maestro_queues.store.transaction import Transaction

RECEIVED = "received"
"""The kind of these events. Their data has `queue_id`, `chain` and perhaps `sensitive`, and no user's values."""


def note_received(tx: Transaction, run: Run, item: Item, element: str) -> None:
    """The instance is about to be given this item's record."""
    if run.item_id is None and item.queue_id == run.queue_id:
        return
    # The item, and even its queue, may be removed long before whatever quotes it.
    sensitive = queue_by_id(tx, item.queue_id).sensitive
    data = {"queue_id": item.queue_id, "chain": item.first_attempt if run.item_id else None, "sensitive": sensitive}
    if run.adds.in_hand is not None:
        run.adds.in_hand.unread.add(item.first_attempt)
        run.adds.in_hand.queue_ids.add(item.queue_id)
    message = Sentence("Received the record of item {id} of the queue '{queue}'.", id=item.id, queue=item.queue)
    _note(tx, run, RECEIVED, message, element, data)


def note_reached(tx: Transaction, run: Run, queue: Queue, element: str) -> None:
    """The instance is about to be told what a queue made of its rows."""
    if queue.id != run.queue_id:
        data = {"queue_id": queue.id, "chain": None}
        _note(
            tx, run, RECEIVED, Sentence("Received a report from the queue '{queue}'.", queue=queue.name), element, data
        )


def note_result(tx: Transaction, run: Run, request_id: str, result: Any) -> None:
    """A step's result and the variables made from it may be gone long before a log line that quotes it."""
    if run.adds.in_hand is not None:
        run.adds.in_hand.add(result)
    if run.item is None or run.queue is None or not run.queue.sensitive:
        return
    names = sensitive_names(run.queue.sensitive)
    if not (returned := list(sensitive_fields(result, names))):
        return
    known = set(map(dumps, sensitive_fields(run.item.specific_data, names)))
    if new := [field for field in returned if dumps(field) not in known]:
        request = run.engine.requests.get(request_id)
        message = Sentence("The step returned sensitive fields.")
        _note(tx, run, "sensitive_result", message, request.element if request else None, new)


def _note(tx: Transaction, run: Run, kind: str, message: Sentence, element: str | None, data: object) -> None:
    history.record(
        tx, kind, message, queue_id=run.queue_id, item_id=run.item_id, instance_id=run.id, element=element, data=data
    )
