"""The keys of a queue with `exclusive_by`, and the first ready item of each.

A claim must not read past the items that stand behind a busy key, so it reads `key_positions` and not the items. Every
ready item has a row there for its key, at its own position or an earlier one. Whoever makes an item ready, or moves it,
inserts a row and needs no lock. Only a holder of the queue's lock moves or removes rows, and only
those that it has read.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Executable,
    Integer,
    Select,
    bindparam,
    delete,
    func,
    insert,
    literal_column,
    or_,
    select,
    true,
    update,
)

from maestro_queues.project.field_names import fold
from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.locking import among_unlocked_items
from maestro_queues.queues.order import IN_ORDER, PLACE, READY, place_of
from maestro_queues.queues.payloads import PAYLOAD
from maestro_queues.queues.queue import Queue, queue_by_id
from maestro_queues.queues.tables import items, key_positions
from maestro_queues.store.columns import Instant, constant
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction

_KEYED_AT_ONCE = 2000

_IN_QUEUE = items.c.queue_id == bindparam("queue")
_INSERT = insert(key_positions)
_DELETE = delete(key_positions).where(key_positions.c.id == bindparam("row"))
_MOVE = update(key_positions).where(key_positions.c.id == bindparam("row"))
_SET_KEY = update(items).where(items.c.id == bindparam("item"))
_KEY = select(func.coalesce(items.c.exclusive_key, constant(""))).where(_IN_QUEUE).limit(1)
_FIRST_AND_NEWEST = select(
    _KEY.where(READY).order_by(*IN_ORDER).scalar_subquery(),
    # As a range, so that only the index by status has this order: that of ids would be read past every finished item.
    _KEY.where(items.c.status.between(constant("new"), constant("new")))
    .order_by(items.c.status.desc(), items.c.id.desc())
    .scalar_subquery(),
)


class Position(NamedTuple):
    sort_key: int
    place: int


class Head(NamedTuple):
    """A ready item at the front of its key."""

    position: Position
    item_id: int
    key: str


@dataclass(slots=True)
class Front:
    """What has been read of one key: its rows in `key_positions`, and its first two ready items."""

    rows: dict[int, Position] = field(default_factory=dict)
    heads: set[Head] = field(default_factory=set)


def key_of(policy: QueuePolicy, payload: Mapping[str, Any]) -> str | None:
    """A digest, since the value may be long or sensitive. It begins with a digest of the field's name."""
    if policy.exclusive_by is None:
        return None
    return _tag(policy.exclusive_by) + _digest(_as_text(_value_at(payload, policy.exclusive_by)), 24)


def current_key(tx: Transaction, queue: Queue, item_id: int, stored: str | None) -> str | None:
    """The stored key, unless a process that had not yet seen a change of `exclusive_by` wrote it."""
    if is_current(queue, stored):
        return stored
    payload = tx.execute(select(PAYLOAD).where(items.c.id == item_id)).scalar()
    return key_of(queue.policy, payload or {})


def note_positions(tx: Transaction, queue_id: int, ready: Iterable[Sequence[Any]]) -> None:
    """Given the key, `sort_key` and place of items that have just become ready."""
    first: dict[str, Position] = {}
    for key, sort_key, place in ready:
        if key is not None and (key not in first or (sort_key, place) < first[key]):
            first[key] = Position(sort_key, place)
    for key, position in first.items():
        tx.batch(_INSERT, {"queue_id": queue_id, "key": key, **position._asdict()})


def note_moved(tx: Transaction, queue_id: int, *which: ColumnElement[bool]) -> None:
    """These items may have become ready, or have another position or key."""
    found = select(items.c.exclusive_key, items.c.sort_key, PLACE).where(items.c.queue_id == queue_id, *which)
    note_positions(tx, queue_id, tx.execute(found.where(READY, items.c.exclusive_key.is_not(None))))


def free_heads(
    tx: Transaction,
    queue: Queue,
    count: int,
    busy_keys: Callable[[], Collection[str]],
    *,
    due_from: datetime | None = None,
) -> tuple[list[Head], dict[str, Front]]:
    """The first ready item of up to `count` keys that are not busy, in order, and what was read to find them.

    `busy_keys` is called after a statement has been sent, so that both can share a round trip.
    With `due_from`, items with an earlier deadline are passed over, and what was read is not for `move_on`.
    """
    statement, window = _front_statement(tx.is_postgres, due_from is not None), count + count // 4 + 2
    while True:
        fronts: dict[str, Front] = {}
        parameters = {"queue": queue.id, "count": window} | ({"due_from": due_from} if due_from else {})
        for row_id, key, sort_key, place, item_id, *position in tx.fetch(statement, parameters):
            front = fronts.setdefault(key, Front())
            front.rows[row_id] = Position(sort_key, place)
            if item_id is not None:
                front.heads.add(Head(Position(*position), item_id, key))
        busy = busy_keys()
        read = [position for front in fronts.values() for position in front.rows.values()]
        heads = sorted(min(front.heads) for key, front in fronts.items() if front.heads and key not in busy)
        if len(read) < window:
            return heads[:count], fronts
        # A key that was not read may have an item anywhere after the last row that was.
        if len(heads) >= count and heads[count - 1].position <= max(read):
            return heads[:count], fronts
        window = 4 * window + len(busy)


