"""An xlsx workbook's sheets, a row at a time.

openpyxl reads the cells. Its `load_workbook` is not used: that gives a formula or its value but not both, drops hidden
rows and merges when it streams, holds all text in memory, and refuses a workbook for a flaw in a font.
"""

import posixpath
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from functools import lru_cache, partial
from xml.etree.ElementTree import Element

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import WorkSheetParser

from maestro_queues.intake.cells import UNCALCULATED, Cell
from maestro_queues.intake.formulas import sums_its_column
from maestro_queues.intake.number_formats import formatted
from maestro_queues.intake.problems import BadFile
from maestro_queues.intake.sheets import DAYS_TO_1904, Merge, Sheet, SheetRow, check_span, xml_elements
from maestro_queues.intake.spool import Spool

_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_RELATIONSHIP = "{http://schemas.openxmlformats.org/package/2006/relationships}Relationship"
_ROW, _CELL, _MERGE, _FORMULA, _VALUE, _INLINE, _TEXT, _RUN = (
    _MAIN + tag for tag in ("row", "c", "mergeCell", "f", "v", "is", "t", "r")
)
_TRUE = ("1", "true")
# The formats of East Asian dates, which a workbook names only by number.
_LOCAL_DATES = dict.fromkeys((*range(27, 37), *range(50, 59)), "yyyy-mm-dd")
_MOST_PARTS = 100_000


def xlsx_sheets(archive: zipfile.ZipFile) -> list[Sheet]:
    return _Book(archive).sheets


def number_cell(value: float, number_format: str, *, from_1904: bool) -> Cell:
    """A date, a time, a duration or a number, as its format says. xls has the same formats."""
    is_date, is_duration = _kind_of(number_format)
    if not is_date:
        return formatted(value, number_format, DAYS_TO_1904 if from_1904 else 0)
    try:
        moment: Cell = from_excel(value, MAC_EPOCH if from_1904 else WINDOWS_EPOCH, timedelta=is_duration)
    except (OverflowError, ValueError) as error:
        raise BadFile("a cell formatted as a date or a duration holds a huge number. Change its format.") from error
    return moment.date() if isinstance(moment, datetime) and moment.time() == time.min else moment


@lru_cache(maxsize=1024)
def _kind_of(number_format: str) -> tuple[bool, bool]:
    return is_date_format(number_format[:255]), is_timedelta_format(number_format[:255])


