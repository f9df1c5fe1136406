"""Orchestrator's API as hand-written clients use it."""

import json

import pytest
from sqlalchemy import event, exc

from maestro_queues.api.orchestrator import protocol, query
from maestro_queues.api.orchestrator.records import ITEM_FIELDS, QUEUE_FIELDS
from tests.api.server import ok

SERVICE = "/Queues/UiPathODataSvc."
HISTORY = "UiPath.Server.Configuration.OData.GetQueueItem"


def odata(office, role="admin", **options):
    return office.client(role, prefix="/acme/finance/odata", **options)


def add(client, reference, queue="orders", **data):
    return client.post(f"{SERVICE}AddQueueItem", json={"itemData": {"Name": queue, "Reference": reference, **data}})


def start(client, queue="orders", **data):
    return client.post(f"{SERVICE}StartTransaction", json={"transactionData": {"Name": queue, **data}})


def finish(client, item, **result):
    return client.post(f"/Queues({item['Id']})/UiPathODataSvc.SetTransactionResult", json={"transactionResult": result})


def references(client, **options):
    page = ok(client.get("/QueueItems", params={f"${name}": value for name, value in options.items()}))
    return [item["Reference"] for item in page["value"]]


def error(response):
    assert set(response.json()) == {"message", "errorCode", "traceId"}
    return response.status_code, response.json()["errorCode"]


@pytest.mark.parametrize("prefix", ["", "/orchestrator_", "/o/t", "/o/t/orchestrator_"])
def test_every_prefix_is_served_and_an_idle_claim_is_a_204(small_office, prefix):
    assert start(small_office.client("robot", prefix=f"{prefix}/odata")).status_code == 204
    assert error(start(small_office.client(None, prefix=f"{prefix}/odata")))[0] == 401


def test_errors_have_orchestrators_codes(small_office):
    client = odata(small_office)
    item = ok(add(client, "a"), 201)
    assert set(item) == set(ITEM_FIELDS)
    assert error(add(client, "a")) == (409, 1016)
    assert error(add(client, None)) == (400, 1850)
    assert error(add(client, "b", "typed", SpecificContent={"amount": "x"})) == (400, 1000)
    assert error(add(client, "b", Priority="Soon")) == (400, 1000)
    assert error(add(client, "b", amount=3)) == (400, 1000)
    assert (error(missing := add(client, "a", "nope")), missing.json()["message"]) == (
        (404, 1002),
        "nope does not exist.",
    )
    assert error(finish(client, {"Id": 10**17}, IsSuccessful=True)) == (404, 1002)
    assert error(finish(client, item, IsSuccessful=True))[0] == 409
    assert error(client.post("/QueueDefinitions", json={"Name": "Orders"})) == (409, 1001)
    assert error(client.get("/Jobs"))[0] == 404


def test_a_result_must_be_clear_from_the_holder_and_the_first(small_office):
    robot, other = odata(small_office, "robot"), odata(small_office, "robot")
    ok(add(robot, "x-1"), 201)
    ok(add(robot, "y-1"), 201)
    item = ok(start(robot, Reference="y", ReferenceFilterOption="StartsWith"))
    assert item["Reference"] == "y-1"
    for unclear in ({}, {"IsSuccessful": "yes"}, {"IsSuccessful": True, "ProcessingException": {"Reason": "no"}}):
        assert error(finish(robot, item, **unclear)) == (400, 1000)
    assert error(finish(other, item, IsSuccessful=True))[0] == 409
    ok(finish(robot, item, isSuccessful=True))
    assert error(finish(robot, item, IsSuccessful=False))[0] == 409
    assert ok(robot.get(f"/QueueItems({item['Id']})", params={"$select": "status"})) == {"Status": "Successful"}


def test_a_success_may_carry_an_exception_with_nothing_filled_in(small_office):
    robot = odata(small_office, "robot")
    for blank in (
        {},
        "",
        {"Type": None, "Reason": None},
        {"Type": "ApplicationException", "Reason": "", "Details": ""},
    ):
        item = ok(start(robot, "loose", SpecificContent={"n": 1}))
        ok(finish(robot, item, IsSuccessful=True, ProcessingException=blank))
        assert ok(robot.get(f"/QueueItems({item['Id']})"))["Status"] == "Successful"


