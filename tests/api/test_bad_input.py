"""What is malformed, oversized or deeply nested gets a 4xx that names the cause, and stores nothing."""

import json
import os
import socket
from contextlib import contextmanager, suppress

import httpx
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.database import Database
from tests.api.server import ok, refusal

JSON = {"Content-Type": "application/json"}
ADD = {
    "/api/v1/queues/loose/items": b'{"specific_data": {"a": %b}}',
    "/odata/Queues/UiPathODataSvc.AddQueueItem": b'{"itemData": {"Name": "loose", "SpecificContent": {"a": %b}}}',
}
VALUES = {
    "not valid JSON": b"{oops",
    "not UTF-8": b'"caf\xe9"',
    "nested too deeply": b"[" * 100_000 + b"]" * 100_000,
    "64 levels": b"[" * 500 + b"]" * 500,
    "256 KB": b'"' + b"x" * 300_000 + b'"',
    "4 MB": b'"' + b"x" * 5_000_000 + b'"',
    "NaN": b"NaN",
    "more digits": b"1e999",
    "thousands of digits": b"9" * 5000,
    "twice": b'{"amount": 1, "amount": 100}',
    "NUL": b'"\\u0000"',
    "broken Unicode": b'"\\ud800"',
}


@pytest.mark.parametrize("path", ADD)
def test_a_bad_body_is_refused_with_its_cause(office, path):
    robot = office.client("robot", prefix="")
    for cause, value in VALUES.items():
        answer = robot.post(path, content=ADD[path] % value, headers=JSON)
        assert (answer.status_code in (400, 413, 422), cause in answer.text) == (True, True), (cause, answer.text)
    assert "Content-Type" in robot.post(path, content=ADD[path] % b"1").text
    assert ok(robot.get("/api/v1/queues/loose/items"))["items"] == []
    ok(robot.post(path, content=b"\xef\xbb\xbf" + ADD[path] % b"1", headers=JSON), 201)


def test_a_body_of_millions_of_values_is_not_parsed(small_office):
    body = b'{"items": [' + b"{}," * 2_100_000 + b"{}]}"
    answer = small_office.client().post("/queues/loose/items/bulk", content=body, headers=JSON)
    assert refusal(answer) == (413, "too_large")


def test_a_body_without_a_length_is_cut_off_at_the_limit(small_office):
    chunks = (b" " * 1_000_000 for _ in range(5))
    assert refusal(small_office.client().post("/queues/loose/items", content=chunks, headers=JSON)) == (
        413,
        "too_large",
    )


@contextmanager
def raw(office):
    address = httpx.URL(office.url)
    with socket.create_connection((address.host, address.port), timeout=20) as line:
        yield line


@pytest.mark.parametrize("path", ["items/bulk", "uploads"])
def test_a_refusal_does_not_wait_for_the_body(small_office, path):
    kind = "application/json" if path == "items/bulk" else "multipart/form-data; boundary=x"
    for token, size, status in (("wrong", 1000, b"401"), (small_office.token(), 101 * 1024 * 1024, b"413")):
        head = f"Host: x\r\nAuthorization: Bearer {token}\r\nContent-Type: {kind}\r\nContent-Length: {size}"
        with raw(small_office) as line:
            line.sendall(f"POST /api/v1/queues/loose/{path} HTTP/1.1\r\n{head}\r\n\r\n".encode())
            assert line.recv(1000).split()[1] == status


def test_endless_headers_are_cut_off(small_office):
    with raw(small_office) as line, suppress(ConnectionError):
        line.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 1_000_000)
        assert line.recv(1000).split()[1] == b"400"


