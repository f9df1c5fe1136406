"""Erasing leaves an item's content in no table, and cannot lead to its work being done again."""

from pathlib import Path
from uuid import uuid4

import pytest
from sqlalchemy import inspect, text

from maestro_queues.api.app import create_app
from maestro_queues.console.mount import mount_console
from maestro_queues.errors import Conflict
from maestro_queues.runtime.effects import keep_late_result
from maestro_queues.worker import commit
from tests.api.server import ok, refusal, serving
from tests.console.visitor import page, sign_in
from tests.engine import diagrams as d
from tests.runtime.projects import (  # noqa: F401
    Signal,
    kept_databases,
    kind,
    own_imports,
    perform,
    project,
    receive,
    sqlite_only,
)

# ruff: noqa: F811

HANDLERS = """
import logging

@handler("pay", once=True)
def pay(task):
    name = task.item.specific_data["name"]
    logging.getLogger(__name__).warning("Paying %s", name)
    task.attach(f"{name}.txt", name.encode())
    return success({"paid": name})

@handler("post", idempotent=True)
def post(task):
    if (name := task.item.specific_data["name"]) != "Kept":
        raise RuntimeError(f"No account for {name}")

@handler("tell", idempotent=True)
def tell(task):
    task.log(f"Read {task.vars['sourceItems']}")
    return {"copy": task.vars["sourceItems"]}

@handler("query", idempotent=True)
def query(task):
    return {"sourceItems": [{"reference": "B", "name": "Planted again"}]}

@handler("give_up", idempotent=True)
def give_up(task):
    raise RuntimeError(f"Tired of {task.vars['sourceItems']}")
"""
REVIEW = d.node(
    "userTask", "review", d.typed("Actions.HITL", inputs={"HitlTaskArguments": {"to": "=vars.queueItem.name"}})
)


SETTINGS = """
pause_after_failures = 1
schema = "schema.json"

[queues.outside]

[[alerts]]
on = ["queue.paused", "item.failed", "task.opened", "dispatch.faulted"]
notify = { file = "no-such-file" }

[dispatchers.code]
diagram = "code.bpmn"
handlers = "handlers.py"
queue = "work"
"""
ASK = d.node("userTask", "ask", d.typed("Actions.HITL", inputs={"HitlTaskArguments": {"rows": "=vars.sourceItems"}}))
FILES = {
    "schema.json": '{"properties": {"name": {"type": "string"}, "n": {"type": "integer"}}}',
    "code.bpmn": d.process("start > query > ask > bulk_add > give_up > end", ASK),
}
FROM_FILE = d.process("start > fetch_source > tell > bulk_add > end")


def places_with(maestro, wanted):
    """Every column of every table that the database itself lists, and the attachments' store."""
    maestro.workspace.attachments.sweep_all()
    files = [each for each in Path(maestro.workspace._attachments_location).rglob("*") if each.is_file()]
    places = {"files" for file in files if wanted.encode() in file.read_bytes()}
    with maestro.workspace.database.engine.connect() as connection:
        for table in inspect(connection).get_table_names():
            for row in connection.execute(text(f'SELECT * FROM "{table}"')).mappings():
                places |= {f"{table}.{column}" for column, value in row.items() if wanted in repr(value)}
    return places


def dispatched(maestro, rows):
    (maestro.workspace.project.root / "rows.csv").write_text(rows, "cp1252")
    return maestro.dispatch("load")


