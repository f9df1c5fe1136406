import json
import re
import shlex
from pathlib import Path

import pytest

from maestro_queues.errors import MaestroError
from tests.engine import diagrams as d

CLAIM = {"employee": "Ana", "account": "ACC-1", "lines": [{"what": "Taxi", "amount": 40, "receipt": True}]}
REVIEW = d.node("userTask", "review")


def add(type="CreateQueueItem", queue="orders"):
    rows = d.typed(f"Orchestrator.{type}", context={"queueName": queue}, inputs={"ItemData": {"n": 1}})
    return d.node("sendTask", "add", rows)


def test_project_gives_its_handlers_but_never_its_database(cli, expenses, monkeypatch):
    monkeypatch.setenv("MAESTRO_QUEUES_DATABASE", f"sqlite:///{expenses / 'live.db'}")
    done = cli("try", expenses / "performer.bpmn", "--item", json.dumps(CLAIM), "--json")
    shown = json.loads(done.stdout)
    assert (done.returncode, shown["status"], shown["path"][-1]) == (0, "completed", "end_succeeded")
    assert (shown["item"]["queue"], shown["item"]["status"]) == ("claims", "successful")
    assert shown["variables"]["itemOutput"] == shown["item"]["output"] == {"paid": 40}
    assert shown["variables"]["queueItem"] == CLAIM
    assert not (expenses / "live.db").exists()
    assert not (expenses / ".maestro").exists()


def test_mistake_is_one_message_and_exit_2(cli, tmp_path):
    done = cli("try", tmp_path / "absent.bpmn")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(
    ("file", "arguments", "reason"),
    [
        ("performer.bpmn", [], "needs an item. Pass one with --item"),
        ("performer.bpmn", ["--item", "[1]"], "must be a JSON object"),
        ("performer.bpmn", ["--item", "{'a': 1}"], "not valid JSON"),
        ("performer.bpmn", ["--item", '{"employee": 1}'], "breaks the queue's schema"),
        ("performer.bpmn", ["--as", "claim"], "Did you mean 'claims'"),
        ("dispatcher.bpmn", ["--item", "{}"], "takes no item"),
    ],
)
def test_bad_arguments_are_refused(try_, expenses, file, arguments, reason):
    with pytest.raises(MaestroError, match=reason):
        try_(expenses / file, *arguments)


def test_dispatcher_reads_its_source_and_no_item_is_performed(try_, expenses):
    shown = try_(expenses / "dispatcher.bpmn", "--stub", "--json").json
    assert (shown["item"], shown["stubbed"], shown["report"]["added"]) == (None, [], 6)
    assert {each["status"] for each in shown["added"]} == {"new"}
    assert len(shown["variables"]["sourceItems"]) == 6


def test_draft_runs_as_a_queues_performer(try_, expenses):
    result = try_(
        d.performer(d.assign("sum", total="=5")), "--project", expenses, "--as", "claims", "--item", json.dumps(CLAIM)
    )
    assert "Mark: failed (technical): KeyError: 'total'." in result.stdout
    assert "handlers.py" in result.stdout


def test_step_without_a_handler_is_refused_unless_it_is_stubbed(try_):
    with pytest.raises(MaestroError, match=r"(?s)'per_item_action' has no handler.*--stub"):
        try_(d.performer())
    result = try_(d.performer(), "--stub")
    assert "Stubbed 'per_item_action'" in result.stderr
    assert "  per_item_action  [stubbed]\n" in result.stdout
    assert result.stdout.endswith("Status: completed\nMark: successful\n")


def test_stub_sends_no_request(try_, monkeypatch):
    sent = []
    monkeypatch.setattr("maestro_queues.worker.http.send", lambda *arguments: sent.append(arguments))
    call = d.node("sendTask", "call", d.typed("Intsvc.HttpExecution", context={"url": "http://127.0.0.1:9/"}))
    shown = try_(d.process("start > call > end", call), "--stub", "--json").json
    assert (shown["status"], shown["stubbed"], sent) == ("completed", ["call"], [])


def test_unmarked_end_is_shown_rather_than_refused(try_):
    shown = try_(d.process("start > end_early"), "--item", "{}", "--json").json
    assert (shown["status"], shown["item"]["status"]) == ("completed", "failed")
    assert "'end_early' without marking" in shown["item"]["failure"]["reason"]


@pytest.mark.parametrize(
    ("action", "mark", "code"),
    [
        ("raise OSError('Down')", "Mark: failed (technical): OSError: Down. The queue would retry it.", 1),
        ("return defer('2001-01-01')", "Mark: postponed until", 0),
    ],
)
def test_there_is_one_run_even_if_the_queue_would_offer_the_item_again(try_, tmp_path, action, mark, code):
    settings = 'performer = "drawn.bpmn"\nhandlers = "steps.py"\nmax_retries = 5\nretry_delay = "0s"'
    (tmp_path / "maestro.toml").write_text(f"[queues.work]\n{settings}")
    code_of_step = f"@handler('per_item_action')\ndef work(task):\n print('called')\n task.log('Hi')\n {action}"
    (tmp_path / "steps.py").write_text(f"from maestro_queues import *\n{code_of_step}")
    result = try_(d.performer())
    assert (mark in result.stdout, "Added" in result.stdout, result.exit_code) == (True, False, code)
    assert result.stderr == "called\nper_item_action: INFO: Hi\n"


