import json
import os
import signal
import time
from itertools import count

import pytest

from maestro_queues.runtime import adds, marks
from maestro_queues.worker import worker as worker_module
from tests.engine.diagrams import assign, boundary, error, node, process, retry, variable, variables
from tests.faults.launcher import until


def crash_in(rig, step):
    rig.add("A", **{step: "hold"})
    worker = rig.work()
    rig.await_step("A", step)
    rig.bury(worker)
    rig.let_go()


def test_the_same_instance_resumes_and_only_the_interrupted_idempotent_step_runs_again(rig):
    rig.deploy("first > safe > last")
    crash_in(rig, "safe")
    rig.drain()

    assert rig.steps("A") == ["first", "safe", "safe", "safe returned", "last"]
    assert rig.story("A") == ["added", "claimed", "recovered", "interrupted", "succeeded"]
    assert len({effect.instance for effect in rig.effects("A")}) == 1
    assert len({effect.key for effect in rig.effects("A")}) == 3


def test_any_other_interrupted_step_has_an_unknown_outcome_and_is_not_repeated_by_a_drawn_retry(rig):
    rig.deploy("first > pay > last", node("serviceTask", "pay", retry(3, "PT0S", retryAllErrors=True)))
    crash_in(rig, "pay")
    rig.drain()

    item = rig.item("A")
    assert (item.status, item.failure.type) == ("failed", "technical")
    assert "'pay'" in item.failure.reason and "outcome unknown" in item.failure.reason
    assert rig.steps("A") == ["first", "pay"]


