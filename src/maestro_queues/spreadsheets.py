"""Write a table as xlsx. Text stays text, whatever it looks like."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Any

from maestro_queues.jsondata import dumps

XLSX_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

_ROWS_PER_SHEET = 1_048_576
LONGEST_TEXT = 32_767
_EXACT_DIGITS = 15
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# The format spells a character as _x000D_, so text that looks like that needs its own underscore spelled.
_LOOKS_ESCAPED = re.compile("_(?=x[0-9A-Fa-f]{4}_)")


def xlsx_table(rows: Iterator[Iterable[Any]], title: str) -> Iterator[bytes]:
    """The first row is the header. Rows beyond what a sheet holds go on to another."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font

    book, header, bold = Workbook(write_only=True), list(next(rows)), Font(bold=True)

    def cell(sheet: Any, value: Any) -> Any:
        if not isinstance(value := _for_sheet(value), str):
            return value
        text = WriteOnlyCell(sheet, value)
        # The format keeps 00123 as text when someone types over it.
        text.data_type, text.number_format = "s", "@"
        return text

    def new_sheet() -> Any:
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        sheet.sheet_format.defaultColWidth = 18
        names = [cell(sheet, name) or WriteOnlyCell(sheet) for name in header]
        for name in names:
            name.font = bold
        sheet.append(names)
        return sheet

    sheet = new_sheet()
    for number, row in enumerate(rows):
        if number and not number % (_ROWS_PER_SHEET - 1):
            sheet = new_sheet()
        sheet.append([cell(sheet, value) for value in row])
    with tempfile.TemporaryFile() as file:
        book.save(file)
        file.seek(0)
        while piece := file.read(256 * 1024):
            yield piece


def _for_sheet(value: Any) -> Any:
    if value is None or value == "":
        return None
    if isinstance(value, date):
        is_local = not isinstance(value, datetime) or value.tzinfo is None
        return value if is_local and value.year > 1900 else value.isoformat()
    # A number that a spreadsheet would round is written as text.
    if isinstance(value, int | float) and abs(value) < 10**_EXACT_DIGITS and float(f"{value:.15g}") == value:
        return value
    text = _LOOKS_ESCAPED.sub("_x005F_", value if isinstance(value, str) else dumps(value))
    text = _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 1]}…"
