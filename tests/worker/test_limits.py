"""Limits, with several real worker processes."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from maestro_queues.queues.item import NewItem
from maestro_queues.queues.queue import get_queue
from maestro_queues.runtime.admission import claim_next
from maestro_queues.runtime.cancel import abandon_item
from tests.engine import diagrams as d
from tests.faults.launcher import until
from tests.timeouts import time_out_only


def add(rig, *references, **payload):
    """The first letter of a reference is its supplier."""
    rig.add_items([NewItem(reference=each, specific_data={"supplier": each[0], **payload}) for each in references])


def robot_claims(rig):
    with rig.database.write() as tx:
        return claim_next(tx, get_queue(tx, "orders"))


def standstill(rig):
    return json.loads(rig.run("status", "--json").out)["queues"][0]["standstill"]


def test_each_key_runs_alone_and_in_order_on_three_workers(rig):
    rig.deploy("first > pay > last", concurrency=3, exclusive_by="supplier")
    add(rig, "X0", "X1")
    assert robot_claims(rig).item.reference == "X0"
    workers = [rig.work() for _ in range(3)]
    add(rig, *(f"{key}{number:02}" for key in "ABCDE" for number in range(10)))
    until(lambda: rig.count("successful") == 50)

    for key in "ABCDE":
        steps = [(effect.reference, effect.step) for effect in rig.ledger.effects if effect.reference[0] == key]
        assert steps == [(f"{key}{number:02}", step) for number in range(10) for step in ("first", "pay", "last")]
    assert rig.item("X1").status == "new" and standstill(rig)["code"] == "exclusive_by"
    assert [worker.log for worker in workers] == [""] * 3


def test_a_waiting_instance_gives_up_its_key_until_its_next_step(rig):
    rig.deploy("first > wait > pay", d.catch("wait", d.timer("PT1H")), concurrency=3, exclusive_by="supplier")
    add(rig, "A1", "A2")
    add(rig, "A3", first="hold")
    worker = rig.work("--drain")
    rig.await_step("A3", "first")
    rig.sql("UPDATE waits SET due_at = id")
    add(rig, "B1")
    rig.await_step("B1", "first")
    assert rig.steps("A1") == rig.steps("A2") == ["first"]
    rig.let_go()

    assert worker.wait() == 0
    assert [each.reference for each in rig.ledger.effects if each.step == "pay"] == ["A1", "A2"]


def test_an_instance_keeps_its_key_through_a_recovery_and_an_item_in_doubt_does_not(rig):
    rig.deploy("safe > pay", concurrency=3, exclusive_by="supplier")
    add(rig, "A1", safe="hold")
    add(rig, "B1", pay="hold")
    add(rig, "A2", "B2")
    worker = rig.work()
    rig.await_step("A1", "safe")
    rig.await_step("B1", "pay")
    rig.bury(worker)
    assert robot_claims(rig) is None
    rig.let_go()
    rig.drain()

    assert [each.reference for each in rig.ledger.effects if each.reference[0] == "A"] == ["A1"] * 4 + ["A2"] * 2
    assert (rig.item("B1").in_doubt, rig.item("B2").status) == ("pay", "successful")


def timing_out_only_a1():
    time_out_only(lambda task: task.item.reference == "A1")


@pytest.mark.parametrize("step", ["timed", "pay"])
def test_a_step_that_is_cut_off_keeps_its_key_until_it_returns(rig, step):
    rig.deploy(step, concurrency=2, exclusive_by="supplier")
    add(rig, "A1", **{step: "hold"})
    add(rig, "A2")
    rig.work(prepare=timing_out_only_a1)
    rig.await_step("A1", step)
    if step == "pay":
        with rig.database.write() as tx:
            abandon_item(tx, 1)
    until(lambda: rig.item("A1").in_doubt)
    assert robot_claims(rig) is None
    add(rig, "B1")
    rig.await_status("B1", "successful")
    assert rig.item("A2").status == "new"

    rig.sql("UPDATE lingering_steps SET since = 0")
    assert "1 ready" in rig.drain().out
    rig.let_go()
    rig.await_status("A2", "successful")


def test_draining_workers_wait_for_the_rate_that_they_share(rig):
    rig.deploy("pay", concurrency=3, rate_limit="4/300ms")
    rig.add(*range(16))
    assert [worker.wait() for worker in [rig.start("work", "--drain") for _ in range(2)]] == [0, 0]

    starts = [at for (at,) in rig.sql("SELECT started_at FROM items WHERE status = 'successful' ORDER BY 1")]
    assert len(starts) == 16 and all(later - at >= 300_000 for at, later in zip(starts, starts[4:], strict=False))


def test_on_a_holiday_a_drain_starts_and_resumes_nothing_and_says_until_when(rig):
    steps = ("first > wait > pay", d.catch("wait", d.timer("PT1H")))
    rig.deploy(*steps)
    rig.add("A")
    rig.drain()
    rig.sql("UPDATE waits SET due_at = 1")
    today = datetime.now(UTC).date()
    rig.deploy(*steps, holidays=[str(today + timedelta(days=n)) for n in (0, 1)], after_deadline="fail")
    rig.add("B")
    rig.add_items([NewItem(reference="late", deadline=datetime(2020, 1, 1, tzinfo=UTC))])

    output = rig.drain().out
    assert "1 failed (1 business" in output and "one of the queue's holidays" in output
    assert (rig.steps("A"), rig.steps("B"), rig.item("late").status) == (["first"], [], "failed")
    held = standstill(rig)
    assert (held["code"], held["until"]) == ("holidays", f"{today + timedelta(days=2)}T00:00:00Z")
    assert [item["reference"] for item in json.loads(rig.run("items", "next", "orders", "--json").out)] == ["B"]
    rig.deploy(*steps)
    rig.drain()
    assert (rig.steps("A"), rig.steps("B")) == (["first", "pay"], ["first"])