def test_no_column_and_no_file_keeps_a_planted_value(project):
    maestro = project(
        d.process("start > pay > review > post > set_successful > end", REVIEW),
        SETTINGS,
        handlers=HANDLERS,
        dispatcher=FROM_FILE,
        feeding='source = "rows.csv"\nsettle = "0s"',
        files=FILES | {"rows.csv": ""},
    )
    app = create_app(maestro.workspace)
    mount_console(app, maestro.workspace)
    with serving(maestro.workspace, app) as site:
        api, odata = site.client(), site.client(prefix="/odata")

        def once(address, client=api, method="POST", **content):
            """Returns a way to send the request again."""
            headers = {"Idempotency-Key": uuid4().hex}
            assert (answer := client.request(method, address, headers=headers, **content)).is_success, answer.text
            return lambda: client.request(method, address, headers=headers, **content)

        # Its row is rejected, added, skipped as a duplicate, and rejected for differing from the item.
        dispatched(maestro, "reference,name,n\nB,Ana Plantedé,Planted too\nZ,Stays,bad\n")
        dispatch = dispatched(maestro, "reference,name,n\nA,Kept,1\nB,Planted,2\n")
        again = dispatched(maestro, "reference,name,n\nB,Planted,2\nA,Kept,1\n")
        once("/queues/work/uploads", files={"file": ("rows.csv", b"reference,name,n\nB,x,Planted\nB,Planted\n")})
        maestro.dispatch("code")
        maestro.complete(maestro.tasks()[0], note="Planted is fine")
        kept, item = maestro.items("work")
        once(f"/QueueItems({item.id})", odata, "PUT", json={"SpecificContent": {"name": "Planted", "n": 3}})
        maestro.drain()
        for task in maestro.tasks():
            once(
                "/tasks/complete",
                json={"task_ids": [task.id], "answers": {"note": task.item_id == item.id and "Planted"}},
            )
            maestro.drain()
        once(f"/items/{item.id}/comments", json={"text": "Called Planted"})
        comment_on_other = once(f"/items/{kept.id}/comments", json={"text": "Stays"})
        mending = {"action": "retry", "finished_steps": "resume", "set": {"n": "Planted"}}
        once("/queues/work/actions", json={"filter": {"id": [kept.id, item.id]}, "do": mending})
        maestro.send("paid", {"by": "Planted"}, correlation="B")
        maestro.send("paid", {"by": "Stays"}, correlation="Z")
        maestro.act(item, "retry", finished_steps="resume")
        with pytest.raises(Conflict, match="is new"):
            maestro.act(item, "erase")
        maestro.act(item, "abandon", reason="Planted has left")

        add_again = once("/queues/outside/items", json={"reference": "C", "specific_data": {"name": "Planted"}})
        once("/queues/outside/items", json={"reference": "D"})
        failed, silent = (ok(api.post("/queues/outside/claim")) for _ in "CD")
        once(f"/items/{failed['item']['id']}/fail", json={"token": failed["token"], "reason": "Planted is away"})
        ok(api.post("/queues/outside/references/release", json={"reference": "C", "reason": "Planted asked"}))
        outside = maestro.items("outside")
        maestro.act(outside[1], "abandon")

        def report_late(name):
            late = {"token": silent["token"], "output": {"name": name}}
            assert api.post(f"/items/{outside[1].id}/succeed", json=late).status_code == 409

        report_late("Planted")
        maestro.act(outside[1], "resolve", done=False, no_retry=True)
        assert places_with(maestro, "Planted") >= {
            *("items.failure_reason", "items.failure_detail", "events.message", "events.sentence", "events.data"),
            *("instances.variables", "instances.fault", "item_steps.result", "comments.text", "messages.payload"),
            *("closed_tasks.details", "closed_tasks.result", "attachments.file_name", "files", "receipts.reply"),
            *("source_rows.content", "dispatch_rows.reason", "dispatches.error", "queues.paused_reason"),
            *("alerts.reason", "dispatches.warnings"),
        }

        erased, *_ = (maestro.act(each, "erase") for each in (item, *outside))
        report_late("Planted later")
        assert places_with(maestro, "Planted") == set()
        assert {"source_rows.content", "messages.payload", "receipts.reply"} <= places_with(maestro, "Stays")
        assert {"files", "source_rows.content"} <= places_with(maestro, "Kept")
        assert refusal(add_again()) == (409, "reply_erased") and comment_on_other().status_code == 201
        assert len(maestro.items("outside")) == 2

        retry = {"action": "retry", "finished_steps": "repeat"}
        for mended in ({}, {"payload": {"name": "Kept"}}, {"set": {"name": "Kept"}}):
            assert refusal(api.post(f"/items/{erased.id}/actions", json=retry | mended)) == (409, "erased")
        preview = ok(api.post("/queues/outside/actions/preview", json={"filter": {"status": "failed"}, "do": retry}))
        assert (preview["matches"], preview["eligible"]) == (1, 0)
        browser = site.client(None, prefix="")
        sign_in(browser, site.token())
        offered = page(browser.get(f"/items/{erased.id}")).xpath("//div[@id='heading']//a/text()")
        assert "Delete…" in offered and not [each for each in offered if "retry" in each.lower()]

    assert (erased.status, erased.reference, erased.specific_data) == ("abandoned", "B", {})
    rows = [[(row["name"], row["status"]) for row in maestro.results(each)] for each in (dispatch, again)]
    assert rows == [[("Kept", "successful"), ("", "abandoned")], [("", "duplicate"), ("Kept", "duplicate")]]
    assert maestro.history(item)[-1].kind == "erased" and "pay" in maestro.instances_of(item)[0].path
    with pytest.raises(Conflict, match="reference"):
        maestro.add("work", {"name": "Kept"}, reference="B")


