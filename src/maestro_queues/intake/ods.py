"""An ods workbook's sheets, a row at a time. Each cell holds both its value and what it shows."""

import re
import zipfile
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from xml.etree.ElementTree import Element

import isodate

from maestro_queues.intake.cells import UNCALCULATED, Cell, SheetNumber
from maestro_queues.intake.formulas import sums_its_column
from maestro_queues.intake.problems import BadFile
from maestro_queues.intake.sheets import Merge, Sheet, SheetRow, check_span, xml_elements

_OFFICE, _TABLE, _TEXT, _STYLE, _NUMBER = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "text", "style", "datastyle")
)
_SHEET, _COLUMN, _ROW = (_TABLE + tag for tag in ("table", "table-column", "table-row"))
_IS_ERROR = ("{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type", "error")
_STYLES = (_STYLE + "style", _NUMBER + "number-style")
_BOOLEANS = {"of:=TRUE()": True, "of:=FALSE()": False}
_PADDED = re.compile(r"0\d")
_ENCRYPTION = "{urn:oasis:names:tc:opendocument:xmlns:manifest:1.0}encryption-data"


def ods_sheets(archive: zipfile.ZipFile) -> Iterator[Sheet]:
    """All sheets are in one stream, so each can be read only until the next is asked for."""
    manifest = xml_elements(archive, "META-INF/manifest.xml", (), (_ENCRYPTION,))
    if "META-INF/manifest.xml" in archive.namelist() and next(manifest, None) is not None:
        raise BadFile("the workbook has a password. Save a copy without one.")
    return _Book(archive).sheets()


