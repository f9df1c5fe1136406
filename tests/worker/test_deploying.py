"""New diagram versions, and paused queues."""

import getpass
import json
import signal

from maestro_queues.queues.queue import get_queue
from maestro_queues.runtime.roster import unserved_instances
from tests.faults.launcher import until


def interrupt_version_one(rig):
    rig.deploy("safe > first")
    rig.add("old", safe="hold")
    worker = rig.work()
    rig.await_step("old", "safe")
    rig.bury(worker)
    rig.let_go()


def test_an_instance_finishes_on_the_version_it_began_with(rig):
    interrupt_version_one(rig)
    rig.deploy("last")
    rig.add("new")
    rig.drain()
    assert (rig.steps("old")[-1], rig.steps("new"), rig.count("successful")) == ("first", ["last"], 2)


def test_an_instance_that_no_live_worker_has_handlers_for_is_left_alone_and_named(rig):
    interrupt_version_one(rig)
    instance = rig.effects("old")[0].instance
    assert [each.instance_ids for each in rig.read(unserved_instances)] == [[instance]]

    (rig.folder / "fewer.py").write_text("from maestro_queues import handler\n@handler('last')\ndef last(task): pass")
    rig.deploy("last", handlers="fewer.py")
    rig.add("new")
    worker = rig.work()
    rig.await_status("new", "successful")
    until(lambda: "left to other workers" in worker.log)
    [unserved] = json.loads(rig.run("status", "--json").out)["unserved"]
    assert unserved["instance_ids"] == [instance] and instance in rig.run("status").out
    rig.drain()
    assert rig.item("old").status == "in_progress"

    rig.deploy("last")
    rig.drain()
    assert rig.item("old").status == "successful" and not rig.read(unserved_instances)


def test_a_worker_takes_only_the_queues_it_was_given(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("pay", names=("orders", "refunds"))
    rig.add("A")
    rig.add("R", queue="refunds")
    rig.drain("--queue", "refunds")
    assert (rig.item("A").status, rig.item("R").status) == ("new", "successful")


def test_a_paused_queue_finishes_what_is_running_and_starts_again_when_resumed(rig):
    rig.deploy("first > pay")
    rig.add("A", first="hold")
    rig.add("B")
    worker = rig.work()
    rig.await_step("A", "first")
    rig.run("queues", "pause", "orders", "--reason", "ERP upgrade")
    rig.let_go()
    rig.await_status("A", "successful")
    rig.drain()

    pause = rig.read(get_queue, "orders").pause
    assert (pause.by, pause.reason, rig.item("B").status) == (getpass.getuser(), "ERP upgrade", "new")
    rig.run("queues", "resume", "orders")
    rig.await_status("B", "successful")
    worker.send(signal.SIGTERM)
    assert worker.wait() == 0


def test_an_outage_pauses_the_queue_before_it_burns_through_the_backlog(rig):
    rig.deploy("pay", pause_after_failures=3)
    rig.add("A", "B", pay="raise")
    rig.add("between")
    rig.add(*range(20), pay="raise")
    drain = rig.drain()

    assert (rig.count("failed"), rig.count("successful"), rig.count("new")) == (5, 1, 17)
    assert "The ERP is down" in rig.read(get_queue, "orders").pause.reason
    assert "paused" in drain.out.lower()
