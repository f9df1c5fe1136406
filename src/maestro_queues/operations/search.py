"""Find, page through and count the items that a filter matches."""

import heapq
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Select, func, literal, select, tuple_

from maestro_queues.errors import Invalid
from maestro_queues.operations.conditions import cause_key_of, conditions, fits, scope, statuses_of
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.mask import Mask
from maestro_queues.operations.masking import Masking
from maestro_queues.queues import Item, Status, item_from, select_items
from maestro_queues.store import Database, Transaction
from maestro_queues.store.tables.queues import items, queues

LONGEST_PAGE = 1000
LAST_ID = 2**63 - 1
_IDS_AT_ONCE = 5000
_ITEMS_AT_ONCE = 500

Source = Database | Transaction
"""Given a database, a long read takes many short transactions, and none stays open while the caller is busy."""

Record = TypeVar("Record")


class HiddenField(Invalid):
    """The viewer may not see this field, so may not search by it."""


@dataclass(frozen=True, kw_only=True)
class Page(Generic[Record]):
    items: list[Record]
    next_cursor: int | None
    """Pass it as `cursor` for the next page. None on the last."""


def search_items(
    tx: Transaction,
    wanted: ItemFilter,
    *,
    cursor: int | None = None,
    limit: int = 50,
    newest_first: bool = False,
    reveal: bool = False,
) -> Page[Item]:
    check_limit(limit)
    found = list(islice(_matches(tx, wanted, cursor, newest_first, reveal, limit + 1), limit + 1))
    return Page(items=found[:limit], next_cursor=found[limit - 1].id if len(found) > limit else None)


def stream_items(
    source: Source, wanted: ItemFilter, *, newest_first: bool = False, reveal: bool = False
) -> Iterator[Item]:
    """Every match. A filter that is refused raises here, and not at the first item."""
    return _matches(source, wanted, None, newest_first, reveal, _ITEMS_AT_ONCE)


def matching_ids(
    source: Source, wanted: ItemFilter, *, newest_first: bool = False, reveal: bool = False
) -> Iterator[int]:
    with reading(source) as tx:
        in_sql = decided_in_sql(tx, wanted, reveal)
    if in_sql:
        return _candidates(source, wanted, None, newest_first, _ITEMS_AT_ONCE)
    return (item.id for item in stream_items(source, wanted, newest_first=newest_first, reveal=reveal))


def count_items(tx: Transaction, wanted: ItemFilter, *, reveal: bool = False) -> int:
    if not decided_in_sql(tx, wanted, reveal):
        return sum(1 for _ in stream_items(tx, wanted, reveal=reveal))
    found = select(func.count()).select_from(items).where(*conditions(tx, wanted))
    if _is_pinpointed(wanted):
        return int(tx.execute(found.where(*scope(wanted))).scalar_one())
    statuses = items.c.status.in_([status.value for status in statuses_of(wanted)])
    return int(tx.execute(found.where(items.c.queue_id.in_(_queue_ids(tx, wanted)), statuses)).scalar_one())


def still_matching(
    tx: Transaction, wanted: ItemFilter, ids: list[int], *, reveal: bool, lock: bool = False
) -> list[Item]:
    """Those of these items that match now, as the viewer sees them, oldest first."""
    found = select_items().where(items.c.id.in_(ids), *scope(wanted), *conditions(tx, wanted)).order_by(items.c.id)
    stored = [item_from(row) for row in tx.execute(found.with_for_update(of=items) if lock else found)]
    masked = Masking(tx).items(stored) if wanted.cause or not reveal else stored
    return [
        shown
        for shown, hidden in zip(stored if reveal else masked, masked, strict=True)
        if fits(wanted, shown) and (wanted.cause is None or cause_key_of(hidden) == wanted.cause)
    ]


