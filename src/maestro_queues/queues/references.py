"""Unique references. The primary key of `held_references` is what enforces them.

A hold is made under one rule of `unique_reference`, and counts only while the queue has that rule. A change of rule
never removes the holds of "always": once retention has removed an item, its hold is all that remembers it.
Under "active", an item in doubt has no hold, but keeps its reference out all the same: its work may have been done.
"""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, delete, literal, select

from maestro_queues.errors import Conflict, NotFound
from maestro_queues.jsondata import storable_text
from maestro_queues.queues import history
from maestro_queues.queues.doubt import require_no_doubt
from maestro_queues.queues.item import Item, Status
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.queues.queue import Queue, find_queue
from maestro_queues.queues.tables import held_references as holds
from maestro_queues.queues.tables import items
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction, insert_new

_ACTIVE = (Status.NEW, Status.IN_PROGRESS)
_HOLDING = {"always": (*_ACTIVE, Status.SUCCESSFUL, Status.FAILED, Status.ABANDONED), "active": _ACTIVE, "off": ()}
_HOLD = {postgres: insert_new(holds, postgres).returning(holds.c.reference) for postgres in (False, True)}
_DROP = delete(holds).where(
    holds.c.queue_id == bindparam("queue"), holds.c.reference == bindparam("held"), holds.c.key == bindparam("chain")
)
_DROP_ACTIVE = _DROP.where(holds.c.rule == "active")


class DuplicateReference(Conflict):
    """Another item holds this reference."""

    changed: tuple[str, ...] = ()
    """The fields in which this item differs from the one that was first added."""
    is_removed: bool = False
    """Whether retention has removed that item."""


class ReferenceNotHeld(NotFound):
    pass


class ReferenceInUse(Conflict):
    """The item that holds it is not settled."""


def hold(tx: Transaction, queue: Queue, keys: Mapping[str, str], fingerprints: Mapping[str, str]) -> set[str]:
    """Hold each reference for the chain with that key. Returns the references that were free."""
    scope = {"queue_id": queue.id, "rule": queue.policy.unique_reference}
    tx.lock(queue.id, Rank.REFERENCES)
    candidates = keys.keys() - _found(tx, _kept_out_by_doubt(queue), keys)
    rows = [
        scope | {"reference": reference, "key": keys[reference], "fingerprint": fingerprints.get(reference)}
        for reference in sorted(candidates)
    ]
    return {row.reference for row in tx.fetch(_HOLD[tx.is_postgres], *rows)} if rows else set()


def held(tx: Transaction, queue: Queue, references: Iterable[str]) -> set[str]:
    """Which of these would be duplicates now. For previews: only `hold` decides."""
    sources = [select(holds.c.reference).where(*_in_force(queue)), *_kept_out_by_doubt(queue)]
    # A dry run may try a rule that is not stored yet, and so has not made its holds.
    stored = find_queue(tx, queue.name)
    if stored is not None and stored.policy.unique_reference != queue.policy.unique_reference:
        sources.append(_holders(queue).with_only_columns(items.c.reference))
    return _found(tx, sources, references)


def hold_again(tx: Transaction, queue: Queue, item: Item) -> None:
    """Make sure that a finished item's chain holds its reference, before the chain goes on."""
    if queue.policy.unique_reference == "off" or item.reference is None:
        return
    if not hold(tx, queue, {item.reference: item.key}, {}):
        latest = holder(tx, queue, item.reference)
        if latest is None or latest.key != item.key:
            raise _now_held(item, "an item that retention has removed" if latest is None else f"item {latest.id}")
    # Under another rule, the same work may have been added again without taking the hold.
    again = _added_since(queue, item).where(items.c.status.in_((*_ACTIVE, Status.SUCCESSFUL)))
    if (other := tx.execute(again.with_only_columns(items.c.id).limit(1)).scalar()) is not None:
        raise _now_held(item, f"item {other}")


def holder(tx: Transaction, queue: Queue, reference: str) -> Item | None:
    """The latest attempt of the chain that holds a reference, unless retention has removed it."""
    key = select(holds.c.key).where(*_in_force(queue), holds.c.reference == reference).scalar_subquery()
    holding = items.c.key == key
    if queue.policy.unique_reference == "active":
        holding |= items.c.in_doubt.is_not(None)
    chain = select_items().where(items.c.queue_id == queue.id, items.c.reference == reference, holding)
    row = tx.execute(chain.order_by(items.c.id.desc()).limit(1)).first()
    return None if row is None else item_from(row)


