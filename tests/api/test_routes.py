"""Queues, adding, listing, dispatchers, human tasks and diagrams over HTTP."""

import re

import lxml.html
import pytest

from tests.api import office as files
from tests.api.server import ok, refusal
from tests.intake.workbooks import as_xlsx

IBAN = "PT50000201231234567890154"


def test_a_queue_is_made_and_changed_but_not_one_of_the_project(office):
    admin = office.client()
    schema = {"$defs": {"code": {"pattern": "^[A-Z]+$"}}, "properties": {"pattern": {"$ref": "#/$defs/code"}}}
    made = ok(admin.post("/queues", json={"name": "Made", "schema": schema, "settings": {"abandon_after": "5m"}}), 201)
    assert made == ok(admin.get("/queues/made"))
    assert (made["origin"], made["schema"], made["settings"]["abandon_after"]) == ("api", schema, "300.000s")
    item = {"reference": "a", "specific_data": {"pattern": "lower"}}
    assert refusal(admin.post("/queues/Made/items", json=item)) == (422, "contract_violation")
    assert ok(admin.put("/queues/Made", json={"settings": made["settings"]}))["schema"] is None
    ok(admin.post("/queues/Made/items", json=item), 201)
    assert refusal(admin.post("/queues", json={"name": "ORDERS"})) == (409, "queue_exists")
    assert refusal(admin.put("/queues/orders", json={})) == (409, "declared_in_project")


@pytest.mark.parametrize(
    "wanted",
    [
        {"name": "a/b"},
        {"name": ".."},
        {"settings": {"performer": "performer.bpmn"}},
        {"settings": {"handlers": "os"}},
        {"settings": {"archive": "elsewhere"}},
        {"settings": {"retry_delay": "soon"}},
        {"schema": {"type": "thing"}},
        {"schema": {"$ref": "other.json"}},
        {"schema": {"properties": {"a": {"$ref": "#/properties/a"}}}},
        {"schema": {"$defs": {"a": {"items": {"$ref": "#/$defs/a"}}}, "$ref": "#/$defs/a"}},
        {"schema": {"properties": {"a": {"$ref": "#/const"}}, "const": {"type": 7}}},
        {"schema": {"properties": {"a": {"pattern": r"(a+)\1"}}}},
        {"schema": {"patternProperties": {"(a+)+$": {}}}},
        {
            "schema": {
                "$ref": "#/$defs/0",
                "$defs": {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)} | {"40": {}},
            }
        },
    ],
)
def test_a_queue_that_would_run_code_or_hang_the_server_is_refused(small_office, wanted):
    admin = small_office.client()
    assert admin.post("/queues", json={"name": "made"} | wanted).status_code == 422
    assert {queue["origin"] for queue in ok(admin.get("/queues"))} == {"project"}


def test_a_pattern_cannot_be_made_to_backtrack(small_office):
    admin = small_office.client()
    ok(admin.post("/queues", json={"name": "made", "schema": {"properties": {"a": {"pattern": "^(a+)+$"}}}}), 201)
    for text, status in (("a" * 100_000 + "!", 422), ("a" * 100_000, 201)):
        ok(admin.post("/queues/made/items", json={"reference": "r", "specific_data": {"a": text}}), status)


def test_bulk_add_reports_each_row(office):
    robot = office.client("robot")
    rows = [
        {"reference": "a", "specific_data": {"amount": 1}},
        {"Reference": "b", "SpecificContent": {"amount": 2}},
        {"reference": "a", "amount": 1},
        {"reference": "c", "amount": "three"},
        7,
    ]
    assert ok(robot.post("/queues/typed/items/bulk", json={"items": rows, "commit": "all-or-nothing"}))["added"] == 0
    report = ok(robot.post("/queues/typed/items/bulk", json={"items": rows}))
    assert (report["added"], report["duplicates"], [each["row"] for each in report["rejected"]]) == (2, 1, [4, 5])
    assert refusal(robot.post("/queues/loose/items/bulk", json={"items": [{}] * 15_001})) == (413, "batch_too_large")


def test_bulk_add_rejects_a_duplicate_that_differs_unless_told_to_skip_or_group_it(small_office):
    robot = small_office.client("robot")

    def add(reference, *amounts, **options):
        rows = [{"reference": reference, "amount": amount} for amount in amounts]
        report = ok(robot.post("/queues/orders/items/bulk", json={"items": rows, **options}))
        return report["added"], report["duplicates"], ["'amount'" in each["reason"] for each in report["rejected"]]

    assert add("a", 1, 2) == (0, 0, [True, True])
    assert add("a", 1, 2, changed_duplicates="skip") == (1, 1, [])
    assert (add("a", 1), add("a", 2)) == ((0, 1, []), (0, 0, [True]))
    assert add("b", 1, 2, group_by="reference") == (1, 0, [])
    payloads = [item["specific_data"] for item in ok(robot.get("/queues/orders/items"))["items"]]
    assert payloads == [{"amount": 1}, {"lines": [{"amount": 1}, {"amount": 2}]}]


