"""Hand out ready items, each to one performer.

Postponed items stay out of the claim index until they are due, so a claim never reads past them.
"""

import secrets
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Executable, Text, bindparam, exists, func, or_, select, update

from maestro_queues.errors import Conflict
from maestro_queues.queues import exclusive_keys, key_changes
from maestro_queues.queues.item import Item
from maestro_queues.queues.locking import among_unlocked_items, locking_items
from maestro_queues.queues.lookup import ITEM_COLUMNS, UnknownItem, item_from, select_items
from maestro_queues.queues.moves import Move
from maestro_queues.queues.order import IN_ORDER, PLACE, POSTPONED, READY
from maestro_queues.queues.queue import Queue, queue_by_id
from maestro_queues.queues.tables import items, queues
from maestro_queues.records import read_only_record
from maestro_queues.store.columns import constant, is_id
from maestro_queues.store.locks import Rank
from maestro_queues.store.prepared import one_of
from maestro_queues.store.transaction import Transaction

PROMOTED_AT_ONCE = 5000

NOT_PAUSED = ~exists().where(queues.c.id == bindparam("queue"), queues.c.paused_at.is_not(None))
_IN_QUEUE = items.c.queue_id == bindparam("queue")
_NEXT_DUE = select(func.min(items.c.postpone_until)).where(_IN_QUEUE, POSTPONED)
_ANY_READY = select(items.c.id).where(_IN_QUEUE, READY).order_by(*IN_ORDER).limit(1)


class StaleClaim(Conflict):
    """The item is no longer held under this claim."""

    def __init__(self, message: str = "The item is no longer held under this claim.") -> None:
        super().__init__(message)


@read_only_record
class Claim:
    item: Item
    token: str
    """Every write for this delivery names it. A later delivery of the same item has another."""
    instance_id: str | None = None

    def named_by(self, token: str | None) -> "Claim":
        """Itself, unless the token is another delivery's."""
        if token is not None and not secrets.compare_digest(token.encode(errors="replace"), self.token.encode()):
            raise StaleClaim(f"Item {self.item.id} has been claimed again, so this token is stale.")
        return self


class ItemsClaimed(NamedTuple):
    items: list[Item]


def claim_items(
    tx: Transaction,
    queue: Queue,
    count: int,
    *,
    only: tuple[str, str | int] | None = None,
    abandon_at: datetime | None = None,
) -> list[Claim]:
    """The next ready items, heedless of the queue's limits: `runtime.admission` is the way in.

    `only` is "reference", "prefix" or "id", with its value. `abandon_at` is for an outside performer.
    """
    return _claim(tx, queue, count, only, abandon_at)


def claim_one_per_key(
    tx: Transaction,
    queue: Queue,
    count: int,
    busy: Callable[[], Collection[str]],
    *,
    only: tuple[str, str | int] | None = None,
    abandon_at: datetime | None = None,
) -> list[Claim]:
    """Likewise, but only the first item of each key that is not busy. Hold the queue's lock."""
    if only is not None:
        if key_changes.follow_notice(tx, queue.id):
            exclusive_keys.assign_keys(tx, queue_by_id(tx, queue.id))
        exclusive_keys.repair_keys(tx, queue)
        return _claim(tx, queue, count, only, abandon_at, busy=list(busy()))
    heads, fronts = exclusive_keys.free_heads(tx, queue, count, busy)
    if any(map(key_changes.is_notice, fronts)) or not all(exclusive_keys.is_current(queue, each.key) for each in heads):
        key_changes.follow_notice(tx, queue.id)
        exclusive_keys.assign_keys(tx, queue_by_id(tx, queue.id))
        # An item that has its key only now may stand before those that were read.
        heads, fronts = exclusive_keys.free_heads(tx, queue, count, busy)
        fronts = {key: front for key, front in fronts.items() if not key_changes.is_notice(key)}
        heads = [head for head in heads if exclusive_keys.is_current(queue, head.key)]
    wanted = ("heads", [head.item_id for head in heads])
    claims = _claim(tx, queue, len(heads), wanted, abandon_at, keys=[f"{head.key}{head.item_id}" for head in heads])
    exclusive_keys.move_on(tx, fronts, {claim.item.id for claim in claims})
    if len(claims) < count:
        exclusive_keys.repair_keys(tx, queue)
    return claims


def _claim(
    tx: Transaction, queue: Queue, count: int, only: tuple[str, Any] | None, abandon_at: datetime | None, **more: Any
) -> list[Claim]:
    if not count:
        return []
    # Only an outside performer's must be hard to guess. A worker's tells one item's deliveries apart.
    token = secrets.token_hex(8 if abandon_at is None else 16)
    holder = {"claim": token, "agent": tx.actor.agent, "machine": tx.actor.machine, "abandon_at": abandon_at}
    which = {"queue": queue.id, "count": count, **({"wanted": only[1]} if only else {}), **more}
    if in_time := queue.policy.after_deadline == "fail":
        which["now"] = tx.now
    statement = _claim_statement(tx.is_postgres, only and only[0], "busy" in more, in_time, count == 1)
    tx.locks.note_rows(Rank.ITEMS)
    rows = tx.fetch(statement, which | holder | {"started_at": tx.now})
    rows.sort(key=lambda row: (row.sort_key, row.kept_place or row.id))
    claimed = [item_from(row, queue.name) for row in rows]
    if claimed:
        tx.announced.append(ItemsClaimed(claimed))
    return [Claim(item=item, token=token) for item in claimed]


