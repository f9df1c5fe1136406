"""Items in doubt, with real workers that are killed, and an operator at the command line."""

import json

from tests.worker.test_recovery import crash_in


def test_an_operator_carries_an_item_past_the_step_in_which_its_worker_died(rig):
    rig.deploy("first > pay > last")
    crash_in(rig, "pay")
    rig.drain()
    [item] = json.loads(rig.run("items", "list", "orders", "--state", "in_doubt", "--json").out)
    assert item["in_doubt"] == "pay" and "1 in doubt" in rig.run("status").out

    for refused in (("retry", item["id"], "--repeat"), ("retry", "--queue", "orders", "--yes")):
        retry = rig.start("items", *refused)
        assert retry.wait() == 1 and "items resolve" in retry.out
    rig.run("items", "resolve", item["id"], "--done", "--result", '{"itemOutput": {"voucher": 7}}')
    rig.drain()
    assert (rig.item("A").output, rig.steps("A")) == ({"voucher": 7}, ["first", "pay", "last"])


def test_finished_steps_are_remembered_through_a_crash_and_a_retry_asks_about_them(rig):
    rig.deploy("first > safe > last")
    rig.add("A", safe="hold", last="raise")
    worker = rig.work()
    rig.await_step("A", "safe")
    rig.bury(worker)
    rig.let_go()
    rig.drain()

    retry = rig.start("items", "retry", rig.item("A").id)
    assert retry.wait() == 1 and "'first'" in retry.out
    rig.run("items", "retry", rig.item("A").id, "--resume", "--set", "last=done")
    rig.drain()
    assert (rig.item("A").status, rig.steps("A").count("first")) == ("successful", 1)


def test_giving_up_on_an_instance_leaves_its_running_step_in_doubt(rig):
    rig.deploy("pay")
    crash_in(rig, "pay")
    rig.sql("UPDATE instances SET recoveries = 3")
    rig.drain()
    item = rig.item("A")
    assert item.in_doubt == "pay" and "3 recoveries" in item.failure.reason
