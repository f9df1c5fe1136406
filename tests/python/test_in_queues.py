"""Python diagrams on the real runtime: refusals, the record of steps, crashes, versions and forms."""

import json
import threading
from dataclasses import replace

import pytest
from sqlalchemy import event

from maestro_queues.access.principal import MASKED
from maestro_queues.errors import Invalid
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.commands.tasks import ListTasks
from tests.engine.diagrams import boundary, catch, error, flow, gateway, message, node, subprocess, tag
from tests.faults.launcher import until
from tests.python.diagrams import each, operator, process, script, specification, spiff
from tests.runtime.projects import perform, sqlite_only

PYTHON = 'language = "python"\n'
LEDGER = """
from SpiffWorkflow.bpmn.script_engine import PythonScriptEngine, TaskDataEnvironment
ledger = []
script_engine = PythonScriptEngine(TaskDataEnvironment({"ledger": ledger}))
"""


def performer(steps, *parts, **beside):
    return process(
        f"start > {steps} > outcome > set_successful > end",
        gateway("exclusive", "outcome", default="set_successful"),
        flow("outcome", "set_failed", "itemOutcome == 'failure'"),
        flow("outcome", "postpone", "itemOutcome == 'defer'"),
        "set_failed > end",
        "postpone > end",
        *parts,
        **beside,
    )


def ledger_of(maestro):
    return maestro.deployments[0].handlers.script_engine.environment.globals["ledger"]


def test_a_script_refuses_and_only_those_that_compute_run_after_it(project):
    check = script("check", "if queueItem['n'] > 5:\n    itemOutcome, failureReason = 'failure', 'Too dear'")
    total = script("total", "total = queueItem['n'] * 2\nitemOutcome = 'success'")
    pay = script("pay", "ledger.append(total)\nitemOutput = {'paid': total}")
    inner = subprocess("inner", spiff(preScript="ledger.append('pre')"), "start_inner > end_inner")
    maestro = project(performer("check > total > pay > inner", check, total, pay, inner), PYTHON, handlers=LEDGER)
    good, dear = perform(maestro, {"n": 1}), perform(maestro, {"n": 9}, "B")
    assert (good.status, good.output) == ("successful", {"paid": 2})
    assert (dear.status, dear.failure.reason, maestro.skipped(dear)) == ("failed", "Too dear", ["pay"])
    assert maestro.instance(dear).variables["total"] == 18
    assert ledger_of(maestro) == [2, "pre"]


@sqlite_only
def test_a_pre_script_that_refuses_keeps_its_own_task_from_running(project):
    pay = operator("pay", "bank/Pay", scripts={"preScript": "itemOutcome = 'failure'"})
    maestro = project(performer("pay", pay), PYTHON)
    calls = maestro.stub()
    assert (perform(maestro).status, calls) == ("failed", [])


@sqlite_only
def test_a_second_refusal_on_the_branch_of_the_first_is_no_success(project):
    again = script("again", "ledger.append(1)\nitemOutcome = 'failure'")
    diagram = performer(
        "again > gate",
        again,
        gateway("exclusive", "gate", default="outcome"),
        flow("gate", "count", "itemOutcome == 'failure' and 'tried' not in locals()"),
        script("count", "tried = True"),
        "count > again",
    )
    maestro = project(diagram, PYTHON, handlers=LEDGER)
    assert (perform(maestro).status, ledger_of(maestro)) == ("failed", [1, 1])


@pytest.mark.parametrize("position", ["script", "preScript", "postScript"])
@pytest.mark.parametrize(
    ("comment", "payments", "status"),
    [("", 1, "failed"), ("# effect: once", 1, "successful"), ("# effect: idempotent", 2, "successful")],
)
@sqlite_only
def test_a_later_delivery_repeats_a_script_only_as_it_is_declared(project, position, comment, payments, status):
    paying = f"{comment}\nledger.append(1)\nfrom decimal import Decimal\nvoucher = Decimal('1.5')"
    pay = script("pay", paying) if position == "script" else script("pay", "pass", spiff(**{position: paying}))
    diagram = performer("pay > double > confirm", pay, script("double", "itemOutput = {'twice': voucher * 2}"))
    confirm = '@handler("confirm")\ndef confirm(task):\n    return None if task.item.postponements else defer("1m")'
    maestro = project(diagram, PYTHON, handlers=LEDGER + confirm)
    item = perform(maestro)
    maestro.advance(minutes=2)
    maestro.drain()
    item = maestro.item(item)
    assert (item.status, len(ledger_of(maestro))) == (status, payments)
    assert item.output == {"twice": "3.0"} if comment else "# effect: once" in item.failure.reason