def end_active_hold(tx: Transaction, item: Item) -> None:
    """The item's chain has ended, which under "active" frees its reference."""
    if item.reference is not None:
        tx.lock(item.queue_id, Rank.REFERENCES, shared=True)
        tx.batch(_DROP_ACTIVE, {"queue": item.queue_id, "held": item.reference, "chain": item.key})


def drop_holds(tx: Transaction, queue: Queue, item: Item) -> None:
    """The item is deleted, which frees its reference under every rule, unless a later item has it too."""
    if item.reference is not None:
        tx.lock(queue.id, Rank.REFERENCES)
        tx.execute(_DROP, {"queue": item.queue_id, "held": item.reference, "chain": item.key})
        _hold_for(tx, _added_since(queue, item))


def release_reference(tx: Transaction, queue: Queue, reference: str, reason: str = "") -> Item | None:
    """Let a reference be added again. Returns the item that held it, unless retention has removed that."""
    reference = storable_text(reference).strip()
    having_it = (items.c.queue_id == queue.id, items.c.reference == reference)
    # Locked first, so that none of them is retried between the check and the release.
    lock_items(tx, *having_it)
    tx.lock(queue.id, Rank.REFERENCES)
    unfinished = select(items.c.id).where(*having_it, items.c.status.in_(_ACTIVE))
    if (busy := tx.execute(unfinished.limit(1)).scalar()) is not None:
        raise ReferenceInUse(
            f"Item {busy} has the reference '{reference}', and is not finished. Let it finish, or delete it."
        )
    item = holder(tx, queue, reference)
    if item is not None:
        require_no_doubt(tx, item, "added again")
    if not tx.execute(delete(holds).where(holds.c.queue_id == queue.id, holds.c.reference == reference)).rowcount:
        raise ReferenceNotHeld(f"The queue '{queue.name}' does not hold the reference '{reference}'.")
    message = Sentence(
        "The reference '{reference}' was released, and can be added again. {reason}", reference=reference, reason=reason
    )
    # The queue's own history outlasts retention, and an item's does not.
    history.record(tx, "reference_released", message, queue_id=queue.id, level="WARNING")
    if item is not None:
        message = Sentence("Its reference was released. {reason}", reason=reason)
        history.record(tx, "reference_released", message, queue_id=queue.id, item_id=item.id, level="WARNING")
    return item


def apply_rule(tx: Transaction, queue: Queue) -> None:
    """After `unique_reference` has changed, make the stored items hold what the new rule says."""
    tx.lock(queue.id, Rank.REFERENCES)
    tx.execute(delete(holds).where(holds.c.queue_id == queue.id, holds.c.rule == "active"))
    _hold_for(tx, _holders(queue))


def _now_held(item: Item, by: str) -> DuplicateReference:
    return DuplicateReference(
        Sentence("The reference '{reference}' is now held by {by}.", reference=item.reference, by=public(by))
    )


def _in_force(queue: Queue) -> tuple[ColumnElement[bool], ...]:
    return holds.c.queue_id == queue.id, holds.c.rule == queue.policy.unique_reference


def _kept_out_by_doubt(queue: Queue) -> list[Select[Any]]:
    if queue.policy.unique_reference != "active":
        return []
    return [select(items.c.reference).where(items.c.queue_id == queue.id, items.c.in_doubt.is_not(None))]


def _found(tx: Transaction, sources: list[Select[Any]], references: Iterable[str]) -> set[str]:
    found: set[str] = set()
    remaining = iter(references)
    while some := list(islice(remaining, 5000)):
        for source in sources:
            found.update(tx.execute(source.where(source.selected_columns.reference.in_(some))).scalars())
    return found


def _holders(queue: Queue) -> Select[*tuple[Any, ...]]:
    """The holds that the queue's rule gives its stored items."""
    rule = queue.policy.unique_reference
    return select(items.c.queue_id, literal(rule), items.c.reference, items.c.key).where(
        items.c.queue_id == queue.id, items.c.status.in_(_HOLDING[rule]), items.c.reference.is_not(None)
    )


def _added_since(queue: Queue, item: Item) -> Select[*tuple[Any, ...]]:
    others = (items.c.reference == item.reference, items.c.key != item.key, items.c.id > item.first_attempt)
    return _holders(queue).where(*others)


def _hold_for(tx: Transaction, holders: Select[*tuple[Any, ...]]) -> None:
    newest_first = holders.order_by(items.c.id.desc())
    tx.execute(tx.insert_new(holds).from_select(["queue_id", "rule", "reference", "key"], newest_first))
