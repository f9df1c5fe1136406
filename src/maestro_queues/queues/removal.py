"""Remove this package's rows, for retention or with their queue. The caller has locked the items."""

from collections.abc import Collection

from sqlalchemy import delete, select

from maestro_queues.queues.attachments import remove_attachments, remove_queue_attachments
from maestro_queues.queues.payloads import remove_payloads
from maestro_queues.queues.tables import events, held_references, item_steps, items, key_positions, queues, starts
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction


def remove_chains(tx: Transaction, item_ids: Collection[int]) -> None:
    """Every attempt of each chain. Their references stay held."""
    remove_attachments(tx, item_ids)
    remove_payloads(tx, item_ids)
    for column in (events.c.item_id, item_steps.c.first_attempt, items.c.id):
        tx.execute(delete(column.table).where(column.in_(item_ids)))


def remove_dispatchers(tx: Transaction, instance_ids: Collection[str]) -> None:
    tx.execute(delete(events).where(events.c.item_id.is_(None), events.c.instance_id.in_(instance_ids)))


def remove_queue(tx: Transaction, queue_id: int) -> None:
    tx.lock(queue_id, Rank.QUEUE)
    tx.lock(queue_id, Rank.REFERENCES)
    # Never an unfinished one, even if it was added a moment ago: the caller looks for those afterwards.
    finished = (items.c.queue_id == queue_id, items.c.ended_at.is_not(None))
    remove_payloads(tx, select(items.c.id).where(*finished))
    tx.execute(delete(items).where(*finished))
    for table in (held_references, key_positions, starts, events, item_steps):
        tx.execute(delete(table).where(table.c.queue_id == queue_id))
    remove_queue_attachments(tx, queue_id)
    tx.execute(delete(queues).where(queues.c.id == queue_id))