def decided_in_sql(tx: Transaction, wanted: ItemFilter, reveal: bool) -> bool:
    mask = Mask(Masking(tx, reveal=reveal).names(wanted.queue_ids))
    for path in wanted.fields:
        if any(map(mask.hides, (path, *path.split(".")))):
            raise HiddenField(f"The field '{path}' is sensitive, so only admins can search by it.")
    return not (wanted.text or wanted.fields or wanted.cause or (mask.names and wanted.reference is not None))


def check_limit(limit: int) -> None:
    if not 1 <= limit <= LONGEST_PAGE:
        raise Invalid(f"A page holds from 1 to {LONGEST_PAGE:,} entries.")


def reading(source: Source) -> AbstractContextManager[Transaction]:
    return source.read() if isinstance(source, Database) else nullcontext(source)


def _matches(
    source: Source, wanted: ItemFilter, cursor: int | None, newest_first: bool, reveal: bool, size: int
) -> Iterator[Item]:
    with reading(source) as tx:
        decided_in_sql(tx, wanted, reveal)

    def load(size: int) -> Iterator[Item]:
        candidates = _candidates(source, wanted, cursor, newest_first, size)
        while ids := list(islice(candidates, size)):
            with reading(source) as tx:
                found = still_matching(tx, wanted, ids, reveal=reveal)
            yield from reversed(found) if newest_first else found
            size = min(size * 2, _ITEMS_AT_ONCE)

    return load(size)


def _candidates(source: Source, wanted: ItemFilter, cursor: int | None, newest_first: bool, size: int) -> Iterator[int]:
    """Ids in order. No index orders a whole queue by id, so each status is read by itself and they are merged."""
    with reading(source) as tx:
        found = select(items.c.id).where(*conditions(tx, wanted))
        ranges: list[tuple[Select[Any], Status | None]] = [(found.where(*scope(wanted)), None)]
        if not _is_pinpointed(wanted):
            in_queue = [found.where(items.c.queue_id == queue_id) for queue_id in _queue_ids(tx, wanted)]
            ranges = [(each, status) for each in in_queue for status in statuses_of(wanted)]
    start = (LAST_ID if newest_first else 0) if cursor is None else max(0, min(cursor, LAST_ID))

    def read(query: Select[Any], status: Status | None, last: int, size: int) -> Iterator[int]:
        while True:
            with reading(source) as tx:
                ids = tx.execute(_beyond(query, status, last, newest_first, tx.is_postgres).limit(size)).scalars().all()
            yield from ids
            if len(ids) < size:
                return
            last, size = ids[-1], min(size * 4, _IDS_AT_ONCE)

    merged = heapq.merge(*(read(query, status, start, size) for query, status in ranges), reverse=newest_first)
    previous = None
    for item_id in merged:
        # An item that changes its status meanwhile can turn up in two ranges.
        if item_id != previous:
            yield item_id
        previous = item_id


def _beyond(query: Select[Any], status: Status | None, last: int, newest_first: bool, postgres: bool) -> Select[Any]:
    order: list[ColumnElement[Any]] = [items.c.id]
    if status is None:
        query = query.where(items.c.id + 0 < last if newest_first else items.c.id + 0 > last)
        order = [items.c.id + 0]
    elif postgres:
        # With `status = ...`, the planner may walk the primary key instead, through every item of other statuses.
        order = [items.c.status, items.c.id]
        place, edge = tuple_(*order), tuple_(literal(status.value), literal(last, items.c.id.type))
        query = query.where(place < edge if newest_first else place > edge)
        query = query.where(items.c.status >= status.value if newest_first else items.c.status <= status.value)
    else:
        query = query.where(items.c.status == status.value, items.c.id < last if newest_first else items.c.id > last)
    return query.order_by(*(column.desc() if newest_first else column for column in order))


def _is_pinpointed(wanted: ItemFilter) -> bool:
    return wanted.ids is not None or wanted.reference is not None


def _queue_ids(tx: Transaction, wanted: ItemFilter) -> list[int]:
    return sorted(set(tx.execute(select(queues.c.id)).scalars() if wanted.queue_ids is None else wanted.queue_ids))
