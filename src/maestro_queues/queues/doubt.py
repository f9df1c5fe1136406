"""An item is in doubt while a step of its chain was cut off, and nobody has said whether it took effect.

The rows of `item_steps` are the truth. `items.in_doubt` repeats the oldest of them on the chain's latest attempt,
once that has ended, so that lists and counts need no join.
"""

from typing import Any, NamedTuple

from sqlalchemy import or_, select, update

from maestro_queues.errors import Conflict
from maestro_queues.queues import history
from maestro_queues.queues.item import Item, Status
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.lookup import is_erased
from maestro_queues.queues.moves import Move
from maestro_queues.queues.steps import StepRecord, StepState, save_steps, steps_in_doubt
from maestro_queues.queues.tables import events, items
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction

OUTSIDE_PERFORMER = "outside performer"
"""Stands for the step, where the whole item was in an outside performer's hands."""

MAY_BE_IN_DOUBT = (Status.FAILED, Status.ABANDONED, Status.SUCCESSFUL)
"""A Successful mark stands, but a step after it, or beside it, can still be cut off."""

_LATE_REPORTS = 5


class InDoubt(Conflict):
    """A person must first say whether a step took effect."""


class DoubtRaised(NamedTuple):
    queue_id: int
    item_id: int


def refresh_doubt(tx: Transaction, item: Item) -> StepRecord | None:
    """Bring the latest attempt of this item's chain in line with the record. Returns the oldest step in doubt."""
    chain = or_(items.c.id == item.first_attempt, items.c.first_attempt == item.first_attempt)
    newest = select(items.c.id, items.c.status, items.c.in_doubt).where(chain).order_by(items.c.id.desc()).limit(1)
    lock_items(tx, items.c.id == newest.with_only_columns(items.c.id).correlate(None).scalar_subquery())
    latest = tx.execute(newest).one()
    step = next(iter(steps_in_doubt(tx, item)), None)
    element = step.element if step is not None and latest.status in MAY_BE_IN_DOUBT else None
    if element != latest.in_doubt:
        tx.execute(update(items).where(items.c.id == latest.id).values(in_doubt=element))
    if step is not None and element is not None and latest.in_doubt is None:
        at = None if element == OUTSIDE_PERFORMER else element
        message = Sentence("In doubt: {question}", question=_question(latest.id, step))
        history.record(tx, "in_doubt", message, queue_id=item.queue_id, item_id=latest.id, element=at, level="WARNING")
        tx.announced.append(DoubtRaised(item.queue_id, latest.id))
    return step


def doubt_outside_work(tx: Transaction, item: Item) -> None:
    """The item has just been abandoned in an outside performer's hands, or failed by one that cannot tell."""
    save_steps(tx, item, [StepRecord(element=OUTSIDE_PERFORMER, occurrence="", state=StepState.IN_DOUBT)])
    refresh_doubt(tx, item)


def keep_late_report(tx: Transaction, item: Item, report: str, data: Any = None) -> None:
    """Keep what an outside performer says of an item that was abandoned in its hands. It changes nothing."""
    message = Sentence("The outside performer reported, after the item was abandoned: {report}", report=report)
    told = select(events.c.kind, events.c.message).where(events.c.item_id == item.id)
    earlier = tx.execute(told.where(events.c.kind.in_((Move.ABANDON.event, history.LATE_RESULT)))).all()
    was_abandoned = any(event.kind == Move.ABANDON.event for event in earlier)
    is_news = len(earlier) <= _LATE_REPORTS and all(event.message != message for event in earlier)
    if item.agent == tx.actor.agent and was_abandoned and is_news and not is_erased(tx, item.id):
        history.record(
            tx, history.LATE_RESULT, message, queue_id=item.queue_id, item_id=item.id, level="WARNING", data=data
        )


def require_no_doubt(tx: Transaction, item: Item, action: str) -> None:
    if doubts := steps_in_doubt(tx, item):
        raise InDoubt(f"Item {item.id} is in doubt, so it cannot be {action}: {_question(item.id, doubts[0])}")


def describe_step(step: StepRecord) -> Sentence:
    if step.element == OUTSIDE_PERFORMER:
        return Sentence("the outside performer's work")
    return Sentence("the step '{step}'", step=public(step.label))


def _question(item_id: int, step: StepRecord) -> Sentence:
    return Sentence(
        "{step} may have taken effect. Check the target system, "
        "then run `items resolve {id} --done` or `items resolve {id} --not-done`.",
        step=describe_step(step),
        id=item_id,
    )