def test_a_diagram_can_catch_an_unknown_outcome(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("pay", boundary("in_doubt", "pay", error("OutcomeUnknown")), "in_doubt > safe > outcome")
    crash_in(rig, "pay")
    rig.drain()
    assert (rig.item("A").status, rig.steps("A")) == ("successful", ["pay", "safe"])


def test_a_retry_after_an_unknown_outcome_has_the_same_idempotency_key(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("pay", max_retries=1, retry_delay="0s")
    crash_in(rig, "pay")
    rig.drain()
    assert (rig.item("A").attempt, rig.item("A").in_doubt) == (1, "pay")
    rig.run("items", "resolve", rig.item("A").id, "--not-done")
    rig.drain()

    interrupted, retried, _ = rig.effects("A")
    assert interrupted.key == retried.key and interrupted.item != retried.item
    assert rig.item("A").status == "successful"


def test_a_drain_waits_out_a_dead_workers_lease(rig):
    rig.deploy("safe", lease="2s")
    rig.add("A", safe="hold")
    worker = rig.start("work")
    rig.await_step("A", "safe")
    worker.kill()
    [(expiry,)] = rig.sql("SELECT expires_at FROM workers")
    rig.let_go()

    assert json.loads(rig.drain("--json").out)["succeeded"] == 1
    [(recovered_at,)] = rig.sql("SELECT at FROM events WHERE kind = 'recovered'")
    assert recovered_at > expiry


def test_an_item_that_kills_its_workers_fails_after_three_recoveries_and_its_neighbours_survive(rig):
    rig.deploy("safe > last", concurrency=6, max_retries=3, retry_delay="0s")
    rig.add("N0", "N1", safe="hold")
    rig.add("poison", safe="die")
    rig.add("N2", "N3", "N4", safe="hold")
    rig.add(*range(20))

    for deaths in range(9):
        if deaths == 2:
            rig.let_go()
        worker = rig.start("work", "--drain")
        if worker.wait() == 0:
            break
        rig.bury(worker)

    poison = rig.item("poison")
    assert (deaths, rig.steps("poison")) == (4, ["safe"] * 4)
    assert (poison.status, poison.attempt) == ("failed", 1) and "after 3 recoveries" in poison.failure.reason
    assert rig.count("successful") == 25
    assert all(rig.story(str(number)) == ["added", "claimed", "succeeded"] for number in range(20))


def with_brief_caution():
    slots = worker_module.Slots
    worker_module.Slots = lambda lanes, worker_id, _caution: slots(lanes, worker_id, 0.05)


def test_a_slow_suspect_is_joined_by_new_items_but_never_by_another_suspect(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("safe", concurrency=3)
    rig.add("slow", safe="hold")
    rig.add("poison", safe="die")
    for _ in range(2):
        worker = rig.start("work")
        assert worker.wait() == -signal.SIGKILL
        rig.bury(worker)

    worker = rig.work(prepare=with_brief_caution)
    for reference in "ABC":
        rig.add(reference)
        until(lambda: worker.code is not None or (rig.count("new"), rig.count("in_progress")) == (0, 2))
    assert worker.code is None and rig.count("successful") == 3
    rig.let_go()

    assert worker.wait() == -signal.SIGKILL
    assert rig.item("slow").status == "successful"


def test_an_instance_that_cannot_be_restored_fails_alone(rig):
    rig.deploy("safe", concurrency=2)
    rig.add("A", "B", safe="hold")
    worker = rig.work()
    rig.await_step("A", "safe")
    rig.await_step("B", "safe")
    rig.bury(worker)
    rig.let_go()
    rig.sql("UPDATE instances SET state = '{}' WHERE item_id = :item", item=rig.item("A").id)
    drain = rig.start("work", "--drain")

    assert drain.wait() == 0 and "A commit failed" in drain.log
    assert "The instance cannot go on" in rig.item("A").failure.reason
    assert rig.item("B").status == "successful"


def dying_in_the_third_batch():
    store, batches = adds.store, count(1)

    def store_and_die(*arguments, **options):
        report = store(*arguments, **options)
        if next(batches) == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        return report

    adds.MAX_BATCH, adds.store = 10, store_and_die


def deploy_dispatcher(rig, rows, **settings):
    more = '[dispatchers.load]\ndiagram = "load.bpmn"\nqueue = "orders"\nsource = "orders.csv"\nsettle = "0s"'
    rig.deploy("pay", unique_reference="off", more=more, **settings)
    (rig.folder / "load.bpmn").write_bytes(process("start > fetch_source > bulk_add > end"))
    (rig.folder / "orders.csv").write_text("reference,amount\n" + "".join(f"R{n},1\n" for n in range(rows)))


def test_a_dispatcher_killed_between_batches_adds_each_row_once(rig):
    deploy_dispatcher(rig, 55)
    killed = rig.start("dispatch", "load", prepare=dying_in_the_third_batch)
    assert killed.wait() == -signal.SIGKILL
    assert rig.count("new") == 20
    rig.bury(killed)

    report = json.loads(rig.run("dispatch", "load", "--json").out)
    assert (report["read"], report["added"]) == (55, 55)
    assert rig.sql("SELECT reference FROM items ORDER BY id") == [(f"R{n}",) for n in range(55)]


def with_slow_batches():
    store = adds.store

    def store_slowly(*arguments, **options):
        time.sleep(0.7)
        return store(*arguments, **options)

    adds.store = store_slowly


def test_a_batch_that_takes_longer_than_a_frozen_worker_is_allowed_still_goes_in(postgres_rig):
    deploy_dispatcher(postgres_rig, 5, lease="1s")
    dispatch = postgres_rig.run("dispatch", "load", prepare=with_slow_batches)
    assert "Trying again" in dispatch.log
    assert postgres_rig.count("new") == 5


def unable_to_store_one_mark():
    succeed = marks.succeed

    def succeed_unless_cursed(tx, queue, claim, *arguments, **options):
        assert claim.item.reference != "cursed"
        return succeed(tx, queue, claim, *arguments, **options)

    marks.succeed = succeed_unless_cursed


@pytest.mark.parametrize("value", ["=1", "=js:Math.max(0, 1)"])
def test_an_instance_whose_write_always_fails_fails_alone(rig, value):
    rig.deploy("pay > note", assign("note", one=value), variables(variable("one", "number")), concurrency=3)
    rig.add("A", "cursed", "B")
    assert rig.start("work", "--drain", prepare=unable_to_store_one_mark).wait() == 0

    assert "The instance cannot go on" in rig.item("cursed").failure.reason
    assert rig.count("successful") == 2 and len(rig.ledger.effects) == 3
