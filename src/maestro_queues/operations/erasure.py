"""Erase an item's content, wherever its retry chain has left some.

Each package that owns tables erases in its own rows, in its module of this name.
"""

from sqlalchemy import delete, select, update

from maestro_queues.access.principal import MASKED
from maestro_queues.intake.erasure import erase_rows
from maestro_queues.operations.tables import comments, sample_retries, sample_retry_items
from maestro_queues.operations.viewer import Viewer
from maestro_queues.queues import erasure as queue_rows
from maestro_queues.queues.item import FailureType, Item
from maestro_queues.queues.pause import LONGEST_QUOTE
from maestro_queues.runtime import erasure as runtime_rows
from maestro_queues.runtime.provenance import RECEIVED
from maestro_queues.store.transaction import Transaction


def erase_item(tx: Transaction, item: Item) -> None:
    chain = queue_rows.lock_finished_chain(tx, item)
    # Once the payload is gone, nothing would know which part of the reference is sensitive.
    reference = Viewer(tx, MASKED).mask(item.id).own.optional(item.reference)
    runtime_rows.erase_chain(tx, chain)
    queue_rows.erase_chain(tx, chain, reference, keeping_data_of=RECEIVED)
    failures = [each.failure for each in chain if each.failure and each.failure.type is FailureType.TECHNICAL]
    for quoted in {failure.reason[:LONGEST_QUOTE] for failure in failures if failure.reason}:
        if queue_rows.erase_from_pauses(tx, item.queue_id, quoted):
            runtime_rows.erase_from_alerts(tx, item.queue_id, quoted)
    if item.source is not None:
        erase_rows(tx, item.source)
    tx.execute(delete(comments).where(comments.c.item_id.in_([each.id for each in chain])))
    _erase_sample_notes(tx, item.first_attempt)


def _erase_sample_notes(tx: Transaction, chain: int) -> None:
    """They quote why an attempt failed, or was passed over."""
    its, erased = sample_retry_items.c.first_attempt == chain, str(queue_rows.ERASED)
    tx.execute(update(sample_retry_items).where(its, sample_retry_items.c.note.is_not(None)).values(note=erased))
    theirs = sample_retries.c.id.in_(select(sample_retry_items.c.sample_retry_id).where(its))
    tx.execute(update(sample_retries).where(theirs, sample_retries.c.note.is_not(None)).values(note=erased))
