"""Why a reference is refused: the same work again, or other work under the same name."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import exists, select

from maestro_queues.queues.fingerprints import differences, fingerprint
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.payloads import PAYLOAD
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.references import DuplicateReference
from maestro_queues.queues.tables import events, items
from maestro_queues.queues.tables import held_references as holds
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction

_MOST_NAMED = 12


@dataclass(frozen=True, kw_only=True, slots=True)
class FirstAdded:
    fingerprint: str | None
    """None if nothing is left to compare with."""
    is_removed: bool = False
    payload_only: bool = False


def duplicate(queue: Queue, item: NewItem, first: FirstAdded | None) -> DuplicateReference:
    changed: list[str] = []
    if first is not None and first.fingerprint is not None:
        compared = NewItem(specific_data=item.specific_data) if first.payload_only else item
        changed = differences(first.fingerprint, fingerprint(compared))
    is_removed = first is not None and first.is_removed
    template = "the reference '{reference}' is "
    template += "held by an item that retention has removed" if is_removed else "already in the queue"
    fields: dict[str, object] = {"reference": item.reference}
    if changed:
        template += ", and this differs from what was first added in {names}"
        fields["names"] = public(", ".join(map(repr, changed[:_MOST_NAMED])))
    if is_removed:
        template += ". To add it again, release it with: maestro-queues queues release {queue} REFERENCE"
        fields["queue"] = public(queue.name)
    else:
        template += "."
    error = DuplicateReference(Sentence(template, **fields))
    error.changed, error.is_removed = tuple(changed), is_removed
    return error


def first_added(tx: Transaction, queue: Queue, references: Iterable[str]) -> dict[str, FirstAdded]:
    """What each held reference was first added with, whatever has become of its item since."""
    found: dict[str, FirstAdded] = {}
    remaining = iter(references)
    while some := list(islice(remaining, 5000)):
        found |= _recorded(tx, queue, some)
        if unrecorded := [each for each in some if each not in found or found[each].fingerprint is None]:
            found |= _from_items(tx, queue, unrecorded)
    return found


def _recorded(tx: Transaction, queue: Queue, references: list[str]) -> Iterator[tuple[str, FirstAdded]]:
    is_stored = exists().where(items.c.reference == holds.c.reference, items.c.key == holds.c.key)
    held = select(holds.c.reference, holds.c.fingerprint, is_stored.label("is_stored")).where(
        holds.c.queue_id == queue.id, holds.c.rule == queue.policy.unique_reference, holds.c.reference.in_(references)
    )
    for row in tx.execute(held).all():
        yield row.reference, FirstAdded(fingerprint=row.fingerprint, is_removed=not row.is_stored)


def _from_items(tx: Transaction, queue: Queue, references: list[str]) -> Iterator[tuple[str, FirstAdded]]:
    """A hold has no fingerprint if format 1, a retry or a change of rule made it. The first attempt has the payload."""
    # A change of payload keeps the earlier one in its event.
    changes = select(events.c.data).where(
        events.c.item_id == items.c.id, events.c.kind == "changed", events.c.data.is_not(None)
    )
    original = changes.order_by(events.c.id).limit(1).scalar_subquery()
    firsts = select(items.c.reference, PAYLOAD, original.label("original")).where(
        items.c.queue_id == queue.id, items.c.reference.in_(references), items.c.attempt == 1
    )
    # Of several chains with one reference, the newest that is not deleted holds it, and comes last.
    for row in tx.execute(firsts.order_by(items.c.status != "deleted", items.c.id)).all():
        item = NewItem(specific_data=row.specific_data if row.original is None else row.original)
        yield row.reference, FirstAdded(fingerprint=fingerprint(item), payload_only=True)
