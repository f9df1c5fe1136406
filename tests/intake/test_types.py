from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maestro_queues.intake.numbers import json_number, number_readings
from maestro_queues.intake.problems import BadFile
from maestro_queues.queues.item import Priority
from tests.intake.samples import INVOICE, column, items, opened, write


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1.520,75", 1520.75),
        ("1,520.75", 1520.75),
        ("R$ 10,00", 10),
        ("-R$\xa01.234,5", -1234.5),
        ("R$ -3,10", -3.1),
        ("($1,200.50)", -1200.5),
        ("12,50-", -12.5),
        ("1\u202f234,5 €", 1234.5),
        ("1'234.50 CHF", 1234.5),
        ("12,34,567.5", 1234567.5),
        ("1.234.567", 1234567),
        ("0,125", 0.125),
        ("1234.567", 1234.567),
        (".5", 0.5),
        ("1.5e3", 1500),
        ("１２．５", 12.5),
        ("12345678901234567890", 12345678901234567890),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cell, number):
    (value,) = column(tmp_path, "amount", [cell])
    assert (value, type(value)) == (number, type(number))


@pytest.mark.parametrize(
    "cell", ["NaN", "inf", "n/a", "--x", "1,2,3", "12 34", "10 KGS", "$10%", "10²", "(5", "--5", "1_000"]
)
def test_what_is_not_a_number_is_rejected(tmp_path, cell):
    assert "is not a number" in column(tmp_path, "amount", [cell])[0]


@pytest.mark.parametrize("cell", ["12345678901234567,89", "1e999", "1e-999"])
def test_money_never_loses_digits(tmp_path, cell):
    assert "more digits than a JSON number keeps" in column(tmp_path, "amount", [cell])[0]


@given(cents=st.integers(-(10**14), 10**14), mark=st.sampled_from(".,"))
def test_any_amount_of_money_is_exact(cents, mark):
    amount = Decimal(cents).scaleb(-2)
    text = f"{amount:,}" if mark == "." else f"{amount:,}".translate(str.maketrans(",.", ".,"))
    assert Decimal(repr(json_number(number_readings(text)[mark]))) == amount


def test_one_row_settles_its_column(tmp_path):
    assert column(tmp_path, "amount", ["1.520", "2,5"]) == [1520, 2.5]
    assert column(tmp_path, "amount", ["1.520", "2.5"]) == [1.52, 2.5]
    assert column(tmp_path, "issued", ["10/07/2026", "25/07/2026"]) == ["2026-07-10", "2026-07-25"]
    assert column(tmp_path, "issued", ["10/07/2026", "07/25/2026"]) == ["2026-10-07", "2026-07-25"]


def test_each_column_is_settled_on_its_own(tmp_path):
    (item,) = items(write(tmp_path, "amount;quantity\n1,5;1,000,000\n"), INVOICE)
    assert item.specific_data == {"amount": 1.5, "quantity": 1_000_000}


@pytest.mark.parametrize(
    ("name", "cells", "options", "message"),
    [
        ("amount", ["7", "1.520"], {}, r"'amount', row 3 \('1.520'\).*--decimal-mark"),
        ("amount", ["1,5", "2.5"], {}, r"'amount', row 2 .* and row 3 .*--decimal-mark"),
        ("issued", ["10/07/2026", "2026-07-25"], {}, r"'issued', row 2 \('10/07/2026'\).*--day-order"),
        ("issued", ["25/07/2026", "07/25/2026"], {}, "--day-order"),
        ("issued", ["10/07/2026", "07/25/2026"], {"day_order": "dmy"}, "row 3 .* has the month first, but day_order"),
    ],
)
def test_an_unsettled_column_refuses_the_file(tmp_path, name, cells, options, message):
    with pytest.raises(BadFile, match=message):
        column(tmp_path, name, cells, **options)


def test_an_option_decides_what_the_column_cannot(tmp_path):
    assert column(tmp_path, "amount", ["1.520"], decimal_mark=",") == [1520]
    assert column(tmp_path, "issued", ["10/07/2026"], day_order="mdy") == ["2026-10-07"]
    assert column(tmp_path, "amount", ["1,5", "2.5"], decimal_mark=",") == [
        1.5,
        "amount: '2.5' cannot be read with a decimal comma.",
    ]