def test_an_outage_is_a_503_that_names_no_host(small_office, monkeypatch):
    robot = small_office.client("robot", prefix="")
    ok(robot.get("/healthz"))
    ok(robot.post("/api/v1/queues/orders/claim"))

    def down(*_, **__):
        raise DatabaseUnavailable("The database postgresql://ann@vault/queues cannot be used.")

    with monkeypatch.context() as patch:
        patch.setattr(Database, "read", down)
        patch.setattr(Database, "write", down)
        for answer in (
            robot.get("/healthz"),
            robot.get("/odata/QueueItems"),
            robot.post("/api/v1/queues/orders/claim"),
        ):
            assert (answer.status_code, answer.headers["retry-after"], "vault" in answer.text) == (503, "1", False)
    ok(robot.post("/api/v1/queues/orders/claim"))


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(office):
    if not os.environ.get("MAESTRO_TEST_EVERYTHING"):
        pytest.importorskip("schemathesis")
    import schemathesis
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi.checks import response_schema_conformance

    admin = office.client()
    ok(admin.post("/queues/payroll/items", json={"reference": "waits"}), 201)
    office.drain()
    item = ok(admin.post("/queues/orders/items", json={"reference": "held"}), 201)
    task = ok(admin.get("/tasks"))["tasks"][0]
    # Random names would never get past the look-up.
    real = {"queue": "orders", "item_id": item["id"], "dispatcher": "load-orders", "task_id": task["id"]}
    real["instance_id"] = task["instance_id"]
    token = ok(admin.post("/queues/orders/claim"))["token"]
    schema = schemathesis.openapi.from_dict(office.app.openapi())
    modes = schemathesis.GenerationMode

    for found in schema.get_all_operations():
        operation = found.ok()

        @settings(max_examples=int(os.environ.get("MAESTRO_FUZZ_EXAMPLES", 4)), phases=[Phase.generate])
        @given(case=st.one_of(operation.as_strategy(generation_mode=mode) for mode in modes), aimed=st.integers(0, 3))
        def try_out(case, aimed):
            if aimed < 3:
                case.path_parameters = {
                    name: real.get(name, value) for name, value in (case.path_parameters or {}).items()
                }
            if isinstance(case.body, dict):
                case.body |= {name: value for name, value in (("token", token), ("wait", 0)) if name in case.body}
            headers = {"Authorization": admin.headers["authorization"]}
            case.call_and_validate(
                office.url, headers=headers, checks=[not_a_server_error, response_schema_conformance]
            )

        try_out()


def test_orchestrators_endpoints_survive_any_value_in_any_field(office):
    client = office.client(prefix="/odata")
    item = {"Name": "loose", "Reference": "r", "Priority": "Low", "SpecificContent": {"a": 1}, "DueDate": "2090-01-01"}
    held = ok(client.post("/Queues/UiPathODataSvc.StartTransaction", json={"transactionData": item}))["Id"]
    failure = {"Type": "BusinessException", "Reason": "r", "Details": "d"}
    result = {"ProcessingException": failure, "Output": {}, "Progress": "p", "DeferDate": None}
    requests = {
        "/Queues/UiPathODataSvc.StartTransaction": {"transactionData": {"Name": "loose", "Reference": "r"}},
        "/Queues/UiPathODataSvc.BulkAddQueueItems": {
            "queueName": "loose",
            "commitType": "AllOrNothing",
            "queueItems": [item],
        },
        f"/QueueItems({held})/UiPathODataSvc.SetTransactionProgress": {"progress": "p"},
        f"/Queues({held})/UiPathODataSvc.SetTransactionResult": {"transactionResult": result},
        "/QueueDefinitions": {"Name": "q", "Description": "d", "MaxNumberOfRetries": 1, "SpecificDataJsonSchema": "{}"},
        "/QueueItemComments": {"QueueItemId": held, "Text": "t"},
        "/QueueItems/UiPathODataSvc.DeleteBulk": {"queueItems": [{"Id": held}]},
    }

    def spoiled(value):
        yield from (None, -(10**30), "\0", "\ud800", "9999-12-31T23:59:59-23:00", [{}])
        if isinstance(value, dict):
            yield from (value | {key: bad} for key, inner in value.items() for bad in spoiled(inner))
        elif isinstance(value, list):
            yield from ([bad] for bad in spoiled(value[0]))

    for path, body in requests.items():
        for bad in spoiled(body):
            assert client.post(path, content=json.dumps(bad), headers=JSON).status_code < 500, (path, bad)