def test_an_upload_takes_the_options_for_a_working_sheet(small_office, tmp_path):
    robot = small_office.client("robot")
    rows = [["invoice", "amount", "note"], ["A", 1, "x"], ["A", 2, "y"], ["B", 4, "z"], ["Total", 7, None]]
    file = {"file": ("day.xlsx", as_xlsx(tmp_path, rows, hidden=(4,)).read_bytes())}
    options = {"group_by": "invoice", "ignore_column": "note"}
    assert refusal(robot.post("/queues/orders/uploads", files=file, params=options)) == (422, "bad_file")
    everything = options | {"hidden_rows": "read", "totals": "read", "dry_run": True}
    assert ok(robot.post("/queues/orders/uploads", files=file, params=everything))["added"] == 3
    report = ok(robot.post("/queues/orders/uploads", files=file, params=options | {"hidden_rows": "skip"}))
    [item] = ok(robot.get("/queues/orders/items"))["items"]
    assert item["specific_data"] == {"invoice": "A", "lines": [{"amount": 1}, {"amount": 2}]}
    assert item["source"] == {"dispatch": report["dispatch_id"], "file": "day.xlsx", "row": 2}


def test_an_upload_can_be_previewed_and_acts_once(office):
    robot, key = office.client("robot", name="uploader"), {"Idempotency-Key": "k"}
    file = {"file": ("pedidos.csv", "Nº;cidade\r\nA;São Paulo\r\nB;Évora\r\n".encode("cp1252"))}
    options = {"column": "reference=Nº"}
    preview = ok(robot.post("/queues/loose/uploads", files=file, params=options | {"dry_run": True}))
    assert (preview["added"], preview["dispatch_id"]) == (2, None)
    first, again = (ok(robot.post("/queues/loose/uploads", files=file, params=options, headers=key)) for _ in range(2))
    assert first == again
    other = robot.post("/queues/loose/uploads", files={"file": ("b.csv", b"a\n1\n")}, params=options, headers=key)
    assert refusal(other) == (422, "key_reused")
    items = ok(robot.get("/queues/loose/items"))["items"]
    assert [(item["reference"], item["specific_data"]["cidade"]) for item in items] == [
        ("A", "São Paulo"),
        ("B", "Évora"),
    ]
    [listed] = ok(robot.get("/queues/loose/dispatches"))
    assert (listed["id"], listed["source"], listed["agent"]) == (first["dispatch_id"], "pedidos.csv", "uploader")


def test_listing_filters_and_pages(office):
    robot = office.client("robot")
    rows = [{"reference": f"r{n}", "priority": "low" if n % 2 else "high", "city": "ab"[n > 4]} for n in range(7)]
    ok(robot.post("/queues/orders/items/bulk", json={"items": rows}))

    def pages(**search):
        found, cursor = [], {}
        while cursor is not None:
            page = ok(robot.get("/queues/orders/items", params=search | cursor))
            found.append([item["reference"] for item in page["items"]])
            cursor = page["next_cursor"] and {"cursor": page["next_cursor"]}
        return found

    assert pages(priority="high", limit=2) == [["r0", "r2"], ["r4", "r6"]]
    assert pages(field="city=b", status="new,failed", newest_first=True) == [["r6", "r5"]]
    assert refusal(robot.get("/queues/orders/items?statuss=new")) == (422, "invalid")
    assert "Did you mean 'orders'" in robot.get("/queues/ordres/items").text
    assert "orders" not in office.client("robot", ["loose"]).get("/queues/ordres/items").text


def test_a_secret_is_shown_to_the_robot_that_claims_it_and_cannot_be_searched_for(office):
    robot, admin = office.client("robot", prefix=""), office.client(prefix="")
    body = {"reference": IBAN, "specific_data": {"iban": IBAN}}
    assert IBAN not in robot.post("/api/v1/queues/cards/items", json=body).text
    ok(robot.post("/api/v1/queues/orders/items", json={"reference": "plain", "specific_data": {"k": "PT50"}}), 201)
    assert refusal(robot.get(f"/api/v1/queues/cards/items?field=iban={IBAN}")) == (422, "hidden_field")

    def found(client, **options):
        answer = client.get("/odata/QueueItems", params={f"${name}": value for name, value in options.items()})
        return answer.json().get("@odata.count", answer.status_code)

    for probe in ("contains(SpecificData,'PT50')", "contains(SpecificData,'XX')", "startswith(Reference,'PT')"):
        assert found(robot, filter=probe) == found(robot, filter=f"Id eq 0 or {probe}") == 403
    assert found(robot, orderby="reference desc") == 403
    assert found(robot, filter="QueueDefinitionName eq 'orders' and contains(SpecificData,'PT50')") == 1
    assert found(robot, filter=f"Reference eq '{IBAN}'") == found(robot, filter="Reference eq 'wrong'") == 0
    assert found(robot, filter=f"Reference ne '{IBAN}'") == 2
    assert found(admin, filter=f"Reference eq '{IBAN}' and contains(SpecificData,'PT50')") == 1
    assert ok(robot.post("/api/v1/queues/cards/claim"))["item"]["specific_data"] == {"iban": IBAN}


