"""Erase dispatches' copies of an item's row: the one that made it, and those that were skipped or rejected."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Row, Text, exists, or_, select, type_coerce, update

from maestro_queues.intake.source_item import ORIGIN, PAYLOADS
from maestro_queues.intake.tables import dispatch_files, dispatch_rows, dispatches, source_rows
from maestro_queues.intake.written import Layout, WrittenRow
from maestro_queues.jsondata import dumps
from maestro_queues.project.field_names import fold
from maestro_queues.queues.erasure import ERASED
from maestro_queues.queues.item import Item
from maestro_queues.queues.read_only import items
from maestro_queues.store.transaction import Transaction

# A shorter cell is too likely to be a part of a warning's own words.
_SHORTEST_QUOTED = 3
_UNESCAPED = re.compile(r"[ !#-\[\]-~]+")

# Of the files that share a copy, the first stored it, but retention may have removed that one.
_LAYOUT = select(dispatch_files.c.layout).where(dispatch_files.c.rows_id == source_rows.c.rows_id).limit(1)
_ROWS = select(source_rows, _LAYOUT.correlate(source_rows).scalar_subquery().label("layout"))


class Copy(NamedTuple):
    """A stored row, or the first of a group."""

    rows_id: int
    item_row: int
    layout: Layout


def copies_of(tx: Transaction, item: Item) -> list[Copy]:
    """`item` is a first attempt. A row that did not become an item is known only by the reference that it gives."""
    own = _own_rows(tx, item)
    known = _scalars(item.specific_data) | (_fields(own[0]) if own else {})
    others = (row for row in _unadded_rows(tx, item, known) if _is_of(row, item, known) and not _made(tx, row, item))
    copies = {(row.rows_id, row.item_row): Layout(**row.layout) for row in (*own, *others)}
    return [Copy(*place, layout) for place, layout in copies.items()]


def dispatches_with(tx: Transaction, copies: Collection[Copy]) -> set[int]:
    having = select(dispatch_files.c.dispatch_id)
    return {
        dispatch_id
        for rows_id in {each.rows_id for each in copies}
        for dispatch_id in tx.execute(having.where(dispatch_files.c.rows_id == rows_id)).scalars()
    }


def erase_copy(tx: Transaction, copy: Copy) -> None:
    """Its rows stay as empty ones, so that the result workbook still accounts for each."""
    c = source_rows.c
    its = (c.rows_id == copy.rows_id, c.row >= copy.item_row, c.item_row == copy.item_row)
    rows = tx.execute(_ROWS.where(*its)).all()
    cells = ["{}"] if copy.layout.header is None else [""] * len(copy.layout.header)
    tx.execute(update(source_rows).where(*its).values(content=[cells]))
    having = select(dispatch_files.c.dispatch_id).where(dispatch_files.c.rows_id == copy.rows_id)
    in_file = having.where(
        dispatch_files.c.dispatch_id == dispatch_rows.c.dispatch_id,
        or_(dispatch_rows.c.file.is_(None), dispatch_rows.c.file == dispatch_files.c.label),
    )
    rejections = update(dispatch_rows).where(
        dispatch_rows.c.dispatch_id.in_(having), dispatch_rows.c.last_row.is_(None)
    )
    numbers = dispatch_rows.c.first_row.in_([row.row for row in rows])
    tx.execute(rejections.where(numbers, in_file.correlate(dispatch_rows).exists()).values(reason=ERASED))
    theirs = dispatches.c.id.in_(having)
    tx.execute(update(dispatches).where(theirs, dispatches.c.error.is_not(None)).values(error=ERASED))
    texts = {text for row in rows for text in _fields(row).values() if len(text) >= _SHORTEST_QUOTED}
    # The warning about an encoding shows a single word.
    texts |= {word for text in texts for word in text.split() if not word.isascii()}
    for each in tx.execute(select(dispatches.c.id, dispatches.c.warnings).where(theirs)).all():
        if (kept := [line for line in each.warnings if not any(text in line for text in texts)]) != each.warnings:
            tx.execute(update(dispatches).where(dispatches.c.id == each.id).values(warnings=kept))


def _own_rows(tx: Transaction, item: Item) -> list[Row[Any]]:
    if (source := item.source) is None:
        return []
    its = select(dispatch_files.c.rows_id).where(
        dispatch_files.c.dispatch_id == source.dispatch, dispatch_files.c.name.is_not_distinct_from(source.file)
    )
    return list(tx.execute(_ROWS.where(source_rows.c.rows_id.in_(its), source_rows.c.row == source.row)))


def _unadded_rows(tx: Transaction, item: Item, known: dict[str, str]) -> list[Row[Any]]:
    """Those that may be the item's, of the dispatches to its queue that did not add every row."""
    if item.reference is None:
        return []
    d, f = dispatches.c, dispatch_files.c
    origin = select(dispatches).where(d.id == (item.source.dispatch if item.source else 0)).subquery()
    names_queue = type_coerce(d.may_feed, Text).contains(dumps(item.queue.casefold()), autoescape=True)
    feeding = or_(d.queue_id == item.queue_id, names_queue, d.dispatcher.in_(select(origin.c.dispatcher)))
    resumed = d.cursor_id.in_(select(origin.c.cursor_id)) & d.id.not_in(select(origin.c.id))
    partly = or_(d.read > d.added + d.grouped, f.offered > f.tried, d.error.is_not(None), resumed)
    files = select(f.rows_id).join_from(dispatch_files, dispatches, d.id == f.dispatch_id).where(feeding, partly)
    parts = _parts(item.reference, known).values()
    texts = (item.reference, max(parts, key=len, default=item.reference))
    sought = {max(_UNESCAPED.findall(text), key=len, default="") for text in texts}
    content = type_coerce(source_rows.c.content, Text)
    having = or_(*(content.contains(text, autoescape=True) for text in sought))
    return list(tx.execute(_ROWS.where(source_rows.c.rows_id.in_(files), having)))


