"""What an operator may do to one item. Each locks the item, so it acts on the state that it checked."""

from dataclasses import replace
from datetime import datetime
from enum import Enum
from typing import Any, Literal

from sqlalchemy import Update, select, update

from maestro_queues.errors import Conflict, Invalid
from maestro_queues.queues import history, references
from maestro_queues.queues.add import check_payload
from maestro_queues.queues.chain import ChainReopened, end_chain, next_attempt, retry_or_end
from maestro_queues.queues.changed_rounds import changed_rounds, settle_rounds
from maestro_queues.queues.doubt import doubt_outside_work, refresh_doubt, require_no_doubt
from maestro_queues.queues.erasure import require_not_erased
from maestro_queues.queues.exclusive_keys import key_of, note_moved
from maestro_queues.queues.item import Item, Priority, Status
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.loop_lists import settle_lists, unclear_lists
from maestro_queues.queues.moves import IllegalMove, Move
from maestro_queues.queues.order import queue_position
from maestro_queues.queues.payloads import replace_payloads
from maestro_queues.queues.queue import Queue, queue_by_id
from maestro_queues.queues.steps import StepRecord, repeat_steps, resume_steps, steps_needing_choice
from maestro_queues.queues.tables import items
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import describe_duration, iso

Review = Literal["in_review", "verified"]
FinishedSteps = Literal["resume", "repeat"]
"""Whether a retry uses the results of the steps that have finished, or runs them again."""

_STEPS_NAMED = 10


class ChoiceNeeded(Conflict):
    """A retry would reach finished steps whose author has not said what should become of them."""


class Keep(Enum):
    """Leave a field as it is, where None would clear it."""

    KEEP = "keep"


KEEP = Keep.KEEP


def retry_item(
    tx: Transaction, item_id: int, payload: dict[str, Any] | None = None, finished_steps: FinishedSteps | None = None
) -> int:
    """Follow a failed or abandoned item with a new attempt, ready at once, and return its id."""
    queue, item = _locked(tx, item_id)
    _require_retriable(tx, item, finished_steps)
    data = item.specific_data if payload is None else check_payload(queue, payload)
    references.hold_again(tx, queue, item)
    _write(tx, item, update(items), review="retried")
    if finished_steps is not None:
        _decide_about_steps(tx, item, finished_steps)
    if data != item.specific_data:
        message = Sentence("Corrected for the retry: {names}.", names=_changed_fields(item.specific_data, data))
        _note(tx, item, "corrected", message)
    tx.announced.append(ChainReopened(item))
    return next_attempt(tx, queue, item, data, None, 0)


def _require_retriable(tx: Transaction, item: Item, finished_steps: FinishedSteps | None) -> None:
    Move.RETRY.require(item)
    require_not_erased(item)
    require_no_doubt(tx, item, "retried")
    if finished_steps is None:
        require_no_choice(tx, item)


def require_clear_lists(tx: Transaction, item: Item) -> None:
    """What a changed list means differs from item to item, so one choice for many does not answer it."""
    if lists := unclear_lists(tx, item):
        change = f"The list of {_labels(lists)} has changed for item {item.id}, whose failure names the elements."
    elif rounds := changed_rounds(tx, item):
        change = f"The finished rounds of {_labels(rounds)} are now given other data for item {item.id}."
    else:
        return
    raise ChoiceNeeded(
        f"{change} Retry this item by itself, with --resume if they were worked on earlier, or with --repeat if they "
        "are still to do (finished_steps, in the API)."
    )


def require_no_choice(tx: Transaction, item: Item) -> None:
    require_clear_lists(tx, item)
    if steps := steps_needing_choice(tx, item):
        raise ChoiceNeeded(
            f"Item {item.id} has finished steps that are neither idempotent nor once: {_labels(steps)}. "
            "Choose --resume to use their results, or --repeat to run them again (finished_steps, in the API)."
        )


def abandon_item(tx: Transaction, item_id: int, reason: str = "") -> None:
    """The item alone. To abandon one that may have an instance, call the runtime's function of this name."""
    queue, item = _locked(tx, item_id)
    held_outside = tx.execute(select(items.c.abandon_at).where(items.c.id == item.id)).scalar() is not None
    _move(tx, item, Move.ABANDON, Sentence("Abandoned. {reason}", reason=reason), ended_at=item.ended_at or tx.now)
    if held_outside:
        doubt_outside_work(tx, item)
    else:
        refresh_doubt(tx, item)
    end_chain(tx, queue, item, Status.ABANDONED)


