"""Hand out ready items, each to one performer.

Postponed items stay out of the claim index until they are due, so a claim never reads past them.
"""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Executable, Select, any_, bindparam, exists, func, select, update

from maestro_queues.errors import Conflict
from maestro_queues.queues import history
from maestro_queues.queues.item import Item
from maestro_queues.queues.lookup import UnknownItem, item_from, select_items
from maestro_queues.queues.moves import Move
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.tables import items, queues
from maestro_queues.runtime.tables import instances
from maestro_queues.sentences import Sentence
from maestro_queues.store.columns import constant, is_id
from maestro_queues.store.transaction import Transaction

PROMOTED_AT_ONCE = 5000

READY = items.c.readiness == constant("ready")
POSTPONED = items.c.readiness == constant("postponed")
_IN_QUEUE = items.c.queue_id == bindparam("queue")
_LOCKED = select_items().where(items.c.id == bindparam("item")).with_for_update(of=items)
_ALL_LOCKED = (
    select_items()
    .where(items.c.id.in_(bindparam("items", expanding=True)))
    .order_by(items.c.id)
    .with_for_update(of=items)
)
_NEXT_DUE = select(func.min(items.c.postpone_until)).where(_IN_QUEUE, POSTPONED)
_ANY_READY = select(items.c.id).where(_IN_QUEUE, READY).order_by(items.c.sort_key, items.c.id).limit(1)
_RUNNING = select(
    select(func.count())
    .where(instances.c.queue_id == bindparam("queue"), instances.c.worker_id.is_not(None))
    .scalar_subquery()
    + select(func.count()).where(_IN_QUEUE, items.c.abandon_at.is_not(None)).scalar_subquery()
)


class StaleClaim(Conflict):
    """The item is no longer held under this claim."""

    def __init__(self, message: str = "The item is no longer held under this claim.") -> None:
        super().__init__(message)


@dataclass(frozen=True, kw_only=True, slots=True)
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


def claim_for_instances(tx: Transaction, queue: Queue, limit: int) -> list[Claim]:
    """For the queue trigger, which promotes due items itself and records each claim with its instance."""
    return _claim(tx, queue, _claim_statement(tx.is_postgres, None), {"count": room(tx, queue, limit)}, None)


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
    choices = {"reference": reference, "prefix": prefix, "id": item_id}
    narrowed_by = next((name for name, value in choices.items() if value is not None), None)
    parameters = {"count": room(tx, queue, 1)} | ({"wanted": choices[narrowed_by]} if narrowed_by else {})
    statement = _claim_statement(tx.is_postgres, narrowed_by)
    for claim in _claim(tx, queue, statement, parameters, tx.now + queue.policy.abandon_after):
        history.record_move(tx, claim.item, Move.CLAIM, Sentence("Claimed by an outside performer."))
        return claim
    return None


def outside_claim(tx: Transaction, item_id: int, token: str | None) -> Claim:
    """Lock an item that an outside performer holds. Pass None for protocols that carry no token."""
    rows = tx.fetch(_LOCKED, {"item": item_id}) if is_id(item_id) else []
    if not rows:
        raise UnknownItem(f"There is no item {item_id}.")
    item, current = item_from(rows[0]), rows[0].claim if rows[0].abandon_at is not None else None
    if current is None:
        holder = "held by a process instance" if item.status == "in_progress" else item.status
        raise StaleClaim(f"Item {item_id} is {holder}, so this claim is over.")
    return Claim(item=item, token=current).named_by(token)


def outside_claims(tx: Transaction, item_ids: Iterable[int]) -> dict[int, Claim]:
    """Lock, at one stroke, those of these items that outside performers hold."""
    ids = [item_id for item_id in item_ids if is_id(item_id)]
    rows = tx.execute(_ALL_LOCKED, {"items": ids}) if ids else ()
    return {row.id: Claim(item=item_from(row), token=row.claim) for row in rows if row.abandon_at is not None}


def room(tx: Transaction, queue: Queue, wanted: int) -> int:
    """How many more may start under `max_running`. The answer holds until the commit."""
    if queue.policy.max_running is None:
        return wanted
    tx.lock(f"running/{queue.id}")
    return max(0, min(wanted, queue.policy.max_running - running_count(tx, queue)))


def running_count(tx: Transaction, queue: Queue) -> int:
    """Instances on a worker, and items with an outside performer. Waiting instances do not count."""
    return int(tx.execute(_RUNNING, {"queue": queue.id}).scalar_one())


def promote_due(tx: Transaction, queue: Queue) -> int:
    parameters = {"queue": queue.id, "now": tx.now}
    return tx.execute(_promote_statement(tx.is_postgres), parameters).rowcount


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


def among(column: ColumnElement[Any], chosen: Select[Any], postgres: bool) -> ColumnElement[bool]:
    """Rows picked by a subquery that has a limit, skipping those that others are taking."""
    if not postgres:
        return column.in_(chosen)
    # As IN (...), the planner may run the subquery again for each row, and so pass the limit.
    return column == any_(func.array(chosen.with_for_update(skip_locked=True, of=column).scalar_subquery()))


def _claim(
    tx: Transaction, queue: Queue, statement: Executable, parameters: dict[str, Any], abandon_at: datetime | None
) -> list[Claim]:
    if not parameters["count"]:
        return []
    token = secrets.token_hex(16)
    holder = {"claim": token, "agent": tx.actor.agent, "machine": tx.actor.machine, "abandon_at": abandon_at}
    rows = tx.fetch(statement, parameters | holder | {"queue": queue.id, "started_at": tx.now})
    rows = sorted(rows, key=lambda row: (row.sort_key, row.id))
    return [Claim(item=item_from(row, queue.name), token=token) for row in rows]


@cache
def _claim_statement(postgres: bool, narrowed_by: str | None) -> Executable:
    paused = exists().where(queues.c.id == bindparam("queue"), queues.c.paused_at.is_not(None))
    first = select(items.c.id).where(_IN_QUEUE, READY, ~paused).order_by(items.c.sort_key, items.c.id)
    if narrowed_by == "prefix":
        wanted = bindparam("wanted", type_=items.c.reference.type)
        first = first.where(func.substr(items.c.reference, 1, func.length(wanted)) == wanted)
    elif narrowed_by is not None:
        first = first.where(items.c[narrowed_by] == bindparam("wanted"))
    chosen = among(items.c.id, first.limit(bindparam("count")).correlate(None), postgres)
    return Move.CLAIM.statement().where(chosen).values(progress=None).returning(items)


@cache
def _promote_statement(postgres: bool) -> Executable:
    due = select(items.c.id).where(_IN_QUEUE, POSTPONED, items.c.postpone_until <= bindparam("now"))
    due = due.order_by(items.c.postpone_until).limit(PROMOTED_AT_ONCE).correlate(None)
    return update(items).where(among(items.c.id, due, postgres)).values(readiness="ready")