def test_a_failure_keeps_its_output_and_analytics_whatever_the_schema(office):
    robot = odata(office, "robot")
    item = ok(start(robot, "typed", Reference="a", SpecificContent={"amount": 1}))
    ok(finish(robot, item, IsSuccessful=False, Output={"draft": "D-1"}, Analytics={"ms": 2}))
    failed = ok(robot.get(f"/QueueItems({item['Id']})"))
    assert (failed["Status"], failed["Output"], failed["Analytics"]) == ("Failed", {"draft": "D-1"}, {"ms": 2})


@pytest.mark.parametrize("deadline", [None, "2080-01-01T00:00:00Z"])
def test_a_defer_date_does_not_turn_a_failure_into_a_postponement(office, deadline):
    robot, later = odata(office, "robot"), "2090-01-01T00:00:00Z"
    for kind in ("Business", "Application"):
        item = ok(start(robot, Reference=kind, SpecificContent={"n": 1}, DueDate=deadline))
        exception = {"Type": f"{kind}Exception", "Reason": "no"}
        ok(finish(robot, item, IsSuccessful=False, ProcessingException=exception, DeferDate=later))
    assert [(each["Status"], each["DeferDate"]) for each in ok(robot.get("/QueueItems"))["value"]] == [
        ("Failed", None),
        ("Retried", None),
        ("New", deadline or later),
    ]


def test_only_type_annotations_are_dropped_from_content(small_office):
    content = {"ann@odata.org": 1, "n": 2, "n@odata.type": "#Int32"}
    item = ok(add(odata(small_office), "a", SpecificContent=content), 201)
    assert item["SpecificContent"] == {"ann@odata.org": 1, "n": 2}


def test_a_refusal_spells_the_field_as_orchestrator_does(small_office):
    refused = start(odata(small_office), ReferenceFilterOption="Like")
    assert "TransactionData.ReferenceFilterOption" in refused.json()["message"]


def test_a_sensitive_value_that_was_replaced_stays_masked_where_it_was_quoted(office):
    robot, operator = odata(office, "robot"), odata(office, "operator")
    item = ok(start(robot, "cards", Reference="a", SpecificContent={"iban": "PT50-0002-77"}))
    ok(finish(robot, item, Progress="paying PT50-0002-77", DeferDate="2090-01-01"))
    changed = ok(operator.put(f"/QueueItems({item['Id']})", json={"SpecificContent": {"iban": "DE89-3704"}}))
    assert changed["Progress"] == "paying •••"
    viewer = office.client("viewer")
    for path in (f"/items/{item['Id']}", "/logs", "/logs/export?format=jsonl"):
        shown = viewer.get(path).text
        assert ("paying" in shown, "PT50" in shown) == (True, False)


@pytest.mark.parametrize(
    ("commit", "rows", "stored", "failed"),
    [
        ("AllOrNothing", "a taken b", "", {2: "DuplicateReference"}),
        ("AllOrNothing", "a ! b", "", {2: "InvalidRequest"}),
        ("StopOnFirstFailure", "a b a c !", "a b", {3: "DuplicateReference"}),
        ("StopOnFirstFailure", "a ! taken", "a", {2: "InvalidRequest"}),
        ("StopOnFirstFailure", "a b", "a b", {}),
        ("ProcessAllIndependently", "a ! taken b", "a b", {2: "InvalidRequest", 3: "DuplicateReference"}),
    ],
)
def test_commit_types(office, commit, rows, stored, failed):
    client = odata(office, "robot")
    ok(add(client, "taken"), 201)
    given = [{"Reference": row} | ({"DueDate": "never"} if row == "!" else {}) for row in rows.split()]
    body = {"queueName": "orders", "commitType": commit, "queueItems": given}
    reply = ok(client.post(f"{SERVICE}BulkAddQueueItems", json=body))
    assert {each["Ordinal"]: each["ErrorCode"] for each in reply["FailedItems"]} == failed
    assert reply["Success"] == (not failed)
    assert references(client) == ["taken", *stored.split()]