def queues_with_outside_claims(tx: Transaction) -> list[Queue]:
    ids = select(items.c.queue_id).where(items.c.abandon_at.is_not(None)).distinct().order_by(items.c.queue_id)
    return [queue_by_id(tx, queue_id) for queue_id in tx.execute(ids).scalars().all()]


def abandon_silent(tx: Transaction, queue: Queue, limit: int = 200) -> int:
    """One bounded pass over items whose outside performer has said nothing for `abandon_after`."""
    silent = select(items.c.id).where(items.c.queue_id == queue.id, items.c.abandon_at <= tx.now)
    tx.locks.note_rows(Rank.ITEMS)
    ids = tx.execute(silent.limit(limit).with_for_update(skip_locked=True)).scalars().all()
    for item_id in ids:
        item = get_item(tx, item_id)
        message = Sentence(
            "Abandoned: nothing was heard from {agent} for {duration}.",
            agent=public(item.agent),
            duration=public(describe_duration(queue.policy.abandon_after)),
        )
        _move(tx, item, Move.ABANDON, message, ended_at=tx.now)
        if not queue.policy.retry_abandoned:
            end_chain(tx, queue, item, Status.ABANDONED)
        elif retry_or_end(tx, queue, item, Status.ABANDONED) is not None:
            continue
        doubt_outside_work(tx, item)
    return len(ids)


def grant_grace(tx: Transaction, queue: Queue, until: datetime) -> None:
    """Abandon none of the queue's items for silence before this time."""
    sooner = (items.c.queue_id == queue.id, items.c.abandon_at < until)
    if lock_items(tx, *sooner):
        tx.execute(update(items).where(*sooner).values(abandon_at=until))


def delete_item(tx: Transaction, item_id: int, reason: str = "") -> None:
    """The record stays, and the reference becomes free."""
    queue, item = _locked(tx, item_id)
    if item.status is Status.IN_PROGRESS:
        raise IllegalMove(f"Item {item.id} is in progress, so it cannot be deleted. Abandon it first.")
    if item.status is not Status.RETRIED:
        # With its reference free, the same work could be added and done again.
        require_no_doubt(tx, item, "deleted")
    outcome = {"ended_at": item.ended_at or tx.now, "had_succeeded": item.status is Status.SUCCESSFUL or None}
    _move(tx, item, Move.DELETE, Sentence("Deleted. {reason}", reason=reason), **outcome)
    # A retried item's reference belongs to the attempt that followed it.
    if item.status is not Status.RETRIED:
        references.drop_holds(tx, queue, item)
        end_chain(tx, queue, item, Status.DELETED)


def postpone_item(tx: Transaction, item_id: int, until: datetime | None) -> None:
    """Hold a new item back. None, or a past time, makes it ready now."""
    queue, item = _locked(tx, item_id)
    _require_new(item, "postponed")
    if until is not None and item.deadline is not None and until > max(item.deadline, tx.now):
        raise Invalid(f"{iso(until)} is after the deadline of item {item.id}, {iso(item.deadline)}. Move that first.")
    message = Sentence("Postponed until {until}.", until=until) if until else Sentence("No longer postponed.")
    _move(tx, item, Move.POSTPONE, message, **queue_position(queue.policy, tx.now, item.priority, item.deadline, until))
    note_moved(tx, queue.id, items.c.id == item.id)
    tx.wake_workers()


