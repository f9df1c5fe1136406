"""xlsx, xls and ods: choosing the sheet, and making a grid of it. The sheet is parsed once, into a spool."""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from maestro_queues.errors import MaestroError, did_you_mean
from maestro_queues.intake.cells import Cell
from maestro_queues.intake.controls import list_names
from maestro_queues.intake.grid import Grid, Row
from maestro_queues.intake.header import HEAD_ROWS, HeaderFinder
from maestro_queues.intake.ods import ods_sheets
from maestro_queues.intake.problems import BadFile, quoted
from maestro_queues.intake.sheets import Merge, Sheet, SheetRow, check_span, check_unpacked, largest_unpacked
from maestro_queues.intake.spool import Spool
from maestro_queues.intake.text import tidy
from maestro_queues.intake.xls import xls_sheets
from maestro_queues.intake.xlsx import xlsx_sheets
from maestro_queues.project.field_names import fold

# Roughly what a row and a cell cost to hold, beside their text.
_ROW_BYTES, _CELL_BYTES = 100, 8


def read_workbook(path: Path, wanted: str | None, finder: HeaderFinder, rejects_marker: str) -> Grid:
    """A file of rejects, known by its first cell, need not have the wanted sheet."""
    limit = largest_unpacked(path.stat().st_size)
    warnings: tuple[str, ...]
    with _refusing_damage(), _sheets(path, limit) as sheets:
        if wanted:
            sheet, warnings = _named_sheet(sheets, wanted, limit, rejects_marker), ()
        else:
            sheet, warnings = _likeliest(sheets, finder, limit)
    return Grid(
        rows=sheet.rows,
        size=sheet.size,
        sheet=sheet.name,
        typed=True,
        hidden=sheet.hidden,
        sums=sheet.sums,
        warnings=warnings,
    )


@contextmanager
def _sheets(path: Path, limit: int) -> Iterator[Iterable[Sheet]]:
    with path.open("rb") as file:
        is_xls = file.read(2) == b"\xd0\xcf"
    if is_xls:
        with xls_sheets(path) as sheets:
            yield sheets
        return
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), limit)
        yield ods_sheets(archive) if "mimetype" in archive.namelist() else xlsx_sheets(archive)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (MaestroError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        # The libraries do not check what they read, so damage raises whatever it first trips over.
        cause = type(error).__name__
        raise BadFile(f"the workbook is truncated or damaged ({cause}). Save or download it again.") from error


class _Loaded:
    def __init__(self, sheet: Sheet, limit: int) -> None:
        self.name, self._limit = sheet.name, limit
        self.size = self._width = self._last_row = 0
        self.hidden: set[int] = set()
        self.sums: set[int] = set()
        self._merges: list[Merge] = []
        self._spool = Spool((None, row) for row in self._read(sheet))
        self._merges.sort(reverse=True)
        for merge in self._merges:
            self._grow(_CELL_BYTES * max(0, min(merge.last_row, self._last_row) - merge.first_row))

    def _read(self, sheet: Sheet) -> Iterator[Row]:
        for part in sheet.read():
            if isinstance(part, Merge):
                self._grow(_ROW_BYTES)
                self._merges.append(part)
            elif cells := self._take(part):
                yield part.number, cells

    def _take(self, row: SheetRow) -> list[Cell]:
        cells = [tidy(cell.replace("\r\n", "\n")) if type(cell) is str else cell for cell in row.cells]
        while cells and cells[-1] == "":
            cells.pop()
        if not cells:
            return cells
        if row.number <= self._last_row:
            raise ValueError("rows out of order")
        self._last_row, self._width = row.number, max(self._width, len(cells))
        check_span(row.number, self._width)
        self._grow(_ROW_BYTES + _CELL_BYTES * len(cells) + sum(len(cell) for cell in cells if type(cell) is str))
        if row.hidden:
            self.hidden.add(row.number)
        if row.sums_its_column:
            self.sums.add(row.number)
        return cells

    def _grow(self, size: int) -> None:
        # Shared text and repeated rows make a sheet larger than its unpacked file.
        self.size += size
        check_unpacked(self.size, self._limit)

    def rows(self) -> Iterator[Row]:
        waiting = list(self._merges)
        carried: dict[int, tuple[int, Cell]] = {}
        for number, cells in self._spool:
            cells += [""] * (self._width - len(cells))
            # A cell merged down several rows shows its value in each, and stores it only in the first.
            if carried:
                carried = {column: held for column, held in carried.items() if held[0] >= number}
            for column, (_, value) in carried.items():
                cells[column] = value
            while waiting and waiting[-1].first_row <= number:
                merge = waiting.pop()
                if merge.first_row == number and merge.column < self._width:
                    carried[merge.column] = merge.last_row, cells[merge.column]
            yield number, cells


def _named_sheet(sheets: Iterable[Sheet], wanted: str, limit: int, rejects_marker: str) -> _Loaded:
    names: list[str] = []
    chosen = None
    for sheet in sheets:
        names.append(sheet.name)
        if sheet.name == wanted:
            return _Loaded(sheet, limit)
        if chosen is None and fold(sheet.name) == fold(wanted):
            chosen = _Loaded(sheet, limit)
        elif len(names) == 1:
            rows = sheet.read()
            if isinstance(first := next(rows, None), SheetRow) and first.cells[:1] == [rejects_marker]:
                return _Loaded(replace(sheet, read=partial(chain, [first], rows)), limit)
    if chosen is None:
        raise BadFile(
            f"there is no sheet {quoted(wanted)}.{did_you_mean(wanted, names)} The sheets are {list_names(names)}."
        )
    return chosen


def _likeliest(sheets: Iterable[Sheet], finder: HeaderFinder, limit: int) -> tuple[_Loaded, tuple[str, ...]]:
    """The first visible sheet with a familiar header, which passes over a cover page; else the first in use."""
    names: list[str] = []
    chosen, familiar, spent = None, False, 0
    for count, sheet in enumerate(sheet for sheet in sheets if sheet.visible):
        if count == 1000:
            raise BadFile("the workbook has more than 1,000 sheets. Choose one with --sheet.")
        if familiar:
            if any(isinstance(part, SheetRow) and any(cell != "" for cell in part.cells) for part in sheet.read()):
                names.append(sheet.name)
            continue
        loaded = _Loaded(sheet, limit)
        check_unpacked(spent := spent + loaded.size, limit)
        if head := list(islice(loaded.rows(), HEAD_ROWS)):
            names.append(sheet.name)
            familiar = any(finder.familiar(cells) for _, cells in head)
            if familiar or chosen is None:
                chosen = loaded
    if chosen is None:
        raise BadFile("the workbook is empty.")
    if others := [name for name in names if name != chosen.name]:
        return chosen, (f"Read the sheet {quoted(chosen.name)}, and not {list_names(others)}. Choose with --sheet.",)
    return chosen, ()
