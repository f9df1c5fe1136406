"""Put items into a queue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import bindparam, insert, select

from maestro_queues import jsondata
from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.queues import history, references
from maestro_queues.queues.attachments import attach_to_new
from maestro_queues.queues.duplicates import FirstAdded, duplicate, first_added
from maestro_queues.queues.exclusive_keys import key_of, note_positions, set_keys
from maestro_queues.queues.fingerprints import fingerprint
from maestro_queues.queues.item import NewItem, Status
from maestro_queues.queues.order import queue_position
from maestro_queues.queues.payloads import APART, store_apart
from maestro_queues.queues.queue import Queue, queue_by_id
from maestro_queues.queues.tables import items, queues
from maestro_queues.sentences import Sentence
from maestro_queues.store.keys import new_key
from maestro_queues.store.transaction import Transaction

MAX_BATCH = 15_000
MAX_REFERENCE = 128

_INSERT = insert(items).returning(items.c.key, items.c.id)
_POLICY = select(queues.c.policy).where(queues.c.id == bindparam("queue"))
# The commonest add is of one item, which so needs no second statement.
_INSERT_ONE = _INSERT.returning(_POLICY.scalar_subquery().label("policy"))
_INHERITED = Sentence("It quotes sensitive values of the item whose performer added it.")


class BadReference(Invalid):
    pass


class MissingReference(BadReference):
    pass


class BatchTooLarge(Invalid):
    pass


class _Spoiled(Exception):
    """Leaves the savepoint of an all-or-nothing batch."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Added:
    ids: list[int]
    """Of the items stored, in the order given."""
    refused: list[tuple[int, MaestroError]]
    """Each refused item's index from 0, with a DuplicateReference or an Invalid."""


def check_item(queue: Queue, item: NewItem) -> NewItem:
    """The item as it would be stored. Raises Invalid if the queue would refuse it, duplicates aside."""
    reference = jsondata.checked_text(item.reference or "", "the reference").strip() or None
    if reference is None and queue.policy.unique_reference != "off":
        raise MissingReference("it has no reference, and this queue's references are unique.")
    if reference is not None and len(reference) > MAX_REFERENCE:
        raise BadReference(f"the reference has {len(reference)} characters, and the limit is {MAX_REFERENCE}.")
    return replace(item, reference=reference, specific_data=check_payload(queue, item.specific_data))


def check_payload(queue: Queue, payload: object) -> dict[str, Any]:
    stored = jsondata.bounded(payload, "the payload")
    if not isinstance(stored, dict):
        raise Invalid("the payload must be a JSON object.")
    queue.payload_contract.check(stored)
    return stored


def add_item(tx: Transaction, queue: Queue, item: NewItem) -> int:
    added = add_items(tx, queue, [item])
    if added.refused:
        raise added.refused[0][1]
    return added.ids[0]


def add_items(tx: Transaction, queue: Queue, batch: Sequence[NewItem], *, all_or_nothing: bool = False) -> Added:
    """Store a batch. With `all_or_nothing`, one refusal, be it only a duplicate, stores none of it."""
    if len(batch) > MAX_BATCH:
        raise BatchTooLarge(f"A batch holds at most {MAX_BATCH:,} items, and this one has {len(batch):,}.")
    refused: dict[int, MaestroError] = {}
    accepted: dict[int, tuple[str, NewItem]] = {}
    for index, item in enumerate(batch):
        try:
            accepted[index] = (new_key(), check_item(queue, item))
        except Invalid as error:
            refused[index] = error.with_traceback(None)
    if all_or_nothing:
        try:
            with tx.savepoint():
                refused |= _hold_references(tx, queue, accepted)
                if refused:
                    raise _Spoiled
        except _Spoiled:
            return Added(ids=[], refused=sorted(refused.items()))
    else:
        refused |= _hold_references(tx, queue, accepted)
    new = [entry for index, entry in accepted.items() if index not in refused]
    ids = store_rows(tx, queue, [new_row(tx, queue, *entry) for entry in new], Sentence("Added."))
    files = ((item_id, each) for item_id, (_, item) in zip(ids, new, strict=True) for each in item.attachments)
    attach_to_new(tx, queue.id, files)
    for item_id, (_, item) in zip(ids, new, strict=True):
        if item.inherited:
            history.record(tx, "inherited", _INHERITED, queue_id=queue.id, item_id=item_id, data=item.inherited)
    return Added(ids=ids, refused=sorted(refused.items()))


