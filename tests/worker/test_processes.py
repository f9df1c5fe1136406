"""`work --processes`. Each child is a new interpreter, which is slow to start, so each test checks a whole story."""

import json
import os
import signal
import sys

import pytest

from maestro_queues.errors import MaestroError
from maestro_queues.runtime.roster import live_workers
from maestro_queues.worker import supervisor
from maestro_queues.worker.supervisor import Supervisor
from tests.faults.launcher import until
from tests.worker.rig import children_of, is_running

SESSIONS = """

from maestro_queues import resource

@resource("erp")
def erp(slot):
    (HERE / f"slot-{slot.number}").write_text(str(os.getpid()))
"""


def test_a_drain_replaces_a_dead_process_and_reports_once_for_all(postgres_rig):
    rig = postgres_rig
    rig.deploy("safe")
    with (rig.folder / "handlers.py").open("a") as handlers:
        handlers.write(SESSIONS)
    rig.add("before")
    rig.add("A", "B", safe="hold")
    rig.add("C", safe="raise")
    program = rig.start("work", "--drain", "--processes", 2, "--json")
    for reference in "AB":
        rig.await_step(reference, "safe")
    slots = {int(file.read_text()): file.name for file in rig.folder.glob("slot-*")}
    assert slots.keys() == set(children_of(program.pid)) and sorted(slots.values()) == ["slot-1", "slot-2"]

    # The one whose mark is in the report only if that outlives it.
    victim = rig.effects("before")[0].pid
    os.kill(victim, signal.SIGKILL)
    until(lambda: not is_running(victim))
    rig.sql("UPDATE workers SET expires_at = 0 WHERE agent = :agent", agent=f"worker-{victim}")
    until(lambda: len(rig.steps("A") + rig.steps("B")) == 3, "the new process to recover the instance")
    assert int((rig.folder / slots[victim]).read_text()) not in slots
    rig.let_go()

    assert program.wait() == 0
    counts = {"succeeded": 3, "failed_business": 0, "failed_technical": 1, "postponed": 0, "retried": 0}
    assert json.loads(program.out) == counts
    assert f"(worker-{victim}) was ended by signal 9. Starting it again in 0.5 s." in program.log
    assert not rig.read(live_workers)


def test_ctrl_c_counts_once_and_a_second_stops_at_once(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("pay")
    rig.add("A", "B", pay="hold")
    rig.add("C")
    program = rig.start("work", "--processes", 2, prepare=os.setsid)
    for reference in "AB":
        rig.await_step(reference, "pay")
    children = children_of(program.pid)

    os.killpg(program.pid, signal.SIGINT)
    until(lambda: [each.stopping for each in rig.read(live_workers)] == [True, True], "both to begin stopping")
    rig.let_go("A")
    rig.await_status("A", "successful")
    assert program.code is None
    program.send(signal.SIGINT)

    assert program.wait() in (0, 128 + signal.SIGINT)
    until(lambda: not any(map(is_running, children)))
    assert program.log.count("Signal again") == 1 and "Traceback" not in program.log
    assert rig.steps("B") == ["pay"] and rig.item("C").status == "new"


def test_no_process_outlives_a_killed_supervisor(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("pay")
    rig.add("A", pay="hold")
    program = rig.start("work", "--processes", 1)
    rig.await_step("A", "pay")
    program.kill()
    until(lambda: not is_running(rig.effects("A")[0].pid), "the orphan to exit")
    assert rig.steps("A") == ["pay"]


def test_a_mistake_is_said_once(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("pay")
    for options, mistake in {(2, "--queue", "order"): "'order'", (0,): "from 1 to 256", ("all",): "or auto"}.items():
        program = rig.start("work", "--processes", *options)
        assert (program.wait(), program.out) == (2, "")
        assert len(program.log.splitlines()) == 1 and mistake in program.log


def supervised(then, count=1, *, drain):
    """Stand-ins that speak the protocol and start quickly."""
    script = f"""
import os, sys, time
from maestro_queues.worker.link import SupervisorLink
link = SupervisorLink(int(sys.argv[1]))
link.pass_stops_to(lambda grace: os._exit(0))
link.ask("ready", None)
{then}
"""
    return Supervisor([sys.executable, "-c", script], None, count, drain=drain)


def test_pauses_double_and_a_drain_gives_up_on_a_process_that_keeps_dying(monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "_FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(supervisor, "_LONGEST_PAUSE_SECONDS", 0.03)
    monkeypatch.setattr(supervisor, "_MOST_DEATHS_IN_A_DRAIN", 4)
    with supervised("os._exit(3)", drain=True) as group:
        group.start()
        group.run()
    said = [message for logger, _, message in caplog.record_tuples if logger == supervisor.__name__]
    assert [each.rpartition(" in ")[2] for each in said] == ["0.01 s.", "0.02 s.", "0.03 s."]
    [problem] = group.problems
    assert "exited with code 3. It has died 4 times in a row" in problem


def test_a_refusal_before_any_work_stops_the_others():
    refusing = "time.sleep(600) if link.index else link.tell('refused', 'The format is newer.')"
    with supervised(refusing, 2, drain=False) as group, pytest.raises(MaestroError, match="The format is newer"):
        group.start()
        group.run()
