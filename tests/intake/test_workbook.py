from datetime import date, datetime

import pytest
import xlwt
from odf import opendocument, table, text

from maestro_queues.intake.problems import BadFile
from tests.intake.samples import INVOICE, items, opened, read, write, write_xlsx

CSV = (
    "reference;customer;amount;paid;issued;seen;deadline;other\n"
    "88421;123;1.520,75;sim;25/07/2026;25/07/2026 14:30;26/07/2026;5\n"
)
ROWS = [
    CSV.splitlines()[0].split(";"),
    [88421, 123, 1520.75, True, date(2026, 7, 25), datetime.fromisoformat("2026-07-25T14:30"), date(2026, 7, 26), 5],
]


def write_xls(folder):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet")
    for row, cells in enumerate(ROWS):
        for column, cell in enumerate(cells):
            style = xlwt.easyxf(num_format_str="DD/MM/YYYY HH:MM" if isinstance(cell, date) else "General")
            sheet.write(row, column, cell, style)
    book.save(folder / "source.xls")
    return folder / "source.xls"


def write_ods(folder):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Sheet")
    for cells in ROWS:
        sheet.addElement(row := table.TableRow())
        for cell in cells:
            if isinstance(cell, bool):
                typed = {"valuetype": "boolean", "booleanvalue": "true"}
            elif isinstance(cell, date):
                typed = {"valuetype": "date", "datevalue": cell.isoformat()}
            else:
                typed = {"valuetype": "string"} if isinstance(cell, str) else {"valuetype": "float", "value": cell}
            row.addElement(element := table.TableCell(**typed))
            element.addElement(text.P(text=str(cell)))
    book.spreadsheet.addElement(sheet)
    book.save(folder / "source.ods")
    return folder / "source.ods"


@pytest.mark.parametrize("writer", [lambda folder: write_xlsx(folder, ROWS), write_xls, write_ods])
def test_with_a_schema_a_workbook_gives_the_items_of_the_csv(tmp_path, writer):
    path = writer(tmp_path)
    (item,) = items(path, INVOICE)
    assert [item] == items(write(tmp_path, CSV), INVOICE)
    assert (item.reference, item.specific_data["customer"], item.specific_data["amount"]) == ("88421", "123", 1520.75)
    assert items(path.rename(tmp_path / "no-extension"), INVOICE) == [item]


def test_without_a_schema_cells_keep_the_workbooks_types(tmp_path):
    (item,) = items(write_xlsx(tmp_path, [["a", "b", "c", "d", "e"], [7, 0.1 + 0.2, False, date(2026, 7, 1), "007"]]))
    assert repr(item.specific_data) == repr({"a": 7, "b": 0.3, "c": False, "d": "2026-07-01", "e": "007"})


def test_rows_keep_their_numbers_when_the_table_is_not_in_the_corner(tmp_path):
    rows = read(
        write_xlsx(tmp_path, [[], [None, "Title"], [], [None, "reference", "n"], [None, "A", 1], [None, "B", 1, 2]])
    )
    assert rows[5].reference == "A"
    assert "extra cells" in rows[6]


def test_errors_and_numbers_that_lost_digits_are_rejected(tmp_path):
    broken, rounded = items(write_xlsx(tmp_path, [["reference", "n"], ["A", "#DIV/0!"], [12345678901234567890, 1]]))
    assert "spreadsheet error" in broken
    assert "15 digits" in rounded


def test_a_cell_merged_down_belongs_to_each_of_its_rows(tmp_path):
    rows = [["reference", "customer"], ["A", "Ana"], ["B"], ["C"]]
    path = write_xlsx(tmp_path, rows, change=lambda book: book.active.merge_cells("B2:B3"))
    assert [item.specific_data["customer"] for item in items(path)] == ["Ana", "Ana", ""]


def test_the_first_visible_sheet_with_a_table_is_read_unless_another_is_named(tmp_path):
    def more_sheets(book):
        book.active.sheet_state = "hidden"
        book.create_sheet("Capa").append(["Invoices of 2026"])
        for name in ("Julho", "Março"):
            sheet = book.create_sheet(name)
            sheet.append(["reference"])
            sheet.append([name])

    path = write_xlsx(tmp_path, [["reference"], ["hidden"]], change=more_sheets)
    assert items(path)[0].reference == "Julho"
    assert opened(path).warnings == ["Read the sheet 'Julho', and not 'Capa', 'Março'. Choose with --sheet."]
    assert items(path, sheet="marco")[0].reference == "Março"
    with pytest.raises(BadFile, match=r"no sheet 'Junho'\. Did you mean 'Julho'"):
        opened(path, sheet="Junho")


@pytest.mark.parametrize("writer", [lambda folder: write_xlsx(folder, ROWS), write_xls, write_ods])
@pytest.mark.parametrize("share", [0.1, 0.3, 0.5])
def test_a_truncated_workbook_is_refused(tmp_path, writer, share):
    path = writer(tmp_path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(BadFile, match="truncated or damaged"):
        opened(path)


def test_a_damaged_archive_directory_is_refused(tmp_path):
    content = bytearray(write_xlsx(tmp_path, ROWS).read_bytes())
    content[content.rindex(b"PK\x01\x02") + 6] = 101
    with pytest.raises(BadFile, match="truncated or damaged"):
        opened(write(tmp_path, bytes(content), "damaged.xlsx"))


def test_an_empty_or_absurdly_sparse_workbook_is_refused(tmp_path):
    with pytest.raises(BadFile, match="empty"):
        opened(write_xlsx(tmp_path, []))
    with pytest.raises(BadFile, match="too many cells"):
        opened(write_xlsx(tmp_path, ROWS, change=lambda book: book.active.cell(1_048_576, 16_384, "stray")))


def test_text_exported_under_the_name_xls_is_read(tmp_path):
    assert items(write(tmp_path, "reference\tn\nA\t1\n", "export.xls"))[0].reference == "A"


def test_damage_that_makes_calamine_panic_is_refused(tmp_path):
    path = write_xls(tmp_path)
    path.write_bytes(path.read_bytes().replace(b"deadline\x05\x00", b"deadline\xff\x00"))
    with pytest.raises(BadFile, match="truncated or damaged"):
        opened(path)


@pytest.mark.parametrize(("number", "shown"), [(-12345678000195, "DD/MM/YYYY"), (12345678000195, "[h]:mm")])
def test_a_huge_number_formatted_as_a_date_is_refused(tmp_path, number, shown):
    def as_date(book):
        book.active["B60"].number_format = shown

    rows = [["reference", "n"], *[["A", 1]] * 58, ["B", number]]
    with pytest.raises(BadFile, match="formatted as a date"):
        opened(write_xlsx(tmp_path, rows, change=as_date))


@pytest.mark.parametrize(("day", "warned"), [(7, True), (13, False)])
def test_dates_that_another_region_may_have_swapped_get_a_warning(tmp_path, day, warned):
    file = opened(write_xlsx(tmp_path, [["issued"], [date(2026, 10, day)], ["25/07/2026"]]), INVOICE)
    assert ["swaps the day and month" in warning for warning in file.warnings] == [True] * warned