@sqlite_only
@pytest.mark.parametrize(
    "rows",
    [
        "supplier,number,name\nacme,71,Planted\nacme,7,Stays\nother,71,Stays\n",
        '{"supplier": "acme", "number": 71, "name": "Planted"}\n{"supplier": "acme", "number": 7, "name": "Stays"}\n',
    ],
    ids=["table", "json"],
)
def test_a_duplicates_row_is_found_by_the_fields_that_its_reference_is_made_of(project, rows):
    name = "rows.jsonl" if rows.startswith("{") else "rows.csv"
    feeding = f'source = "{name}"\nsettle = "0s"\ncolumns.reference = "{{supplier}}/{{number}}"'
    maestro = project(dispatcher=FROM_FILE, feeding=feeding, handlers=HANDLERS, files={name: rows})
    item = maestro.add("work", {"supplier": "acme", "number": 71}, reference="acme/71")
    assert len(maestro.dispatch("load").report.rejected) == 1
    maestro.act(item, "abandon")
    maestro.act(item, "erase")
    assert places_with(maestro, "Planted") == set() and "source_rows.content" in places_with(maestro, "Stays")


@sqlite_only
def test_a_message_goes_with_the_item_that_waited_for_it_unless_another_needs_it(project):
    maestro = project(
        d.process(
            "start > hear > set_successful",
            d.catch("hear", d.message("paid"), receive("paid", "=vars.queueItem.order")),
        )
    )
    items = [maestro.add("work", {"order": order}, reference=str(n)) for n, order in enumerate(("o-1", "o-2"))]
    maestro.drain()
    for item in items:
        maestro.act(item, "abandon")
    maestro.add("work", {"order": "o-2"}, reference="next")
    maestro.send("paid", "Planted", correlation="o-1")
    maestro.send("paid", "Stays", correlation="o-2")
    for item in items:
        maestro.act(item, "erase")
    assert (places_with(maestro, "Planted"), places_with(maestro, "Stays")) == (set(), {"messages.payload"})


def test_a_step_that_outlasts_the_erasure_stores_nothing(project, monkeypatch):
    maestro = project(d.process("start > pay > set_successful"), "concurrency = 2")
    item, heard, refused = maestro.add("work", {"name": "Planted"}, reference="A"), Signal(), Signal()
    maestro.add("work", reference="keeps the worker going")
    monkeypatch.setattr(commit, "keep_late_result", lambda *given: keep_late_result(*given) or heard.set())

    def pay(task):
        if task.item.id != item.id:
            return heard.must_come()
        maestro.act(item, "abandon")
        maestro.act(item, "resolve", done=False, no_retry=True)
        maestro.act(item, "erase")
        task.log("Planted")
        with pytest.raises(Conflict, match="has been erased"):
            task.attach("note.txt", b"Planted")
        refused.set()
        return {"paid": "Planted"}

    maestro.replace("pay", pay)
    maestro.drain()
    assert heard.is_set() and refused.is_set() and places_with(maestro, "Planted") == set()


def test_content_stays_while_an_instance_or_a_doubt_needs_it(project):
    maestro = project(d.process("start > per_item_action > set_successful > review > end", REVIEW))
    maestro.replace("per_item_action", lambda task: None)
    marked = perform(maestro, {"name": "A"})
    with pytest.raises(Conflict, match="still holds"):
        maestro.act(marked, "erase")
    cut_off = maestro.add("work", {"name": "B"}, reference="B")
    maestro.replace("per_item_action", lambda task: maestro.act(cut_off, "abandon") and None)
    maestro.drain()
    with pytest.raises(Conflict, match="in doubt"):
        maestro.act(cut_off, "erase")
    assert [each.specific_data for each in maestro.items("work")] == [{"name": "A"}, {"name": "B"}]
