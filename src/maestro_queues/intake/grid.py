"""Rows of cells, whichever kind of file they come from."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from maestro_queues.intake.cells import Cell

MOST_COLUMNS = 16_384

Row = tuple[int, list[Cell]]
"""A row's number as a spreadsheet shows it, and its cells."""


@dataclass(frozen=True, kw_only=True)
class Grid:
    rows: Callable[[], Iterator[Row]]
    """Starts again from the top at each call. Blank rows are left out, and text is trimmed."""
    size: int
    """Roughly the bytes that all the rows take, unpacked."""
    delimiter: str = ","
    sheet: str = ""
    typed: bool = False
    """Whether cells may be other than text."""
    exact: bool = False
    """Whether a row longer than the header is wrong even if its extra cells are blank."""
    hidden: Collection[int] = ()
    sums: Collection[int] = ()
    """The rows with a formula that adds up other rows."""
    warnings: tuple[str, ...] = ()


def filled(cells: list[Cell]) -> int:
    return len(cells) - cells.count("")
