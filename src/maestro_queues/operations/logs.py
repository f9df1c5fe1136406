"""Search what happened and what handlers logged."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from itertools import islice
from typing import Literal

from sqlalchemy import ColumnElement, false, select

from maestro_queues.access.principal import Principal
from maestro_queues.operations.conditions import may_contain
from maestro_queues.operations.fields import LARGEST_ID
from maestro_queues.operations.search import Page, Source, reading
from maestro_queues.operations.viewer import Viewer
from maestro_queues.queues.history import LOG, Event
from maestro_queues.queues.read_only import events
from maestro_queues.queues.small_queues import ids_in_small_queues
from maestro_queues.runtime.read_only import instances
from maestro_queues.store.columns import is_id
from maestro_queues.store.transaction import Transaction

_AT_ONCE = 1000


class LogLevel(StrEnum):
    INFO = "INFO"
    WARNING = "WARNING"
    ERROR = "ERROR"
    SUCCESS = "SUCCESS"


@dataclass(frozen=True, kw_only=True)
class LogFilter:
    queue_ids: tuple[int, ...] | None = None
    """None is every queue, and also what belongs to none."""
    item_ids: tuple[int, ...] | None = None
    instance_id: str | None = None
    levels: tuple[LogLevel, ...] = ()
    only: Literal["log", "history"] | None = None
    """What handlers logged, or what happened. By default both."""
    text: str | None = None
    """Part of the message, in any letter case."""
    since: datetime | None = None
    until: datetime | None = None


def search_logs(
    tx: Transaction,
    wanted: LogFilter,
    *,
    cursor: int | None = None,
    limit: int = 100,
    newest_first: bool = True,
    reader: Principal,
) -> Page[Event]:
    found = list(islice(_entries(tx, wanted, cursor, newest_first, reader, limit + 1), limit + 1))
    return Page(items=found[:limit], next_cursor=found[limit - 1].id if len(found) > limit else None)


def stream_logs(
    source: Source, wanted: LogFilter, *, cursor: int | None = None, newest_first: bool = False, reader: Principal
) -> Iterator[Event]:
    return _entries(source, wanted, cursor, newest_first, reader, _AT_ONCE)


def _entries(
    source: Source, wanted: LogFilter, cursor: int | None, newest_first: bool, reader: Principal, size: int
) -> Iterator[Event]:
    is_pinpointed = wanted.item_ids is not None or wanted.instance_id is not None
    last = (LARGEST_ID if newest_first else 0) if cursor is None else cursor
    text = (wanted.text or "").lower()
    while True:
        with reading(source) as tx:
            few = ids_in_small_queues(tx, events, wanted.queue_ids) if wanted.queue_ids and not is_pinpointed else None
            # A few items' or an instance's entries are found by their own index, and not by walking the primary key.
            place = events.c.id + 0 if is_pinpointed or few is not None else events.c.id
            found = select(events).where(*_conditions(tx, wanted), place < last if newest_first else place > last)
            found = found if few is None else found.where(events.c.id.in_(few))
            rows = tx.execute(found.order_by(place.desc() if newest_first else place).limit(size)).all()
            shown = Viewer(tx, reader).show([Event.from_row(row) for row in rows])
        # Decided on the masked message, so that a search cannot confirm a guess at a sensitive value.
        yield from (event for event in shown if text in event.message.lower())
        if len(rows) < size:
            return
        last, size = rows[-1].id, _AT_ONCE


def _conditions(tx: Transaction, wanted: LogFilter) -> Iterator[ColumnElement[bool]]:
    c = events.c
    if wanted.queue_ids is not None:
        yield c.queue_id.in_(wanted.queue_ids)
    if wanted.item_ids is not None:
        yield c.item_id.in_([each for each in wanted.item_ids if is_id(each)])
    if wanted.instance_id is not None:
        owner = tx.execute(select(instances.c.item_id).where(instances.c.id == wanted.instance_id)).first()
        yield false() if owner is None else (c.item_id == owner.item_id) & (c.instance_id == wanted.instance_id)
    if wanted.levels:
        yield c.level.in_([str(level) for level in wanted.levels])
    if wanted.only is not None:
        yield c.kind == LOG if wanted.only == "log" else c.kind != LOG
    if wanted.text:
        yield may_contain(wanted.text, c.message)
    if wanted.since is not None:
        yield c.at >= wanted.since
    if wanted.until is not None:
        yield c.at < wanted.until
