"""Requests that Orchestrator's public clients send, and what they expect back."""

import json

from tests.api.server import ok
from tests.api.test_orchestrator import add, error, finish, odata, references, start

LATER = "2090-01-01T00:00:00Z"


def test_empty_content_adds_and_only_null_claims(small_office):
    robot = odata(small_office, "robot")
    waiting = ok(add(robot, "waiting", "loose", RiskSlaDate=LATER, DueDate="9999-12-31T23:59:59.9999999Z"), 201)
    early = robot.post(f"/QueueItems({waiting['Id']})/UiPathODataSvc.SetTransactionProgress", json={"progress": "x"})
    assert early.status_code == 409 and "must be claimed first" in early.json()["message"]
    assert ok(start(robot, "loose", SpecificContent={}))["Id"] != waiting["Id"]
    item = ok(start(robot, "loose", SpecificContent=None))
    assert (item["Id"], item["RiskSlaDate"], item["DueDate"]) == (waiting["Id"], LATER, None)
    assert item["OrganizationUnitFullyQualifiedName"] is None
    ok(finish(robot, item, IsSuccessful=True, Output={"a": 1}, Analytics={"b": 2}))
    item = ok(robot.get(f"/QueueItems({item['Id']})"))
    mirrored = [json.loads(item[f"{name}Data"]) for name in ("Specific", "Output", "Analytics")]
    assert mirrored == [{"DynamicProperties": each} for each in ({}, {"a": 1}, {"b": 2})]


def test_a_due_date_beside_a_failure_is_the_retrys_deadline(office):
    robot = odata(office, "robot")
    for kind in ("Business", "Application"):
        item = ok(start(robot, Reference=kind, SpecificContent={}, RiskSlaDate=LATER))
        exception = {"Type": kind, "Reason": "no"}
        ok(finish(robot, item, ProcessingException=exception, DueDate=LATER, DeferDate="2095-01-01"))
    found = ok(robot.get("/QueueItems"))["value"]
    assert [(each["Status"], each["DueDate"], each["DeferDate"], each["RiskSlaDate"]) for each in found] == [
        ("Failed", LATER, None, LATER),
        ("Retried", None, None, LATER),
        ("New", LATER, LATER, LATER),
    ]


def test_ordinary_odata(office):
    client, every = odata(office), ["Ab-É", "cd", None]
    item = ok(start(client, Reference="Ab-É", SpecificContent={"k": 1}, DueDate="2090-01-01T23:59:59Z"))
    ok(add(client, "cd", RiskSlaDate=LATER), 201)
    ok(add(client, None, "loose"), 201)
    expected = {
        "not (Reference eq 'cd')": ["Ab-É", None],
        "not endswith(Reference,'d') and Reference ne null": ["Ab-É"],
        "endswith(Reference,'xxxxcd')": [],
        "tolower(Reference) eq 'ab-é'": ["Ab-É"],
        "contains(tolower(Reference),'ab')": ["Ab-É"],
        "contains(Reference,'c') eq false": ["Ab-É", None],
        "tolower(QueueDefinition/Name) eq 'loose'": [None],
        "date(DueDate) eq 2090-01-01 and date(DueDate) le 2090-01-01": ["Ab-É"],
        "date(DueDate) gt 2090-01-01 or date(DueDate) lt 2090-01-01": [],
        "Status eq UiPath.Orchestrator.Core.QueueItemStatus'InProgress'": ["Ab-É"],
        "CreationTime gt 0001-01-01T00:00:00Z and CreationTime lt 9999-12-31T23:59:59.9999999Z": every,
        f"RobotId eq {item['Robot']['Id']}": ["Ab-É"],
        "RobotId eq 1": [],
        f"RiskSlaDate eq {LATER}": ["cd"],
        f"endswith(SpecificData,'{item['SpecificData']}')": ["Ab-É"],
    }
    assert {text: references(client, filter=text) for text in expected} == expected
    assert client.get("/QueueItems/$count?$filter=Status eq 'New'").text == "2"
    options = "?$select=Id&$expand=Robot($select=Name),QueueDefinition($select=Id,Name),ReviewerUser"
    expanded = {"Id": item["Id"], "Robot": {"Name": item["Robot"]["Name"]}, "ReviewerUser": None}
    expanded["QueueDefinition"] = {"Id": item["QueueDefinitionId"], "Name": "orders"}
    assert ok(client.get(f"/QueueItems{options}"))["value"][0] == expanded
    assert ok(client.get(f"/QueueItems({item['Id']}){options}")) == expanded
    assert error(client.get("/QueueItems?$expand=Robot($top=1)")) == (400, 1000)