def test_no_python_runs_while_its_thread_has_a_transaction(project):
    watching = """
        import threading
        from SpiffWorkflow.bpmn.script_engine import PythonScriptEngine, TaskDataEnvironment
        class Watched(TaskDataEnvironment):
            threads = []
            def _prepare_context(self, context):
                self.threads.append(threading.get_ident())
        script_engine = PythonScriptEngine(Watched())
    """
    steps = script("sum", "x = 1", each(count="1 + 1")), script("act", "import os", spiff(postScript="y = 2"))
    maestro = project(performer("sum > act", *steps), PYTHON, handlers=watching)
    writers = set()
    event.listen(maestro.workspace.database.engine, "begin", lambda *_: writers.add(threading.get_ident()))
    assert perform(maestro).status == "successful"
    threads = maestro.deployments[0].handlers.script_engine.environment.threads
    assert len(threads) == 7 and writers and writers.isdisjoint(threads)


def test_a_worker_that_dies_in_a_script_leaves_its_item_in_doubt(rig):
    paying = f"import time\nwith open({str(rig.folder / 'paid')!r}, 'a') as f:\n    f.write('x')\ndel f\ntime.sleep(99)"
    rig.deploy("pay", language="python")
    after = script("after", "itemOutput = {'voucher': voucher}")
    (rig.folder / "performer.bpmn").write_bytes(performer("pay > after", script("pay", paying), after))
    rig.add("A")
    worker = rig.work()
    until(lambda: (rig.folder / "paid").exists() and (rig.folder / "paid").read_text(), "the payment")
    rig.bury(worker)
    rig.drain()
    assert rig.item("A").in_doubt == "pay"
    rig.run("items", "resolve", rig.item("A").id, "--done", "--result", '{"voucher": 7}')
    rig.drain()
    assert (rig.item("A").output, (rig.folder / "paid").read_text()) == ({"voucher": 7}, "x")


@sqlite_only
@pytest.mark.parametrize("first_line", ["", "import os"])
@pytest.mark.parametrize(
    ("source", "kind_of_failure", "reason"),
    [
        ("from maestro_queues import BusinessError\nraise BusinessError('Blocked')", "business", "Blocked"),
        ("x = {}[1]", "technical", "KeyError: 1"),
        ("raise SystemExit(3)", "technical", "SystemExit: 3"),
        ("rows = zip([1], [2])", "technical", "'rows' holds a value of type zip"),
        ("itemOutcome = 'failed'", "technical", "not one of: success, failure, defer"),
        ("item_outcome = 'failure'", "technical", "Write itemOutcome"),
    ],
)
def test_what_a_script_raises_fails_its_item(project, first_line, source, kind_of_failure, reason):
    item = perform(project(performer("work", script("work", f"{first_line}\n{source}")), PYTHON))
    assert item.failure.type == kind_of_failure and reason in item.failure.reason


@sqlite_only
def test_an_operator_is_tried_again_and_a_broken_post_script_does_not_repeat_it(project):
    scripts = {"preScript": "ledger.append('pre')", "postScript": "ledger.append(posted['id'])\n1 / 0"}
    post = operator("post", "erp/Post", "posted", retries=3, scripts=scripts, body="{'n': queueItem['n']}")
    posting = """
@handler(type="erp/Post")
def post(task):
    ledger.append(task.inputs)
    if len(ledger) < 3:
        raise TechnicalError("Busy")
    return {"id": 7}
"""
    diagram = performer("post", post, boundary("broke", "post", error()), "broke > set_failed")
    maestro = project(diagram, PYTHON, handlers=LEDGER + posting)
    assert "ZeroDivisionError" in perform(maestro, {"n": 1}).failure.reason
    assert ledger_of(maestro) == ["pre", {"body": {"n": 1}}, {"body": {"n": 1}}, 7]


