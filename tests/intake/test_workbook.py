import zipfile
from datetime import date, datetime

import pytest

from maestro_queues.intake.problems import BadFile
from tests.intake.samples import INVOICE, items, opened, read, write, write_xlsx
from tests.intake.workbooks import as_ods, as_xls

CSV = (
    "reference;customer;amount;paid;issued;seen;deadline;other\n"
    "88421;123;1.520,75;sim;25/07/2026;25/07/2026 14:30;26/07/2026;5\n"
)
ROWS = [
    CSV.splitlines()[0].split(";"),
    [88421, 123, 1520.75, True, date(2026, 7, 25), datetime.fromisoformat("2026-07-25T14:30"), date(2026, 7, 26), 5],
]


def write_xls(folder):
    return as_xls(folder, ROWS)


def write_ods(folder):
    return as_ods(folder, ROWS)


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


def test_damage_inside_an_xls_record_is_refused(tmp_path):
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


def rewritten(path, member, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members[member]
    members[member] = members[member].replace(old, new, 1)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b'<row r="1048576"><c r="BZ1048576"><v>1</v></c></row>', "too many cells"),
        (b"<row><x>" + b"<y>" * 200 + b" " * 70_000, "more than 4 MB"),
        (b"<row>" + b" " * 5_000_000 + b"</row>", "more than 4 MB"),
        (b" " * 21_000_000, "unpacks to more than 20 MB"),
    ],
    ids=["stray cell", "deep", "long row", "long sheet"],
)
def test_a_small_xlsx_that_would_fill_memory_is_refused(tmp_path, row, message):
    path = rewritten(write_xlsx(tmp_path, ROWS), "xl/worksheets/sheet1.xml", b"</sheetData>", row + b"</sheetData>")
    with pytest.raises(BadFile, match=message):
        opened(path)


@pytest.mark.parametrize("repeated", [b"<table:table-row table:number-rows", b"<table:table-cell table:number-columns"])
def test_a_small_ods_that_would_fill_memory_is_refused(tmp_path, repeated):
    path = rewritten(write_ods(tmp_path), "content.xml", repeated.split()[0], repeated + b'-repeated="999999999"')
    with pytest.raises(BadFile, match="too many cells"):
        opened(path)


@pytest.mark.parametrize(("value", "amount"), [(b"<v>0</v>", None), (b"<v>2</v>", 2)])
def test_the_zero_that_a_program_gives_a_formula_is_not_its_value(tmp_path, value, amount):
    path = write_xlsx(tmp_path, [["amount"], ["=1+1"]])
    (item,) = items(rewritten(path, "xl/worksheets/sheet1.xml", b"<v></v>", value), INVOICE)
    assert item.specific_data == {"amount": amount} if amount else "never calculated" in item