def test_mixed_currencies_get_a_warning(tmp_path):
    assert "mixes '$', '€'" in opened(write(tmp_path, "amount\n$5\n7 €\n"), INVOICE).warnings[0]


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-07-25", "2026/7/25", "2026 07 25", "20260725", "25.07.2026", "7/25/26", "25 Jul 2026", "25-JUL-26"),
        *("July 25th, 2026", "25 de julho de 2026", "25/jul/2026", "46228", "2026-07-25 00:00:00"),
    ],
)
def test_dates_as_people_write_them(tmp_path, cell):
    assert column(tmp_path, "issued", [cell]) == ["2026-07-25"]


@pytest.mark.parametrize("cell", ["31/02/2026", "2026", "25/07", "soon", "25 Foo 2026", "2026-07-25 25:00"])
def test_what_is_not_a_date_is_rejected(tmp_path, cell):
    assert "is not a date" in column(tmp_path, "issued", [cell])[0]


def test_a_time_with_no_zone_is_in_the_projects(tmp_path):
    cells = ["25/07/2026 14:30", "25 Jul 2026 2:30 PM", "25/07/2026 às 14h30", "2026-07-25T17:30:00Z"]
    assert column(tmp_path, "seen", cells) == [*["2026-07-25T14:30:00-03:00"] * 3, "2026-07-25T17:30:00Z"]


def test_booleans_and_whole_numbers(tmp_path):
    assert column(tmp_path, "paid", ["TRUE", "Sim", "1", "não", "FALSO"]) == [True] * 3 + [False] * 2
    assert column(tmp_path, "paid", ["-1"]) == ["paid: '-1' is neither true nor false."]
    assert column(tmp_path, "quantity", ["12.0", "1.5"]) == [12, "quantity: '1.5' is not a whole number."]


def test_types_are_found_through_references_and_unions(tmp_path):
    schema = {
        "$defs": {"money": {"type": "number"}},
        "allOf": [{"properties": {"unitPrice": {"$ref": "#/$defs/money"}}}],
        "properties": {
            "tax": {"anyOf": [{"type": "number"}, {"type": "null"}]},
            "level": {"enum": [1, 2]},
            "code": {"type": ["string", "integer"]},
            "tags": {"type": "array"},
            "note": {"type": "string"},
        },
    }
    (item,) = items(write(tmp_path, "Unit Price;tax;level;code;tags;note;other\n1,5;;2;007;[1];;08\n"), schema)
    assert item.specific_data == {"unitPrice": 1.5, "tax": None, "level": 2, "code": "007", "tags": [1], "other": "08"}


def test_a_sensitive_value_is_never_quoted(tmp_path):
    assert column(tmp_path, "amount", ["12x"], sensitive=("Amount",)) == ["amount: the value is not a number."]


@pytest.mark.parametrize(
    "header", ["reference,priority,deadline,postpone_until", "Reference,PRIORITY,DueDate,DeferDate"]
)
def test_control_columns_under_either_set_of_names(tmp_path, header):
    (item,) = items(write(tmp_path, f"{header},due_date\nA,High,2026-07-10,2026-07-09,x\n"))
    assert (item.reference, item.priority, item.specific_data) == ("A", Priority.HIGH, {"due_date": "x"})
    assert item.deadline == datetime(2026, 7, 11, 2, 59, 59, tzinfo=UTC)
    assert item.postpone_until == datetime(2026, 7, 9, 3, tzinfo=UTC)


def test_mapped_columns_and_a_built_reference(tmp_path):
    path = write(tmp_path, "Filial;Título;Prioridade;deadline\n01;77;Alta;x\n;78;1;x\n02;79;urgente;x\n")
    columns = {"reference": "{filial}|{titulo}", "priority": "prioridade", "deadline": ""}
    good, unnamed, unknown = items(path, columns=columns)
    assert (good.reference, good.priority) == ("01|77", Priority.HIGH)
    assert good.specific_data == {"filial": "01", "título": "77", "deadline": "x"}
    assert unnamed == "Filial: it is empty, and the reference is built from it."
    assert "'urgente' is not a priority" in unknown


def test_a_control_column_that_the_schema_declares_is_also_payload(tmp_path):
    (item,) = items(write(tmp_path, "quantity,amount\n0042,1\n"), INVOICE, columns={"reference": "quantity"})
    assert (item.reference, item.specific_data) == ("0042", {"quantity": 42, "amount": 1})
