"""An xls workbook's sheets. The format stops at 65,536 rows, and xlrd holds one sheet in memory."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import xlrd

from maestro_queues.intake.cells import UNCALCULATED, Cell
from maestro_queues.intake.problems import BadFile
from maestro_queues.intake.sheets import Merge, Sheet, SheetRow
from maestro_queues.intake.xlsx import number_cell

_LARGEST = 50 * 1024 * 1024
# An xlsx file with a password is wrapped in the container of xls, under this name.
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
# xlrd does not say which cells are formulas. xlwt gives empty text to those and no others, and signs its files so.
_BY_XLWT = b"\x5c\x00\x70\x00None "


@contextmanager
def xls_sheets(path: Path) -> Iterator[list[Sheet]]:
    if path.stat().st_size > _LARGEST:
        raise BadFile("it is larger than 50 MB, the limit for xls. Save it as xlsx or CSV.")
    content = path.read_bytes()
    try:
        book = xlrd.open_workbook(
            file_contents=content, logfile=io.StringIO(), formatting_info=True, on_demand=True, ragged_rows=True
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error) or _ENCRYPTED in content:
            raise BadFile("the workbook has a password. Save a copy without one.") from error
        raise
    with book:
        # The public `visibility` of a sheet would load it.
        states = zip(book.sheet_names(), book._sheet_visibility, strict=True)
        rows = partial(_rows, book, UNCALCULATED if _BY_XLWT in content[:8192] else "")
        yield [Sheet(name=name, visible=not hidden, read=partial(rows, name)) for name, hidden in states]


def _rows(book: xlrd.Book, empty_text: str, name: str) -> Iterator[SheetRow | Merge]:
    sheet = book.sheet_by_name(name)
    book.unload_sheet(name)
    formats = [
        getattr(book.format_map.get(style.format_key), "format_str", None) or "General" for style in book.xf_list
    ]
    for index in range(sheet.nrows):
        shape = sheet.rowinfo_map.get(index)
        cells = [_cell(book, cell, formats, empty_text) for cell in sheet.row(index)]
        yield SheetRow(index + 1, cells, hidden=bool(shape and shape.hidden))
    yield from (Merge(top + 1, bottom, left) for top, bottom, left, _ in sheet.merged_cells if bottom > top + 1)


def _cell(book: xlrd.Book, cell: xlrd.sheet.Cell, formats: list[str], empty_text: str) -> Cell:
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return number_cell(float(cell.value), formats[cell.xf_index], from_1904=book.datemode == 1)
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return bool(cell.value)
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code.get(cell.value, "#VALUE!"))
    return str(cell.value or empty_text) if cell.ctype == xlrd.XL_CELL_TEXT else ""
