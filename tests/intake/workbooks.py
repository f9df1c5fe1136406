"""One table, written in each format."""

import csv
from dataclasses import dataclass
from datetime import date

import openpyxl
import xlwt
from odf import opendocument, table, text
from openpyxl.utils.datetime import MAC_EPOCH


@dataclass
class Styled:
    value: float
    format: str
    shown: str


@dataclass
class Formula:
    """Never calculated, as a program leaves it."""

    excel: str
    open_document: str


def as_csv(folder, rows):
    width = max(map(len, rows))
    with (folder / "source.csv").open("w", newline="", encoding="utf-8") as file:
        for row in rows:
            csv.writer(file).writerow([getattr(cell, "shown", cell) for cell in row] + [""] * (width - len(row)))
    return folder / "source.csv"


def as_xlsx(folder, rows, hidden=(), from_1904=False):
    book = openpyxl.Workbook()
    if from_1904:
        book.epoch = MAC_EPOCH
    for number, row in enumerate(rows, 1):
        book.active.row_dimensions[number].hidden = number in hidden
        for column, cell in enumerate(row, 1):
            value = f"={cell.excel}" if isinstance(cell, Formula) else getattr(cell, "value", cell)
            written = book.active.cell(number, column, value)
            if isinstance(cell, Styled):
                written.number_format = cell.format
    book.save(folder / "source.xlsx")
    return folder / "source.xlsx"


def as_xls(folder, rows, hidden=(), from_1904=False):
    book = xlwt.Workbook()
    book.dates_1904 = from_1904
    sheet = book.add_sheet("Sheet")
    for index, row in enumerate(rows):
        sheet.row(index).hidden = index + 1 in hidden
        for column, cell in enumerate(row):
            shape = cell.format if isinstance(cell, Styled) else "D/M/YY HH:MM" if isinstance(cell, date) else "General"
            value = xlwt.Formula(cell.excel) if isinstance(cell, Formula) else getattr(cell, "value", cell)
            sheet.write(index, column, value, xlwt.easyxf(num_format_str=shape))
    book.save(folder / "source.xls")
    return folder / "source.xls"


def as_ods(folder, rows, hidden=(), from_1904=False):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Sheet")
    if from_1904:
        book.spreadsheet.addElement(settings := table.CalculationSettings())
        settings.addElement(table.NullDate())
        settings.firstChild.attributes[table.TABLENS, "date-value"] = "1904-01-01"
    for number, cells in enumerate(rows, 1):
        sheet.addElement(row := table.TableRow(visibility="filter" if number in hidden else "visible"))
        for cell in cells:
            row.addElement(_ods_cell(cell))
    book.spreadsheet.addElement(sheet)
    book.save(folder / "source.ods")
    return folder / "source.ods"


def _ods_cell(cell):
    if cell is None:
        return table.TableCell()
    if isinstance(cell, Formula):
        return table.TableCell(formula=f"of:={cell.open_document}")
    if isinstance(cell, bool):
        typed = {"valuetype": "boolean", "booleanvalue": str(cell).lower()}
    elif isinstance(cell, date):
        typed = {"valuetype": "date", "datevalue": cell.isoformat()}
    elif isinstance(cell, str):
        typed = {"valuetype": "string"}
    else:
        typed = {"valuetype": "float", "value": getattr(cell, "value", cell)}
    element = table.TableCell(**typed)
    element.addElement(text.P(text=str(getattr(cell, "shown", cell))))
    return element


WORKBOOKS = [as_xlsx, as_xls, as_ods]
EVERY_FORMAT = [as_csv, *WORKBOOKS]
