"""Erase an item's content, wherever its retry chain has left some.

Each package that owns tables erases in its own rows, in its module of this name.
"""

from sqlalchemy import delete, select, update

from maestro_queues.access.principal import MASKED
from maestro_queues.intake import erasure as intake_rows
from maestro_queues.operations.causes import in_parts
from maestro_queues.operations.idempotency import erase_replies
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
    dispatch_ids = _erase_from_dispatches(tx, chain[0])
    runtime_rows.erase_messages(tx, chain)
    erase_replies(tx, {each.id for each in chain}, dispatch_ids)
    queue_rows.erase_chain(tx, chain, reference, keeping_data_of=RECEIVED)
    failures = [each.failure for each in chain if each.failure and each.failure.type is FailureType.TECHNICAL]
    for quoted in {failure.reason[:LONGEST_QUOTE] for failure in failures if failure.reason}:
        if queue_rows.erase_from_pauses(tx, item.queue_id, quoted):
            runtime_rows.erase_from_alerts(tx, item.queue_id, quoted)
    tx.execute(delete(comments).where(comments.c.item_id.in_([each.id for each in chain])))
    _erase_sample_notes(tx, item.first_attempt)


def _erase_from_dispatches(tx: Transaction, first: Item) -> set[int]:
    """Returns those that had the item's row."""
    copies = intake_rows.copies_of(tx, first)
    dispatch_ids = intake_rows.dispatches_with(tx, copies) | ({first.source.dispatch} if first.source else set())
    for some in in_parts(sorted(dispatch_ids)):
        queue_rows.erase_dispatchers(tx, runtime_rows.erase_dispatchers(tx, some), keeping_data_of=RECEIVED)
    for copy in copies:
        intake_rows.erase_copy(tx, copy)
    return dispatch_ids


def _erase_sample_notes(tx: Transaction, chain: int) -> None:
    """They quote why an attempt failed, or was passed over."""
    its, erased = sample_retry_items.c.first_attempt == chain, str(queue_rows.ERASED)
    tx.execute(update(sample_retry_items).where(its, sample_retry_items.c.note.is_not(None)).values(note=erased))
    theirs = sample_retries.c.id.in_(select(sample_retry_items.c.sample_retry_id).where(its))
    tx.execute(update(sample_retries).where(theirs, sample_retries.c.note.is_not(None)).values(note=erased))
