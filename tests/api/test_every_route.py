"""Walks the application's own list of routes, so that one added later is checked without being named here."""

import re
from dataclasses import dataclass

import pytest
from fastapi import APIRouter
from fastapi.routing import iter_route_contexts
from sqlalchemy import select

from maestro_queues.access.principal import MASKED
from maestro_queues.api.guard import GuardedRoute
from maestro_queues.api.reference import sample
from maestro_queues.console.mount import mount_console
from maestro_queues.operations.comments import add_comment
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.sample_first import start_sample_retry
from maestro_queues.queues.queue import get_queue
from tests.api.office import office_served
from tests.api.server import ok
from tests.console.visitor import csrf, sign_in
from tests.schema import whole_schema

MARKER = "only-in-payroll"
SECRET = "PT50000201231234567890154"
READERS = ("viewer", "robot", "operator", "admin")
ROLES = (*READERS, "approver")

FORM = {"queue": "payroll", "dispatcher": "load-payroll", "action": "retry", "text": "x", "comment": "x"}

OPEN = r"/healthz|/sign-in.*|/sign-out|/static/.*|/docs|/api/v1/docs|/openapi\.json"
# The first match decides. Any other GET is for readers, and any other change for operators and admins.
POLICY = {
    r"\w+ .*/(tokens|people).*|\w+ .*/purge|GET /api/.*/deletion": {"admin"},
    r"(POST|PUT|DELETE) (/api/v1/queues(/{queue})?|/odata/QueueDefinitions.*)": {"admin"},
    r"POST /api/v1/(queues/{queue}/claim|items/{item_id}/(heartbeat|progress|succeed|fail|postpone|detach))": {
        "robot",
        "admin",
    },
    r"POST /api/v1/(queues/{queue}/claims|marks|heartbeats)": {"robot", "admin"},
    r"POST /odata/.*Transaction.*": {"robot", "admin"},
    r"POST /api/v1/(queues/{queue}/(items|items/bulk|uploads)|dispatchers/.*/start|messages)": {
        "robot",
        "operator",
        "admin",
    },
    r"POST /api/v1/.*/attachments": {"robot", "operator", "admin"},
    r"POST (/odata/.*AddQueueItems?|/upload|/dispatches)": {"robot", "operator", "admin"},
    r"\w+ /messages": {"robot", "operator", "admin"},
    r"POST /api/v1/lint": set(READERS),
    r"POST .*/(reassign|alerts/test)": {"admin"},
    r"GET (/api/v1)?/(me|tasks|tasks/{task_id}(/attachments.*)?)": set(ROLES),
    r"POST (/api/v1)?/tasks.*": {"approver", "operator", "admin"},
}


@dataclass(frozen=True)
class Route:
    method: str
    path: str

    @property
    def is_api(self):
        return self.path.startswith(("/api/", "/odata/", "/metrics"))

    @property
    def roles(self):
        usual = set(READERS) if self.method == "GET" else {"operator", "admin"}
        return next(
            (roles for rule, roles in POLICY.items() if re.fullmatch(rule, f"{self.method} {self.path}")), usual
        )