def test_a_dispatcher_feeds_a_performer_whose_task_is_completed(office):
    operator, key = office.client("operator", ["payroll"], "olga"), {"Idempotency-Key": "k"}
    assert ok(operator.get("/dispatchers")) == [
        {"name": "load-payroll", "queue": "payroll", "schedule": None, "problem": None, "paused": None}
    ]
    body = {"inputs": {"sourceItems": [{"reference": name, "note": "=js: 1 + 1"} for name in "ab"]}}
    started, again = (
        ok(operator.post("/dispatchers/load-payroll/start", json=body, headers=key), 202) for _ in range(2)
    )
    assert started == again
    office.drain()
    assert ok(operator.get(f"/dispatches/{started['dispatch_id']}"))["added"] == 2
    page = ok(operator.get("/tasks?limit=1"))
    [task] = page["tasks"]
    assert task["inputs"]["whole"] == {"note": "=js: 1 + 1"}
    assert ok(operator.get(f"/tasks?cursor={page['next_cursor']}"))["tasks"][0]["reference"] == "b"
    assert ok(operator.get(f"/instances/{task['instance_id']}"))["active"] == ["review"]
    ok(operator.post(f"/tasks/{task['id']}/complete", json={"action": "Approve"}), 204)
    assert refusal(operator.post(f"/tasks/{task['id']}/complete", json={})) == (404, "unknown_task")
    office.drain()
    item = ok(operator.get(f"/items/{task['item_id']}"))
    assert item["status"] == "successful"
    assert [event["agent"] for event in item["history"] if event["kind"] == "decided"] == ["olga"]
    assert [each["status"] for each in ok(operator.get("/instances?status=waiting"))["instances"]] == ["waiting"]


def test_a_message_starts_its_dispatcher_or_is_kept(small_office):
    robot = small_office.client("robot")
    assert ok(robot.post("/messages", json={"name": "unheard"}))["outcome"] == "kept"
    sent = ok(robot.post("/messages", json={"name": "restock", "payload": {"sourceItems": [{"reference": "a"}]}}))
    assert [each["dispatcher"] for each in sent["started"]] == ["load-orders"]
    small_office.drain()
    assert len(ok(robot.get("/queues/orders/items"))["items"]) == 1


def test_lint_and_the_registry(small_office):
    viewer = small_office.client("viewer")
    findings = ok(viewer.post("/lint?pattern=performer&name=x.bpmn", content=files.DISPATCHER))
    assert ("x.bpmn", "missing-mark") in {(each["file"], each["rule"]) for each in findings}
    assert [each["rule"] for each in ok(viewer.post("/lint", content=b"<a"))] == ["unreadable-file"]
    assert "Actions.HITL" in [each["type"] for each in ok(viewer.get("/registry?search=approval"))]
    assert ok(viewer.get("/registry/startjob"))["type"] == "Orchestrator.StartJob"
    assert refusal(viewer.get("/registry/SetTransactionStatus")) == (404, "bare_node")


def test_tokens_are_managed_by_an_admin_and_never_stored(office):
    admin, key = office.client(), {"Idempotency-Key": "k"}
    wanted = {"name": "erp", "role": "robot", "queues": ["ORDERS"], "expires_in": "1h"}
    secret = ok(admin.post("/tokens", json=wanted, headers=key), 201)["token"]
    assert refusal(admin.post("/tokens", json=wanted, headers=key)) == (409, "token_exists")
    with office.workspace.database.read() as tx:
        for table in ("tokens", "receipts", "events"):
            assert secret not in str(tx.connection.exec_driver_sql(f"SELECT * FROM {table}").all())
    erp = {"Authorization": f"bearer {secret}"}
    assert ok(admin.get("/me", headers=erp)) == {"name": "erp", "role": "robot", "queues": ["orders"], "groups": []}
    office.skip(hours=1)
    assert refusal(admin.get("/me", headers=erp)) == (401, "unauthenticated")
    ok(admin.delete("/tokens/ERP"), 204)
    assert [len(ok(admin.get("/tokens", params={"revoked": revoked}))) for revoked in (False, True)] == [1, 2]


def test_the_docs_page_has_every_operation_and_loads_nothing(small_office):
    anyone = small_office.client(None, prefix="")
    document, page = ok(anyone.get("/openapi.json")), lxml.html.fromstring(anyone.get("/docs").text)
    operations = [each["operationId"] for methods in document["paths"].values() for each in methods.values()]
    ids = page.xpath("//@id")
    assert len(operations) == len(set(operations))
    assert set(operations) <= set(ids)
    assert {link for *_, link, _ in page.iterlinks() if link.removeprefix("#") not in ids} == {
        "data:,",
        "/openapi.json",
    }
    assert not page.xpath("//script")
    assert not re.search("payroll|orders", str(document))
