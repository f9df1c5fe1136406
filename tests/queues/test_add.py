from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest

from maestro_queues.errors import Invalid
from maestro_queues.queues.add import MissingReference, add_items
from maestro_queues.queues.contract import BadSchema, ContractViolation
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.references import DuplicateReference
from tests.queues.desk import BUSINESS, Desk

SCHEMA = {
    "type": "object",
    "required": ["amount"],
    "properties": {
        "amount": {"type": "number", "multipleOf": 0.01},
        "pin": {"maxLength": 4},
        "due": {"format": "date"},
    },
}


def nested(depth):
    return {} if depth == 1 else {"a": nested(depth - 1)}


def test_a_payload_comes_back_as_it_went_in(database):
    desk = Desk(database)
    payload = {"z": "ação 💸 '; --", "a": [1.50, None, True], "long": 12345678901234567890123, "typename": "x"}
    item = desk.item(desk.add("A", specific_data=payload | {"day": date(2026, 7, 10), "sum": Decimal("1520.70")}))
    assert list(item.specific_data.items()) == [*payload.items(), ("day", "2026-07-10"), ("sum", "1520.70")]
    assert (item.status, item.priority, item.attempt) == ("new", "normal", 1)


def test_a_payload_at_the_limits_comes_back_as_it_went_in(database):
    desk = Desk(database)
    numbers = [2**14_000 - 1, -(2**63) - 1, 5e-324, 1.7976931348623157e308, 0.1 + 0.2, 1e22, 1.0, -0.0]
    payload = {"numbers": numbers, "text": '\x01\x7f\u2028"\\u0000\U0010ffff', "deep": nested(63)}
    assert repr(desk.item(desk.add("A", specific_data=payload)).specific_data) == repr(payload)


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (NewItem(reference="  "), "no reference"),
        (NewItem(reference="x" * 129), "limit is 128"),
        (NewItem(reference="a\x00"), "NUL"),
        (NewItem(reference="A", specific_data={"text": "x" * 262_144}), "limit is 256 KB"),
        (NewItem(reference="A", specific_data=nested(65)), "64 levels"),
        (NewItem(reference="A", specific_data={"n": float("nan")}), "not a JSON number"),
        (NewItem(reference="A", specific_data={"s": "\ud800"}), "broken Unicode"),
        (NewItem(reference="A", specific_data={"s": {1, 2}}), "type set"),
        (NewItem(reference="A", specific_data=[1]), "JSON object"),
    ],
)
def test_an_item_beyond_a_limit_is_refused_with_the_cause(sqlite_database, item, cause):
    desk = Desk(sqlite_database)
    added = desk.on_queue(add_items, [item, NewItem(reference="x" * 128, specific_data=nested(64))])
    assert len(added.ids) == 1
    assert [(index, cause in str(error)) for index, error in added.refused] == [(0, True)]


def test_the_schema_decides_without_quoting_secrets(sqlite_database):
    desk = Desk(sqlite_database, schema=SCHEMA, sensitive=("pin",))
    desk.add("A", specific_data={"amount": 19.99})
    for payload, cause in [
        ({"pin": "1234"}, "'amount' is a required property"),
        ({"amount": 19.999}, "amount: 19.999 is not a multiple of 0.01"),
        ({"amount": 1, "due": "2026-02-30"}, "due: '2026-02-30' is not a 'date'"),
        ({"amount": 1, "pin": "hunter2"}, "pin: the value is too long"),
    ]:
        with pytest.raises(ContractViolation, match=cause):
            desk.add("B", specific_data=payload)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "text"}, "not a valid JSON Schema"),
        ({"properties": {"a": {"$ref": "other.json"}}}, "not inside the schema"),
        ({"$ref": "#"}, "without end"),
    ],
)
def test_an_unusable_schema_is_refused_when_the_queue_is_declared(sqlite_database, schema, cause):
    with pytest.raises(BadSchema, match=cause):
        Desk(sqlite_database, schema=schema)


def test_per_item_keeps_the_good_rows_in_order(database):
    desk = Desk(database)
    desk.add("B")
    added = desk.on_queue(add_items, [NewItem(reference=each) for each in ("Z", "B", "", "A", "Z")])
    assert [desk.item(each).reference for each in added.ids] == ["Z", "A"]
    kinds = [(index, type(error)) for index, error in added.refused]
    assert kinds == [(1, DuplicateReference), (2, MissingReference), (4, DuplicateReference)]
    assert desk.claim_all() == ["B", "Z", "A"]


@pytest.mark.parametrize("spoiler", ["B", "", "A"])
def test_all_or_nothing_stores_nothing_and_holds_nothing(database, spoiler):
    desk = Desk(database)
    desk.add("B")
    added = desk.on_queue(add_items, [NewItem(reference="A"), NewItem(reference=spoiler)], all_or_nothing=True)
    assert (added.ids, [index for index, _ in added.refused]) == ([], [1])
    assert len(desk.on_queue(add_items, [NewItem(reference="A")], all_or_nothing=True).ids) == 1
    assert desk.claim_all() == ["B", "A"]


def test_a_batch_holds_15000_and_no_more(database):
    desk = Desk(database)
    batch = [NewItem(reference=str(number)) for number in range(15_001)]
    with pytest.raises(Invalid, match="at most 15,000"):
        desk.on_queue(add_items, batch)
    ids = desk.on_queue(add_items, batch[1:]).ids
    assert ids == sorted(set(ids))
    assert (len(ids), desk.item(ids[-1]).reference) == (15_000, "15000")


def test_racing_adds_store_each_reference_once(database):
    desk = Desk(database)
    batch = [NewItem(reference=str(number)) for number in range(300)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda step: desk.on_queue(add_items, batch[::step]), (1, -1, 1, -1))
    assert sum(len(added.ids) for added in results) == 300


def test_queues_do_not_share_references(database):
    assert Desk(database, "one").add("A") != Desk(database, "two").add("A")


def test_turning_uniqueness_on_covers_the_items_already_there(database):
    desk = Desk(database, unique_reference="off")
    for reference in ("done", "open", "open"):
        desk.add(reference)
    desk.finish(BUSINESS)
    desk.declare(unique_reference="always")
    for reference in ("done", "open"):
        with pytest.raises(DuplicateReference):
            desk.add(reference)
    desk.declare(unique_reference="active")
    desk.add("done")
    with pytest.raises(DuplicateReference):
        desk.add("open")
