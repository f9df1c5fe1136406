"""Tables as people keep them: with totals, filters, formulas, formats and titles."""

import pytest

from maestro_queues.intake.number_formats import formatted
from maestro_queues.intake.problems import BadFile
from tests.intake.samples import INVOICE, column, items, opened, read, write, write_xlsx
from tests.intake.workbooks import EVERY_FORMAT, WORKBOOKS, Formula, Styled, as_csv, as_ods, as_xlsx

VENDORS = [["Vendor", "Invoice", "Amount"], ["Acme", "I1", 100], ["Acme", "I2", 50]]
TOTALS = {
    "unlabelled": ([["Vendor", "Amount"], ["Acme", 100], ["Bolt", 7], [None, 107]], [4]),
    "currency": ([["Reference", "Unit", "Amount"], ["I1", "EUR", 100], ["I2", "EUR", 7], ["Total", "EUR", 107]], [4]),
    "worded": ([["Reference", "Amount"], ["I1", 100], ["I2", 7], ["Total amount", 107]], [4]),
    "footer": ([*VENDORS, ["Total", None, 150], [], ["Printed 2026-12-01"], ["Acme Holdings Ltd"]], [4, 6, 7]),
    "counted": ([*VENDORS, ["Total geral", 2, 150], ["Página 1 de 1"]], [4, 5]),
    "subtotals": (
        [*VENDORS, ["Acme Total", None, 150], ["Bolt", "I3", 7], ["Bolt Total", None, 7], ["Grand Total", None, 157]],
        [4, 6, 7],
    ),
    "german": (
        [*VENDORS, ["Acme Ergebnis", None, 150], ["Seite 1"], ["Bolt", "I3", 7], ["Gesamtergebnis", None, 157]],
        [4, 5, 7],
    ),
    "a supplier that adds up": ([*VENDORS, ["Total", "I3", 150]], []),
    "a supplier among others": ([["Vendor", "Amount"], ["Acme", 9], ["Total", 5], ["Total Energies", 5]], []),
    "a blank vendor": ([*VENDORS, [None, "I3", 70], ["Page Ltd", None, 1]], []),
}


@pytest.mark.parametrize("writer", EVERY_FORMAT)
@pytest.mark.parametrize("case", TOTALS)
def test_totals_and_footers_are_left_out_and_named(tmp_path, writer, case):
    rows, left_out = TOTALS[case]
    file = opened(writer(tmp_path, rows), INVOICE)
    entries = list(file.entries())
    assert sorted(file.left_out) == left_out
    assert [entry.row for entry in entries] == [n for n, row in enumerate(rows[1:], 2) if row and n not in left_out]
    assert [entry.item for entry in entries if isinstance(entry.item, str)] == []
    assert file.count == len(entries)
    assert all(str(row) in " ".join(file.warnings) for row in left_out)


@pytest.mark.parametrize("last", [["Total", None, 999], ["Acme Total", None, 1], ["All vendors", None, 150]])
def test_a_row_that_only_looks_like_a_total_waits_for_a_person(tmp_path, last):
    path = as_csv(tmp_path, [*VENDORS, last])
    assert "--totals read" in read(path)[4]
    assert read(path, totals="read")[4].specific_data["vendor"] == last[0]


@pytest.mark.parametrize("writer", [as_xlsx, as_ods])
def test_a_formula_that_sums_its_own_column_is_a_total_and_a_running_one_is_not(tmp_path, writer):
    running, total = Formula("SUM(C2:C3)", "SUM([.C2:.C3])"), Formula("SUBTOTAL(9,C2:C3)", "SUBTOTAL(9;[.C2:.C3])")
    rows = [[*VENDORS[0], "So far"], VENDORS[1], [*VENDORS[2], running], ["All", "x", total]]
    assert opened(writer(tmp_path, rows)).left_out == {4: "a total"}


@pytest.mark.parametrize("writer", WORKBOOKS)
def test_a_formula_that_was_never_calculated_rejects_its_row(tmp_path, writer):
    rows = [["reference", "amount", "postpone"], ["A", 1, Formula("1+1", "1+1")], ["B", 2]]
    rejected, item = items(writer(tmp_path, rows), INVOICE)
    assert "postpone" in rejected
    assert "never calculated" in rejected
    assert item.reference == "B"


@pytest.mark.parametrize("writer", WORKBOOKS)
def test_hidden_rows_need_a_decision(tmp_path, writer):
    path = writer(tmp_path, [["reference"], ["A"], ["B"], ["C"], []], hidden=(3, 5))
    with pytest.raises(BadFile, match=r"hides row 3,.*--hidden-rows skip"):
        opened(path)
    assert list(read(path, hidden_rows="read")) == [2, 3, 4]
    assert list(read(path, hidden_rows="skip")) == [2, 4]
    assert opened(path, hidden_rows="skip").warnings == ["Left out as hidden: row 3."]


