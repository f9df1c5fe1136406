"""A filter as SQL, and the part of it that is decided on the item as its viewer sees it.

Text and fields are only narrowed down in SQL. Python decides, on the masked item, so both databases
agree, and a search cannot confirm a guess at a value that the viewer may not see.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import ColumnElement, Text, and_, exists, false, func, or_, select, type_coerce

from maestro_queues.operations.causes import has_cause_key
from maestro_queues.operations.field_conditions import NUMBER, as_text
from maestro_queues.operations.filters import ItemFilter, ReviewState, State
from maestro_queues.queues.history import LOG
from maestro_queues.queues.item import Item, Status
from maestro_queues.queues.order import POSTPONED
from maestro_queues.queues.payloads import PAYLOAD
from maestro_queues.queues.queue import list_queues
from maestro_queues.queues.read_only import events, items
from maestro_queues.store.columns import is_id
from maestro_queues.store.transaction import Transaction

PAYLOAD_TEXT = type_coerce(PAYLOAD, Text)

_ANY_ERASED = select(exists().where(items.c.erased_at.is_not(None)))
_PLAIN_RUN = re.compile(r"[ !#-\[\]-~]+")
_STATUSES = {
    **dict.fromkeys((State.READY, State.POSTPONED), (Status.NEW,)),
    **dict.fromkeys((State.RUNNING, State.WAITING, State.SLOW), (Status.IN_PROGRESS,)),
    State.OVERDUE: (Status.NEW, Status.IN_PROGRESS),
    State.IN_DOUBT: (Status.FAILED, Status.ABANDONED),
}
_HAVE_FAILURES = (Status.FAILED, Status.ABANDONED, Status.RETRIED, Status.DELETED)


def statuses_of(wanted: ItemFilter) -> list[Status]:
    """The statuses that a match can have. Each is a range of an index."""
    possible = set(wanted.status or ((Status.FAILED,) if wanted.cause else Status))
    if wanted.state is not None:
        possible &= set(_STATUSES[wanted.state])
    if wanted.failure_type or wanted.cause:
        possible &= set(_HAVE_FAILURES)
    if wanted.ended_after or wanted.ended_before:
        possible -= {Status.NEW, Status.IN_PROGRESS}
    return [status for status in Status if status in possible]


def scope(wanted: ItemFilter) -> list[ColumnElement[bool]]:
    """Queue and status, written so that no planner prefers their index to that of an id or a reference."""
    found: list[ColumnElement[bool]] = [items.c.status.concat("").in_([each.value for each in statuses_of(wanted)])]
    if wanted.queue_ids is not None:
        found.append((items.c.queue_id + 0).in_(wanted.queue_ids))
    return found


def conditions(tx: Transaction, wanted: ItemFilter) -> list[ColumnElement[bool]]:
    """All but queue and status."""
    c, found = items.c, list[ColumnElement[bool]]()
    if wanted.id is not None:
        found.append(c.id.in_([each for each in wanted.id if is_id(each)]))
    if wanted.reference is not None:
        found.append(c.reference == wanted.reference)
    # Only if there are any, since no index that counts failures has this column.
    if wanted.with_content and tx.execute(_ANY_ERASED).scalar():
        found.append(c.erased_at.is_(None))
    if wanted.cause is not None:
        found.append(has_cause_key(tx, wanted.queue_ids, wanted.cause))
    if wanted.dispatch is not None:
        found.append(c.dispatch_id == wanted.dispatch)
    if wanted.state is not None:
        found.append(_state(tx, wanted.state, tx.now))
    if wanted.priority:
        found.append(c.priority.in_([each.value for each in wanted.priority]))
    if wanted.failure_type == "any":
        found.append(c.failure_type.is_not(None))
    elif wanted.failure_type is not None:
        found.append(c.failure_type == wanted.failure_type.value)
    if wanted.review is not None:
        found.append(c.review.is_(None) if wanted.review is ReviewState.NONE else c.review == wanted.review.value)
    for column, after, before in (
        (c.created_at, wanted.added_after, wanted.added_before),
        (c.ended_at, wanted.ended_after, wanted.ended_before),
    ):
        found += [column >= wanted.instant(after, tx.now)] if after else []
        found += [column < wanted.instant(before, tx.now)] if before else []
    if wanted.as_of is not None:
        found += _as_counted(tx, wanted, wanted.as_of)
    if wanted.text:
        found.append(may_contain(wanted.text, c.reference, c.failure_reason, PAYLOAD_TEXT))
    for value in (each.text for each in wanted.field_conditions if each.sign == "="):
        if NUMBER.fullmatch(value):
            # 1.50 is stored as 1.5, and 0.00001 as 1e-05.
            number = Decimal(value)
            spellings = {value, repr(float(number)).removesuffix(".0"), str(int(number))}
            found.append(or_(*(may_contain(each, PAYLOAD_TEXT) for each in sorted(spellings))))
        else:
            found.append(may_contain(value, PAYLOAD_TEXT))
    return found


def may_contain(text: str, *columns: ColumnElement[Any]) -> ColumnElement[bool]:
    """By the text's longest stretch that JSON does not escape, and whose case both databases fold alike."""
    stretch = max(_PLAIN_RUN.findall(text), key=len, default="").lower()
    return or_(*(func.lower(column).contains(stretch, autoescape=True) for column in columns))


def fits(wanted: ItemFilter, shown: Item) -> bool:
    if wanted.reference is not None and shown.reference != wanted.reference:
        return False
    if wanted.text:
        values = (shown.reference, shown.failure and shown.failure.reason, shown.specific_data)
        if not any(wanted.text.lower() in as_text(leaf).lower() for leaf in _leaves(list(values))):
            return False
    return all(each.holds(shown.specific_data) for each in wanted.field_conditions)


def changes_since(wanted: ItemFilter, as_of: datetime) -> ColumnElement[bool]:
    """The events that put an item out of an action's reach."""
    e = events.c
    changes = [e.status.is_not(None), e.kind.in_(("changed", "reviewed"))]
    if wanted.state is not None:
        changes.append(e.kind.not_in((LOG, "commented")))
    return and_(e.at > as_of, or_(*changes))


def _as_counted(tx: Transaction, wanted: ItemFilter, as_of: datetime) -> Iterator[ColumnElement[bool]]:
    """An item can come to match by a move, by someone's edit, or by time alone."""
    c, e = items.c, events.c
    yield from (or_(each.is_(None), each <= as_of) for each in (c.created_at, c.started_at, c.ended_at))
    if wanted.state is not None:
        yield _state(tx, wanted.state, as_of)
    # As NOT EXISTS, PostgreSQL may read every event instead of each item's own.
    yield select(e.id).where(e.item_id == c.id, changes_since(wanted, as_of)).limit(1).scalar_subquery().is_(None)


def _state(tx: Transaction, state: State, now: datetime) -> ColumnElement[bool]:
    c = items.c
    match state:
        case State.READY:
            return or_(c.postpone_until.is_(None), c.postpone_until <= now)
        case State.POSTPONED:
            return and_(POSTPONED, c.postpone_until > now)
        case State.RUNNING:
            return c.waiting_for.is_(None)
        case State.WAITING:
            return c.waiting_for.is_not(None)
        case State.OVERDUE:
            return c.deadline < now
        case State.IN_DOUBT:
            return c.in_doubt.is_not(None)
        case State.SLOW:
            late = (and_(c.queue_id == q.id, c.started_at < now - q.policy.slow_after) for q in list_queues(tx))
            return and_(c.waiting_for.is_(None), or_(false(), *late))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    elif value is not None:
        yield value
