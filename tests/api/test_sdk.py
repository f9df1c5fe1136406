"""UiPath's own Python SDK, unchanged, against a real server on loopback."""

import asyncio
import os
from datetime import UTC, datetime, timedelta

import pytest

from tests.api.server import ok

# Before the SDK is imported. It is given a bearer token and never client credentials, which it sends to its cloud.
os.environ.update(UIPATH_TELEMETRY_ENABLED="false", UIPATH_TRACING_ENABLED="false")
if not os.environ.get("MAESTRO_TEST_EVERYTHING"):
    pytest.importorskip("uipath.platform")

from uipath.platform import UiPath
from uipath.platform.errors import EnrichedException
from uipath.platform.orchestrator.queues import CommitType


@pytest.fixture
def connect(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("UIPATH_") and not name.endswith("_ENABLED")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UIPATH_ROBOT_KEY", "robot-key")
    monkeypatch.chdir(tmp_path)
    return lambda office, path="/org/tenant": UiPath(base_url=office.url + path, secret=office.token("robot")).queues


@pytest.mark.parametrize("path", ["/org/tenant", ""])
def test_all_six_calls(office, connect, path):
    sdk = connect(office, path)
    content = {"amount": 12.5, "amount@odata.type": "#Double", "lines": [{"sku": "ü"}]}
    added = sdk.create_item({"Reference": "a", "Priority": "Low", "SpecificContent": content}, queue_name="ORDERS")
    assert (added["Status"], added["SpecificContent"]) == ("New", {"amount": 12.5, "lines": [{"sku": "ü"}]})
    rows = [{"Reference": "b", "Priority": "High"}, {"Reference": "c"}]
    assert sdk.create_items(rows, "orders", CommitType.ALL_OR_NOTHING)["Success"]

    results = {
        "b": {"IsSuccessful": True, "Output": {"id": 1}, "Analytics": {"ms": 2}},
        "c": {"IsSuccessful": False, "ProcessingException": {"Type": "BusinessException", "Reason": "blocked"}},
        "a": {"IsSuccessful": False, "ProcessingException": {"Type": "ApplicationException", "Reason": "down"}},
    }
    for reference, result in results.items():
        item = sdk.create_transaction_item({}, queue_name="orders", folder_path="Finanças")
        assert (item["Reference"], item["Status"]) == (reference, "InProgress")
        assert sdk.update_progress_of_transaction_item(item["Id"], "half") == {}
        assert sdk.complete_transaction_item(item["Id"], result) == {}

    listed = sdk.list_items("orders")["value"]
    assert [(each["Reference"], each["Status"], each["RetryNumber"]) for each in listed] == [
        ("a", "Retried", 0),
        ("b", "Successful", 0),
        ("c", "Failed", 0),
        ("a", "New", 1),
    ]
    assert (listed[1]["Output"], listed[1]["OutputData"], listed[1]["Progress"]) == (
        {"id": 1},
        '{"DynamicProperties":{"id":1}}',
        "half",
    )
    assert (listed[2]["ProcessingExceptionType"], listed[2]["ProcessingException"]["Reason"]) == (
        "BusinessException",
        "blocked",
    )
    assert (listed[3]["Key"], listed[3]["AncestorId"]) == (listed[0]["Key"], listed[0]["Id"])
    assert listed[3]["UniqueKey"] != listed[0]["UniqueKey"]


def test_the_sdks_quirks(small_office, connect):
    sdk, queue = connect(small_office), "Ann's & co"
    assert sdk.create_transaction_item({}, queue_name=queue, no_robot=True) is None
    assert asyncio.run(sdk.create_transaction_item_async({}, queue_name=queue)) is None
    naive = datetime.fromisoformat("2090-07-10T09:00")
    assert sdk.create_item({"Reference": "a", "DueDate": naive}, queue_name=queue)["DueDate"] == "2090-07-10T12:00:00Z"
    sdk.create_item({"Reference": "b"}, queue_name=queue)
    assert sdk.list_items(queue)["@odata.count"] == 2
    item = sdk.create_transaction_item({"reference": "b"}, queue_name=queue)
    assert item["Reference"] == "b"
    with pytest.raises(EnrichedException) as refused:
        sdk.complete_transaction_item(item["Key"], {"IsSuccessful": True})
    assert (refused.value.status_code, "integer Id" in refused.value.error_info.message) == (400, True)
    with pytest.raises(EnrichedException) as refused:
        sdk.create_item({"Reference": "a"}, queue_name=queue)
    assert (refused.value.status_code, refused.value.error_info.error_code) == (409, "1016")
    assert refused.value.error_info.message == "Error creating Transaction. Duplicate Reference."


def test_an_item_postponed_to_the_past_is_offered_again_and_not_successful(small_office, connect):
    sdk = connect(small_office)
    item = sdk.create_transaction_item({"Reference": "a", "SpecificContent": {"n": 1}}, queue_name="orders")
    sdk.complete_transaction_item(item["Id"], {"DeferDate": datetime(2020, 1, 1, tzinfo=UTC)})
    assert sdk.create_transaction_item({}, queue_name="orders")["Id"] == item["Id"]
    sdk.complete_transaction_item(
        item["Id"], {"IsSuccessful": False, "DeferDate": small_office.now() + timedelta(hours=1)}
    )
    assert sdk.create_transaction_item({}, queue_name="orders") is None
    assert [each["Status"] for each in sdk.list_items()["value"]] == ["New"]


def test_the_sdk_adds_and_a_diagram_drains(office, connect):
    sdk, operator = connect(office), office.client("operator")
    sdk.create_items([{"Reference": name} for name in "ab"], "payroll", CommitType.PROCESS_ALL_INDEPENDENTLY)
    office.drain()
    for task in ok(operator.get("/tasks"))["tasks"]:
        ok(operator.post(f"/tasks/{task['id']}/complete", json={"action": "Approve"}), 204)
    assert office.drain().succeeded == 2
    assert [each["Status"] for each in sdk.list_items("payroll")["value"]] == ["Successful"] * 2


def test_a_diagram_adds_and_the_sdk_drains(office, connect):
    sdk, rows = connect(office), [{"reference": "a", "n": 1}, {"reference": "b", "n": 2, "priority": "critical"}]
    ok(office.client("robot").post("/dispatchers/load-orders/start", json={"inputs": {"sourceItems": rows}}), 202)
    office.drain()
    seen = []
    while item := sdk.create_transaction_item({}, queue_name="orders"):
        seen.append((item["Priority"], item["SpecificContent"]))
        sdk.complete_transaction_item(item["Id"], {"IsSuccessful": True})
    assert seen == [("High", {"n": 2}), ("Normal", {"n": 1})]
    assert {each["Status"] for each in sdk.list_items("orders")["value"]} == {"Successful"}
