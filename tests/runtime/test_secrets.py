"""A secret reaches the system that it is for, and nothing that is stored or shown."""

import base64
import json
import logging
from pathlib import Path
from urllib.parse import parse_qs, quote

import pytest

from maestro_queues import success
from maestro_queues.project.secrets import MissingSecret
from maestro_queues.runtime.deployment import CannotDeploy
from maestro_queues.store.columns import metadata
from maestro_queues.testing.staging import stage
from maestro_queues.testing.trial import Trial
from maestro_queues.worker.execution import Finished
from maestro_queues.worker.owned import OwnedInstances
from maestro_queues.worker.worker import Worker
from tests.engine import diagrams as d
from tests.runtime.projects import Signal, net, perform, sqlite_only
from tests.runtime.test_http import JSON, server  # noqa: F401

VALUE = 'Zq7vault/p@ss "x"'
TOP = 'bindings.password = { env = "ERP_PASSWORD" }'
LEAKY = """
import logging, pathlib, subprocess

@handler("per_item_action", once=True, isolated={isolated})
def act(task):
    password = task.bindings["password"]
    pathlib.Path(__file__).with_name("seen").write_text(password)
    print("printed", password)
    task.log(f"logged {{password}}")
    task.progress(password)
    task.attach("request.txt", f"\\xe9 sent {{password}}".encode("cp1252"))
    task.attach("scan.bin", b"\\0kept")
    if {isolated}:
        subprocess.run(["echo", "started", password])
    try:
        raise ValueError(password)
    except ValueError:
        logging.getLogger("library").exception("refused %r", password)
        if task.item.reference == "raises":
            raise
    if task.item.reference == "refuses":
        return failure(password, detail="x" * 99_990 + password)
    return success({{password: [password]}}) | {{"kept": password}}
"""


@pytest.fixture(autouse=True)
def _password(monkeypatch):
    monkeypatch.setenv("ERP_PASSWORD", VALUE)


def everything_stored(maestro):
    with maestro.workspace.database.read() as tx:
        return repr([tuple(row) for table in metadata.sorted_tables for row in tx.execute(table.select())])


def calling(*children, **context):
    rows = d.typed("Intsvc.HttpExecution", context=context, outputs={"itemOutput": "=result.body"})
    return d.process("start > call > set_successful", d.node("sendTask", "call", rows, *children))


@pytest.mark.parametrize(("kind", "isolated"), [("sqlite", True), ("postgresql", False)])
def test_a_handler_gets_the_value_and_cannot_leak_it_by_accident(project, isolated, tmp_path, capfd, caplog):
    maestro = project(top=TOP, handlers=LEAKY.format(isolated=isolated))
    with caplog.at_level(logging.INFO):
        returned, raised, refused = (perform(maestro, reference=each) for each in ("returns", "raises", "refuses"))
    assert (tmp_path / "seen").read_text() == VALUE
    assert returned.output == {"[secret]": ["[secret]"]}
    assert "held a secret's value" in maestro.logs(returned)[-1].message
    assert (raised.failure.reason, refused.failure.reason) == ("ValueError: [secret]", "[secret]")
    shown = "".join(capfd.readouterr())
    assert "printed [secret]" in shown
    assert ("started [secret]" in shown) is isolated
    assert "Zq7" not in everything_stored(maestro) + shown + caplog.text
    files = {file.read_bytes() for file in Path(maestro.workspace._attachments_location).glob("*/*")}
    assert files == {b"\xe9 sent [secret]", b"\0kept"}
    assert sum("request.txt held a secret's value" in line.message for line in maestro.logs(returned)) == 1


@sqlite_only
@pytest.mark.parametrize(("password", "stored"), [("hunter", "[secret]"), ("amount", "amount"), ("report", "report")])
def test_a_short_one_stays_a_key_only_where_the_field_is_known(project, monkeypatch, password, stored):
    monkeypatch.setenv("ERP_PASSWORD", password)
    maestro = project(d.process("start > report > set_successful"), top=TOP)
    maestro.replace("report", lambda task: success({task.bindings["password"]: 1}))
    assert perform(maestro, {"amount": 5}).output == {stored: 1}


