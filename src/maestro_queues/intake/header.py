"""Finding the row of column names below whatever title a file has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from maestro_queues.intake.cells import Cell
from maestro_queues.intake.dates import date_readings
from maestro_queues.intake.grid import Row, filled
from maestro_queues.intake.names import control_named
from maestro_queues.intake.numbers import number_readings
from maestro_queues.intake.problems import BadFile, quoted
from maestro_queues.project.field_names import fold
from maestro_queues.sentences import Sentence

HEAD_ROWS = 50
"""How far down the header is looked for."""

_BAND = re.compile(r"\.*(T\.+)+")


@dataclass(frozen=True, kw_only=True)
class HeaderFinder:
    expected: frozenset[str]
    """The folded names that the schema and the settings mention."""
    given: int | None

    def familiar(self, cells: list[Cell]) -> int:
        """How many of the cells are names that a header should have."""
        names = {fold(cell) for cell in cells if isinstance(cell, str) and 0 < len(cell) <= 200}
        known = {name for name in names if name in self.expected or control_named(name)}
        # On its own, "priority" or "deadline" may just as well be a value.
        return len(known) if len(known) > 1 or "reference" in known or known & self.expected else 0

    def find(self, head: Sequence[Row]) -> Row | None:
        if self.given is not None:
            return next((row for row in head if row[0] == self.given), None)
        if not head:
            return None
        if familiar := [index for index, row in enumerate(head) if self.familiar(row[1])]:
            found = max(familiar, key=lambda index: (self.familiar(head[index][1]), filled(head[index][1])))
        else:
            found = next((index for index in range(len(head)) if not _is_title(head, index)), 0)
        return self._below_band(head, found) or self._below_band(head, found - 1) or head[found]

    def _below_band(self, head: Sequence[Row], index: int) -> Row | None:
        """The next row, if this one is a band of titles that each span several of its columns.

        A column with nothing below its title, such as one merged down, is named by the title.
        """
        if not 0 <= index < len(head) - 1:
            return None
        (above, titles), (number, names) = head[index : index + 2]
        if number != above + 1 or len(titles) != len(names) or any(map(_is_value, names)):
            return None
        used = [(title, name) for title, name in zip(titles, names, strict=True) if title != "" or name != ""]
        spans = [(title, name) for title, name in used if title == "" or name not in ("", title)]
        shape = "".join("." if title == "" else "T" for title, _ in spans)
        if not _BAND.fullmatch(shape) or self.familiar([title for title, _ in spans]):
            return None
        # One title at the left edge is the table's, or a header with a stray value below and beside it.
        if shape.count("T") == 1 and shape[0] == "T" and len(spans) == len(used):
            return None
        return number, [title if name == "" else name for title, name in zip(titles, names, strict=True)]


def _is_value(cell: Cell) -> bool:
    return not isinstance(cell, str) or bool(number_readings(cell) or date_readings(cell))


def _is_title(head: Sequence[Row], index: int) -> bool:
    """A lone cell, or part of a block that a blank row sets apart from a wider row below."""
    width = filled(head[index][1])
    if width == 1:
        return True
    for (above, _), (number, cells) in zip(head[index:], head[index + 1 :], strict=False):
        if filled(cells) > width:
            return number > above + 1 or (str(head[index][1][0]).endswith(":") and width == 2)
    return False


def column_name(cell: Cell) -> str:
    return " ".join(str(cell).split()) if isinstance(cell, str) else str(cell).removesuffix(".0")


def check_names(number: int, cells: list[Cell]) -> None:
    for name in map(column_name, cells):
        if number_readings(name) or date_readings(name):
            raise BadFile(
                Sentence(
                    "row {row} holds {cell}, which looks like a value and not a column's name. "
                    "Add a header row, or say where it is with --header-row.",
                    row=number,
                    cell=quoted(name),
                )
            )