def test_no_form_of_search_tells_a_hidden_value(small_office):
    robot = odata(small_office, "robot")
    ok(add(robot, "PT50-0002", "cards", SpecificContent={"iban": "PT50-0002"}), 201)
    for guess in ("pt50-0002", "xx"):
        has = f"contains(SpecificData,'{guess}')"
        for text in (
            f"not {has}",
            f"{has} eq false",
            f"{has} and not contains(SpecificData,'q')",
            f"tolower(Reference) eq '{guess}'",
        ):
            assert robot.get("/QueueItems/$count", params={"$filter": text}).status_code == 403, text


def test_create_queue_takes_a_generated_schema(small_office):
    client, path = odata(small_office), "/QueueDefinitions/UiPath.Server.Configuration.OData.CreateQueue"
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "$id": "http://example.com/root.json"}
    schema["properties"] = {"n": {"$id": "#/properties/n", "type": "integer"}, "m": {"$id": "m.json"}}
    ok(client.post(path, json={"Name": "made", "SpecificDataJsonSchema": json.dumps(schema)}), 201)
    ok(add(client, "a", "made", SpecificContent={"n": 1}), 201)
    assert error(add(client, "b", "made", SpecificContent={"n": "one"}))[0] == 400
    undeclared = json.dumps({"properties": schema["properties"]})
    ok(client.post(path, json={"Name": "bare", "SpecificDataJsonSchema": undeclared}), 201)
    assert error(add(client, "b", "bare", SpecificContent={"n": "one"}))[0] == 400
    schema |= {"definitions": {"x": {}}, "items": {"$ref": "#/definitions/x"}}
    assert error(client.post(path, json={"Name": "other", "SpecificDataJsonSchema": json.dumps(schema)}))[0] == 400


def test_a_put_of_empty_content_erases_a_finished_item(office):
    robot, operator = odata(office, "robot"), odata(office, "operator")
    item = ok(start(robot, "cards", Reference="pay PT50-0002", SpecificContent={"iban": "PT50-0002", "to": "Planted"}))
    address, empty = f"/QueueItems({item['Id']})", {"SpecificContent": {}}
    assert error(operator.put(address, json=empty))[0] == 409
    ok(finish(robot, item, IsSuccessful=True, Output={"a": "Planted"}, Analytics={"b": "Planted"}, Progress="Planted"))
    assert error(robot.put(address, json=empty))[0] == 403
    erased = ok(operator.put(address, json=empty))
    assert (erased["Status"], erased["SpecificContent"], erased["Reference"]) == ("Successful", {}, "pay •••")
    shown = office.client().get(f"/items/{item['Id']}").text + operator.get("/QueueItemEvents").text
    assert "Planted" not in shown and "PT50" not in shown
    assert error(add(robot, "pay PT50-0002", "cards")) == (409, 1016)

    bare = ok(start(robot, "cards", Reference="bare", SpecificContent={}))
    ok(finish(robot, bare, ProcessingException={"Type": "Business", "Reason": "no"}))
    read = ok(operator.get(address := f"/QueueItems({bare['Id']})"))
    assert ok(operator.put(address, json=read | {"Priority": "Low"}))["ProcessingException"]["Reason"] == "no"


def test_a_null_erases_only_where_a_put_can_mean_nothing_else(small_office):
    client = odata(small_office)
    done, failed = (ok(start(client, "loose", Reference=each, SpecificContent={"a": 1})) for each in ("done", "failed"))
    ok(finish(client, done, IsSuccessful=True))
    ok(finish(client, failed, ProcessingException={"Type": "Business", "Reason": "no"}))

    def put(item, **fields):
        return client.put(f"/QueueItems({item['Id']})", json={"Name": "Loose", "Priority": "Normal"} | fields)

    assert error(put(done))[0] == 409
    assert ok(put(done, SpecificContent=None, Reference="done"))["SpecificContent"] == {}
    for mistake in ({"Priority": "High"}, {"DueDate": LATER}, {"Reference": "other"}, {"Name": "cards"}):
        assert error(put(failed, SpecificContent={}, **mistake))[0] == 400
    changed = ok(put(failed, SpecificContent=None, Priority="High"))
    assert (changed["SpecificContent"], changed["Priority"]) == ({"a": 1}, "High")
    assert ok(put(failed, SpecificContent={}, Priority="High"))["SpecificContent"] == {}


def test_what_is_not_served_says_so(small_office):
    client = small_office.client(prefix="")
    for method, path, status, words in (
        ("GET", "/org/tenant/orchestrator_/odata/Folders", 404, "only the main endpoints"),
        ("GET", "/org/tenant/odata/$metadata", 404, "only the main endpoints"),
        ("PATCH", "/odata/QueueItems(1)", 405, "only the main endpoints"),
        ("POST", "/org/identity_/connect/token", 404, "token create"),
        ("POST", "/api/Account/Authenticate", 404, "token create"),
        ("GET", "/odata/QueueItems?$apply=groupby((Status))", 400, "$apply is not supported"),
    ):
        answer = client.request(method, path)
        assert (error(answer), words in answer.json()["message"]) == ((status, 1000), True)
