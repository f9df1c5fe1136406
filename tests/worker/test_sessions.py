"""Resources: each slot's own, opened before an item is claimed, and never at an item's expense."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest

from maestro_queues.errors import Invalid
from maestro_queues.runtime.deployment import CannotDeploy
from maestro_queues.worker.execution import Execution
from maestro_queues.worker.worker import Worker
from tests.api.server import eventually
from tests.engine import diagrams as d
from tests.runtime.projects import PATIENCE, kept_databases, kind, net, own_imports, perform, project, sqlite_only  # noqa: F401
from tests.timeouts import time_out_only

# ruff: noqa: F811

PRELUDE = """
import asyncio, json, os, pathlib, sqlite3, threading, time
HERE = pathlib.Path(__file__).parent

def record(what):
    with (HERE / "events").open("a") as file:
        print(json.dumps([what, os.getpid(), threading.current_thread().name]), file=file)

def log_in():
    record("open")
    if (HERE / "down").exists():
        raise PermissionError("Wrong password")
"""
# A SQLite connection refuses any thread but the one that made it.
ERP = """
@resource("erp", retry_delay="10ms", {options})
def erp():
    log_in()
    session = sqlite3.connect(":memory:")
    yield session
    session.close()
    record("close")
"""
POST = """
@handler("per_item_action", idempotent=True, {options})
def post(task):
    reference = task.item.reference
    record(reference)
    while reference == "SLOW" and not task.cancelled:
        time.sleep(0.01)
    task.resources["erp"].execute("select 1")
    if reference == "BROKEN":
        raise ConnectionError("The session is gone")
    return failure("No", technical=reference == "SHAKY") if reference in ("REFUSED", "SHAKY") else success()
"""
HANG = "while not (HERE / 'go').exists(): time.sleep(0.02)"


def code(resource="", handler="", rest=None):
    return PRELUDE + ERP.format(options=resource) + (POST.format(options=handler) if rest is None else rest)


@pytest.fixture
def events(tmp_path):
    def read(whole=False):
        path = tmp_path / "events"
        found = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
        return found if whole else [what for what, _, _ in found]

    return read


def add(maestro, *references):
    return [maestro.add("work", reference=each) for each in references]


def statuses(maestro):
    return [item.status for item in maestro.items("work")]


@contextmanager
def working(maestro, machine=None):
    worker = Worker(maestro.workspace, maestro.deployments)
    worker._actor = replace(worker._actor, machine=machine or worker._actor.machine)
    thread = threading.Thread(target=worker.run, daemon=True)
    thread.start()
    try:
        yield worker
    finally:
        worker.stop()
        thread.join(PATIENCE)


@pytest.mark.parametrize(("kind", "isolated"), [("sqlite", False), ("postgresql", False), ("sqlite", True)])
def test_a_session_is_kept_until_a_technical_failure_and_closed_before_the_next(project, events, isolated):
    maestro = project(handlers=code(handler=f"isolated={isolated}"))
    maestro.drain()
    assert events() == []
    add(maestro, "A", "REFUSED", "BROKEN", "SHAKY", "B")
    maestro.drain()
    assert " ".join(events()) == "open A REFUSED BROKEN close open SHAKY close open B close"
    assert statuses(maestro) == ["successful", "failed", "failed", "failed", "successful"]
    assert len({pid for _, pid, _ in events(whole=True)}) == (3 if isolated else 1)


@sqlite_only
def test_after_a_time_out_the_next_items_get_a_new_session_and_the_old_one_is_closed(project, events, monkeypatch):
    time_out_only(lambda task: task.item.reference == "SLOW", monkeypatch.setattr)
    maestro = project(handlers=code(handler="timeout=0.5"))
    add(maestro, "A", "SLOW", "C", "D")
    maestro.drain()
    assert statuses(maestro) == ["successful", "failed", "successful", "successful"]
    assert (events().count("open"), events().count("close")) == (2, 2)


def test_each_slot_has_its_own_and_only_as_many_are_opened_as_there_is_work(project, events):
    rest = """
together = threading.Barrier(3)

@resource("account")
def account(slot):
    return f"{slot.bindings['user']}{slot.number}", slot.resources["erp"]

@handler("per_item_action")
def post(task):
    together.wait(30)
    name, session = task.resources["account"]
    session.execute("select 1")
    return success({"as": name})
