import signal
import threading
from datetime import timedelta

import pytest

from maestro_queues.project import load_project
from maestro_queues.queues.locking import lock_items
from maestro_queues.runtime import takeover
from maestro_queues.runtime.checkpoint import LeaseLost, save_checkpoint
from maestro_queues.runtime.deployment import load_performer
from maestro_queues.runtime.recovery import recover_instances
from maestro_queues.runtime.versions import Versions
from tests.faults.launcher import until
from tests.queues.desk import history_of
from tests.worker.rig import after_a_commit


def test_a_handler_that_outlasts_the_lease_is_not_handed_out_again(rig):
    rig.deploy("safe", lease="3s")
    rig.add("A", safe="hold")
    workers = [rig.work(), rig.work()]
    rig.await_step("A", "safe")

    long_after = rig.read(lambda tx: tx.now) + timedelta(seconds=4.5)
    until(lambda: all((seen := rig.on_roster(each)) and seen.seen_at > long_after for each in workers))
    rig.let_go()

    rig.await_status("A", "successful")
    assert rig.steps("A") == ["safe", "safe returned"]
    assert rig.story("A") == ["added", "claimed", "succeeded"]


def test_a_stalled_workers_writes_are_refused_and_logged(rig):
    rig.deploy("pay > last", lease="1s")
    rig.add("A", pay="hold")
    stalled = rig.start("work")
    rig.await_step("A", "pay")
    rig.freeze(stalled)
    rig.drain()
    verdict = rig.item("A")
    assert "outcome unknown" in verdict.failure.reason

    rig.let_go()
    stalled.send(signal.SIGCONT)
    until(lambda: "refused" in rig.story("A"))
    rig.add("B")
    rig.await_status("B", "successful")

    assert "This worker's writes are refused" in stalled.log
    assert rig.item("A") == verdict
    assert "last" not in rig.steps("A")


def test_a_worker_that_was_cut_off_itself_gives_the_others_a_lease_in_which_to_return(rig):
    rig.deploy("safe")
    rig.add("A", safe="hold")
    holder = rig.work()
    rig.await_step("A", "safe")
    rig.deploy("safe", lease="1s")
    judge = rig.work()
    rig.freeze(judge)
    until(lambda: not rig.on_roster(judge))
    rig.bury(holder)

    woken = rig.read(lambda tx: tx.now)
    judge.send(signal.SIGCONT)
    rig.await_step("A", "safe", times=2)
    [recovery] = [event for event in rig.read(history_of, rig.item("A").id) if event.kind == "recovered"]
    assert recovery.at > woken + timedelta(seconds=0.9)


def freezing_before_its_first_handler():
    after_a_commit(lambda settled: settled.start, lambda: signal.raise_signal(signal.SIGSTOP))


def test_a_step_is_not_started_on_the_strength_of_a_commit_from_before_a_freeze(postgres_rig):
    rig = postgres_rig
    rig.deploy("pay", lease="1s")
    rig.add("A")
    stalled = rig.start("work", prepare=freezing_before_its_first_handler)
    rig.await_status("A", "in_progress")
    rig.drain()
    stalled.send(signal.SIGCONT)
    rig.add("B")
    rig.await_status("B", "successful")
    assert "outcome unknown" in rig.item("A").failure.reason and rig.steps("A") == []


def test_the_epoch_alone_refuses_a_write_when_the_same_worker_holds_the_instance_again(rig):
    rig.deploy("safe")
    rig.add("A", safe="hold")
    worker = rig.work()
    rig.await_step("A", "safe")
    worker_id = rig.on_roster(worker).id
    rig.bury(worker)
    with rig.database.write() as tx:
        versions = Versions(tx, load_performer(load_project(rig.folder), "orders"))
        [stale] = takeover.as_stored(tx, takeover.held_by(tx, worker_id), versions, None)
        assert recover_instances(tx, "another", [worker_id]) == 1
        [fresh] = takeover.take(tx, "ready", versions, None, worker_id, 1, least=0, most=9)

    with pytest.raises(LeaseLost), rig.database.write() as tx:
        save_checkpoint(tx, stale.restore(tx), "running", worker_id)
    with rig.database.write() as tx:
        save_checkpoint(tx, fresh.restore(tx), "running", worker_id)


def test_without_a_lease_a_result_is_kept_but_no_handler_starts(rig):
    rig.deploy("first > pay", lease="1s")
    rig.add("A", first="hold")
    rig.add("B")
    worker = rig.start("work")
    rig.await_step("A", "first")

    rig.sql("ALTER TABLE workers RENAME TO out_of_reach")
    [(expiry,)] = rig.sql("SELECT expires_at FROM out_of_reach")
    until(lambda: rig.read(lambda tx: tx.now.timestamp()) * 1e6 > expiry)
    rig.let_go()
    until(lambda: "released" in rig.story("A"))
    assert [effect.step for effect in rig.ledger.effects] == ["first", "first returned"]
    assert rig.item("B").status == "new"
    until(lambda: "The lease cannot be renewed" in worker.log)

    # Had 'pay' been stored as started, its outcome would now be unknown.
    worker.kill()
    rig.sql("ALTER TABLE out_of_reach RENAME TO workers")
    rig.deploy("first > pay")
    rig.drain()
    assert rig.count("successful") == 2
    assert rig.steps("A") == ["first", "first returned", "pay"]


def test_reading_instances_back_waits_for_a_commit_still_in_flight(postgres_rig):
    rig = postgres_rig
    rig.deploy("safe")
    rig.add("A", safe="hold")
    worker = rig.work()
    rig.await_step("A", "safe")
    worker_id, seen = rig.on_roster(worker).id, []
    worker.kill()

    def read_back():
        with rig.database.write() as tx:
            seen.extend(row.mark for row in takeover.held_by(tx, worker_id))

    reader = threading.Thread(target=read_back)
    with rig.database.write() as in_flight:
        lock_items(in_flight)
        in_flight.connection.exec_driver_sql("UPDATE instances SET mark = 'successful'")
        reader.start()
        until(lambda: seen or rig.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    reader.join()
    assert seen == ["successful"]