def test_lone_diagram_takes_handlers_and_inputs(try_, tmp_path):
    (tmp_path / "steps.py").write_text(
        "from maestro_queues import *\nwork = handler('work')(lambda task: {'twice': task.vars['Var_1'] * 2})"
    )
    diagram = d.process("start > work > end", d.variables(d.variable("Var_1", "number", name="amount")))
    result = try_(diagram, "--handlers", tmp_path / "steps.py", "--input", "amount=21", "--input", "amuont=1")
    assert "  Var_1 (amount) = 21\n" in result.stdout
    assert "  twice = 42\n" in result.stdout
    assert "never mentions the input 'amuont'. Did you mean 'amount'?" in result.stderr


def test_users_text_cannot_steer_the_terminal(try_):
    diagram = d.process("start > set_failed", d.variables(d.variable("failureReason")))
    result = try_(diagram, "--input", "failureReason=\x1b[2J\x9b")
    assert "Mark: failed (business): \\x1b[2J\\x9b." in result.stdout
    assert not {"\x1b", "\x9b"} & set(result.output)


def nap(id, duration):
    return d.catch(id, d.timer(duration))


PAID = d.catch("paid", d.message("Paid"))
LATE = d.boundary("late", "inner", d.timer("PT1H"))
TIMERS = {
    "plain timers are skipped": (["start > a > b > end", nap("a", "P30D"), nap("b", "PT1H")], "completed", "end"),
    "a person's timer stays": (
        ["start > review", REVIEW, d.boundary("late", "review", d.timer("PT1H"))],
        "waiting",
        "review",
    ),
    "a timer around a person stays": (
        ["start > inner", d.subprocess("inner", "start_in > review", REVIEW), LATE],
        "waiting",
        "review",
    ),
    "a timer around a timer fires": (
        ["start > inner", d.subprocess("inner", "start_in > a", nap("a", "P1D")), LATE],
        "completed",
        "late",
    ),
    "the process's timer stays": (
        ["start > paid", PAID, d.event_subprocess("late", d.timer("PT1H"))],
        "waiting",
        "paid",
    ),
    "a timer that races a message stays": (
        ["start > race > paid", "race > a", d.gateway("eventBased", "race"), PAID, nap("a", "PT1H")],
        "waiting",
        "race",
    ),
    "a timer beside a person is skipped": (
        ["start > review", "start > a > end", REVIEW, nap("a", "P1D")],
        "waiting",
        "end",
    ),
    "a message that could interrupt is not awaited": (
        ["start > a > end", nap("a", "P1D"), d.event_subprocess("stop", d.message("Stop"))],
        "completed",
        "end",
    ),
    "a child item's timer stays": (
        ["start > add", add("CreateAndWaitForQueueItem"), d.boundary("late", "add", d.timer("PT1H"))],
        "waiting",
        "add",
    ),
}


@pytest.mark.parametrize("case", TIMERS)
def test_timers(try_, case):
    parts, status, last = TIMERS[case]
    result = try_(d.process(*parts), "--json")
    assert (result.exit_code, result.json["status"], result.json["path"][-1]) == (0, status, last)


@pytest.mark.parametrize(
    ("parts", "remark"),
    [
        (["start > a > a", nap("a", "PT1H")], "after skipping 4 timers"),
        (["start > a > a", nap("a", "PT0S")], "after 5 rounds of 'a'"),
        (["start > poll > poll"], "after 5 rounds of 'poll'"),
    ],
)
def test_endless_loop_is_cut_short(try_, monkeypatch, parts, remark):
    monkeypatch.setattr("maestro_queues.testing.trial.MAX_SKIPS", 4)
    monkeypatch.setattr("maestro_queues.testing.trial.MAX_ROUNDS", 5)
    result = try_(d.process(*parts), "--stub", "--json")
    assert (result.json["status"], remark in result.stderr) == ("waiting", True)


def test_stubbed_multi_instance_step_is_not_taken_for_an_endless_loop(try_, monkeypatch):
    monkeypatch.setattr("maestro_queues.testing.trial.MAX_ROUNDS", 5)
    shown = try_(
        d.process("start > work > end", d.job("work", d.each(count=20, sequential=True))), "--stub", "--json"
    ).json
    assert (shown["status"], shown["stubbed"]) == ("completed", ["work"])


@pytest.mark.parametrize("queue", ["orders", "=vars.to"])
def test_queues_that_the_diagram_names_are_made(try_, queue):
    [added] = try_(d.process("start > add", add(queue=queue)), "--input", "to=orders", "--json").json["added"]
    assert (added["queue"], added["specific_data"]) == ("orders", {"n": 1})


def test_example_in_the_docs(try_, expenses):
    page = (Path(__file__).parents[2] / "docs/how-to/testing.md").read_text("utf-8")
    file, *arguments = shlex.split(re.search(r"^maestro-queues try (.+)$", page, re.M)[1])
    assert try_(expenses / file, *arguments).stdout.endswith(re.search(r"```text\n(.*?)```", page, re.S)[1])