def test_filters_and_orders(office):
    client = odata(office)
    a = ok(add(client, "a", SpecificContent={"k": "v", "n": 1}, DueDate="2090-01-01T00:00:00.1234567Z"), 201)
    ok(add(client, "o'b", Priority="Low", SpecificContent={"k": "V"}), 201)
    ok(add(client, None, "loose", Priority="High"), 201)
    ok(finish(client, ok(start(client)), IsSuccessful=False, ProcessingException={"Type": "BusinessException"}))
    expected = {
        f"QueueDefinitionId eq {a['QueueDefinitionId']}": ["a", "o'b"],
        "QueueDefinition/Name eq 'LOOSE'": [None],
        "queueDefinitionName eq 'nope'": [],
        "Reference eq 'o''b'": ["o'b"],
        "Reference ne 'a'": ["o'b", None],
        "Reference eq null": [None],
        "startswith(Reference,'o')": ["o'b"],
        "Status eq '2'": ["a"],
        "Status eq 'New' and (Priority eq '0' or ((Priority eq 'Normal')))": [None],
        "Status eq 'Failed' or Status eq 'New' and Priority eq 'Low'": ["a", "o'b"],
        "Status in ('Failed','Successful') and ProcessingExceptionType eq '1' and ReviewStatus eq 'None'": ["a"],
        f"Id in ({a['Id']},{a['Id'] + 2})": ["a", None],
        f"Id gt {a['Id']} and Id le {a['Id'] + 1}": ["o'b"],
        f"Key eq {a['Key'].upper()}": ["a"],
        "DueDate ge 2090-01-01T00:00:00Z and DueDate lt 2090-01-01T00:00:00-01:00": ["a"],
        "CreationTime lt 2020-01-01": [],
        "RiskSlaDate lt 2090-01-01T00:00:00Z or Reference eq 'a'": ["a"],
        """contains(SpecificData,'"k":"v"')""": ["a"],
        "contains(SpecificData,'%')": [],
        "RetryNumber eq 999999999999999999": [],
    }
    assert {text: references(client, filter=text) for text in expected} == expected
    assert references(client, orderby="Id desc", top=2, skip=1, expand="Robot,ReviewerUser") == ["o'b", "a"]
    assert references(client, orderby="RiskSlaDate", select="Reference,ManualAncestorId") == ["a", "o'b", None]
    assert references(client, orderby="Priority") == [None, "a", "o'b"]
    assert references(client, orderby="DueDate desc, CreationTime desc") == ["a", None, "o'b"]
    assert references(client, orderby="QueueDefinitionName") == [None, "a", "o'b"]
    assert ok(client.get("/QueueItems?$top=0&$count=true")) == {"@odata.count": 3, "value": []}
    assert ok(client.get("/QueueItems?$top=1&$select=Id&$count=false")) == {"value": [{"Id": a["Id"]}]}


def test_any_other_form_is_a_400(office):
    client = odata(office)
    filters = [
        *("not " * 20 + "Id eq 1", "length(Reference) gt 1", "date(Id) eq 1", "Id eq", "Id eq 1; DROP TABLE items"),
        *("Colour eq 'red'", "Status eq 'Done'", "Status gt 'New'", "Id eq 'a'", f"Id eq {10**30}", "Id gt null"),
        *("Reference eq a", "Reference eq '\0'", "DueDate gt soon", "SpecificData eq 'a'", "contains(Id,'1')"),
        "QueueDefinitionName eq 'a' and Colour is 'red'",
        "Id eq 1 and (Id eq 2 or (" * 10 + "Id eq 3" + "))" * 10,
        " or ".join(["Id eq 1"] * 300),
    ]
    others = ["$top=-1", "$skip=x", "$count=yes", "$orderby=Id up", "$orderby=SpecificData", "$select=Nope"]
    for text in filters:
        assert error(client.get("/QueueItems", params={"$filter": text})) == (400, 1000), text
    for text in [*others, "$expand=Jobs", "$apply=x", "$top=1&$top=2"]:
        assert error(client.get(f"/QueueItems?{text}")) == (400, 1000), text


