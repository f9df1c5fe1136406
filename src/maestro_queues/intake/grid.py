"""Rows of cells, whichever kind of file they come from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from maestro_queues.intake.cells import Cell

Row = tuple[int, list[Cell]]
"""A row's number as a spreadsheet shows it, and its cells."""


@dataclass(frozen=True, kw_only=True)
class Grid:
    rows: Callable[[], Iterator[Row]]
    """Starts again from the top at each call. Blank rows are left out, and text is trimmed."""
    delimiter: str = ","
    sheet: str = ""
    typed: bool = False
    """Whether cells may be other than text."""
    exact: bool = False
    """Whether a row longer than the header is wrong even if its extra cells are blank."""
    warnings: tuple[str, ...] = ()


def filled(cells: list[Cell]) -> int:
    return len(cells) - cells.count("")
