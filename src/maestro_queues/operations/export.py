"""Items and logs as CSV, xlsx or JSON Lines, in pieces that can be written or sent as they come."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import chain, islice
from typing import Any, Literal

from maestro_queues.jsondata import dumps
from maestro_queues.operations.views import EventView, ItemView
from maestro_queues.spreadsheets import XLSX_MEDIA_TYPE, xlsx_table

ExportFormat = Literal["csv", "xlsx", "jsonl"]
MEDIA_TYPES: dict[str, str] = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": XLSX_MEDIA_TYPE,
    "jsonl": "application/x-ndjson",
}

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


@dataclass(frozen=True, kw_only=True)
class Export:
    file_name: str
    media_type: str
    pieces: Iterator[bytes]

    @staticmethod
    def of_table(name: str, form: Literal["csv", "xlsx"], rows: Iterator[Iterable[Any]]) -> "Export":
        """The first row is the header."""
        pieces = xlsx_table(rows, name.partition("-")[0].capitalize()) if form == "xlsx" else _csv_table(rows)
        return Export(file_name=f"{name}.{form}", media_type=MEDIA_TYPES[form], pieces=pieces)


def export_items(items: Iterator[ItemView], form: ExportFormat) -> Export:
    records = (item.model_dump(mode="json") for item in items)
    return _as_lines("items", records) if form == "jsonl" else Export.of_table("items", form, _item_rows(records))


def export_logs(events: Iterator[EventView], form: ExportFormat) -> Export:
    records = (event.model_dump(mode="json") for event in events)
    rows = chain([_LOG_COLUMNS], ([record[name] for name in _LOG_COLUMNS] for record in records))
    return _as_lines("logs", records) if form == "jsonl" else Export.of_table("logs", form, rows)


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


def _as_lines(name: str, records: Iterator[dict[str, Any]]) -> Export:
    return Export(file_name=f"{name}.jsonl", media_type=MEDIA_TYPES["jsonl"], pieces=_lines(records))


def _lines(records: Iterator[dict[str, Any]]) -> Iterator[bytes]:
    while some := list(islice(records, _ROWS_PER_PIECE)):
        yield "".join(f"{json_line(record)}\n" for record in some).encode()


def json_line(value: Any) -> str:
    """Without the characters that some readers take for the end of a line, or a terminal for a command."""
    line = dumps(value)
    if line.isascii() and "\x7f" not in line:
        return line
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def _csv_table(rows: Iterator[Iterable[Any]]) -> Iterator[bytes]:
    # The byte-order mark is what makes Excel read UTF-8.
    mark = "\ufeff"
    while some := list(islice(rows, _ROWS_PER_PIECE)):
        piece = io.StringIO()
        csv.writer(piece).writerows(map(_cell, row) for row in some)
        yield (mark + piece.getvalue()).encode()
        mark = ""


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if type(value) in (int, float):
        return str(value)
    if isinstance(value, date):
        return value.isoformat()
    text = value if isinstance(value, str) else dumps(value)
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text
