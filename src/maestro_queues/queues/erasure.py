"""Erase what a finished retry chain holds of users' data. Its statuses, its times and its reference's hold stay."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, case, delete, or_, select, update

from maestro_queues.errors import Conflict
from maestro_queues.failure_causes import stored_cause
from maestro_queues.queues import history
from maestro_queues.queues.attachments import remove_attachments
from maestro_queues.queues.doubt import require_no_doubt
from maestro_queues.queues.item import FailureType, Item, Status
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.lookup import attempts_of
from maestro_queues.queues.payloads import replace_payloads
from maestro_queues.queues.tables import events, item_steps, items, queues
from maestro_queues.sentences import Sentence
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction

ERASED = Sentence("(erased)")
FINISHED = tuple(status for status in Status if status not in (Status.NEW, Status.IN_PROGRESS))

_EVENT = "erased"
_QUOTING_NOTHING = ("added", "retried", "started", "completed")


class NotErasable(Conflict):
    """Unfinished work still needs the content."""


class Erased(Conflict):
    """The item has no content left to work on."""


def require_not_erased(item: Item) -> None:
    if item.erased_at is not None:
        raise Erased(f"Item {item.id} has been erased, so it cannot be retried.")


def lock_finished_chain(tx: Transaction, item: Item) -> list[Item]:
    """Every attempt, oldest first."""
    lock_items(tx, or_(items.c.id == item.first_attempt, items.c.first_attempt == item.first_attempt))
    chain = attempts_of(tx, item.first_attempt)
    if (last := chain[-1]).status not in FINISHED:
        which = "it" if last.id == item.id else f"its attempt, item {last.id},"
        raise NotErasable(f"Item {item.id} cannot be erased while {which} is {last.status}. Abandon that first.")
    # Whoever resolves it needs the payload to check the target system.
    require_no_doubt(tx, last, "erased")
    return chain


def erase_chain(tx: Transaction, chain: Sequence[Item], reference: str | None, keeping_data_of: str) -> None:
    """The attempts get this `reference`. Events of the kind `keeping_data_of` hold no user's data, and keep theirs."""
    ids, first = [each.id for each in chain], chain[0].first_attempt
    emptied = dict.fromkeys(("output", "analytics", "progress", "exclusive_key")) | {"erased_at": tx.now}
    tx.execute(update(items).where(items.c.id.in_(ids)).values(reference=reference, **emptied))
    replace_payloads(tx, ids, {})
    cause = case(
        {kind.value: stored_cause(kind.value, str(ERASED), None, None) for kind in FailureType},
        value=items.c.failure_type,
    )
    failed = update(items).where(items.c.id.in_(ids), items.c.failure_type.is_not(None))
    tx.execute(failed.values(failure_reason=str(ERASED), failure_detail="", failure_cause=cause))
    tx.execute(update(item_steps).where(item_steps.c.first_attempt == first).values(result=None))
    remove_attachments(tx, [first])
    _erase_events(tx, events.c.item_id.in_(ids), keeping_data_of)
    _erase_releases(tx, chain[0])
    for each in chain:
        history.record(tx, _EVENT, Sentence("Its content was erased."), queue_id=each.queue_id, item_id=each.id)


def erase_dispatchers(tx: Transaction, instance_ids: Collection[str], keeping_data_of: str) -> None:
    """Their whole logs, since nothing says which line is about which row."""
    _erase_events(tx, events.c.item_id.is_(None) & events.c.instance_id.in_(instance_ids), keeping_data_of)


def _erase_events(tx: Transaction, which: ColumnElement[bool], keeping_data_of: str) -> None:
    tx.execute(delete(events).where(which, events.c.kind == history.LOG))
    tx.execute(
        update(events).where(which, events.c.kind != keeping_data_of, events.c.data.is_not(None)).values(data=None)
    )
    quoting = events.c.sentence.is_distinct_from("") & events.c.kind.not_in(_QUOTING_NOTHING)
    tx.execute(update(events).where(which, quoting).values(message=events.c.kind + f" {ERASED}", sentence=""))


def _erase_releases(tx: Transaction, item: Item) -> None:
    """The queue's own history has the reason for which the item's reference was released."""
    if item.reference is not None:
        of_queue = events.c.item_id.is_(None) & events.c.instance_id.is_(None) & (events.c.queue_id == item.queue_id)
        its = events.c.message.contains(f"'{item.reference}'", autoescape=True)
        released = update(events).where(of_queue, events.c.kind == "reference_released", its)
        tx.execute(released.values(message=f"A reference was released. {ERASED}", sentence=""))


def erase_from_pauses(tx: Transaction, queue_id: int, quoted: str) -> bool:
    """A queue that paused itself quotes the last failure. Returns whether this one has quoted that text."""
    pauses = select(events.c.id, events.c.message).where(
        events.c.item_id.is_(None),
        events.c.instance_id.is_(None),
        events.c.queue_id == queue_id,
        events.c.kind == "paused",
    )
    if not (ids := [row.id for row in tx.execute(pauses) if quoted in row.message]):
        return False
    tx.execute(update(events).where(events.c.id.in_(ids)).values(message=f"Paused. {ERASED}", sentence="", data=None))
    tx.lock(queue_id, Rank.QUEUE)
    if quoted in (tx.execute(select(queues.c.paused_reason).where(queues.c.id == queue_id)).scalar() or ""):
        tx.execute(update(queues).where(queues.c.id == queue_id).values(paused_reason=ERASED))
    return True