"""
    maestro = project(settings='concurrency = 8\nbindings.user = "robot"', handlers=code(rest=rest))
    add(maestro, "A", "B", "C")
    maestro.drain()
    assert sorted(item.output["as"] for item in maestro.items("work")) == ["robot1", "robot2", "robot3"]
    assert sorted(events()) == ["close"] * 3 + ["open"] * 3


def test_a_wrong_password_is_tried_three_times_by_all_slots_queues_and_workers_together(project, events, tmp_path):
    (tmp_path / "down").touch()
    other = 'concurrency = 20\n[queues.other]\nperformer = "performer.bpmn"\nhandlers = "handlers.py"'
    maestro = project(settings=other, handlers=code())
    first, *_ = add(maestro, *"ABCDE")
    maestro.add("other", reference="Z")
    before = maestro.history(first)
    with working(maestro), working(maestro), working(maestro):
        eventually(lambda: stopped(maestro) == 3)
        eventually(lambda: (found := maestro.health("work").standstill) and "stopped trying" in found.sentence)
        standstill = maestro.health("work").standstill
        assert (standstill.code, standstill.needs_attention) == ("no_session", True)
        assert "after 3 attempts: PermissionError: Wrong password." in standstill.sentence
        assert (events(), statuses(maestro), maestro.history(first)) == (["open"] * 3, ["new"] * 5, before)
        (tmp_path / "down").unlink()
        maestro.resume("work")
        eventually(lambda: statuses(maestro) == ["successful"] * 5)
        eventually(lambda: not maestro.health("work").session_faults and not maestro.health("other").session_faults)


def stopped(maestro):
    return sum(fault.gave_up for fault in maestro.health("work").session_faults)


@sqlite_only
def test_a_worker_that_starts_later_makes_no_attempt_after_a_refusal_until_a_person_says_so(project, events, tmp_path):
    (tmp_path / "down").touch()
    maestro = project(handlers=code().replace("PermissionError", "BusinessError"))
    add(maestro, "A")
    with working(maestro) as first:
        eventually(lambda: stopped(maestro) == 1)
        with working(maestro, "another machine"):
            eventually(lambda: stopped(maestro) == 2)
            assert events() == ["open"]
            (tmp_path / "down").unlink()
            first.stop()
            maestro.resume("work")
            eventually(lambda: statuses(maestro) == ["successful"])


@sqlite_only
def test_one_broken_machine_does_not_stop_the_others(project, events, tmp_path):
    (tmp_path / "down").touch()
    maestro = project(handlers=code())
    add(maestro, "A")
    with working(maestro):
        eventually(lambda: stopped(maestro) == 1)
        (tmp_path / "down").unlink()
        with working(maestro, "another machine"):
            eventually(lambda: statuses(maestro) == ["successful"])
    assert events() == [*["open"] * 4, "A", "close"]


@sqlite_only
@pytest.mark.parametrize(
    ("body", "timeout", "reason"),
    [
        ("raise BusinessError('Refused')", 60, "after 1 attempt: Refused"),
        (
            HANG,
            0.05,
            "after 2 attempts: Opening it took longer than 0.05s",
        ),
        ("raise SystemExit(3)", 60, "after 2 attempts: SystemExit"),
        ("return; yield", 60, "didn't yield"),
    ],
)
def test_however_opening_fails_a_drain_ends_and_says_why(project, monkeypatch, tmp_path, body, timeout, reason):
    monkeypatch.setattr("maestro_queues.worker.session._HUNG_SECONDS", 0)
    declared = f'@resource("erp", attempts=2, retry_delay=0.01, timeout={timeout})\ndef erp():\n    {body}\n'
    maestro = project(handlers=PRELUDE + declared + POST.format(options=""))
    add(maestro, "A")
    worker = Worker(maestro.workspace, maestro.deployments)
    worker.run(drain=True)
    (tmp_path / "go").touch()
    assert reason in worker.given_up[0]
    assert statuses(maestro) == ["new"]


def test_an_instance_that_loses_its_session_waits_for_another_worker_and_is_not_in_doubt(project, events, tmp_path):
    rest = """
@handler("look", idempotent=True)
def look(task):
    (HERE / "down").touch()
    raise ConnectionError

@handler("pay")
def pay(task):
    record("pay")
"""
    diagram = d.process("start > look > pay > set_successful", d.boundary("caught", "look", d.error()), "caught > pay")
    maestro = project(diagram, handlers=code(rest=rest))
    [item] = add(maestro, "A")
    with pytest.raises(CannotDeploy, match="Wrong password"):
        maestro.drain()
    assert (maestro.instance(item).status, maestro.health("work").standstill.code) == ("ready", "no_session")
    (tmp_path / "down").unlink()
    maestro.resume("work")
    maestro.drain()
    assert (statuses(maestro), events().count("pay")) == (["successful"], 1)
    assert maestro.health("work").session_faults == []


@sqlite_only
def test_parallel_steps_take_turns_with_the_session_and_their_time_outs_wait(project, events, monkeypatch):
    rest = """
