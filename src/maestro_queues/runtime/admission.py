"""How many of a queue's items may start now, and when to ask next: for workers, outside performers and `status` alike.

Every claim and every resumed instance is let in here. Limits that count are read under the queue's lock, so their
answer holds until the commit. Nothing waits for an item's row under that lock: claims skip locked rows. A pause is no
limit: it stops only claims, whose statement checks it.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, select

from maestro_queues.queues import history
from maestro_queues.queues.claim import (
    Claim,
    any_ready,
    claim_items,
    claim_one_per_key,
    next_due,
    promote_due,
    retry_due_by,
)
from maestro_queues.queues.exclusive_keys import free_heads
from maestro_queues.queues.expiry import expire_overdue
from maestro_queues.queues.item import Item
from maestro_queues.queues.moves import Move
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import items
from maestro_queues.queues.starts import record_starts, starts_left
from maestro_queues.queues.upcoming import upcoming_items
from maestro_queues.runtime.busy_keys import Holder, busy_keys, key_holders, not_held_up_by
from maestro_queues.runtime.tables import instances
from maestro_queues.sentences import Sentence
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import describe_duration

LimitName = Literal["hours", "holidays", "rate_limit", "max_running", "exclusive_by"]

# A drain waits this long for a step that was cut off to return and give up its key.
_DRAIN_PATIENCE = timedelta(seconds=30)

# Instances on a worker, and items with an outside performer. Waiting instances do not count, and a dispatcher's
# instance has no queue.
_ON_WORKERS = select(func.count()).where(instances.c.queue_id == bindparam("queue"), instances.c.worker_id.is_not(None))
_OUTSIDE = select(func.count()).where(items.c.queue_id == bindparam("queue"), items.c.abandon_at.is_not(None))
_RUNNING = select(_ON_WORKERS.scalar_subquery() + _OUTSIDE.scalar_subquery())


@dataclass(frozen=True, kw_only=True, slots=True)
class Allowance:
    """What one limit allows at this moment."""

    limit: LimitName
    count: int
    explanation: str
    """For `status`, when the count is 0."""
    until: datetime | None = None
    """When time alone lifts it, if the count is 0."""


class RoomFreed(NamedTuple):
    """In a queue with `max_running`."""

    queue: Queue


def holding_back(tx: Transaction, queue: Queue, *, starting: bool = True) -> Allowance | None:
    """The limit that lets no ready item start now or, without `starting`, no instance resume. It only reads."""
    used_up = next((each for each in _allowances(tx, queue, starting=starting) if not each.count), None)
    return used_up or (_keys_busy(tx, queue) if starting else None)


def closed(tx: Transaction, queue: Queue) -> Allowance | None:
    """Outside its working time, nothing of a queue starts or resumes."""
    if (calendar := queue.policy.calendar) is None or (opens := calendar.next_open(tx.now)) == tx.now:
        return None
    holiday = calendar.is_holiday(tx.now)
    why = "Today is one of the queue's holidays" if holiday else f"The queue is outside its hours ({calendar.hours})"
    when = "in the next ten years"
    if opens is not None:
        local = opens.astimezone(calendar.zone)
        when = f"until {local:%a %Y-%m-%d %H:%M} ({calendar.zone.key}), in {describe_duration(opens - tx.now)}"
    explanation = f"{why}, so nothing starts or resumes {when}."
    return Allowance(limit="holidays" if holiday else "hours", count=0, explanation=explanation, until=opens)


def admit(tx: Transaction, queue: Queue, wanted: int, *, starting: bool = False) -> int:
    """How many may resume or, with `starting`, start. The answer holds until the commit."""
    policy = queue.policy
    if policy.max_running or policy.exclusive_by or (starting and policy.rate_limit):
        tx.lock(queue.id, Rank.QUEUE, later=True)
    for allowance in _allowances(tx, queue, starting=starting):
        wanted = min(wanted, allowance.count)
    return wanted


def next_start(tx: Transaction, queue: Queue) -> datetime | None:
    """When time alone may next let an item start. It may be past, if nothing has promoted that item yet."""
    due, lifted = next_due(tx, queue), limit_lifts_at(tx, queue)
    if lifted is None:
        return due
    return lifted if any_ready(tx, queue) else due and max(due, lifted)


def limit_lifts_at(tx: Transaction, queue: Queue) -> datetime | None:
    """When the hours and the rate will both allow a start, if one of them does not now."""
    return max((each.until for each in (closed(tx, queue), _rate(tx, queue)) if each and each.until), default=None)


def next_items(tx: Transaction, queue: Queue, count: int) -> list[Item]:
    """What claims would take, in order, if the queue had room and nothing ended meanwhile. It only reads."""
    return upcoming_items(tx, queue, count, _busy(key_holders(tx, queue)) if queue.policy.exclusive_by else set())


def has_work(tx: Transaction, queue: Queue, patience: timedelta, *, awaits_rate: bool = True) -> bool:
    """Whether a drain must go on: an item can start once there is room, or an automatic retry is due soon enough."""
    if queue.pause is not None or (not awaits_rate and limit_lifts_at(tx, queue)):
        return False
    if (first := next_due(tx, queue)) is not None and first <= tx.now:
        return True
    stuck = _stuck_holders(tx, queue)
    if free_heads(tx, queue, 1, lambda: _busy(stuck))[0] if stuck else any_ready(tx, queue):
        return True
    return bool(patience) and retry_due_by(tx, queue, tx.now + patience)


def worth_waiting_for(tx: Transaction, queue: Queue) -> list[ColumnElement[bool]]:
    """The conditions on an instance that a drain waits to resume."""
    return [not_held_up_by(stuck)] if (stuck := _stuck_holders(tx, queue)) else []


def slot_freed(tx: Transaction, queue: Queue) -> None:
    """Something of this queue has stopped running, which other workers may have been waiting for.

    A worker that frees a key has a free slot for that key's next item, so it need not wake the others.
    """
    if queue.policy.exclusive_by and not queue.has_performer:
        tx.wake_workers()
    elif queue.policy.max_running:
        tx.announced.append(RoomFreed(queue))


def offer_room(tx: Transaction, freed: list[RoomFreed]) -> None:
    """Just before the commit. Whoever frees room mostly fills it again, and then the others are left asleep."""
    for queue in {each.queue.id: each.queue for each in freed}.values():
        if not tx.wakes and (room := _room(tx, queue)) and room.count:
            tx.wake_workers()


def claim_for_instances(tx: Transaction, queue: Queue, wanted: int) -> list[Claim]:
    """For the queue trigger, which promotes due items itself and records each claim with its instance."""
    return _claim(tx, queue, wanted, None, None)


def claim_next(
    tx: Transaction,
    queue: Queue,
    *,
    reference: str | None = None,
    prefix: str | None = None,
    item_id: int | None = None,
    promote: bool = True,
) -> Claim | None:
    """For an outside performer: the next item, or the next that matches. One `promote` does for a transaction."""
    if promote:
        promote_due(tx, queue)
    return next(iter(claim_many(tx, queue, 1, reference=reference, prefix=prefix, item_id=item_id)), None)


def claim_many(
    tx: Transaction,
    queue: Queue,
    count: int,
    *,
    reference: str | None = None,
    prefix: str | None = None,
    item_id: int | None = None,
) -> list[Claim]:
    """Likewise, as many as the limits allow. The caller has promoted the items that are due."""
    choices = {"reference": reference, "prefix": prefix, "id": item_id}
    only = next(((name, value) for name, value in choices.items() if value is not None), None)
    claims = _claim(tx, queue, count, only, tx.now + queue.policy.abandon_after)
    for claim in claims:
        history.record_move(tx, claim.item, Move.CLAIM, Sentence("Claimed by an outside performer."))
    return claims


def _claim(
    tx: Transaction, queue: Queue, wanted: int, only: tuple[str, str | int] | None, abandon_at: datetime | None
) -> list[Claim]:
    policy, count = queue.policy, admit(tx, queue, wanted, starting=True)
    if policy.after_deadline == "fail":
        expire_overdue(tx, queue)
    if count and policy.exclusive_by:
        claims = claim_one_per_key(tx, queue, count, busy_keys(tx, queue), only=only, abandon_at=abandon_at)
    else:
        claims = claim_items(tx, queue, count, only=only, abandon_at=abandon_at)
    if claims and policy.rate is not None:
        record_starts(tx, queue.id, policy.rate, len(claims))
    return claims


def _allowances(tx: Transaction, queue: Queue, *, starting: bool) -> list[Allowance]:
    if (outside_hours := closed(tx, queue)) is not None:
        return [outside_hours]
    return [each for each in (_rate(tx, queue) if starting else None, _room(tx, queue)) if each is not None]


def _rate(tx: Transaction, queue: Queue) -> Allowance | None:
    if (rate := queue.policy.rate) is None:
        return None
    count, until = starts_left(tx, queue.id, rate)
    explanation = ""
    if until is not None:
        wait = describe_duration(max(until - tx.now, timedelta(seconds=1)))
        explanation = f"The queue is at its rate_limit ({queue.policy.rate_limit}), so the next item starts in {wait}."
    return Allowance(limit="rate_limit", count=count, explanation=explanation, until=until)


def _room(tx: Transaction, queue: Queue) -> Allowance | None:
    if (most := queue.policy.max_running) is None:
        return None
    [[running]] = tx.fetch(_RUNNING, {"queue": queue.id})
    explanation = f"The queue is at max_running ({most:,}), so the next item waits for one to end."
    return Allowance(limit="max_running", count=max(0, most - running), explanation=explanation)


def _keys_busy(tx: Transaction, queue: Queue) -> Allowance | None:
    """It names items, and never a key's value, which may be sensitive."""
    if (name := queue.policy.exclusive_by) is None or not (holders := key_holders(tx, queue)):
        return None
    heads, fronts = free_heads(tx, queue, 1, lambda: _busy(holders))
    ids = sorted({each.item_id for each in holders if each.key in fronts and fronts[each.key].heads})
    if heads or not ids:
        return None
    which = f"item {ids[0]}" if len(ids) == 1 else f"one of {len(ids):,} items, such as item {ids[0]}"
    explanation = f"Every ready item has the same {name} as {which}, and waits for it to stop running (exclusive_by)."
    return Allowance(limit="exclusive_by", count=0, explanation=explanation)


def _stuck_holders(tx: Transaction, queue: Queue) -> list[Holder]:
    """Those that may never give up their keys. A drain itself waits for any ready instance that it can run."""
    holders = key_holders(tx, queue) if queue.policy.exclusive_by else []
    long_ago = tx.now - _DRAIN_PATIENCE
    return [each for each in holders if each.kind == "ready" or (each.kind == "lingering" and each.since < long_ago)]


def _busy(holders: list[Holder]) -> set[str]:
    return {each.key for each in holders}