def change_item(
    tx: Transaction,
    item_id: int,
    *,
    priority: Priority | None = None,
    deadline: datetime | Keep | None = KEEP,
    payload: dict[str, Any] | None = None,
) -> None:
    """Change a new item. A failed or abandoned one may have the priority and deadline changed that a retry copies."""
    queue, item = _locked(tx, item_id)
    if payload is not None or item.status not in Move.RETRY.sources:
        _require_new(item, "changed")
    after = replace(
        item,
        priority=priority or item.priority,
        deadline=item.deadline if deadline is KEEP else deadline,
        specific_data=item.specific_data if payload is None else check_payload(queue, payload),
    )
    held_until = item.postpone_until if item.status is Status.NEW and after.deadline != item.deadline else None
    if held_until is not None and after.deadline is not None and held_until > max(after.deadline, tx.now):
        raise Invalid(f"Item {item.id} is postponed until {iso(held_until)}, after that deadline. Move that first.")
    values = queue_position(queue.policy, tx.now, after.priority, after.deadline, item.postpone_until)
    if item.status is not Status.NEW:
        del values["readiness"]
    else:
        values["exclusive_key"] = key_of(queue.policy, after.specific_data)
    _write(tx, item, update(items), **values)
    if payload is not None:
        replace_payloads(tx, [item.id], after.specific_data)
    note_moved(tx, queue.id, items.c.id == item.id)
    if after.priority != item.priority:
        message = Sentence("Priority changed from {old} to {new}.", old=item.priority, new=after.priority)
        _note(tx, item, "changed", message)
    if after.deadline != item.deadline:
        old, new = item.deadline or public("none"), after.deadline or public("none")
        _note(tx, item, "changed", Sentence("Deadline changed from {old} to {new}.", old=old, new=new))
    if after.specific_data != item.specific_data:
        message = Sentence("Payload changed: {names}.", names=_changed_fields(item.specific_data, after.specific_data))
        # Earlier logs may quote a sensitive value that is gone now, and masking must still know it.
        history.record(tx, "changed", message, queue_id=item.queue_id, item_id=item.id, data=item.specific_data)


def review_item(tx: Transaction, item_id: int, review: Review | None) -> None:
    item = get_item(tx, item_id, lock=True)
    if item.status not in Move.RETRY.sources:
        raise IllegalMove(f"Item {item.id} is {item.status}. Only failed and abandoned items are reviewed.")
    _write(tx, item, update(items), review=review)
    wording = {"in_review": "In review.", "verified": "Reviewed.", None: "Review cleared."}
    _note(tx, item, "reviewed", public(wording[review]))


def _decide_about_steps(tx: Transaction, item: Item, choice: FinishedSteps) -> None:
    meaning = public("worked on earlier" if choice == "resume" else "still to do")
    # The choice answers only what was asked. To call one line new work must not repeat every other.
    if lists := unclear_lists(tx, item):
        wording = "In the list of {loops}, the elements in question count as {meaning}."
        _note(tx, item, f"{choice}_chosen", Sentence(wording, loops=public(_labels(lists)), meaning=meaning))
        settle_lists(tx, item, choice)
        return
    if rounds := changed_rounds(tx, item):
        wording = "The rounds of {steps} count as {meaning}."
        _note(tx, item, f"{choice}_chosen", Sentence(wording, steps=public(_labels(rounds)), meaning=meaning))
        settle_rounds(tx, item, choice)
        return
    if steps := steps_needing_choice(tx, item):
        wording = "The retry uses the results of: {steps}." if choice == "resume" else "The retry repeats: {steps}."
        _note(tx, item, f"{choice}_chosen", Sentence(wording, steps=public(_labels(steps))))
    (resume_steps if choice == "resume" else repeat_steps)(tx, item)


def _labels(steps: list[StepRecord]) -> str:
    more = len(steps) - _STEPS_NAMED
    return ", ".join(f"'{step.label}'" for step in steps[:_STEPS_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _locked(tx: Transaction, item_id: int) -> tuple[Queue, Item]:
    item = get_item(tx, item_id, lock=True)
    return queue_by_id(tx, item.queue_id), item


def _require_new(item: Item, action: str) -> None:
    if item.status is not Status.NEW:
        raise IllegalMove(f"Item {item.id} is {item.status}. Only new items can be {action}.")


def _move(tx: Transaction, item: Item, move: Move, message: str, **values: Any) -> None:
    move.require(item)
    _write(tx, item, move.statement(), **values)
    history.record_move(tx, item, move, message)


def _write(tx: Transaction, item: Item, statement: Update, **values: Any) -> None:
    tx.execute(statement.where(items.c.id == item.id).values(values))


def _note(tx: Transaction, item: Item, kind: str, message: str) -> None:
    history.record(tx, kind, message, queue_id=item.queue_id, item_id=item.id)


def _changed_fields(before: dict[str, Any], after: dict[str, Any]) -> str:
    """Names only: history is shown to people who may not see the values."""
    return ", ".join(name for name in before | after if before.get(name, KEEP) != after.get(name, KEEP))