@handler("a", timeout="1h")
@handler("b", timeout="1h")
@handler("c", timeout="1h")
def step(task):
    assert freed.wait(30)
    task.resources["erp"].execute("select 1")
    record("step")

@handler("free", resources=[])
def free(task):
    record("free")
    freed.set()

freed = threading.Event()
"""
    make = Execution.__init__

    def timed_from_here(execution, *arguments):
        make(execution, *arguments)
        if execution.timeout is not None:
            done_before.append(events().count("step"))

    done_before = []
    monkeypatch.setattr(Execution, "__init__", timed_from_here)
    branches = [f"fork > {each} > join" for each in ("a", "b", "c", "free")]
    gateways = [d.gateway("parallel", "fork"), d.gateway("parallel", "join")]
    maestro = project(
        d.process("start > fork", *branches, "join > set_successful", *gateways), handlers=code(rest=rest)
    )
    assert perform(maestro).status == "successful"
    assert events() == ["open", "free", "step", "step", "step", "close"]
    assert done_before == [0, 1, 2]


@sqlite_only
def test_a_boundary_timer_that_ends_a_step_also_ends_its_session(project, events):
    rest = '\n@handler("after")\ndef after(task):\n    task.resources["erp"].execute("select 1")\n'
    late = d.boundary("late", "per_item_action", d.timer("PT0.3S")), "late > after > set_successful"
    maestro = project(d.process("start > per_item_action > set_successful", *late), handlers=code() + rest)
    assert perform(maestro, reference="SLOW").status == "successful"
    assert (events().count("open"), events().count("close")) == (2, 2)


@sqlite_only
def test_an_idle_session_is_closed_and_opened_again_for_the_next_item(project, events):
    maestro = project(handlers=code(resource="idle=0.2"))
    with working(maestro):
        add(maestro, "A")
        eventually(lambda: "close" in events())
        add(maestro, "B")
        eventually(lambda: "B" in events())
    assert events() == ["open", "A", "close", "open", "B", "close"]


@sqlite_only
@pytest.mark.parametrize("isolated", [False, True])
def test_an_async_resource_lives_in_one_task_on_the_handlers_loop(project, events, isolated):
    handlers = f"""
@resource("erp")
async def erp():
    opener = asyncio.current_task()
    record("open")
    yield asyncio.get_running_loop()
    record("close" if asyncio.current_task() is opener else "moved")

@handler("per_item_action", isolated={isolated})
async def post(task):
    record(task.resources["erp"] is asyncio.get_running_loop())
"""
    maestro = project(handlers=PRELUDE + handlers)
    add(maestro, "A", "B")
    maestro.drain()
    assert events() == ["open", True, True, "close"]


@sqlite_only
@pytest.mark.parametrize(("body", "opens"), [("pass", 0), ("task.resources['erp'].execute('select 1')", 1)])
def test_a_dispatcher_logs_in_only_if_its_handler_uses_a_resource(project, events, body, opens):
    fetch = f'\n@handler("fetch_source")\ndef fetch(task):\n    {body}\n    return [{{"reference": "A"}}]\n'
    maestro = project(handlers=code() + fetch, dispatcher=d.process("start > fetch_source > bulk_add"))
    assert maestro.dispatch("load").report.added == 1
    assert events() == ["open", "close"] * opens


@sqlite_only
def test_a_test_can_replace_a_resource_even_for_an_isolated_handler(project, events):
    class Fake(list):
        execute = list.append

    maestro, fake = project(handlers=code(handler="isolated=True")), Fake()
    maestro.replace_resource("erp", fake)
    assert (perform(maestro).status, fake, events()) == ("successful", ["select 1"], ["A"])


@sqlite_only
def test_a_misspelt_resource_is_refused_before_any_item(project):
    with pytest.raises(Invalid, match=r"the resource 'epr'.*Did you mean 'erp'"):
        project(handlers=code(handler="resources=['epr']")).drain()


@sqlite_only
def test_a_drain_exits_1_and_status_and_try_say_why(project, cli, tmp_path, events):
    project(d.performer(net()), handlers=code())
    (tmp_path / "down").touch()
    cli("add", "work", "-", input="reference\nA\n", cwd=tmp_path)
    drained = cli("work", "--drain", cwd=tmp_path)
    assert (drained.returncode, "Error: work: The resource 'erp' cannot be opened" in drained.stderr) == (1, True)
    assert "Wrong password. No worker tries again" in cli("status", cwd=tmp_path).stdout
    fake = 'import sqlite3, maestro_queues\nerp = maestro_queues.resource("erp")(lambda: sqlite3.connect(":memory:"))'
    (tmp_path / "fakes.py").write_text(fake)
    assert "Mark: successful" in cli("try", "performer.bpmn", "--resources", "fakes.py", cwd=tmp_path).stdout
    assert events().count("open") == 3