@pytest.mark.parametrize("writer", EVERY_FORMAT)
def test_text_holds_what_the_cell_shows_and_a_number_its_value(tmp_path, writer):
    cells = [
        (123, "000000", "000123"),
        (1310100, "00000-000", "01310-100"),
        (0.125, "0.0%", "12.5%"),
        (7, "000", "007"),
    ]
    path = writer(tmp_path, [["reference", "customer", "amount", "branch"], [Styled(*cell) for cell in cells]])
    (item,) = items(path, INVOICE)
    assert (item.reference, item.specific_data) == (
        "000123",
        {"customer": "01310-100", "amount": 0.125, "branch": "007"},
    )
    assert items(path, columns={"reference": "{branch}/{reference}"})[0].reference == "007/000123"
    assert items(path)[0].specific_data["branch"] == "007"


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (1234567890, r'000"."000"."000"-"00', "012.345.678-90"),
        (42, '"INV-"0000', "INV-0042"),
        (1234567, "0000", "1234567"),
        (2125551234, r"[<=9999999]###\-####;\(###\)\ ###\-####", "(212) 555-1234"),
        (-1520.5, r'"$"#,##0.00_);[Red]\("$"#,##0.00\)', "($1,520.50)"),
        (-0.5, "0.00", "-0.50"),
        (10.005, "0.00", "10.005"),
        (12, r"#,##0.00\ [$€-407]", "12.00 €"),
        (12, "0.00E+00", None),
        (12, "@", None),
    ],
)
def test_number_formats(value, number_format, shown):
    assert getattr(formatted(float(value), number_format, 0), "shown", None) == shown


@pytest.mark.parametrize("writer", WORKBOOKS)
def test_a_serial_number_counts_from_its_workbooks_first_day(tmp_path, writer):
    rows = [["issued"], [44999], [20270315]]
    for from_1904, day in ((True, "2027-03-15"), (False, "2023-03-14")):
        found = items(writer(tmp_path, rows, from_1904=from_1904), INVOICE)
        assert [item.specific_data["issued"] for item in found] == [day, "2027-03-15"]


@pytest.mark.parametrize("writer", EVERY_FORMAT)
@pytest.mark.parametrize(("above", "below"), [(None, "Company"), ("Reference", None), (None, "Reference")])
def test_a_band_of_group_titles_is_not_the_header(tmp_path, writer, above, below):
    rows = [[above, "Register", None, "Court"], [below, "Name", "Tax id", "Case", "State"], ["0012"], ["0067"]]
    file = opened(writer(tmp_path, rows))
    assert file.header == [above or below, "Name", "Tax id", "Case", "State"]
    assert [entry.row for entry in file.entries() if not isinstance(entry.item, str)] == [3, 4]


@pytest.mark.parametrize("writer", EVERY_FORMAT)
def test_row_numbers_are_left_out_and_other_columns_on_request(tmp_path, writer):
    path = writer(tmp_path, [[None, "Reference", None, "Note", "Amount"], [0, "A1", "x", "#N/A", 10]])
    assert "--ignore-column C" in items(path)[0]
    assert items(path, INVOICE, ignore_columns=["C", "note"])[0].specific_data == {"amount": 10}
    assert "There is no column 'nope' to ignore." in opened(path, ignore_columns=["nope"]).warnings


def test_unnamed_amounts_are_not_taken_for_row_numbers(tmp_path):
    assert "no header" in items(write(tmp_path, ",reference\n10.50,A\n"))[0]


def test_an_invoices_due_date_is_payload(tmp_path):
    (item,) = items(write(tmp_path, "Due Date,DUEDATE\n2020-01-15,2030-01-15\n"))
    assert (item.specific_data, item.deadline.year) == ({"due date": "2020-01-15"}, 2030)


def test_a_rounded_account_is_rejected_unless_the_field_is_a_number(tmp_path):
    assert "rounded" in items(write(tmp_path, "reference,account\nA,4.00012E+15\n"))[0]
    for name in ("customer", "quantity"):
        assert "rounded" in column(tmp_path, name, ["4,00012E+15"])[0]
    assert column(tmp_path, "amount", ["1.5E+12"]) == [1_500_000_000_000]


def test_percentages_money_and_short_years(tmp_path):
    cells = ["12.5%", "1200.50 PLN", "kr 1200.50", "₹1,20,000", "-", "(3 %)", "9.50 zł"]
    assert column(tmp_path, "amount", cells) == [0.125, 1200.5, 1200.5, 120000, 0, -0.03, 9.5]
    assert column(tmp_path, "issued", ["25/03/65", "25/03/50", "25/03/49"]) == [
        "1965-03-25",
        "1950-03-25",
        "2049-03-25",
    ]


def test_a_reports_rulers_are_not_rows_and_its_web_page_is_refused(tmp_path):
    report = "Vendor items  1\n--------------\n|Reference|Amount|\n|------------|\n|A1 |1.200,50- |\n--------------\n"
    assert [(item.reference, item.specific_data) for item in items(write(tmp_path, report), INVOICE)] == [
        ("A1", {"amount": -1200.5})
    ]
    with pytest.raises(BadFile, match="HTML"):
        opened(write(tmp_path, "MIME-Version: 1.0\n\n<html><table></table></html>", "export.xls"))


@pytest.mark.parametrize("text", ["Pin;Name\nżż;Łódź\n", '[{"pin": "żż", "name": "Łódź"}]'])
def test_an_assumed_code_page_is_announced_with_a_word_that_is_not_sensitive(tmp_path, text):
    path = write(tmp_path, text.encode("windows-1250"))
    (warning,) = opened(path, sensitive=("pin",)).warnings
    assert all(part in warning for part in ("Windows-1252", "'£ódŸ'", "--encoding"))
    assert opened(path, encoding="windows-1250").warnings == []


def test_shared_text_cannot_multiply_a_small_workbook(tmp_path):
    with pytest.raises(BadFile, match="unpacks to more than 20 MB"):
        opened(write_xlsx(tmp_path, [["reference"], *[["x" * 32_000]] * 700]))
