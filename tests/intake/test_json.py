import json
from datetime import UTC, datetime

import pytest

from maestro_queues.intake.problems import BadFile
from maestro_queues.queues.item import NewItem, Priority
from tests.intake.samples import INVOICE, items, opened, read, write

ITEM = NewItem(
    reference="88421",
    priority=Priority.HIGH,
    deadline=datetime(2026, 7, 26, 2, 59, 59, tzinfo=UTC),
    specific_data={"amount": 10.5, "who": "João"},
)
PAYLOAD = ITEM.specific_data
FLAT = {"reference": 88421, "priority": "high", "deadline": "25/07/2026", **PAYLOAD}


@pytest.mark.parametrize(
    "value",
    [
        FLAT,
        {"reference": "88421", "priority": "high", "deadline": "2026-07-25", "specific_data": PAYLOAD},
        {"Name": "q", "Reference": "88421", "Priority": "High", "DueDate": "2026-07-26T02:59:59.0000000Z"}
        | {"DeferDate": None, "SpecificContent": PAYLOAD},
    ],
)
def test_the_three_forms_give_one_item(tmp_path, value):
    assert items(write(tmp_path, json.dumps([value]), "a.json")) == [ITEM]


@pytest.mark.parametrize("name", ["a.json", "piped"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "count"),
    [
        (json.dumps([FLAT, FLAT], indent=2), 2),
        (json.dumps({"items": [FLAT, FLAT]}, indent=2), 2),
        (json.dumps(FLAT, indent=2), 1),
        (f"{json.dumps(FLAT)}\r\n\r\n{json.dumps(FLAT)}", 2),
        (" [ ] ", 0),
    ],
)
def test_every_layout_is_recognised(tmp_path, name, encoding, text, count):
    assert items(write(tmp_path, text.encode(encoding), name)) == [ITEM] * count


def test_an_order_with_its_own_items_is_one_item(tmp_path):
    order = {"items": [{"sku": 1}, {"sku": 2}], "order": 7}
    assert items(write(tmp_path, json.dumps(order), "a.json")) == [NewItem(specific_data=order)]


@pytest.mark.parametrize("layout", ["[{0},{1},{0}]", "{0}\n{1}\n{0}"])
@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ('{"a": NaN}', "NaN"),
        ('{"a": 1e999}', "more digits"),
        ('{"a": 12345678901234567.89}', "more digits"),
        ('{"a": 1, "a": 2}', "the key 'a' twice"),
        ('{"a": "\\u0000"}', "NUL"),
        ('{"reference": true}', "must be text or a number"),
        ('{"deadline": "soon"}', "not a date"),
        ('{"specific_data": {}, "priorty": "high"}', "Did you mean 'priority'"),
        ('{"specific_data": [1]}', "must be an object"),
        ("7", "must be an object"),
    ],
)
def test_a_bad_item_is_rejected_alone(tmp_path, layout, bad, reason):
    name = "a.json" if layout.startswith("[") else "a.jsonl"
    rows = read(write(tmp_path, layout.format(json.dumps(FLAT), bad), name))
    assert (rows[1], rows[3]) == (ITEM, ITEM)
    assert reason in rows[2]


def test_a_broken_line_is_reported_by_its_number(tmp_path):
    assert "not valid JSON" in read(write(tmp_path, '{"a": 1}\n\n{"a": \n', "a.jsonl"))[3]


@pytest.mark.parametrize(("text", "message"), [('[{"a": 1},\n{"a"', "line 2"), ("[" * 100_000, "nested too deeply")])
def test_a_broken_document_is_refused(tmp_path, text, message):
    with pytest.raises(BadFile, match=message):
        opened(write(tmp_path, text, "a.json"))


def test_column_settings_apply_to_flat_objects(tmp_path):
    path = write(tmp_path, '[{"b": 1, "n": 7, "prio": "low"}, {"b": 1, "n": 8}]', "a.json")
    found = items(path, columns={"reference": "{b}|{n}", "priority": "prio"})
    assert [(item.reference, item.priority) for item in found] == [("1|7", "low"), ("1|8", "normal")]


def test_the_schema_reads_text_as_it_reads_cells_and_a_field_settles_its_own_notation(tmp_path):
    rows = [
        {"amount": "1.520", "issued": "10/07/2026", "paid": "sim", "deadline": "01/07/2026", "customer": "007"},
        {"specific_data": {"amount": "R$ 10,50", "issued": "25/07/2026", "quantity": "?"}, "deadline": "25/07/2026"},
    ]
    first, second = items(write(tmp_path, json.dumps(rows), "a.json"), INVOICE)
    assert first.specific_data == {"amount": 1520, "issued": "2026-07-10", "paid": True, "customer": "007"}
    assert first.deadline == datetime(2026, 7, 2, 2, 59, 59, tzinfo=UTC)
    assert second.specific_data == {"amount": 10.5, "issued": "2026-07-25", "quantity": "?"}


@pytest.mark.parametrize(("row", "option"), [({"amount": "1.520"}, "--decimal"), ({"DueDate": "10/07/2026"}, "--day")])
def test_a_field_that_nothing_settles_refuses_the_file(tmp_path, row, option):
    with pytest.raises(BadFile, match=option):
        opened(write(tmp_path, json.dumps([row]), "a.json"), INVOICE)


def test_a_list_is_read_across_its_windows_and_has_limits(tmp_path, monkeypatch):
    monkeypatch.setattr("maestro_queues.intake.json_list.LARGEST_ITEM", 200)
    monkeypatch.setattr("maestro_queues.intake.json_list._MOST_ITEMS", 100)
    monkeypatch.setattr("maestro_queues.intake.json_file._PIECE", 7)
    assert items(write(tmp_path, json.dumps([FLAT] * 100), "a.json")) == [ITEM] * 100
    for text, message in (
        (json.dumps([{}] * 101), "more than 100 items"),
        (json.dumps([[{}] * 200]), "an item of more than"),
        ("[" + "{},\n" * 90 + "{}, ?]", "line 91, column 5"),
    ):
        with pytest.raises(BadFile, match=message):
            opened(write(tmp_path, text, "a.json"))