@sqlite_only
def test_rounds_and_branches_keep_their_own_variables_across_waits(project):
    body = subprocess(
        "lines",
        each("rows", "row", "paid", "result"),
        "start_line > take > slow > give > end_line",
        script("take", "mine = row * 2"),
        script("give", "result = mine"),
    )
    diagram = performer(
        "rows > split > lines > join > report",
        "split > other > slow_too > read > join",
        script("rows", "from decimal import Decimal\nrows, mine = [Decimal('0.1'), Decimal('0.2')], 'first'"),
        *(gateway("parallel", name) for name in ("split", "join")),
        body,
        script("other", "mine, rows = 'other', []"),
        script("read", "seen = mine"),
        script(
            "report",
            "itemOutput = {'sum': sum(paid), 'seen': seen, 'mine': mine}",
            specification(["paid", "seen", "mine"]),
        ),
    )
    maestro = project(diagram, PYTHON)
    maestro.stub()
    assert perform(maestro).output == {"sum": "0.6", "seen": "other", "mine": "other"}


@sqlite_only
def test_a_dispatcher_adds_items_and_each_reply_finds_its_own(project):
    add = operator(
        "add", "Orchestrator.CreateQueueItem", None, each(count="2", item="n"),
        queueName="'work'", ItemData="{'Reference': f'R{n}', 'SpecificContent': {'n': n}}",
    )  # fmt: skip
    paths = (
        tag("correlationPropertyRetrievalExpression", tag("messagePath", "n"), messageRef=f"m_{name}")
        for name in ("ask", "reply")
    )
    ask = node("sendTask", "ask", spiff(messagePayload="{'n': queueItem['n']}"), messageRef="m_ask")
    reply = node("receiveTask", "reply", spiff(messageVariable="itemOutput"), messageRef="m_reply")
    diagram = performer("ask > reply", ask, reply, beside=tag("correlationProperty", *paths, id="number"))
    maestro = project(diagram, PYTHON, dispatcher=process("start > add > end", add), feeding=PYTHON)
    maestro.dispatch("load")
    maestro.drain()
    for n in (1, 0):
        assert maestro.send("reply", {"n": n}, correlation=str(n)).outcome == "delivered"
    maestro.drain()
    assert [(item.reference, item.output) for item in maestro.items("work")] == [("R0", {"n": 0}), ("R1", {"n": 1})]


def test_a_form_comes_from_its_file_and_is_pinned_with_the_version(project):
    named = tag("s:properties", tag("s:property", name="formJsonSchemaFilename", value="order.json"))
    ask = node("userTask", "ask", spiff(named, variableName="itemOutput", instructionsForEndUser="= Be {{ kind }}"))
    diagram = performer("wait > ask", catch("wait", message("go")), ask)

    def form(field):
        return {"order.json": json.dumps({"properties": {field: {"type": "integer"}}, "required": [field]})}

    item = perform(project(diagram, PYTHON, files=form("size")))
    maestro = project(diagram, PYTHON, files=form("weight"))
    maestro.send("go")
    maestro.drain()
    assert maestro.tasks()[0].inputs == {"instructions": "= Be {{ kind }}"}
    with pytest.raises(Invalid, match="size"):
        maestro.complete(item)
    maestro.complete(item, size=2)
    maestro.drain()
    assert maestro.item(item).output == {"size": 2}


@sqlite_only
def test_a_stored_python_version_runs_only_while_the_project_says_python(project):
    diagram = performer("ask > work", node("userTask", "ask"), script("work", "itemOutput = {'ran': True}"))
    item = perform(project(diagram, PYTHON))
    for source, settings, status in (
        (None, "", "in_progress"),
        (performer("other", script("other", "")), PYTHON, "successful"),
    ):
        maestro = project(source, settings)
        maestro.stub()
        if maestro.tasks():
            maestro.complete(item)
        maestro.drain()
        assert maestro.item(item).status == status


@sqlite_only
def test_a_sensitive_variable_that_only_a_subprocess_holds_is_hidden(project):
    look_up = script("look_up", "iban = 'qz' + 'hidden7x'")
    shown = tag("s:taskMetadataValues", tag("s:taskMetadataValue", name="note", value="f'{iban} {list(range(9))}'"))
    inner = subprocess(
        "inner", "start_inner > look_up > ask > end_inner", look_up, node("userTask", "ask", spiff(shown))
    )
    maestro = project(performer("inner", inner), PYTHON + 'sensitive = ["iban"]')
    perform(maestro)
    assert maestro.tasks()[0].inputs["note"].startswith("qzhidden7x")
    viewer = replace(Caller.local(maestro.workspace), principal=MASKED)
    shown = ListTasks.parse({}).run(viewer).model_dump_json()
    assert str(list(range(9))) in shown and "qzhidden7x" not in shown