def test_the_next_link_keeps_the_prefix_the_filter_and_the_top(small_office, monkeypatch):
    monkeypatch.setattr(query, "PAGE", 2)
    client = odata(small_office)
    for name in "abcdefg":
        ok(add(client, name), 201)
    link, pages = "/QueueItems?$filter=Reference ne 'b'&$top=5", []
    while link:
        page = ok(client.get(link))
        pages.append([item["Reference"] for item in page["value"]])
        link = page.get("@odata.nextLink")
        assert page["@odata.count"] == 6
        assert link is None or link.startswith(f"{small_office.url}/acme/finance/odata/QueueItems?")
    assert pages == [["a", "c"], ["d", "e"], ["f"]]


def test_a_queue_made_here_has_orchestrators_order_and_can_be_changed_and_removed(office):
    client = odata(office)
    schema = json.dumps({"properties": {"n": {"type": "integer"}}})
    made = {"Name": "Made", "AcceptAutomaticallyRetry": True, "MaxNumberOfRetries": 1, "SpecificDataJsonSchema": schema}
    queue = ok(client.post("/QueueDefinitions", json=made), 201)
    assert set(queue) == set(QUEUE_FIELDS)
    for text in ("Name eq 'made'", f"Key eq {queue['Key']}", "contains(Name,'ade')"):
        assert ok(client.get("/QueueDefinitions", params={"$filter": text}))["value"] == [queue]
    assert error(add(client, "x", "Made", SpecificContent={"n": "one"}))[0] == 400
    ok(add(client, "high", "Made", Priority="High"), 201)
    ok(add(client, "dated", "Made", Priority="Low", DueDate="2090-01-01"), 201)
    ok(finish(client, ok(start(client, "Made")), IsSuccessful=False))
    address = f"/QueueDefinitions({queue['Id']})"
    assert ok(client.put(address, json=queue | {"EnforceUniqueReference": True}))["EnforceUniqueReference"]
    assert error(add(client, "high", "Made")) == (409, 1016)
    assert error(client.delete(address))[0] == 409
    for reference in ("dated", "high"):
        item = ok(start(client, "Made"))
        assert item["Reference"] == reference
        ok(finish(client, item, IsSuccessful=True))
    ok(client.delete(address), 204)
    assert error(client.get(address)) == (404, 1002)
    assert error(client.get(f"/QueueItems({item['Id']})")) == (404, 1002)
    [declared] = ok(client.get("/QueueDefinitions?$filter=Name eq 'orders'"))["value"]
    assert error(client.delete(f"/QueueDefinitions({declared['Id']})"))[0] == 409


def test_an_item_sent_back_as_it_was_read_keeps_its_priority_and_its_secret(small_office):
    admin, operator = small_office.client(), odata(small_office, "operator")
    body = {"reference": "a", "priority": "critical", "specific_data": {"iban": "PT50", "n": 1}}
    item_id = ok(admin.post("/queues/cards/items", json=body), 201)["id"]
    read = ok(operator.get(f"/QueueItems({item_id})"))
    changes = {"SpecificContent": read["SpecificContent"] | {"n": 2}, "DeferDate": "2090-01-01T00:00:00Z"}
    ok(operator.put(f"/QueueItems({item_id})", json=read | changes))
    item = ok(admin.get(f"/items/{item_id}"))
    assert (item["priority"], item["specific_data"]) == ("critical", {"iban": "PT50", "n": 2})
    assert item["postpone_until"] == "2090-01-01T00:00:00Z"