def move_on(tx: Transaction, fronts: Mapping[str, Front], claimed: Collection[int]) -> None:
    """Leave each key that was read one row, at its first item that is still ready. Hold the queue's lock."""
    for front in fronts.values():
        first = min((head.position for head in front.heads if head.item_id not in claimed), default=None)
        kept = next((row_id for row_id, position in front.rows.items() if position == first), None)
        if first is not None and kept is None:
            kept = min(front.rows)
            tx.batch(_MOVE, {"row": kept, **first._asdict()})
        for row_id in front.rows.keys() - {kept}:
            tx.batch(_DELETE, {"row": row_id})


def first_of_its_key() -> ColumnElement[bool]:
    return items.c.id == _first_ready(items.c.exclusive_key, 1).scalar_subquery()


def assign_keys(tx: Transaction, queue: Queue) -> None:
    """Bring the keys of unfinished items in line with `exclusive_by`. Hold the queue's lock.

    It passes over items that are locked, which `repair_keys` and `current_key` then deal with.
    """
    name, key = queue.policy.exclusive_by, items.c.exclusive_key
    outdated = key.is_not(None) if name is None else or_(key.is_(None), ~key.startswith(_tag(name)))
    tx.locks.note_rows(Rank.ITEMS)
    for status in ("in_progress", "new"):
        some = select(items.c.id).where(items.c.queue_id == queue.id, items.c.status == constant(status), outdated)
        some, last = some.order_by(items.c.id).limit(_KEYED_AT_ONCE).correlate(None), 0
        while rows := tx.execute(
            select(items.c.id, PAYLOAD, items.c.sort_key, PLACE.label("place")).where(
                among_unlocked_items(items.c.id, some.where(items.c.id > last), tx.is_postgres)
            )
        ).all():
            keys = {row.id: key_of(queue.policy, row.specific_data) for row in rows}
            set_keys(tx, keys)
            if status == "new":
                note_positions(tx, queue.id, ((keys[row.id], row.sort_key, row.place) for row in rows))
            last = max(keys)
    if name is None:
        tx.execute(delete(key_positions).where(key_positions.c.queue_id == queue.id))


def set_keys(tx: Transaction, keys: Mapping[int, str | None]) -> None:
    for item_id, key in keys.items():
        tx.batch(_SET_KEY, {"item": item_id, "exclusive_key": key})


def repair_keys(tx: Transaction, queue: Queue) -> None:
    """Key the items that `assign_keys` has passed over. Hold the queue's lock.

    Such an item is the newest for a while and, if it is missed then, sooner or later the first. So two are looked at.
    """
    [keys] = tx.fetch(_FIRST_AND_NEWEST, {"queue": queue.id})
    # It may be this process that has not seen the change.
    if not all(key is None or is_current(queue, key) for key in keys):
        assign_keys(tx, queue_by_id(tx, queue.id))


def is_current(queue: Queue, key: str | None) -> bool:
    return key is not None and key.startswith(_tag(queue.policy.exclusive_by or ""))


def _value_at(data: Any, name: str) -> Any:
    """A field, whose name is compared as a column's is, or a dotted path."""
    if not isinstance(data, Mapping):
        return None
    if name in data:
        return data[name]
    for key, value in data.items():
        if fold(key) == fold(name):
            return value
    outer, dot, inner = name.partition(".")
    return _value_at(_value_at(data, outer), inner) if dot else None


def _as_text(value: Any) -> str:
    """A spreadsheet's 42.0, a CSV's "42" and JSON's 42 are one supplier."""
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, sort_keys=True)


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


@lru_cache(maxsize=256)
def _tag(name: str) -> str:
    return _digest(name, 8)


def _first_ready(key: ColumnElement[Any], count: int, *, dated: bool = False, placed: bool = False) -> Select[Any]:
    each = items.alias("each_item")
    first = select(each.c.id, *([each.c.sort_key, place_of(each).label("place")] if placed else []))
    first = first.where(each.c.queue_id == bindparam("queue"), each.c.exclusive_key == key)
    first = first.where(each.c.readiness != constant("postponed")).order_by(each.c.sort_key, place_of(each))
    if dated:
        first = first.where(or_(each.c.deadline.is_(None), each.c.deadline >= bindparam("due_from", type_=Instant)))
    return first.limit(literal_column(str(count))).correlate_except(each)


@cache
def _front_statement(postgres: bool, dated: bool) -> Executable:
    c = key_positions.c
    rows = select(c.id, c.key, c.sort_key, c.place).where(c.queue_id == bindparam("queue"))
    count = bindparam("count", type_=Integer)
    # A limit that PostgreSQL can see has it plan each call afresh, which takes longer than the call.
    front = rows.order_by(c.sort_key, c.place).limit(select(count).scalar_subquery()).subquery("front")
    # Two, so that the key's row can move on to the second when the first is claimed.
    first = _first_ready(front.c.key, 2, dated=dated, placed=postgres)
    if postgres:
        heads = first.lateral("heads")
        return select(front, heads).select_from(front.outerjoin(heads, true()))
    return select(front, items.c.id, items.c.sort_key, PLACE).select_from(front.outerjoin(items, items.c.id.in_(first)))