def outside_claim(tx: Transaction, item_id: int, token: str | None) -> Claim:
    """Lock an item that an outside performer holds. Pass None for protocols that carry no token."""
    if not (rows := _locked(tx, [item_id])):
        raise UnknownItem(f"There is no item {item_id}.")
    item, current = item_from(rows[0]), rows[0].claim if rows[0].abandon_at is not None else None
    if current is None:
        holder = "held by a process instance" if item.status == "in_progress" else item.status
        raise StaleClaim(f"Item {item_id} is {holder}, so this claim is over.")
    return Claim(item=item, token=current).named_by(token)


def outside_claims(tx: Transaction, item_ids: Iterable[int]) -> dict[int, Claim]:
    """Lock, at one stroke, those of these items that outside performers hold."""
    rows = _locked(tx, item_ids)
    return {row.id: Claim(item=item_from(row), token=row.claim) for row in rows if row.abandon_at is not None}


def promote_due(tx: Transaction, queue: Queue) -> int:
    tx.locks.note_rows(Rank.ITEMS)
    parameters = {"queue": queue.id, "now": tx.now}
    promoted = tx.execute(_promote_statement(tx.is_postgres), parameters).all()
    exclusive_keys.note_positions(tx, queue.id, promoted)
    return len(promoted)


def next_due(tx: Transaction, queue: Queue) -> datetime | None:
    """When the first postponed item comes due. It may be past, if nothing has promoted the item yet."""
    due: datetime | None = tx.execute(_NEXT_DUE, {"queue": queue.id}).scalar()
    return due


def retry_due_by(tx: Transaction, queue: Queue, moment: datetime) -> bool:
    """Whether an automatic retry is waiting out a delay that ends by then."""
    delayed = (POSTPONED, items.c.postpone_until <= moment, items.c.retries_used > 0, items.c.postponements == 0)
    return tx.execute(select(items.c.id).where(_IN_QUEUE, *delayed).limit(1), {"queue": queue.id}).first() is not None


def any_ready(tx: Transaction, queue: Queue) -> bool:
    return tx.execute(_ANY_READY, {"queue": queue.id}).first() is not None


def _locked(tx: Transaction, item_ids: Iterable[int]) -> list[Any]:
    if not (ids := [item_id for item_id in item_ids if is_id(item_id)]):
        return []
    return tx.fetch(_lock_statement(tx.is_postgres, tx.locks.may_wait_for_rows(Rank.ITEMS)), {"ids": ids})


@cache
def _lock_statement(postgres: bool, wait: bool) -> Executable:
    return locking_items(select_items().where(one_of(items.c.id, "ids", postgres)), wait=wait)


@cache
def _claim_statement(postgres: bool, narrowed_by: str | None, by_key: bool, in_time: bool, one: bool) -> Executable:
    first = select(items.c.id).where(_IN_QUEUE, READY, NOT_PAUSED).order_by(*IN_ORDER)
    key = items.c.exclusive_key
    if by_key:
        first = first.where(~one_of(key, "busy", postgres), exclusive_keys.first_of_its_key())
    if narrowed_by == "heads":
        # An operator may have changed an item's key since it was read. Compared as an expression, the readiness gives
        # no planner a reason to read the index of ready items.
        same_key = one_of(key + items.c.id.cast(Text), "keys", postgres)
        is_ready = items.c.readiness + constant("") == constant("ready")
        first = select(items.c.id).where(one_of(items.c.id, "wanted", postgres), same_key, is_ready, NOT_PAUSED)
    elif narrowed_by == "prefix":
        wanted = bindparam("wanted", type_=items.c.reference.type)
        first = first.where(func.substr(items.c.reference, 1, func.length(wanted)) == wanted)
    elif narrowed_by is not None:
        first = first.where(items.c[narrowed_by] == bindparam("wanted"))
    if in_time:
        first = first.where(or_(items.c.deadline.is_(None), items.c.deadline >= bindparam("now")))
    first = first.limit(bindparam("count")).correlate(None)
    # For `IN`, SQLite makes two temporary tables.
    chosen = (
        items.c.id == first.scalar_subquery()
        if one and not postgres
        else among_unlocked_items(items.c.id, first, postgres)
    )
    return Move.CLAIM.statement().where(chosen).values(progress=None).returning(*ITEM_COLUMNS)


@cache
def _promote_statement(postgres: bool) -> Executable:
    due = select(items.c.id).where(_IN_QUEUE, POSTPONED, items.c.postpone_until <= bindparam("now"))
    due = due.order_by(items.c.postpone_until).limit(PROMOTED_AT_ONCE).correlate(None)
    promoting = update(items).where(among_unlocked_items(items.c.id, due, postgres)).values(readiness="ready")
    return promoting.returning(items.c.exclusive_key, items.c.sort_key, PLACE)
