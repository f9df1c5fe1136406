"""Fail the ready items that are past their deadline, in a queue with `after_deadline = "fail"`."""

from functools import cache

from sqlalchemy import Executable, bindparam, select

from maestro_queues.failure_causes import stored_cause
from maestro_queues.queues import history
from maestro_queues.queues.chain import ChainEnded, end_chain
from maestro_queues.queues.claim import NOT_PAUSED
from maestro_queues.queues.item import FailureType, Status
from maestro_queues.queues.locking import among_unlocked_items
from maestro_queues.queues.lookup import ITEM_COLUMNS, item_from
from maestro_queues.queues.moves import Move
from maestro_queues.queues.order import READY, overdue_ranges
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.tables import items
from maestro_queues.sentences import Sentence
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction

EXPIRED_AT_ONCE = 500

_REASON = "Its deadline passed before it could start (after_deadline). To run it, move the deadline and retry it."
_CAUSE = stored_cause(FailureType.BUSINESS.value, _REASON, None, None)


def expire_overdue(tx: Transaction, queue: Queue) -> None:
    """One bounded pass. If it leaves some, it wakes the workers."""
    tx.locks.note_rows(Rank.ITEMS)
    failure = {"failure_type": FailureType.BUSINESS.value, "failure_reason": _REASON, "failure_detail": ""}
    for low, high in overdue_ranges(queue.policy, tx.now):
        rows = tx.fetch(_overdue_statement(tx.is_postgres), {"queue": queue.id, "low": low, "high": high})
        if not rows:
            continue
        expiring = Move.EXPIRE.statement().where(items.c.id.in_([row.id for row in rows]))
        tx.execute(expiring.values(**failure, failure_cause=_CAUSE, ended_at=tx.now))
        for item in (item_from(row, queue.name) for row in rows):
            message = Sentence("Failed (business): its deadline, {at}, passed before it could start.", at=item.deadline)
            history.record_move(tx, item, Move.EXPIRE, message)
            end_chain(tx, queue, item, Status.FAILED)
        if len(rows) == EXPIRED_AT_ONCE:
            tx.wake_workers()


def has_expired(ending: ChainEnded) -> bool:
    return ending.item.status is Status.NEW and ending.status is Status.FAILED


@cache
def _overdue_statement(postgres: bool) -> Executable:
    late = (items.c.sort_key >= bindparam("low"), items.c.sort_key < bindparam("high"))
    first = select(items.c.id).where(items.c.queue_id == bindparam("queue"), READY, NOT_PAUSED, *late)
    first = first.order_by(items.c.sort_key).limit(EXPIRED_AT_ONCE).correlate(None)
    return select(*ITEM_COLUMNS).where(among_unlocked_items(items.c.id, first, postgres))
