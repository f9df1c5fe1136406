"""xlsx, xls and ods."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from maestro_queues.errors import did_you_mean
from maestro_queues.intake.cells import Cell
from maestro_queues.intake.controls import list_names
from maestro_queues.intake.grid import Grid, Row, filled
from maestro_queues.intake.header import HEAD_ROWS, HeaderFinder
from maestro_queues.intake.problems import BadFile, quoted
from maestro_queues.intake.text import tidy
from maestro_queues.project.field_names import fold

_DAMAGE = (CalamineError, zipfile.BadZipFile, NotImplementedError, OverflowError, UnicodeError)
_LARGEST_UNPACKED = 1024**3


def read_workbook(path: Path, wanted: str | None, finder: HeaderFinder) -> Grid:
    with _refusing_damage():
        _check_unpacked_size(path)
        # From an open file, calamine goes by the content and not by the extension.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheet, warnings = (_named_sheet(book, wanted), ()) if wanted else _likeliest_sheet(book, finder)
    return Grid(rows=partial(_rows, sheet), sheet=sheet.name, typed=True, warnings=warnings)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except PasswordError as error:
        raise BadFile("the workbook has a password. Save a copy without one.") from error
    except BaseException as error:
        # Damage can also make calamine panic, with an exception that is no Exception and cannot be imported.
        if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":
            raise
        if "limit exceeded" in str(error):
            raise BadFile("a sheet spans too many cells. Delete the stray cells far from the table.") from error
        if isinstance(error, OverflowError) or "TimeDelta" in str(error):
            raise BadFile("a cell formatted as a date or a duration holds a huge number. Change its format.") from error
        raise BadFile(f"the workbook is truncated or damaged ({error}). Save or download it again.") from error


def _check_unpacked_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED:
                raise BadFile("the workbook unpacks to more than 1 GB. Save the sheet as CSV, which is streamed.")


def _named_sheet(book: CalamineWorkbook, wanted: str) -> CalamineSheet:
    names = book.sheet_names
    matches = [name for name in names if name == wanted] or [name for name in names if fold(name) == fold(wanted)]
    if not matches:
        raise BadFile(
            f"there is no sheet {quoted(wanted)}.{did_you_mean(wanted, names)} The sheets are {list_names(names)}."
        )
    return _load(book, matches[0])


def _likeliest_sheet(book: CalamineWorkbook, finder: HeaderFinder) -> tuple[CalamineSheet, tuple[str, ...]]:
    """The first visible sheet with a familiar header, which passes over a cover page; else the first in use."""
    shown = (
        _load(book, sheet.name)
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    )
    names: list[str] = []
    chosen, familiar = None, False
    for sheet in shown:
        if sheet.start is None:
            continue
        names.append(sheet.name)
        if not familiar:
            familiar = any(finder.familiar(cells) for _, cells in islice(_rows(sheet), HEAD_ROWS))
            if familiar or chosen is None:
                chosen = sheet
    if chosen is None:
        raise BadFile("the workbook is empty.")
    if others := [name for name in names if name != chosen.name]:
        return chosen, (f"Read the sheet {quoted(chosen.name)}, and not {list_names(others)}. Choose with --sheet.",)
    return chosen, ()


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is None:
        return
    # iter_rows starts at the sheet's first row, but at the first column in use.
    margin: list[Cell] = [""] * sheet.start[1]
    merges = _downward_merges(sheet)
    carried: dict[int, tuple[int, Cell]] = {}
    for index, values in enumerate(_values(sheet)):
        cells = margin + [_cell(value) for value in values]
        blank = not filled(cells)
        # A cell merged down several rows shows its value in each, and stores it only in the first.
        carried = {column: held for column, held in carried.items() if held[0] >= index}
        for column, (_, value) in carried.items():
            cells[column] = value
        carried |= {column: (last, cells[column]) for column, last in merges.get(index, ()) if column < len(cells)}
        if not blank:
            yield index + 1, cells


def _values(sheet: CalamineSheet) -> Iterator[Sequence[Cell | CellError]]:
    with _refusing_damage():
        yield from sheet.iter_rows(preserve_errors=True)


def _downward_merges(sheet: CalamineSheet) -> dict[int, list[tuple[int, int]]]:
    """By first row: each merge's column and last row."""
    merges: dict[int, list[tuple[int, int]]] = {}
    try:
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if bottom > top:
                merges.setdefault(top, []).append((left, bottom))
    except CalamineError:
        return {}
    return merges


def _cell(value: Cell | CellError) -> Cell:
    if isinstance(value, CellError):
        return value.value
    return tidy(value.replace("\r\n", "\n")) if isinstance(value, str) else value
