"""Find, page through and count the items that a filter matches."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Select, func, literal, select, tuple_, union_all

from maestro_queues.access.principal import Principal
from maestro_queues.errors import Invalid
from maestro_queues.operations.causes import cause_keys
from maestro_queues.operations.conditions import conditions, fits, scope, statuses_of
from maestro_queues.operations.fields import LARGEST_ID
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.viewer import Viewer
from maestro_queues.project.field_names import is_sensitive
from maestro_queues.queues.item import Item, Status
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.queues.read_only import items, queues
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Transaction

_IDS_AT_ONCE = 20_000
_FIRST_IDS = 2000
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
    reader: Principal,
) -> Page[Item]:
    found = list(islice(_matches(tx, wanted, cursor, newest_first, reader, limit + 1), limit + 1))
    return Page(items=found[:limit], next_cursor=found[limit - 1].id if len(found) > limit else None)


def stream_items(
    source: Source, wanted: ItemFilter, *, newest_first: bool = False, reader: Principal
) -> Iterator[Item]:
    """Every match. A filter that is refused raises here, and not at the first item."""
    return _matches(source, wanted, None, newest_first, reader, _ITEMS_AT_ONCE)


def matching_ids(source: Source, wanted: ItemFilter, *, newest_first: bool = False, reader: Principal) -> Iterator[int]:
    with reading(source) as tx:
        in_sql = decided_in_sql(tx, wanted, reader)
    if in_sql:
        return _candidates(source, wanted, None, newest_first, _FIRST_IDS)
    return (item.id for item in stream_items(source, wanted, newest_first=newest_first, reader=reader))


def ids_with_reference(
    tx: Transaction, reference: str, queue_ids: tuple[int, ...] | None, *, reader: Principal
) -> tuple[int, ...]:
    """Every attempt of every item that the reader sees under this reference."""
    found = matching_ids(tx, ItemFilter(queue_ids=queue_ids, reference=reference), reader=reader)
    if len(ids := tuple(islice(found, _IDS_AT_ONCE + 1))) > _IDS_AT_ONCE:
        raise Invalid(f"More than {_IDS_AT_ONCE:,} items have this reference. Name one item by its id.")
    return ids


def count_items(tx: Transaction, wanted: ItemFilter, *, reader: Principal) -> int:
    if not decided_in_sql(tx, wanted, reader):
        return sum(1 for _ in stream_items(tx, wanted, reader=reader))
    found = select(func.count()).select_from(items).where(*conditions(tx, wanted))
    if _is_pinpointed(wanted):
        return int(tx.execute(found.where(*scope(wanted))).scalar_one())
    statuses = items.c.status.in_([status.value for status in statuses_of(wanted)])
    return int(tx.execute(found.where(items.c.queue_id.in_(_queue_ids(tx, wanted)), statuses)).scalar_one())


def count_and_name(
    tx: Transaction, wanted: ItemFilter, most: int, *, reader: Principal
) -> tuple[int, list[int] | None]:
    """How many match, and their ids unless they are more than `most`."""
    if decided_in_sql(tx, wanted, reader):
        ids = list(islice(_candidates(tx, wanted, None, False, most + 1), most + 1))
        count = len(ids) if len(ids) <= most else count_items(tx, wanted, reader=reader)
    else:
        count = len(ids := list(matching_ids(tx, wanted, reader=reader)))
    return count, ids if len(ids) <= most else None


def still_matching(
    tx: Transaction, wanted: ItemFilter, ids: list[int], *, reader: Principal, lock: bool = False
) -> list[Item]:
    """Those of these items that match now, as the viewer sees them, oldest first."""
    if lock:
        lock_items(tx, items.c.id.in_(ids))
    # These items' own causes are quicker to look at than all of the queue's.
    others = conditions(tx, wanted.but(cause=None))
    found = select_items().where(items.c.id.in_(ids), *scope(wanted), *others).order_by(items.c.id)
    stored = [item_from(row) for row in tx.execute(found)]
    if wanted.cause is not None:
        keys = cause_keys(tx, [item.id for item in stored])
        stored = [item for item in stored if keys.get(item.id) == wanted.cause]
    return [item for item in Viewer(tx, reader).show(stored) if fits(wanted, item)]


def decided_in_sql(tx: Transaction, wanted: ItemFilter, reader: Principal) -> bool:
    hidden = Viewer(tx, reader).hidden_names(wanted.queue_ids)
    for path in (each.path for each in wanted.field_conditions):
        if is_sensitive(path, hidden):
            raise HiddenField(f"The field '{path}' is sensitive, so only admins can search by it.")
    return not (wanted.reads_every_item or (hidden and wanted.reference is not None))


def reading(source: Source) -> AbstractContextManager[Transaction]:
    return source.read() if isinstance(source, Database) else nullcontext(source)


def _matches(
    source: Source, wanted: ItemFilter, cursor: int | None, newest_first: bool, reader: Principal, size: int
) -> Iterator[Item]:
    with reading(source) as tx:
        decided_in_sql(tx, wanted, reader)

    def load(size: int) -> Iterator[Item]:
        candidates = _candidates(source, wanted, cursor, newest_first, size)
        while ids := list(islice(candidates, size)):
            with reading(source) as tx:
                found = still_matching(tx, wanted, ids, reader=reader)
            yield from reversed(found) if newest_first else found
            size = min(size * 2, _ITEMS_AT_ONCE)

    return load(size)


def _candidates(source: Source, wanted: ItemFilter, cursor: int | None, newest_first: bool, size: int) -> Iterator[int]:
    """Ids in order, a stretch at a time."""
    last: int | None = (LARGEST_ID if newest_first else 0) if cursor is None else cursor
    by_status = not _is_pinpointed(wanted) and len(wanted.queue_ids or ()) == 1 and statuses_of(wanted)
    while last is not None:
        with reading(source) as tx:
            ids, last = (_stretch_of_queue if by_status else _stretch)(tx, wanted, last, newest_first, size)
        yield from ids
        size = min(size * 4, _IDS_AT_ONCE)


def _stretch(
    tx: Transaction, wanted: ItemFilter, last: int, newest_first: bool, size: int
) -> tuple[list[int], int | None]:
    place = items.c.id + 0 if _is_pinpointed(wanted) else items.c.id
    found = select(items.c.id).where(*scope(wanted), *conditions(tx, wanted), _after(place, last, newest_first))
    ids = list(tx.execute(found.order_by(*_ordered(newest_first, place)).limit(size)).scalars())
    return ids, ids[-1] if len(ids) == size else None


def _stretch_of_queue(
    tx: Transaction, wanted: ItemFilter, last: int, newest_first: bool, size: int
) -> tuple[list[int], int | None]:
    """No index orders a whole queue by id, so each status is read by itself.

    They are merged in one statement, or an item that changed its status between two would be missed.
    """
    in_queue, statuses = items.c.queue_id.in_(wanted.queue_ids or ()), statuses_of(wanted)
    heads = (_head(status, last, newest_first, tx.is_postgres).where(in_queue).limit(size) for status in statuses)
    merged = union_all(*(select(head.subquery()) for head in heads)).subquery()
    ids = list(tx.execute(select(merged).order_by(*_ordered(newest_first, merged.c.id)).limit(size)).scalars())
    end = ids[-1] if len(ids) == size else None
    if ids and (others := conditions(tx, wanted)):
        span = (in_queue, items.c.status.in_([each.value for each in statuses]), items.c.id.between(min(ids), max(ids)))
        ids = sorted(tx.execute(select(items.c.id).where(*span, *others)).scalars(), reverse=newest_first)
    return ids, end


def _head(status: Status, last: int, newest_first: bool, postgres: bool) -> Select[Any]:
    c = items.c
    if not postgres:
        found = select(c.id).where(c.status == status.value, _after(c.id, last, newest_first))
        return found.order_by(*_ordered(newest_first, c.id))
    # With `status = ...`, the planner may walk the primary key instead, through every item of other statuses.
    beyond = _after(tuple_(c.status, c.id), tuple_(literal(status.value), literal(last, c.id.type)), newest_first)
    found = select(c.id).where(beyond, c.status >= status.value if newest_first else c.status <= status.value)
    return found.order_by(*_ordered(newest_first, c.status, c.id))


def _after(place: ColumnElement[Any], last: object, newest_first: bool) -> ColumnElement[bool]:
    return place < last if newest_first else place > last


def _ordered(newest_first: bool, *columns: ColumnElement[Any]) -> list[ColumnElement[Any]]:
    return [column.desc() if newest_first else column for column in columns]


def _is_pinpointed(wanted: ItemFilter) -> bool:
    return wanted.id is not None or wanted.reference is not None or wanted.cause is not None


def _queue_ids(tx: Transaction, wanted: ItemFilter) -> list[int]:
    return sorted(set(tx.execute(select(queues.c.id)).scalars() if wanted.queue_ids is None else wanted.queue_ids))
