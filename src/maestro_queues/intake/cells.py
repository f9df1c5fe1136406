"""Turning a cell into the type that its column must have."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any, Self

from maestro_queues.intake.dates import read_time
from maestro_queues.intake.json_text import parse_json
from maestro_queues.intake.notation import DAY_ORDER, DECIMAL_MARK, Notation
from maestro_queues.intake.numbers import json_number, sheet_number
from maestro_queues.intake.problems import BadValue
from maestro_queues.project.field_names import fold
from maestro_queues.project.settings import IntakeSettings
from maestro_queues.queues.item import Priority

Cell = str | bool | int | float | date | time | timedelta
"""Text from a CSV file, or whatever a workbook holds. An empty cell is empty text."""

UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula that has no saved value. It is text, so that it is still rejected in a file of rejects."""


class SheetNumber(float):
    """A workbook's number, with what its cell and its workbook add to it."""

    shown: str | None
    is_code: bool
    """Whether its format makes it a postcode or the like, and no quantity."""
    days_ahead: int
    """What to add to it as a date's serial number, in a workbook that does not count from 1900."""

    def __new__(cls, value: float, shown: str | None = None, is_code: bool = False, days_ahead: int = 0) -> Self:
        number = super().__new__(cls, value)
        number.shown, number.is_code, number.days_ahead = shown, is_code, days_ahead
        return number


_BOOLEANS = {
    **dict.fromkeys(
        ("true", "t", "yes", "y", "1", "sim", "s", "si", "verdadeiro", "verdadero", "v", "wahr", "ja", "j"), True
    ),
    **dict.fromkeys(("false", "f", "no", "n", "0", "nao", "falso", "falsch", "nein"), False),
}
# The numbers are those of Orchestrator's uploads.
_PRIORITIES = {
    **dict.fromkeys(("critical", "critica", "critico", "kritisch"), Priority.CRITICAL),
    **dict.fromkeys(("high", "alta", "alto", "hoch", "3"), Priority.HIGH),
    **dict.fromkeys(("normal", "medium", "media", "medio", "mittel", "2"), Priority.NORMAL),
    **dict.fromkeys(("low", "baixa", "baixo", "baja", "niedrig", "1"), Priority.LOW),
}
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")


def as_text(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float):
        return f"{sheet_number(cell):f}"
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(round(cell.total_seconds())), 60)
        return f"{'-' if cell < timedelta() else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell) if isinstance(cell, int) else cell.isoformat()


def as_saved(cell: Cell) -> Any:
    """With no schema, a cell keeps the type that the file gives it."""
    if isinstance(cell, float):
        return json_number(sheet_number(cell))
    return cell if isinstance(cell, int) else as_string(cell)


def as_string(cell: Cell) -> str:
    text = as_text(cell)
    if "E+" in text and _ROUNDED.fullmatch(text):
        raise BadValue("is a long number that a spreadsheet rounded. Format the column as text and enter it again")
    return text


def as_reference(cell: Cell) -> str:
    # A no-break space looks like any other, and must not make the same invoice a second item.
    return as_string(as_code(cell)).replace("\xa0", " ")


def as_code(cell: Cell) -> Cell:
    return cell.shown if isinstance(cell, SheetNumber) and cell.is_code and cell.shown else cell


def as_priority(cell: Cell) -> Priority:
    priority = _word(cell, _PRIORITIES)
    if priority is None:
        raise BadValue("is not a priority. Write critical, high, normal or low")
    return Priority(priority)


def _word(cell: Cell, words: dict[str, Any]) -> Any:
    text = as_text(cell)
    return None if len(text) > 20 or "-" in text else words.get(fold(text))


class CellReader:
    """Reads the cells of one column as one kind of value."""

    def __init__(self, kind: str, settings: IntakeSettings, zone: tzinfo) -> None:
        self._zone, self.kind = zone, kind
        self._numbers = Notation(DECIMAL_MARK, settings.decimal_mark)
        self._dates = Notation(DAY_ORDER, settings.day_order)
        kinds: dict[str, tuple[Callable[[Cell], Any], Notation[Any] | None]] = {
            "saved": (as_saved, None),
            "string": (as_string, None),
            "undeclared": (as_string, None),
            "reference": (as_reference, None),
            "priority": (as_priority, None),
            "boolean": (self._boolean, None),
            "object": (self._json, None),
            "array": (self._json, None),
            "time": (self._time, None),
            "number": (self._number, self._numbers),
            "integer": (self._integer, self._numbers),
            "moment": (self._moment, self._dates),
            "date": (self._date, self._dates),
            "date-time": (self._date_time, self._dates),
        }
        self.read, self.notation = kinds[kind]

    def spell(self, cell: Cell, mark: str | None) -> str:
        """Text that reads the same when the rows that settled this column's notation are gone.

        With a decimal `mark`, it also reads the same beside rows from files with other notations.
        """
        if self.notation is None or cell == "":
            return as_text(cell)
        respell = isinstance(cell, str) and (mark is not None or self.notation.is_doubtful(cell))
        if isinstance(cell, str) and not respell:
            return cell
        if self.notation is self._dates:
            return self._moment(cell).isoformat() if respell or isinstance(cell, float) else as_text(cell)
        if isinstance(code := as_code(cell), str) and code is not cell and code.isdigit():
            return code
        if respell or isinstance(cell, float):
            text = f"{self._decimal(cell):f}".replace(".", mark or self._numbers.answer or ".")
            return text + "0" if self._numbers.is_doubtful(text) else text
        return as_text(cell)

    def _decimal(self, cell: Cell) -> Decimal:
        return sheet_number(cell) if isinstance(cell, float) else self._numbers.read(as_text(cell))

    def _number(self, cell: Cell) -> int | float:
        return json_number(self._decimal(cell))

    def _integer(self, cell: Cell) -> int:
        # An account's number may be an integer field. Of 4.00012E+15, ten digits are gone.
        number = self._number(as_string(cell) if isinstance(cell, str) and cell[-2:] > "10" else cell)
        if not isinstance(number, int):
            raise BadValue("is not a whole number")
        return number

    def _boolean(self, cell: Cell) -> bool:
        answer = _word(cell, _BOOLEANS)
        if answer is None:
            raise BadValue("is neither true nor false")
        return bool(answer)

    def _json(self, cell: Cell) -> Any:
        return parse_json(as_text(cell))

    def _time(self, cell: Cell) -> str:
        clock = read_time(as_text(cell))
        if clock is None:
            raise BadValue("is not a time of day. Write it as 14:30")
        return clock.isoformat()

    def _moment(self, cell: Cell) -> date:
        if isinstance(cell, date):
            return cell
        # Eight digits are a date as 20260725, and no serial number.
        serial = cell + cell.days_ahead if isinstance(cell, SheetNumber) and cell < 100_000 else cell
        return self._dates.read(as_text(serial))

    def _date(self, cell: Cell) -> str:
        moment = self._moment(cell)
        if not isinstance(moment, datetime):
            return moment.isoformat()
        if moment.time() != time.min:
            raise BadValue("has a time of day, and the field holds only a date")
        return moment.date().isoformat()

    def _date_time(self, cell: Cell) -> str:
        moment = self._moment(cell)
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time.min)
        return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).isoformat().replace("+00:00", "Z")
