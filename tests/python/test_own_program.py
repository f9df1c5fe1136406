"""The manual's stock SpiffWorkflow program, against a real server."""

import re
from pathlib import Path

import pytest

from tests.api.conftest import _offices, small_office  # noqa: F401
from tests.engine.diagrams import flow, gateway, node
from tests.python.diagrams import each, operator, process, script

PAGE = Path(__file__).parents[2] / "docs/how-to/plugin.md"
CHECK = """
from maestro_queues import BusinessError
n = queueItem["amount"]
if n == 4:
    raise BusinessError("Blocked")
itemOutcome, failureReason, itemOutput = {1: "success", 2: "failure", 3: "defer"}.get(n), "Too dear", {"n": n}
"""


@pytest.fixture
def office(small_office):  # noqa: F811
    return small_office


def test_the_example_adds_items_and_marks_each_once(office, tmp_path, monkeypatch):
    add = operator(
        "add",
        "Orchestrator.CreateQueueItem",
        "added",
        each(count="5", item="n", output="items", result="added"),
        queue="'orders'",
        specific_data="{'amount': n + 1}",
        reference="f'R-{n}'",
    )
    performer = process(
        "start > check > gate > set_successful > end",
        flow("gate", "review", "n == 5"),
        script("check", CHECK),
        gateway("exclusive", "gate", "set_successful"),
        node("userTask", "review"),
    )
    for name, source in (("dispatcher", process("start > add > end", add)), ("performer", performer)):
        (tmp_path / f"{name}.bpmn").write_bytes(source.replace(b'id="Process"', f'id="{name}"'.encode()))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MAESTRO_QUEUES_URL", office.url)
    monkeypatch.setenv("MAESTRO_QUEUES_TOKEN", office.token("admin"))
    program = {}
    exec(re.search(r'title="own_program.py"\n(.*?)```', PAGE.read_text("utf-8"), re.DOTALL)[1], program)

    dispatched, first, *_ = map(program["serializer"].deserialize_json, program["saved"])
    assert first.is_completed()
    with program["Client"]() as client:
        items = [client.get_item(item["id"]) for item in dispatched.data["items"]]
    assert [item["status"] for item in items] == ["successful", "failed", "new", "failed", "failed"]
    assert items[0]["output"] == {"n": 1}
    assert [(item["failure"]["type"], item["failure"]["reason"][:27]) for item in items if item["failure"]] == [
        ("business", "Too dear"),
        ("business", "Blocked"),
        ("technical", "The performer left the item"),
    ]