def new_row(tx: Transaction, queue: Queue, key: str, item: NewItem) -> dict[str, Any]:
    keyed = {"exclusive_key": key_of(queue.policy, item.specific_data)} if queue.policy.exclusive_by else {}
    return {
        **keyed,
        "key": key,
        "queue_id": queue.id,
        "reference": item.reference,
        "status": Status.NEW.value,
        "own_payload": item.specific_data,
        "attempt": 1,
        "retries_used": 0,
        "postponements": 0,
        "created_at": tx.now,
        "risk_sla_date": item.risk_sla_date,
        "dispatch_id": item.source and item.source.dispatch,
        "source_file": item.source and item.source.file,
        "source_row": item.source and item.source.row,
        **queue_position(queue.policy, tx.now, item.priority, item.deadline, item.postpone_until),
    }


def store_rows(tx: Transaction, queue: Queue, rows: list[dict[str, Any]], message: Sentence) -> list[int]:
    if not rows:
        return []
    stored = [row | {"own_payload": APART} for row in rows] if tx.is_postgres else rows
    which = {"queue": queue.id}
    inserted = tx.fetch(_INSERT, *stored) if rows[1:] else tx.fetch(_INSERT_ONE, stored[0] | which)
    id_of = {row.key: row.id for row in inserted}
    ids = [id_of[row["key"]] for row in rows]
    if tx.is_postgres:
        store_apart(tx, zip(ids, (row["own_payload"] for row in rows), strict=True))
    for item_id in ids:
        history.record(tx, "added", message, queue_id=rows[0]["queue_id"], item_id=item_id, status=Status.NEW.value)
    [declared] = tx.fetch(_POLICY, which) if rows[1:] else inserted
    if declared.policy.get("exclusive_by") != queue.policy.exclusive_by:
        # It has changed since this process read the queue, and a claim would not see these items in their place.
        policy = queue_by_id(tx, queue.id).policy
        rows = [row | {"exclusive_key": key_of(policy, row["own_payload"])} for row in rows]
        set_keys(tx, {item_id: row["exclusive_key"] for item_id, row in zip(ids, rows, strict=True)})
    if "exclusive_key" in rows[0]:
        ready = [(row, item_id) for row, item_id in zip(rows, ids, strict=True) if row["readiness"] == "ready"]
        positions = ((row["exclusive_key"], row["sort_key"], row.get("kept_place") or id_) for row, id_ in ready)
        note_positions(tx, rows[0]["queue_id"], positions)
    tx.wake_workers()
    return ids


def _hold_references(
    tx: Transaction, queue: Queue, accepted: dict[int, tuple[str, NewItem]]
) -> dict[int, MaestroError]:
    """Returns the duplicates. Within the batch, the first item with a reference gets it."""
    if queue.policy.unique_reference == "off":
        return {}
    firsts = {str(item.reference): (key, item) for key, item in reversed(accepted.values())}
    fingerprints = {reference: fingerprint(item) for reference, (_, item) in firsts.items()}
    free = references.hold(tx, queue, {reference: key for reference, (key, _) in firsts.items()}, fingerprints)
    if len(free) == len(accepted):
        return {}
    known = first_added(tx, queue, firsts.keys() - free)
    known |= {reference: FirstAdded(fingerprint=fingerprints[reference]) for reference in free}
    return {
        index: duplicate(queue, item, known.get(str(item.reference)))
        for index, (key, item) in accepted.items()
        if item.reference not in free or firsts[str(item.reference)][0] != key
    }
