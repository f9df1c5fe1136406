import json
import os
import signal
import sys

import pytest

from maestro_queues.cli import main
from maestro_queues.runtime.roster import live_workers
from tests.faults.launcher import until


def ask_to_stop(rig, worker, number=signal.SIGTERM):
    worker.send(number)
    until(lambda: rig.on_roster(worker).stopping, "the worker to begin stopping")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_running_handlers_finish_and_starts_no_other(rig, number):
    rig.deploy("pay > last")
    rig.add("A", pay="hold")
    rig.add("B")
    worker = rig.work("--json")
    rig.await_step("A", "pay")
    ask_to_stop(rig, worker, number)
    rig.let_go()

    assert worker.wait() == 0 and json.loads(worker.out)["succeeded"] == 0
    assert [effect.step for effect in rig.ledger.effects] == ["pay", "pay returned"]
    assert rig.item("B").status == "new" and not rig.read(live_workers)
    rig.drain()
    assert rig.steps("A") == ["pay", "pay returned", "last"]
    assert rig.story("A") == ["added", "claimed", "released", "succeeded"]


def test_releases_after_the_grace_period_are_not_recoveries(rig):
    rig.deploy("safe", grace="0s")
    rig.add("A", safe="hold")
    for times in range(1, 5):
        worker = rig.work()
        rig.await_step("A", "safe", times)
        worker.send(signal.SIGTERM)
        assert worker.wait() == 0 and "in doubt" not in worker.log
    rig.let_go()
    rig.drain()
    assert rig.story("A") == ["added", "claimed", *["released", "interrupted"] * 4, "succeeded"]


def test_a_stop_names_the_steps_that_it_leaves_in_doubt(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("pay", grace="0s")
    rig.add("A", pay="hold")
    worker = rig.work()
    rig.await_step("A", "pay")
    worker.send(signal.SIGTERM)
    assert worker.wait() == 0 and "cut off the step 'pay' of item 1, which will be in doubt" in worker.log
    rig.drain()
    assert rig.item("A").in_doubt == "pay"


def interrupted_while_it_loads():
    main._import_command = lambda _: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def test_ctrl_c_before_the_command_is_loaded_shows_no_traceback(sqlite_rig):
    program = sqlite_rig.start("work", prepare=interrupted_while_it_loads)
    assert (program.wait(), program.log) == (130, "")


def test_a_second_signal_stops_at_once_and_the_step_is_not_run_again(rig):
    rig.deploy("pay")
    rig.add("A", pay="hold")
    worker = rig.work()
    rig.await_step("A", "pay")
    ask_to_stop(rig, worker)
    worker.send(signal.SIGTERM)

    assert worker.wait() in (0, 128 + signal.SIGTERM)
    rig.bury(worker)
    rig.drain()
    assert rig.steps("A") == ["pay"] and "outcome unknown" in rig.item("A").failure.reason


def test_a_second_signal_does_not_wait_for_the_database(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("pay")
    rig.add("A", pay="hold")
    worker = rig.work()
    rig.await_step("A", "pay")
    with rig.database.write():
        worker.send(signal.SIGINT)
        until(lambda: "Signal again" in worker.log)
        worker.send(signal.SIGINT)
        assert worker.wait() == 128 + signal.SIGINT


def with_nobody_reading_the_log():
    reading, writing = os.pipe()
    os.dup2(writing, 2)
    os.close(reading)
    sys.stderr = os.fdopen(writing, "w")


def test_a_signal_is_obeyed_when_the_reader_of_the_log_has_gone(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("pay")
    rig.add("A", pay="hold")
    worker = rig.work(prepare=with_nobody_reading_the_log)
    rig.await_step("A", "pay")
    ask_to_stop(rig, worker, signal.SIGINT)
    rig.let_go()
    assert worker.wait() == 0 and rig.item("A").status == "successful"


def test_a_signal_to_the_whole_group_lets_an_isolated_handler_finish(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("apart")
    rig.add("A", apart="hold")
    worker = rig.work()
    rig.await_step("A", "apart")
    os.kill(rig.effects("A")[0].pid, signal.SIGINT)
    ask_to_stop(rig, worker, signal.SIGINT)
    rig.let_go()
    assert worker.wait() == 0 and rig.item("A").status == "successful"