class _Book:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        # Some writers differ from their own links in letter case or slashes.
        self._members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        main = dict(self._links("").values())["officeDocument"]
        if main.endswith(".bin"):
            raise BadFile("it is a binary workbook (xlsb). Save it as xlsx.")
        links = self._links(main)
        self._from_1904 = self._awaits_calculation = False
        self.sheets: list[Sheet] = []
        for element in self._described(main, _MAIN + "workbookPr", _MAIN + "calcPr", _MAIN + "sheet"):
            self._from_1904 |= element.get("date1904") in _TRUE
            self._awaits_calculation |= element.get("fullCalcOnLoad") in _TRUE
            link = next((links.get(value) for name, value in element.items() if name.endswith("}id")), None)
            if link and link[0] == "worksheet":
                visible = element.get("state", "visible") == "visible"
                self.sheets.append(
                    Sheet(name=element.attrib["name"], visible=visible, read=partial(self._rows, link[1]))
                )
        parts = dict(links.values())
        self._formats = self._read_formats(parts["styles"]) if "styles" in parts else []
        shared = xml_elements(archive, parts["sharedStrings"], {_MAIN + "si"}) if "sharedStrings" in parts else ()
        self._strings = _SharedStrings(Spool((None, _text(element)) for element in shared))

    def _links(self, part: str) -> dict[str, tuple[str, str]]:
        """By id, the kind and the member of each part that this one refers to."""
        folder, name = posixpath.split(part.lower().replace("\\", "/"))
        links = {}
        for link in self._described(self._members[posixpath.join(folder, "_rels", f"{name}.rels")], _RELATIONSHIP):
            target = posixpath.normpath(posixpath.join(folder, link.attrib["Target"].replace("\\", "/")))
            kind = link.attrib["Type"].rpartition("/")[2]
            # A missing sheet is damage, which shows when it is read.
            if (member := self._members.get(target.lstrip("/").lower())) or kind == "worksheet":
                links[link.attrib["Id"]] = kind, member or target
        return links

    def _described(self, member: str, *tags: str) -> Iterator[Element]:
        for count, element in enumerate(xml_elements(self._archive, member, (), tags)):
            if count > 2 * _MOST_PARTS:
                raise BadFile(f"the workbook has more than {_MOST_PARTS:,} sheets or styles. Save the sheet as CSV.")
            yield element

    def _read_formats(self, member: str) -> list[str]:
        """The number format of each cell style."""
        known: dict[int, str] = BUILTIN_FORMATS | _LOCAL_DATES
        formats, section = [], ""
        sections = [_MAIN + tag for tag in ("numFmts", "cellStyleXfs", "cellXfs", "dxfs")]
        for element in self._described(member, *sections, _MAIN + "numFmt", _MAIN + "xf"):
            if element.tag in sections:
                section = element.tag.removeprefix(_MAIN)
            elif section == "numFmts":
                known[int(element.attrib["numFmtId"])] = element.get("formatCode", "General")
            elif section == "cellXfs":
                formats.append(known.get(int(element.get("numFmtId", 0)), "General"))
        return formats

    def _rows(self, member: str) -> Iterator[SheetRow | Merge]:
        parser = WorkSheetParser(None, self._strings, data_only=True)
        for element in xml_elements(self._archive, member, (_ROW, _MERGE)):
            if element.tag == _ROW:
                yield self._row(parser, element)
                continue
            left, top, _, bottom = range_boundaries(element.attrib["ref"])
            if left and top and bottom and bottom > top:
                yield Merge(top, bottom, left - 1)

    def _row(self, parser: WorkSheetParser, row: Element) -> SheetRow:
        parser.row_counter, parser.col_counter = int(float(row.get("r", parser.row_counter + 1))), 0
        cells: list[Cell] = []
        is_total = False
        for element in row.iter(_CELL):
            cell = self._cell(parser, element)
            column = parser.col_counter - 1
            if (formula := element.find(_FORMULA)) is not None:
                is_total = is_total or sums_its_column(formula.text or "", column)
                # A program cannot work out its formulas. It leaves no value, or leaves 0 and asks for a calculation.
                has_value = element.get("t") == "str" and element.find(_VALUE) is not None
                if (cell == "" and not has_value) or (cell == 0 and self._awaits_calculation):
                    cell = UNCALCULATED
            if cell != "":
                if column >= len(cells):
                    check_span(1, column + 1)
                    cells += [""] * (column + 1 - len(cells))
                cells[column] = cell
        return SheetRow(parser.row_counter, cells, row.get("hidden") in _TRUE or row.get("ht") == "0", is_total)

    def _cell(self, parser: WorkSheetParser, element: Element) -> Cell:
        # openpyxl builds an object for each run of inline text, which takes most of such a sheet's time.
        if (inline := element.find(_INLINE)) is not None:
            element.remove(inline)
        parsed = parser.parse_cell(element)
        value: Cell | None = parsed["value"] if inline is None else _text(inline)
        if type(value) is int or type(value) is float:
            style = parsed["style_id"] or 0
            number_format = self._formats[style] if style < len(self._formats) else "General"
            return number_cell(float(value), number_format, from_1904=self._from_1904)
        return "" if value is None else value


class _SharedStrings:
    def __init__(self, spool: Spool[str]) -> None:
        self._at = lru_cache(maxsize=512)(spool.__getitem__)

    def __getitem__(self, position: int) -> str:
        return self._at(position)


def _text(element: Element) -> str:
    """Plain text, or that of its runs. A reading aid for Japanese, which lies beside them, is left out."""
    text = element.findtext(_TEXT, "")
    for run in element.findall(_RUN):
        text += run.findtext(_TEXT, "")
    return str(unescape(text)) if "_x" in text else text