def routes_of(routes, prefix=""):
    for context in iter_route_contexts(routes):
        path = prefix + re.sub(r":\w+}", "}", context.path)
        if inner := getattr(context.original_route, "routes", None):
            yield from routes_of(inner, path)
        elif context.methods is None:
            yield Route("GET", f"{path}/anything")
        else:
            yield from (Route(method, path) for method in sorted(context.methods - {"HEAD"}))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The payroll queue has one of everything, and the orders queue an item."""
    with office_served(tmp_path_factory.mktemp("site"), extend=mount_console) as served:
        admin = served.client()
        ok(admin.post("/queues/orders/items", json={"reference": "mine"}), 201)
        rows = [{"reference": f"{MARKER}-{n}", "iban": SECRET, "note": MARKER} for n in range(2)]
        started = ok(admin.post("/dispatchers/load-payroll/start", json={"inputs": {"sourceItems": rows}}), 202)
        held = ok(
            admin.post("/queues/payroll/items", json={"reference": MARKER, "specific_data": {"iban": SECRET}}), 201
        )
        token = ok(admin.post("/queues/payroll/claim"))["token"]
        ok(admin.post(f"/items/{held['id']}/progress", json={"token": token, "progress": f"Paying {SECRET}"}))
        ok(admin.post(f"/items/{held['id']}/fail", json={"token": token, "reason": f"{MARKER}: {SECRET} is closed"}))
        served.drain()
        task = ok(admin.get("/tasks"))["tasks"][0]
        file = ok(admin.post(f"/items/{held['id']}/attachments", files={"file": (MARKER, MARKER.encode())}), 201)
        with served.workspace.database.write() as tx:
            queue = get_queue(tx, "payroll")
            comment = add_comment(tx, task["item_id"], f"{MARKER}, {SECRET}")
        retry = start_sample_retry(served.workspace.database, queue, ItemFilter(), reader=MASKED, sample=1)
        served.theirs = {
            "queue": ["payroll"],
            "queue_id": [queue.id],
            "item_id": [task["item_id"], held["id"]],
            "instance_id": [task["instance_id"], started["instance_id"]],
            "task_id": [task["id"]],
            "dispatch_id": [started["dispatch_id"]],
            "dispatcher": ["load-payroll"],
            "comment_id": [comment.id],
            "attachment_id": [file["id"]],
            "sample_retry_id": [retry.id],
            "retry_id": [retry.id],
        }
        served.routes = [route for route in routes_of(served.app.routes) if not re.fullmatch(OPEN, route.path)]
        yield served


def visitor(site, role, queues=None):
    """Asks for a route, with a bearer token or through the console's sign-in, as that route expects."""
    api, browser = site.client(role, queues, prefix=""), site.client(None, prefix="")
    if role:
        sign_in(browser, api.headers["authorization"].removeprefix("Bearer "))
    forgery_guard = csrf(browser, "/tasks" if role else "/sign-in")

    def ask(route, path, query=None):
        if route.is_api:
            return api.request(route.method, path, params=query, **content_for(site, route))
        form = None if route.method == "GET" else FORM | {"csrf": forgery_guard}
        query = (query or {}) | ({"action": "retry"} if path.endswith("/actions") else {})
        return browser.request(route.method, path, params=query, data=form)

    return ask


def content_for(site, route):
    """A well-formed request that points at the payroll queue wherever it can."""
    item_id = site.theirs["item_id"][1]
    if route.method == "GET":
        return {}
    if route.path.startswith("/odata/"):
        named = {"Name": "payroll", "Reference": "new"}
        fields = {"itemData": named, "transactionData": named, "transactionResult": {"IsSuccessful": True}, **named}
        fields |= {"queueName": "payroll", "commitType": "AllOrNothing", "queueItems": [{"Id": item_id}]}
        return {"json": fields | {"progress": "x", "status": "Verified", "QueueItemId": item_id, "Text": "x"}}
    document = site.app.openapi()
    content = document["paths"][route.path][route.method.lower()].get("requestBody", {}).get("content", {})
    if "application/json" in content:
        return {"json": sample(content["application/json"]["schema"], document["components"]["schemas"])}
    return {"files": {"file": ("a.csv", b"reference\nnew\n")}} if "multipart/form-data" in content else {}


def paths_of(route, values):
    names = re.findall(r"{(\w+)}", route.path)
    assert set(names) <= {*values, "name", "type"}, f"Give the site something for {route.path} to name."
    fill = [{name: values.get(name, ["nothing"])[turn] for name in names} for turn in (0, -1)]
    return sorted({route.path.format(**each) for each in fill})


def stored(site):
    with site.workspace.database.read() as tx:
        tables = [table for table in whole_schema().sorted_tables if "queue_id" in table.c or table.name == "queues"]
        return {table.name: tx.execute(select(table)).all() for table in tables}


def test_the_walk_sees_all_three_faces(site):
    paths = {route.path for route in site.routes}
    assert {"/api/v1/queues/{queue}/claim", "/odata/QueueItems", "/metrics", "/"} <= paths


def test_nothing_else_answers_without_a_token(site):
    ask, before = visitor(site, None), stored(site)
    for route in site.routes:
        for path in paths_of(route, site.theirs):
            answer = ask(route, path)
            sent_to_sign_in = not route.is_api and answer.headers.get("location", "").startswith("/sign-in")
            assert answer.status_code in ((401,) if route.is_api else (401, 403)) or sent_to_sign_in, route
            assert MARKER not in answer.text
    assert stored(site) == before


@pytest.mark.parametrize("role", ROLES)
def test_a_role_is_refused_what_is_not_its_own(site, role):
    ask, before = visitor(site, role), stored(site)
    for route in site.routes:
        if role not in route.roles:
            for path in paths_of(route, site.theirs):
                answer = ask(route, path)
                sent_to_inbox = path == "/" and answer.headers.get("location") == "/tasks"
                assert answer.status_code == 403 or sent_to_inbox, route
        elif route.is_api and route.method == "GET":
            expected = (409,) if route.path.endswith("/deletion") else (200, 404)
            if route.path == "/api/v1/items/{item_id}/attachments/{attachment_id}" and role != "admin":
                # The queue has sensitive fields.
                expected = (403,)
            assert ask(route, paths_of(route, site.theirs)[0]).status_code in expected, route
    assert stored(site) == before
    described = [(route, site.app.openapi()["paths"].get(route.path)) for route in site.routes]
    for route, methods in described:
        assert methods is None or set(methods[route.method.lower()]["x-roles"]) == route.roles, route


