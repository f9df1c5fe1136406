"""Items and logs as CSV or JSON Lines, in pieces that can be written or sent as they come."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, Literal

from maestro_queues.jsondata import dumps
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.logs import LogFilter, stream_logs
from maestro_queues.operations.search import stream_items
from maestro_queues.store.database import Database

ExportFormat = Literal["csv", "jsonl"]
MEDIA_TYPES: dict[str, str] = {"csv": "text/csv; charset=utf-8", "jsonl": "application/x-ndjson"}

_ROWS_PER_PIECE = 200
_ROWS_FOR_HEADER = 1000
_MOST_DATA_COLUMNS = 200
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NEGATIVE = re.compile(r"-[0-9][0-9.,]*")
_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_ITEM_COLUMNS = (
    *("id", "queue", "reference", "status", "priority", "deadline", "postpone_until", "attempt", "retry_of"),
    *("failure_type", "failure_reason", "failure_detail", "review", "progress", "agent", "machine"),
    *("created_at", "started_at", "ended_at", "output", "analytics"),
)
_LOG_COLUMNS = ("id", "at", "level", "kind", "item_id", "instance_id", "element", "agent", "machine", "message")


def export_items(database: Database, wanted: ItemFilter, form: ExportFormat, *, reveal: bool = False) -> Iterator[str]:
    """Oldest first. Write the pieces as UTF-8, without translating line ends."""
    with database.read() as tx:
        now = tx.now
    records = (item.as_json(now) for item in stream_items(database, wanted, reveal=reveal))
    return _lines(records) if form == "jsonl" else csv_table(_item_rows(records))


def export_logs(database: Database, wanted: LogFilter, form: ExportFormat, *, reveal: bool = False) -> Iterator[str]:
    records = (event.as_json() for event in stream_logs(database, wanted, reveal=reveal))
    if form == "jsonl":
        return _lines(records)
    return csv_table(chain([_LOG_COLUMNS], ([record[name] for name in _LOG_COLUMNS] for record in records)))


def _item_rows(records: Iterator[dict[str, Any]]) -> Iterator[Iterable[Any]]:
    """The payload's fields get columns by the first rows. One that turns up later goes into `other_data`."""
    first = list(islice(records, _ROWS_FOR_HEADER))
    names = dict.fromkeys(name for record in first for name in record["specific_data"])
    names = dict.fromkeys(islice(names, _MOST_DATA_COLUMNS))
    yield [*_ITEM_COLUMNS, *(f"data.{name}" for name in names), "other_data"]
    for record in chain(first, records):
        payload = record["specific_data"]
        record |= {f"failure_{name}": value for name, value in (record["failure"] or {}).items()}
        others = {name: value for name, value in payload.items() if name not in names}
        yield [*map(record.get, _ITEM_COLUMNS), *map(payload.get, names), others or None]


def _lines(records: Iterator[dict[str, Any]]) -> Iterator[str]:
    while some := list(islice(records, _ROWS_PER_PIECE)):
        yield "".join(f"{json_line(record)}\n" for record in some)


def json_line(value: Any) -> str:
    """Without the characters that some readers take for the end of a line, or a terminal for a command."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", dumps(value))


def csv_table(rows: Iterator[Iterable[Any]]) -> Iterator[str]:
    # The byte-order mark is what makes Excel read UTF-8.
    mark = "\ufeff"
    while some := list(islice(rows, _ROWS_PER_PIECE)):
        piece = io.StringIO()
        csv.writer(piece).writerows(map(_cell, row) for row in some)
        yield mark + piece.getvalue()
        mark = ""


def _cell(value: Any) -> str:
    text = "" if value is None else value if isinstance(value, str) else dumps(value)
    if type(value) in (int, float) or _NEGATIVE.fullmatch(text):
        return text
    return f"'{text}" if _FORMULA.match(text) else text