class _Book:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        whole = (_ROW, _COLUMN, *_STYLES, _TABLE + "null-date")
        self._elements = xml_elements(archive, "content.xml", whole, (_SHEET,))
        self._next_sheet: Element | None = None
        self._hidden_styles: set[str] = set()
        self._code_styles: set[str] = set()
        self._days_ahead = 0
        if "styles.xml" in archive.namelist():
            for style in xml_elements(archive, "styles.xml", _STYLES):
                self._note_style(style.get(_STYLE + "name", ""), style)

    def sheets(self) -> Iterator[Sheet]:
        while (element := self._next_sheet) is not None or (element := next(self._elements, None)) is not None:
            self._next_sheet = None
            if element.tag == _SHEET:
                visible = element.get(_TABLE + "style-name") not in self._hidden_styles
                yield Sheet(name=element.get(_TABLE + "name", ""), visible=visible, read=self._rows)
            elif element.tag == _TABLE + "null-date":
                zero = date.fromisoformat(element.get(_TABLE + "date-value", "1899-12-30")[:10])
                self._days_ahead = (zero - date(1899, 12, 30)).days
            elif name := element.get(_STYLE + "name"):
                self._note_style(name, element)

    def _note_style(self, name: str, style: Element) -> None:
        if any(part.get(_TABLE + "display") == "false" for part in style):
            self._hidden_styles.add(name)
        if style.get(_STYLE + "data-style-name") in self._code_styles or any(map(_is_code, style)):
            self._code_styles.add(name)

    def _rows(self) -> Iterator[SheetRow | Merge]:
        number = columns = 1
        code_columns: list[range] = []
        for element in self._elements:
            if element.tag == _SHEET:
                self._next_sheet = element
                return
            if element.tag == _COLUMN:
                count = _count(element, "number-columns-repeated")
                if element.get(_TABLE + "default-cell-style-name") in self._code_styles:
                    code_columns.append(range(columns - 1, columns - 1 + count))
                columns += count
            elif element.tag == _ROW:
                count = _count(element, "number-rows-repeated")
                row, merges = self._row(number, element, code_columns)
                yield from merges
                if row.cells:
                    check_span(number + count - 1, len(row.cells))
                    yield from (row._replace(number=number + step, cells=list(row.cells)) for step in range(count))
                number += count

    def _row(self, number: int, row: Element, code_columns: list[range]) -> tuple[SheetRow, list[Merge]]:
        cells: list[Cell] = []
        merges = []
        column, is_total = 0, False
        for element in row:
            count = _count(element, "number-columns-repeated")
            if element.tag == _TABLE + "table-cell":
                style = element.get(_TABLE + "style-name")
                is_code = style in self._code_styles if style else any(column in each for each in code_columns)
                if (cell := self._cell(element, is_code)) != "":
                    check_span(1, column + count)
                    cells += [""] * (column - len(cells))
                    cells += [cell] * count
                    if (down := _count(element, "number-rows-spanned")) > 1:
                        merges.append(Merge(number, number + down - 1, column))
                is_total = is_total or sums_its_column(element.get(_TABLE + "formula", ""), column)
            column += count
        return SheetRow(number, cells, row.get(_TABLE + "visibility") in ("collapse", "filter"), is_total), merges

    def _cell(self, element: Element, is_code: bool) -> Cell:
        kind = element.get(_OFFICE + "value-type")
        shown = "\n".join(map(_text, element.findall(_TEXT + "p")))
        if _IS_ERROR in element.items():
            return shown or "#VALUE!"
        if (formula := element.get(_TABLE + "formula", "")) in _BOOLEANS:
            return _BOOLEANS[formula]
        if kind in ("float", "percentage", "currency") and (written := element.get(_OFFICE + "value")):
            value = float(written)
            # A program that writes formulas cannot work them out. It leaves no value, or a 0 that shows nothing.
            if not value and formula and element.find(_TEXT + "p") is None:
                return UNCALCULATED
            return self._number(value, shown.strip(), is_code, 100 if kind == "percentage" else 1)
        if kind == "boolean":
            return element.get(_OFFICE + "boolean-value", "").lower() in ("true", "1")
        if kind == "date" and (written := element.get(_OFFICE + "date-value")):
            moment = datetime.fromisoformat(written)
            return moment.date() if moment.time() == time.min and not moment.tzinfo else moment
        if kind == "time" and (written := element.get(_OFFICE + "time-value")):
            span: timedelta = isodate.parse_duration(written)
            return (datetime.min.replace(tzinfo=UTC) + span).time() if span.days == 0 else span
        if formula and kind != "string" and element.find(_TEXT + "p") is None:
            return UNCALCULATED
        return element.get(_OFFICE + "string-value") or shown

    def _number(self, value: float, shown: str, is_code: bool, scale: int) -> Cell:
        digits = f"{abs(value) * scale:.15g}".replace(".", "").strip("0")
        # What the cell shows is of no use where it is rounded.
        if digits not in re.sub(r"\D", "", shown) or "E+" in shown or not shown:
            return SheetNumber(value, days_ahead=self._days_ahead)
        is_code = (is_code or bool(_PADDED.match(shown))) and value >= 0 and value.is_integer()
        return SheetNumber(value, shown, is_code, self._days_ahead)


def _is_code(part: Element) -> bool:
    """Whether this part of a number's format pads it with zeros, or puts text among its digits."""
    if part.tag != _NUMBER + "number" or part.get(_NUMBER + "grouping") or int(part.get(_NUMBER + "decimal-places", 0)):
        return False
    return int(part.get(_NUMBER + "min-integer-digits", 1)) > 1 or len(part) > 0


def _count(element: Element, attribute: str) -> int:
    return max(1, int(element.get(_TABLE + attribute, 1)))


def _text(element: Element) -> str:
    if element.tag == _TEXT + "s":
        return " " * min(int(element.get(_TEXT + "c", 1)), 100)
    if element.tag in (_TEXT + "tab", _TEXT + "line-break"):
        return "\t" if element.tag == _TEXT + "tab" else "\n"
    return (element.text or "") + "".join(_text(inner) + (inner.tail or "") for inner in element)