def test_review_retry_delete_comments_and_events(office):
    ann, bob = odata(office, name="ann"), odata(office, "operator", name="bob")
    item = ok(start(ann, Reference="a", SpecificContent={"n": 1}))
    ok(finish(ann, item, IsSuccessful=False, ProcessingException={"Type": "BusinessException", "Reason": "no"}))
    comment = ok(ann.post("/QueueItemComments", json={"QueueItemId": item["Id"], "Text": "Called them"}), 201)
    address = f"/QueueItemComments({comment['Id']})"
    assert error(bob.put(address, json={"Text": "mine"}))[0] == error(bob.delete(address))[0] == 403
    ok(ann.put(address, json={"Text": "Called twice"}))

    chosen = {"queueItems": [{"Id": item["Id"], "RowVersion": item["RowVersion"]}, {"Id": 10**17}]}
    for status in ("InReview", "Retried"):
        reply = ok(bob.post("/QueueItems/UiPathODataSvc.SetItemReviewStatus", json=chosen | {"status": status}))
        assert reply["FailedItems"] == [10**17]
    first, second = ok(bob.get(f"/QueueItems({item['Id']})/UiPathODataSvc.GetItemProcessingHistory"))["value"]
    assert ok(bob.get(f"/QueueItems({item['Id']})/UiPathODataSvc.GetItemProcessingHistory()"))["@odata.count"] == 2
    assert (first["ReviewStatus"], second["Status"]) == ("Retried", "New")
    assert ok(bob.post("/QueueItems/UiPathODataSvc.DeleteBulk", json={"queueItems": [{"Id": second["Id"]}]}))["Success"]

    comments = ok(bob.get(f"/QueueItemComments/{HISTORY}CommentsHistory(queueItemId={second['Id']})"))["value"]
    assert [(each["Text"], each["UserName"]) for each in comments] == [("Called twice", "ann")]
    assert ok(bob.get(f"/QueueItemComments?$filter=QueueItemId eq {item['Id']}"))["value"] == comments
    events = ok(bob.get(f"/QueueItemEvents/{HISTORY}EventsHistory(queueItemId={second['Id']})"))["value"]
    assert [(each["Action"], each["Status"], each["UserName"]) for each in events] == [
        ("Create", "New", "ann"),
        ("Status", "InProgress", "ann"),
        ("Status", "Failed", "ann"),
        ("Edit", None, "bob"),
        ("Create", "New", "bob"),
        ("Retry", "Retried", "bob"),
        ("Delete", "Deleted", "bob"),
    ]
    assert ok(bob.get("/QueueItemEvents?$filter=Action eq 'Retry'"))["value"] == [events[5]]
    ok(ann.delete(address), 204)
    assert error(ann.get(address)) == (404, 1002)


def test_nothing_is_committed_once_the_client_may_have_given_up(office, monkeypatch):
    client = odata(office)
    ok(add(client, "a", "loose"), 201)
    monkeypatch.setattr(protocol, "PATIENCE_SECONDS", 0)
    assert error(start(client, "loose"))[0] == error(add(client, "b", "loose"))[0] == 503
    assert references(client) == references(client, filter="Status eq 'New'") == ["a"]


def test_a_failed_commit_is_not_answered_with_a_status_that_clients_repeat(small_office, monkeypatch):
    client, engine, armed = odata(small_office), small_office.workspace.database.engine, []
    attempt = protocol.CommitDeadline.__call__

    def then_arm(self, context):
        armed.append(context.tx.connection)
        return attempt(self, context)

    def lose_the_connection(connection):
        if connection in armed:
            raise exc.OperationalError("COMMIT", None, Exception("connection lost"), connection_invalidated=True)

    monkeypatch.setattr(protocol.CommitDeadline, "__call__", then_arm)
    event.listen(engine, "commit", lose_the_connection)
    try:
        assert error(answer := add(client, "a", "loose"))[0] == 500
    finally:
        event.remove(engine, "commit", lose_the_connection)
    assert "Check whether" in answer.json()["message"]


def test_a_retry_past_a_finished_step_needs_a_choice(office):
    client = odata(office)
    item = ok(add(client, "a", "payroll", SpecificContent={"iban": "x"}), 201)
    office.drain()
    ok(office.client().post(f"/items/{item['Id']}/actions", json={"action": "abandon"}))
    request = {"queueItems": [{"Id": item["Id"]}], "status": "Retried"}

    def retry(**choice):
        return ok(client.post("/QueueItems/UiPathODataSvc.SetItemReviewStatus", json=request | choice))

    refused = retry()
    assert refused["FailedItems"] == [item["Id"]] and "prepare" in refused["Message"]
    assert retry(FinishedSteps="Resume")["Success"]
