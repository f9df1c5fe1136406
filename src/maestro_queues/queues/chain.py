"""A retry chain goes on with a new attempt, or it ends."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import bindparam

from maestro_queues.queues import history, references
from maestro_queues.queues.add import new_row, store_rows
from maestro_queues.queues.item import Item, NewItem, Status
from maestro_queues.queues.moves import IllegalMove, Move
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.tables import items
from maestro_queues.sentences import Sentence
from maestro_queues.store.transaction import Transaction

_LONGEST_BACK_OFF = timedelta(days=7)
_RETRY = Move.RETRY.statement().where(items.c.id == bindparam("item"))


class ChainEnded(NamedTuple):
    """What `runtime.item_endings` hears. The item is as it was before it reached the status."""

    queue: Queue
    item: Item
    status: Status


class ChainReopened(NamedTuple):
    """A chain that had ended has been retried by hand."""

    item: Item


def retry_or_end(tx: Transaction, queue: Queue, item: Item, status: Status) -> int | None:
    """Follow an item that has just failed or been abandoned with a new attempt, if it has retries left."""
    policy = queue.policy
    if item.retries_used >= policy.max_retries:
        end_chain(tx, queue, item, status)
        return None
    seconds = policy.retry_delay.total_seconds() * 2 ** min(item.retries_used, 40)
    delay = timedelta(seconds=min(seconds, max(policy.retry_delay, _LONGEST_BACK_OFF).total_seconds()))
    return next_attempt(tx, queue, item, item.specific_data, tx.now + delay if delay else None, item.retries_used + 1)


def next_attempt(
    tx: Transaction, queue: Queue, item: Item, payload: dict[str, Any], until: datetime | None, retries_used: int
) -> int:
    if not tx.execute(_RETRY, {"item": item.id}).rowcount:
        raise IllegalMove(f"Item {item.id} has changed meanwhile, and was not retried.")
    again = NewItem(
        reference=item.reference,
        priority=item.priority,
        deadline=item.deadline,
        postpone_until=until,
        specific_data=payload,
        source=item.source,
        risk_sla_date=item.risk_sla_date,
    )
    row = new_row(tx, queue, item.key, again) | {
        "attempt": item.attempt + 1,
        "retry_of": item.id,
        "first_attempt": item.first_attempt,
        "retries_used": retries_used,
        "kept_place": item.first_attempt if queue.policy.retry_keeps_place else None,
        "renamed_steps": item.renamed_steps,
    }
    added = Sentence("Added as attempt {attempt}, a retry of item {id}.", attempt=item.attempt + 1, id=item.id)
    [new_id] = store_rows(tx, queue, [row], added)
    history.record_move(tx, item, Move.RETRY, Sentence("Retried as item {id}.", id=new_id))
    return new_id


def end_chain(tx: Transaction, queue: Queue, item: Item, status: Status) -> None:
    """No attempt follows this one, which has reached `status`."""
    if queue.policy.unique_reference == "active":
        references.end_active_hold(tx, item)
    tx.announced.append(ChainEnded(queue, item, status))


def chain_outcome(item: Item, status: Status) -> dict[str, Any]:
    return {"item": item.id, "status": status.value}
