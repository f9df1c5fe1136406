"""Unique references. The primary key of `held_references` is what enforces them."""

from collections.abc import Iterable, Mapping
from itertools import islice

from sqlalchemy import bindparam, delete, literal, select

from maestro_queues.errors import Conflict
from maestro_queues.queues.item import Item, Status
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.tables import held_references as holds
from maestro_queues.queues.tables import items
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction, insert_new

_ACTIVE = (Status.NEW, Status.IN_PROGRESS)
_HOLDING = {"always": (*_ACTIVE, Status.SUCCESSFUL, Status.FAILED, Status.ABANDONED), "active": _ACTIVE, "off": ()}
_HOLD = {postgres: insert_new(holds, postgres).returning(holds.c.reference) for postgres in (False, True)}
_RELEASE = delete(holds).where(
    holds.c.queue_id == bindparam("queue"), holds.c.reference == bindparam("held"), holds.c.key == bindparam("chain")
)


class DuplicateReference(Conflict):
    """Another item holds this reference."""


def duplicate(reference: str | None) -> DuplicateReference:
    return DuplicateReference(Sentence("the reference '{reference}' is already in the queue.", reference=reference))


def hold(tx: Transaction, queue: Queue, keys: Mapping[str, str]) -> set[str]:
    """Hold each reference for the chain with that key. Returns the references that were free."""
    # Two transactions that insert in the same order cannot deadlock.
    rows = [{"queue_id": queue.id, "reference": reference, "key": keys[reference]} for reference in sorted(keys)]
    return {row.reference for row in tx.fetch(_HOLD[tx.is_postgres], *rows)}


def held(tx: Transaction, queue: Queue, references: Iterable[str]) -> set[str]:
    """Which of these would be duplicates now. For previews: only `hold` decides."""
    taken: set[str] = set()
    remaining = iter(references)
    while some := list(islice(remaining, 5000)):
        found = select(holds.c.reference).where(holds.c.queue_id == queue.id, holds.c.reference.in_(some))
        taken.update(tx.execute(found).scalars())
    return taken


def hold_again(tx: Transaction, queue: Queue, item: Item) -> None:
    """Make sure that a finished item's chain holds its reference, before the chain goes on."""
    if queue.policy.unique_reference == "off" or item.reference is None or hold(tx, queue, {item.reference: item.key}):
        return
    latest = holder(tx, queue, item.reference)
    if latest is None or latest.key != item.key:
        name = "an item that retention has removed" if latest is None else f"item {latest.id}"
        taken = Sentence(
            "The reference '{reference}' is now held by {name}.", reference=item.reference, name=public(name)
        )
        raise DuplicateReference(taken)


def holder(tx: Transaction, queue: Queue, reference: str) -> Item | None:
    """The latest attempt of the chain that holds a reference, unless retention has removed it."""
    key = select(holds.c.key).where(holds.c.queue_id == queue.id, holds.c.reference == reference).scalar_subquery()
    chain = select_items().where(items.c.reference == reference, items.c.key == key)
    row = tx.execute(chain.order_by(items.c.id.desc()).limit(1)).first()
    return None if row is None else item_from(row)


def release(tx: Transaction, item: Item) -> None:
    if item.reference is not None:
        tx.batch(_RELEASE, {"queue": item.queue_id, "held": item.reference, "chain": item.key})


def rebuild_holds(tx: Transaction, queue: Queue) -> None:
    """After `unique_reference` has changed, make the stored items hold what the new rule says."""
    rule = queue.policy.unique_reference
    holding = (
        items.c.queue_id == queue.id,
        items.c.status.in_([status.value for status in _HOLDING[rule]]),
        items.c.reference.is_not(None),
    )
    if rule != "always":
        tx.execute(delete(holds).where(holds.c.queue_id == queue.id))
    holders = select(literal(queue.id), items.c.reference, items.c.key).where(*holding).order_by(items.c.id.desc())
    tx.execute(tx.insert_new(holds).from_select(["queue_id", "reference", "key"], holders))