def test_an_open_request_is_stored_without_it_and_sent_with_todays_value(project, server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("HOOK", f"{server.base}/Zq7hook")
    diagram = calling(
        url='=bindings.erp.hook + "/" + vars.queueItem.id',
        headers={"Authorization": '=js:"Bearer " + bindings.password.toUpperCase()', "Key": "=js:Math.random()"},
        parameters={"key": "=bindings.password"},
        body={"note": "=vars.queueItem.note", "list": ["=jsonString:=", "=bindings.password"]},
    )
    maestro = project(diagram, top=TOP + '\nbindings.erp.hook = { env = "HOOK" }')
    item = maestro.add("work", {"id": "a/b", "note": "[secret] =bindings.password"}, reference="A")
    worker, during = Worker(maestro.workspace, maestro.deployments), {}

    def interrupted(task):
        during.update(stored=everything_stored(maestro), key=task.inputs["headers"]["Key"])
        worker.stop(maestro.now - maestro.now)
        while not task.cancelled:
            server.closing.wait(0.01)

    maestro.replace("call", interrupted)
    worker.run(drain=True)
    assert "withheld" in during["stored"]
    assert "zq7" not in during["stored"].lower()

    monkeypatch.setenv("ERP_PASSWORD", "Zq7rotated")
    server.reply = (200, JSON, [b'{"echo": "Zq7rotated"}'])
    maestro = project(diagram, top=TOP + '\nbindings.erp.hook = { env = "HOOK" }')
    maestro.drain()
    [seen] = server.seen
    assert (seen.url.path, parse_qs(seen.url.query)) == ("/Zq7hook/a%2Fb", {"key": ["Zq7rotated"]})
    assert (seen.headers["Authorization"], seen.headers["Key"]) == ("Bearer ZQ7ROTATED", during["key"])
    assert json.loads(seen.body) == {"note": "[secret] =bindings.password", "list": ["=", "Zq7rotated"]}
    assert maestro.item(item).output == {"echo": "[secret]"}
    assert "zq7" not in everything_stored(maestro).lower()


@sqlite_only
def test_a_refusal_that_quotes_the_request_is_stored_without_it(project, server):  # noqa: F811
    basic = base64.b64encode(f"robot:{VALUE}".encode()).decode()
    server.reply = (401, {"Location": f"/?p={quote(VALUE)}"}, [f"Bad: {basic}".encode()])
    caught = d.boundary("caught", "call", d.error()), "caught > set_failed"
    rows = d.typed("Intsvc.HttpExecution", context={"url": server.base, "parameters": {"p": "=bindings.password"}})
    maestro = project(d.process("start > call > set_successful", d.node("sendTask", "call", rows), *caught), top=TOP)
    assert "401" in perform(maestro).failure.reason
    assert not [each for each in ("Zq7", basic[10:20]) if each in everything_stored(maestro)]


@sqlite_only
@pytest.mark.parametrize(
    ("header", "reason"), [("=js:JSON.parse(bindings.password)", "not shown"), ('=bindings.password + "\\n"', "line")]
)
def test_a_request_that_cannot_be_built_fails_without_quoting_it(project, server, header, reason):  # noqa: F811
    maestro = project(calling(url=server.base, method="POST", headers={"A": header}), top=TOP)
    item = perform(maestro)
    assert reason in item.failure.reason
    assert (server.seen, item.in_doubt) == ([], None)
    assert "Zq7" not in everything_stored(maestro)


@sqlite_only
def test_a_handlers_inputs_may_use_it_and_a_late_result_is_kept_without_it(project, monkeypatch):
    handlers = """
    import time

    @handler("post", timeout=0.05)
    def post(task):
        while not task.cancelled:
            time.sleep(0.01)
        return {"late": task.inputs["key"], "length": len(task.inputs["key"])}
    """
    ended, receive = Signal(), OwnedInstances.receive

    def watch(owned, event):
        receive(owned, event)
        if isinstance(event, Finished):
            ended.set()

    monkeypatch.setattr(OwnedInstances, "receive", watch)
    parts = d.job("post", inputs={"key": "=bindings.password"}), d.boundary("caught", "post", d.error())
    diagram = d.process("start > post > set_successful", "caught > after > set_failed", *parts)
    maestro = project(diagram, top=TOP, handlers=handlers)
    maestro.replace("after", lambda task: ended.must_come())
    perform(maestro)
    stored = everything_stored(maestro).replace("\\", "").replace(" ", "")
    assert f'"late":"[secret]","length":{len(VALUE)}' in stored
    assert "Zq7" not in stored


@sqlite_only
def test_a_worker_names_every_missing_secret_and_touches_no_item(project, monkeypatch):
    monkeypatch.setenv("ERP_PASSWORD", "")
    maestro = project(top=TOP + '\nbindings.key = { file = "no.key" }', handlers=LEAKY.format(isolated=False))
    with pytest.raises(MissingSecret, match=r"(?s)'password'.*ERP_PASSWORD is empty.*'key'.*no\.key"):
        perform(maestro)
    assert [item.status for item in maestro.items("work")] == ["new"]


@sqlite_only
@pytest.mark.parametrize(
    "step",
    [
        d.script("step", "return bindings.password"),
        d.script("step", "return JSON.stringify(bindings)"),
        d.job("step", inputs={"a": "=bindings.password"}, outputs={"copy": "=bindings.password"}),
    ],
    ids=["script", "all", "output"],
)
def test_a_diagram_that_would_store_one_is_refused(project, step):
    with pytest.raises(CannotDeploy, match=r"'step' reads .* where its value could be stored"):
        project(d.process("start > step > set_successful", step), top=TOP).drain()


@sqlite_only
def test_a_trial_that_stubs_every_step_needs_no_secret(project, monkeypatch, tmp_path):
    monkeypatch.delenv("ERP_PASSWORD")
    project(calling(url="=bindings.password"), top=TOP)
    result = Trial(stage(tmp_path / "performer.bpmn"), stub=True).run({}, {})
    assert (result.stubbed, result.item.status) == (["call"], "successful")


def test_environments_and_try_on_the_command_line(cli, tmp_path):
    (tmp_path / "performer.bpmn").write_bytes(d.performer(net()))
    (tmp_path / "handlers.py").write_text("from maestro_queues import *\n" + LEAKY.format(isolated=False))
    queue = '[queues.q]\nperformer = "performer.bpmn"\nhandlers = "handlers.py"\n'
    (tmp_path / "maestro.toml").write_text(f"{queue}[env.staging]\n{TOP}\n[env.live]")
    tried = cli("try", "performer.bpmn", "--env", "staging", "--json", cwd=tmp_path)
    assert tried.returncode == 0, tried.stderr
    assert json.loads(tried.stdout)["variables"]["kept"] == "[secret]"
    assert "Zq7" not in tried.stdout + tried.stderr
    shared = ("--database", f"sqlite:///{tmp_path.parent / tmp_path.name}.db")
    assert cli("add", "q", "-", "--env", "live", *shared, input="reference\nA\n", cwd=tmp_path).returncode == 0
    refused = cli("work", "--drain", "--env", "staging", *shared, cwd=tmp_path)
    assert (refused.returncode, "belongs to the project" in refused.stderr) == (2, True)