def test_a_limited_token_neither_sees_nor_changes_another_queue(site):
    ask, before = visitor(site, "admin", ["orders"]), stored(site)
    for route in site.routes:
        names_theirs = set(re.findall(r"{(\w+)}", route.path)) & set(site.theirs)
        for path in paths_of(route, site.theirs):
            for query in (None, {"queue": "payroll"}, {"item_id": site.theirs["item_id"][0]}):
                answer = ask(route, path, query)
                assert MARKER not in answer.text, route
                if query is None and names_theirs:
                    assert answer.status_code in (403, 404), (route, answer.text[:300])
                elif query is None and route.method == "GET":
                    assert "payroll" not in answer.text, route
    assert stored(site) == before


def test_no_route_of_ours_passes_over_what_it_does_not_read(site):
    admin, before = site.client(prefix=""), stored(site)
    for route in site.routes:
        if not route.is_api or route.path.startswith("/odata/"):
            continue
        path, content = paths_of(route, site.theirs)[0], content_for(site, route)
        requests = [content | {"params": {"dryrun": "true"}}]
        if "files" in content:
            requests.append(content | {"data": {"dryrun": "true"}})
        elif not route.path.endswith("/lint"):
            requests.append({"json": (content.get("json") or {}) | {"dryrun": True}})
        for request in requests:
            assert "'dryrun'" in ok(admin.request(route.method, path, **request), 422)["error"]["message"], route
    assert stored(site) == before


def test_every_object_in_a_body_refuses_unknown_fields(site):
    document, seen = site.app.openapi(), set()

    def walk(part):
        if isinstance(part, dict):
            if (name := part.get("$ref", "").rpartition("/")[2]) and name not in seen:
                seen.add(name)
                schema = document["components"]["schemas"][name]
                assert "properties" not in schema or schema.get("additionalProperties") is False, name
                walk(schema)
            part = list(part.values())
        for inner in part if isinstance(part, list) else ():
            walk(inner)

    for methods in document["paths"].values():
        walk([each.get("requestBody", {}).get("content", {}).get("application/json") for each in methods.values()])
    assert len(seen) > 30


FILE = ("file", ("a.csv", b"reference\nnew\n"))


@pytest.mark.parametrize(
    ("address", "content", "message"),
    [
        (
            "POST /queues/orders/uploads",
            {"files": [FILE], "data": {"dry_run": "true"}},
            "query, as in ?dry_run=",
        ),
        ("POST /queues/orders/uploads", {"files": [FILE], "data": {"dry-run": "true"}}, "Did you mean 'dry_run'?"),
        ("POST /queues/orders/uploads?dry_run=true&dry_run=false", {"files": [FILE]}, "dry_run: It takes one"),
        ("POST /queues/orders/uploads", {"files": [FILE, FILE]}, "file: It takes one value"),
        ("POST /queues/orders/attachments?name=b.csv", {"files": [FILE]}, "Send it in the form."),
        ("POST /queues/orders/claim?reference=other", {}, "Send it in the JSON body."),
        ("POST /queues/orders/purge?items=0", {}, "Send it in the JSON body."),
        ("DELETE /queues/orders", {"json": {"items": 0}}, "Send it in the query"),
        ("DELETE /queues/orders", {"data": {"items": 0}}, "takes no body. Its fields go in the query: items."),
        ("GET /queues/orders/items", {"json": {"status": "failed"}}, "Send it in the query"),
        ("GET /queues/orders/items?queue=payroll", {}, "Send it in the path."),
    ],
)
def test_a_field_in_the_wrong_place_is_refused_with_the_right_one(site, address, content, message):
    admin, before = site.client(), stored(site)
    assert message in ok(admin.request(*address.split(), **content), 422)["error"]["message"]
    assert stored(site) == before


def test_an_empty_body_and_a_repeated_list_are_still_taken(site):
    admin = site.client()
    for body in (b"", b"{}", b"null", b"{ }"):
        ok(admin.post("/dispatchers/load-payroll/resume", content=body))
    files = {"file": ("a.csv", b"reference,a,b\nnew,1,2\n")}
    ok(admin.post("/queues/orders/uploads?dry_run=true&ignore_column=a&ignore_column=b", files=files))


def test_a_route_that_names_no_right_cannot_be_made():
    with pytest.raises(TypeError, match="must take one Reader"):
        APIRouter(route_class=GuardedRoute).get("/open")(lambda: None)
