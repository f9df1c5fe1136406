"""The command line, the API and the console give one answer, and leave the same data behind.

The cases are made from the fields of the actions and of the filter, so a new one is covered as soon as it exists.
"""

from functools import partial
from operator import methodcaller

import pytest

from maestro_queues.cli.model_options import ModelOptions
from maestro_queues.console import filtering
from maestro_queues.operations.actions import ACTIONS
from maestro_queues.operations.commands.logs import LogConditions
from maestro_queues.operations.filters import ItemConditions
from maestro_queues.operations.forms import FormField, form_fields
from tests.console.shop import claim
from tests.console.visitor import page
from tests.entry_points.drivers import QUEUE, Refused

BAD_TEXTS = ["no such thing", "x" * 10_001]


def values_of(field: FormField):
    """A good one first."""
    return {
        "choice": [*field.choices, *([] if len(field.choices) == 2 else BAD_TEXTS[:1])],
        "switch": [True, False],
        "number": [1, -1, "many"],
        "text": ["2999-07-10", *BAD_TEXTS],
        "value": [{"paid": 1}, "text"],
        "object": [claim("Taxi"), {"employee": 7}],
        "assignments": [{"lines.0.amount": 12.5}, {"lines.0.amount": "ten"}, {"lines.9.amount": 1}],
    }[field.kind]


@pytest.mark.parametrize("name", ACTIONS)
def test_each_action_with_each_value(world, name):
    fields = form_fields(ACTIONS[name])
    assert set(fields) == set(ACTIONS[name].model_fields) - {"action"}
    needed = {field.name: values_of(field)[0] for field in fields.values() if field.required}
    cases = [needed] + [needed | {field.name: value} for field in fields.values() for value in values_of(field)]
    every = [item.id for item in world.items]
    eligible = [item.id for item in world.items if item.status in ACTIONS[name].statuses]
    changes = []
    for values in cases:
        if "payload" in values:
            _, changed = world.one_answer(partial(_on_one, name, values, eligible[0]))
        else:
            _, changed = world.one_answer(methodcaller("act", name, values, {"id": every}))
        changes.append(changed)
    assert any(changes), "No case reached an item. Give the world one that this action applies to."


def test_an_items_page_offers_what_can_be_done_to_it(world):
    _, api, console = world.drivers
    for name, values in {"retry": {}, "resolve": {"done": False}, "delete": {}}.items():
        world.restore()
        links = {item.id: page(console.get(f"/items/{item.id}")).xpath("//@href") for item in world.items}
        offered = [id for id in links if any(link.endswith(f"action={name}") for link in links[id])]
        assert offered == [id for id, error in api.act(name, values, {"id": list(links)}).items() if error is None]


def _on_one(name, values, item_id, driver):
    """The console shows one item's refusal on its form, and not in a report."""
    if error := driver.act(name, values, {"id": [item_id]})[item_id]:
        raise Refused(error)


@pytest.mark.parametrize("name", [name for name in ItemConditions.model_fields if name != "id"])
def test_each_filter_with_each_value(world, name):
    field = form_fields(ItemConditions)[name]
    known = {"cause": world.cause, "field": "lines.what=closed"}.get(name, field.example)
    good = field.choices or ([known] if known else values_of(field))
    narrowing = None
    for value in [*good, [str(good[0]), str(good[-1]).upper()], *BAD_TEXTS]:
        found, _ = world.one_answer(methodcaller("find", {name: value}))
        if isinstance(found, list) and 0 < len(found) < len(world.items):
            narrowing = value, found
    assert narrowing, "No value told the items apart. Give the world an item that this filter finds."
    value, found = narrowing
    reached, _ = world.one_answer(lambda driver: driver.act("comment", {"text": "Seen"}, {name: value}))
    assert sorted(reached) == found == [item.id for item in world.maestro.items(QUEUE, **{name: value})]


@pytest.mark.parametrize("ids", [["one"], [0], [2**63]])
def test_a_bad_id(world, ids):
    answer, _ = world.one_answer(lambda driver: driver.act("delete", {}, {"id": ids}))
    assert "is not an item's id" in answer


@pytest.mark.parametrize(
    ("call", "refusal"),
    [
        (("delete_queue", "emptied"), None),
        (("delete_queue", "busy"), "has unfinished items"),
        (("delete_queue", QUEUE), "is declared in maestro.toml"),
        (("delete_queue", "emptid"), "Did you mean 'emptied'"),
        (("release", "paid"), None),
        (("release", "late"), "is not finished"),
        (("release", "unknown"), "does not hold"),
        (("pause", "Audit"), None),
        (("upload", {"column": "Reference = number"}), None),
        (("upload", {"column": "reference=number", "header_row": "first"}), "valid integer"),
        (("upload", {"column": "reference=numbr"}), "numbr"),
        (("sample", {"sample": 1, "batch": 2}), None),
        (("sample", {"sample": 0}), "greater than or equal to 1"),
        (("sample", {"tolerate": "some"}), "valid integer"),
    ],
    ids=str,
)
def test_operations_on_a_queue(world, call, refusal):
    answer, changed = world.one_answer(methodcaller(*call))
    assert changed if refusal is None else refusal in answer


@pytest.mark.parametrize("name", sorted(LogConditions.model_fields.keys() - {"queue"}))
def test_each_condition_on_the_log(world, name):
    field = form_fields(LogConditions)[name]
    known = {"item_id": world.items[0].id, "instance_id": world.maestro.instance(world.items[0]).id, "text": "paying"}
    known["reference"] = world.items[0].reference
    everything, _ = world.one_answer(methodcaller("logs", {}))
    values = [*(field.choices or [known.get(name, field.example)]), *BAD_TEXTS]
    answers = [world.one_answer(methodcaller("logs", {name: value}))[0] for value in values]
    assert any(isinstance(found, list) and 0 < len(found) < len(everything) for found in answers)


def test_an_entry_point_that_drifts_is_caught(world, monkeypatch):
    given = ModelOptions.given
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="Data differs"):
        patch.setattr(
            ModelOptions,
            "given",
            lambda *both: given(*both) | ({"text": "Other"} if both[0].model.__name__ == "AddComment" else {}),
        )
        world.one_answer(lambda driver: driver.act("comment", {"text": "Seen"}, {"status": "new"}))
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="Answers differ"):
        patch.setattr(filtering, "_NOT_CONDITIONS", ("priority",))
        world.one_answer(lambda driver: driver.find({"priority": "high"}))