def _is_of(row: Row[Any], item: Item, known: dict[str, str]) -> bool:
    """Whether it gives the item's reference, or has the same values in the fields that the reference is made of."""
    assert item.reference is not None
    layout, written, fields = Layout(**row.layout), WrittenRow(row.row, row.item_row, *row.content), _fields(row)
    if written.ragged or not fields:
        return any(item.reference == cell.strip() or dumps(item.reference) in cell for cell in written.cells)
    naming = [layout.keys[index] for index in layout.references] if layout.keys else []
    naming = naming or [name for name in fields if fold(name) == "reference"]
    if [fields.get(name) for name in naming] == [item.reference]:
        return True
    naming = naming or list(_parts(item.reference, known))
    return bool(naming) and all(name in known and fields.get(name) == known[name] for name in naming)


def _parts(reference: str, known: dict[str, str]) -> dict[str, str]:
    """The fields that a reference is made of. None, unless they account for each of its digits."""
    parts, rest = {}, reference
    for name, text in sorted(known.items(), key=lambda field: -len(field[1])):
        if text in rest:
            parts[name], rest = text, rest.replace(text, " ", 1)
    return {} if any(map(str.isdigit, rest)) else parts


def _made(tx: Transaction, row: Row[Any], item: Item) -> bool:
    """Whether the row became another item, as it may where a reference can be used again."""
    made = exists().where(
        dispatch_files.c.rows_id == row.rows_id,
        items.c.dispatch_id == dispatch_files.c.dispatch_id,
        items.c.source_row == row.item_row,
        items.c.source_file.is_not_distinct_from(dispatch_files.c.name),
        items.c.key != item.key,
    )
    return bool(tx.execute(select(made)).scalar())


def _fields(row: Row[Any]) -> dict[str, str]:
    """Its values as text, by their names in a payload."""
    cells = row.content[0]
    if row.layout["header"] is not None:
        return _scalars(dict(zip(row.layout["keys"], cells, strict=False)))
    try:
        value = json.loads(cells[0], parse_float=str)
    except (ValueError, RecursionError):
        return {}
    return {name: text for part in _objects(value) for name, text in _scalars(part).items() if name != ORIGIN}


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """A source item, and its payload if that lies within it."""
    if isinstance(value, dict):
        yield value
        yield from (inner for name, inner in value.items() if fold(name) in PAYLOADS and isinstance(inner, dict))


def _scalars(fields: dict[str, Any]) -> dict[str, str]:
    texts = ((name, str(value).strip()) for name, value in fields.items() if isinstance(value, str | int | float))
    return {name: text for name, text in texts if text}
