"""Handlers that hang or crash."""

import json
import signal

from maestro_queues.runtime.cancel import abandon_item
from maestro_queues.runtime.progress import FAN_OUT
from tests.engine.diagrams import node, retry
from tests.faults.launcher import in_a_new_interpreter, until
from tests.worker.rig import children_of, is_running


def test_a_timeout_fails_the_step_frees_the_slot_and_shows_the_thread_until_it_returns(rig):
    rig.deploy("timed > last")
    rig.add("A", "B", timed="hold")
    worker = rig.work()
    rig.await_status("B", "failed")
    failure = rig.item("A").failure
    assert failure.type == "technical" and "timed out after 0.3s" in failure.reason

    until(lambda: [step.hung for step in rig.on_roster(worker).report.steps] == [True, True])
    [shown] = json.loads(rig.run("status", "--json").out)["workers"]
    assert [(step["element"], step["hung"]) for step in shown["steps"]] == [("timed", True)] * 2
    assert rig.run("status").out.count("HUNG") == 2

    rig.let_go()
    rig.await_step("A", "timed returned")
    until(lambda: "late_result" in rig.story("A"))
    worker.send(signal.SIGTERM)
    assert worker.wait() == 0
    assert rig.story("A") == ["added", "claimed", "cut_off", "failed", "in_doubt", "late_result"]
    assert rig.item("A").in_doubt == "timed" and "last" not in rig.steps("A")


def test_a_timeout_cancels_a_coroutine(sqlite_rig):
    sqlite_rig.deploy("async_timed")
    sqlite_rig.add("A")
    sqlite_rig.work()
    sqlite_rig.await_step("A", "cancelled")
    sqlite_rig.await_status("A", "failed")


def test_a_drawn_retry_repeats_no_step_that_may_have_taken_effect(sqlite_rig):
    rig = sqlite_rig
    twice_more = retry(2, "PT0S", retryAllErrors=True)
    rig.deploy("pay > apart > timed", *(node("serviceTask", id, twice_more) for id in ("pay", "apart", "timed")))
    rig.add("raises", pay="raise")
    rig.add("unstorable", pay="return a set")
    rig.add("crashes", apart="die")
    rig.add("late", timed="hold")
    rig.drain()

    assert rig.count("failed") == 4
    assert rig.steps("raises") == ["pay"] * 3
    assert rig.steps("unstorable") == ["pay"]
    assert rig.steps("crashes") == ["pay", "apart"]
    assert rig.steps("late") == ["pay", "apart", "timed"]


def test_an_isolated_handlers_crash_fails_only_its_step(rig):
    rig.deploy("apart", concurrency=2)
    rig.add("A", apart="die")
    rig.add("B")
    rig.drain()

    failure = rig.item("A").failure
    assert failure.type == "technical" and "ended with code -9" in failure.reason
    assert rig.story("A") == ["added", "claimed", "cut_off", "failed", "in_doubt"]
    assert rig.item("B").status == "successful"


def test_an_isolated_handler_is_killed_on_timeout(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("apart_timed")
    rig.add("A", apart_timed="hold")
    worker = rig.work()
    rig.await_status("A", "failed")

    assert "timed out" in rig.item("A").failure.reason
    until(lambda: not children_of(worker.pid), "the child to be killed")
    assert worker.code is None


def test_an_isolated_handler_dies_with_its_worker(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("apart")
    rig.add("A", apart="hold")
    worker = rig.work()
    rig.await_step("A", "apart")
    [child] = rig.effects("A")
    assert children_of(worker.pid) == [child.pid]

    worker.kill()
    until(lambda: not is_running(child.pid), "the child to end")


def test_abandoning_an_item_cancels_its_running_handler(rig):
    rig.deploy("pay > last")
    rig.add("A", pay="hold until cancelled")
    rig.add("B")
    rig.work()
    rig.await_step("A", "pay")
    with rig.database.write() as tx:
        abandon_item(tx, rig.item("A").id)

    rig.await_step("A", "cancelled")
    rig.await_status("B", "successful")
    assert (rig.item("A").status, rig.steps("A")) == ("abandoned", ["pay", "cancelled"])


def test_a_hung_handler_blocks_neither_another_queue_nor_the_exit(rig):
    rig.deploy("pay", names=("orders", "refunds"), lease="3s", grace="0.1s")
    rig.add("A", pay="hold in a pool")
    worker = rig.work(prepare=in_a_new_interpreter)
    rig.await_step("A", "pay")

    rig.add("R", queue="refunds")
    rig.await_status("R", "successful")
    until(lambda: (seen := rig.on_roster(worker)) and [step.element for step in seen.report.steps] == ["pay"])
    worker.send(signal.SIGTERM)
    assert worker.wait() == 0


def test_a_queue_stops_claiming_while_too_many_of_its_threads_hang(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("timed", concurrency=FAN_OUT)
    rig.add(*range(2 * FAN_OUT + 1), timed="hold")
    worker = rig.work()
    until(lambda: rig.count("failed") == 2 * FAN_OUT)
    until(lambda: "have not returned" in worker.log)
    assert rig.count("new") == 1

    rig.let_go()
    until(lambda: not rig.count("new"))
