import csv
import io
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maestro_queues.intake.problems import BadFile
from maestro_queues.queues.item import NewItem
from tests.intake.samples import INVOICE, items, opened, read, write

CLEAN = "reference,customer,amount\nA-1,João,10.5\nA-2,Açaí São José,7\n"
ITEMS = [
    NewItem(reference="A-1", specific_data={"customer": "João", "amount": 10.5}),
    NewItem(reference="A-2", specific_data={"customer": "Açaí São José", "amount": 7}),
]
AS_SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bars": CLEAN.replace(",", " | "),
    "sep line": "sep=:\r\n" + CLEAN.replace(",", ":"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "ctrl-z": CLEAN + "\x1a",
    "title": "Invoices, July, 2026, all branches\n\n" + CLEAN,
    "details above": "Exported by,Ana\nReference,July run\n" + CLEAN,
    "title with commas over semicolons": "a, b, c\nd, e, f\n" + CLEAN.replace(",", ";").replace(".", ","),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing columns on one row": CLEAN.replace("10.5", "10.5,,"),
    "leading column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "header spelling": CLEAN.replace("reference,customer,amount", " REFERENCE , Customer,AMOUNT "),
    "space before a quote": CLEAN.replace(",João", ', "João"'),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_files_items(tmp_path, form):
    assert items(write(tmp_path, AS_SAVED[form]), INVOICE) == ITEMS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["é", "Conceição", "ÇÃO", "nº 5", "1ª", "€ ½ m²", "“São” – Tomé"])
def test_short_portuguese_files_decode(tmp_path, encoding, text):
    (item,) = items(write(tmp_path, f"reference;nome\n1;{text}".encode(encoding)))
    assert item.specific_data == {"nome": text}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_late(tmp_path, encoding):
    text = "reference,name\n" + f"R,{'x' * 1000}\n" * 1500 + "R,José\n"
    assert items(write(tmp_path, text.encode(encoding)))[-1].specific_data == {"name": "José"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_sampling_cuts_no_character(tmp_path, encoding, shift):
    text = f"reference,name\n{'R' * shift},{'𝄞語' * 300}\n"
    assert items(write(tmp_path, text.encode(encoding)))[-1].specific_data == {"name": "𝄞語" * 300}


def test_another_encoding_can_be_named(tmp_path):
    path = write(tmp_path, "reference,name\n1,Иван\n".encode("cp1251"))
    assert items(path, encoding="cp1251")[0].specific_data == {"name": "Иван"}


def test_without_a_schema_cells_stay_text(tmp_path):
    (item,) = items(write(tmp_path, "Reference,Zip,big,flag,none\n007,00123,12345678901234567890,true,\n"))
    assert item.reference == "007"
    assert item.specific_data == {"zip": "00123", "big": "12345678901234567890", "flag": "true", "none": ""}


@pytest.mark.parametrize("header", ["razão social", " Razão Social ", "RAZÃO  SOCIAL"])
def test_without_a_schema_a_headers_letter_case_does_not_change_the_key(tmp_path, header):
    (item,) = items(write(tmp_path, f"{header},customerId\nAna,7\n"))
    assert item.specific_data == {"razão social": "Ana", "customerId": "7"}


def test_a_cell_protected_from_excel_is_its_text(tmp_path):
    path = write(tmp_path, 'reference;zip;note\n="00123";"=""01310""";=A1\n')
    assert items(path) == [NewItem(reference="00123", specific_data={"zip": "01310", "note": "=A1"})]


def test_a_comma_in_a_single_column_does_not_make_its_row_the_header(tmp_path):
    rows = read(write(tmp_path, "nome\nAna\nSilva, Rui\nEva\n"))
    assert [item.specific_data["nome"] for item in rows.values()] == ["Ana", "Silva, Rui", "Eva"]


def test_a_german_sheet_as_libreoffice_saves_it(tmp_path):
    text = (
        "Rechnungen März;;;;;\n;;;;;\nReference;Amount;Issued;Paid;Seen;Priority\n"
        "1; 1.520,75 € ;10. März 2026;WAHR;25.07.2026 14:30 Uhr;Hoch\n"
        "2; -   € ;Dienstag, 1. Dezember 2026;FALSCH;;niedrig\n"
        "3;1.520,- €;05. Okt 26;ja;;\n"
    )
    found = items(write(tmp_path, text.encode("cp1252")), INVOICE)
    assert [(item.priority, *item.specific_data.values()) for item in found] == [
        ("high", 1520.75, "2026-03-10", True, "2026-07-25T14:30:00-03:00"),
        ("low", 0, "2026-12-01", False),
        ("normal", 1520, "2026-10-05", True),
    ]


def test_a_brazilian_sheet_with_accounting_and_long_date_formats(tmp_path):
    text = "amount;issued\n R$ -   ;sexta-feira, 10 de julho de 2026\n-R$    1.520,75 ;11/jul/26\n-;\n"
    zero, negative, dash = items(write(tmp_path, text), INVOICE)
    assert zero.specific_data == {"amount": 0, "issued": "2026-07-10"}
    assert negative.specific_data == {"amount": -1520.75, "issued": "2026-07-11"}
    assert dash.specific_data == {"amount": 0}


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    rows = read(write(tmp_path, 'sep=,\nTitle\n\nreference,note\nA,"one\r\ntwo"\n\nB,x\n'))
    assert {row: item.specific_data["note"] for row, item in rows.items()} == {4: "one\ntwo", 6: "x"}


@pytest.mark.parametrize("title", ["Report\n", "Report,,\n\n", "By,Ana\nOn,Monday\n\n", "By:,Ana\n"])
def test_a_title_is_passed_over_with_a_warning_even_with_no_known_names(tmp_path, title):
    file = opened(write(tmp_path, title + "a,b,c\nx,priority,z\n"))
    assert [entry.item.specific_data for entry in file.entries()] == [{"a": "x", "b": "priority", "c": "z"}]
    assert "as a title" in file.warnings[0]


def test_the_header_row_can_be_given(tmp_path):
    path = write(tmp_path, "x;y\n2025;2026\na;b\n")
    assert items(path, header_row=2) == [NewItem(specific_data={"2025": "a", "2026": "b"})]


def test_a_single_column_is_not_split(tmp_path):
    assert [item.reference for item in items(write(tmp_path, "reference\n01|7\n02|8\n"))] == ["01|7", "02|8"]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("B,Silva, Ana,1,n", "extra cells"),
        ("B,Ana,1,520,", "extra cells"),
        ("B,1", "2 of the header's 4 cells"),
        ("reference,customer,amount,note", "repeats the header"),
        ("Total,,17.5,", "a total"),
        *((f"B,{error},1,", "spreadsheet error") for error in ("#N/A", "#NV", "#WERT!", "Err:502", "########")),
        ("Summe,,17.5,", "a total"),
        ("1E+15,Ana,1,", "a spreadsheet rounded"),
        ("B,Ana,NaN,", "'NaN' is not a number"),
        ("1.23457E+19,Ana,1,", "a spreadsheet rounded"),
    ],
)
def test_a_bad_row_is_rejected_and_its_neighbours_are_not(tmp_path, row, reason):
    rows = read(write(tmp_path, f"reference,customer,amount,note\nA,Total,10.5,\n{row}\nC,Rui,7,\n"), INVOICE)
    assert reason in rows[3]
    assert (rows[2].reference, rows[4].reference) == ("A", "C")


def test_a_closing_total_is_not_an_item(tmp_path):
    assert opened(write(tmp_path, "customer;amount\nAna;1,5\nTotal geral;1,5\n")).left_out == {3: "a total"}
    assert "a total" in items(write(tmp_path, "customer;amount\nAna;1,5\nTotal geral;9,5\n"))[1]


def test_a_value_under_no_header_is_not_dropped(tmp_path):
    assert items(write(tmp_path, "reference,,note\nA,7,x\n"))[0].startswith("column B has a value but no header.")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("\ufeff \r\n", {}, "empty"),
        (",,\n,,\n", {}, "empty"),
        ("reference,amount,Amount \nA,1,2\n", {}, "columns B and C are both called"),
        ('reference,note\nA,"open\nB,x\nC,y\n', {}, "row 2 has a quote"),
        ('reference,note\nA,"open\nB,"x"\nC,y\n', {}, "row 2 has a quote"),
        ("A-1,10.50\nA-2,7\n", {}, "looks like a value"),
        ("reference,deadline,DueDate\n", {}, "--column deadline=NAME"),
        (CLEAN.encode("ascii", "ignore").decode().encode("utf-16-le"), {}, "NUL"),
        (CLEAN.encode() + "A-3,José,1\n".encode("cp1252"), {}, "not utf-8 text throughout"),
        (b"%PDF-1.7\n", {}, "a PDF"),
        ("<html><table>", {}, "HTML"),
        (CLEAN, {"encoding": "klingon"}, "not an encoding"),
        (CLEAN, {"encoding": "ascii"}, "not ascii text"),
        (CLEAN, {"delimiter": ";;"}, "cannot be a delimiter"),
        (CLEAN, {"header_row": 9}, "row 9"),
        (CLEAN, {"columns": {"priority": "custmer"}}, "Did you mean 'customer'"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, options, message):
    with pytest.raises(BadFile, match=message):
        opened(write(tmp_path, content), **options)


CELL = st.text(st.sampled_from('ab1 ,;|\t"\nçã€'), max_size=8).map(str.strip)


@settings(max_examples=150)
@given(
    rows=st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path, rows, delimiter, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("x", "reference", "y"), *((x, "R", y) for x, y in rows)])
    path = write(tmp_path, f"{text.getvalue()}é{delimiter}R{delimiter}é".encode(encoding))
    assert [(item.specific_data["x"], item.specific_data["y"]) for item in items(path)] == [*rows, ("é", "é")]
