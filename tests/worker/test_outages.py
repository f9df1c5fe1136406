"""The database fails under running workers."""

import json
import stat
import time
from collections import Counter
from contextlib import closing, contextmanager
from random import Random
from threading import current_thread, main_thread

import pytest

from maestro_queues.runtime import adds
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.database import Database
from maestro_queues.worker import worker as worker_module
from maestro_queues.worker.worker import Worker
from tests.engine.diagrams import boundary, catch, process, timer
from tests.faults.launcher import until
from tests.postgres import Cluster
from tests.worker.rig import Rig, after_a_commit
from tests.worker.test_machines import without_polling


@pytest.fixture(scope="module")
def own_cluster(postgres_programs):
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def restartable_rig(own_cluster, tmp_path):
    with closing(Rig(tmp_path, own_cluster.create_database())) as rig:
        yield rig


def test_workers_ride_out_a_restart_longer_than_the_lease_and_lose_no_result(own_cluster, restartable_rig):
    rig = restartable_rig
    rig.deploy("pay > last", lease="3s")
    rig.add("A", "B", pay="hold")
    workers = [rig.work(), rig.work()]
    rig.await_step("A", "pay")
    rig.await_step("B", "pay")

    own_cluster.stop()
    expiry = time.monotonic() + 3
    rig.let_go("A")
    until(lambda: all("cannot be used" in worker.log for worker in workers) and time.monotonic() > expiry)
    own_cluster.start()
    rig.database.engine.dispose()
    rig.await_status("A", "successful")
    until(lambda: all(map(rig.on_roster, workers)))
    rig.let_go("B")
    rig.await_status("B", "successful")

    assert rig.steps("A") == rig.steps("B") == ["pay", "pay returned", "last"]
    assert not any("Traceback" in worker.log for worker in workers)


def test_a_worker_listens_again_after_a_restart(own_cluster, restartable_rig):
    rig = restartable_rig
    rig.deploy("pay")
    worker = rig.work(prepare=without_polling)
    until(lambda: rig.sql("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'LISTEN%'"))
    own_cluster.restart("fast")
    rig.database.engine.dispose()
    for reference in "AB":
        rig.add(reference)
        rig.await_status(reference, "successful")
    assert "Traceback" not in worker.log


def test_a_worker_keeps_its_results_through_a_full_disk(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("pay > last")
    rig.add("A", pay="hold")
    worker = rig.work()
    rig.await_step("A", "pay")

    worker.limit_files(2000)
    rig.let_go()
    until(lambda: "Trying again" in worker.log)
    assert "last" not in rig.steps("A")
    worker.limit_files(None)

    rig.await_status("A", "successful")
    assert rig.steps("A") == ["pay", "pay returned", "last"]


def with_unreliable_commits():
    """Of the worker's commits, a fifth fail, and as many again succeed but are reported as failed."""
    write, commit, random = Database.write, Worker._commit, Random(1)

    @contextmanager
    def unreliable(*arguments, **options):
        luck = random.random() if current_thread() is main_thread() else 1
        with write(*arguments, **options) as tx:
            yield tx
            if luck < 0.2:
                raise DatabaseUnavailable("The commit failed.")
        if luck < 0.4:
            raise DatabaseUnavailable("The confirmation was lost.")

    def commit_unreliably(*arguments):
        Database.write = unreliable
        try:
            return commit(*arguments)
        finally:
            Database.write = write

    Worker._commit, worker_module._OUTAGE_PAUSE_SECONDS, adds.MAX_BATCH = commit_unreliably, 0, 5


def test_commits_that_fail_or_whose_confirmation_is_lost_repeat_and_skip_nothing(rig):
    more = '[dispatchers.load]\ndiagram = "load.bpmn"\nqueue = "orders"\nsource = "orders.csv"\nsettle = "0s"'
    steps = "first > pause > pay > last"
    rig.deploy(steps, catch("pause", timer("PT0S")), concurrency=3, unique_reference="off", more=more)
    (rig.folder / "load.bpmn").write_bytes(process("start > fetch_source > bulk_add > end"))
    (rig.folder / "orders.csv").write_text("reference,amount\n" + "".join(f"{n},1\n" for n in range(50)))
    run = rig.run("run", "--json", prepare=with_unreliable_commits)

    assert "The commit failed" in run.log and "The confirmation was lost" in run.log
    summary = json.loads(run.out)
    assert summary["dispatchers"]["load"]["added"] == rig.count("successful") == summary["succeeded"] == 50
    done = Counter((effect.reference, effect.step) for effect in rig.ledger.effects)
    assert done == Counter((str(n), step) for n in range(50) for step in ("first", "pay", "last"))
    assert rig.sql("SELECT count(*) FROM events WHERE kind = 'succeeded'") == [(50,)]


def losing_the_confirmation_of_a_withdrawal():
    def lose():
        raise DatabaseUnavailable("The confirmation was lost.")

    after_a_commit(lambda settled: settled.stop, lose)


def test_a_step_withdrawn_by_an_unconfirmed_commit_is_cancelled(sqlite_rig):
    rig = sqlite_rig
    rig.deploy("pay", boundary("late", "pay", timer("PT0.2S")), "late > last > outcome")
    rig.add("A", pay="hold until cancelled", last="hold")
    worker = rig.work(prepare=losing_the_confirmation_of_a_withdrawal)
    rig.await_step("A", "cancelled")
    assert "The confirmation was lost" in worker.log


def test_a_backup_taken_under_load_can_be_finished(sqlite_rig):
    rig, copy = sqlite_rig, sqlite_rig.folder / "backups" / "copy.db"
    rig.deploy("first > safe", concurrency=4, lease="2s")
    rig.add("held", safe="hold")
    rig.add(*range(1000))
    (rig.folder / "queues.db").chmod(0o600)
    worker = rig.start("work")
    rig.await_step("held", "safe")
    rig.run("db", "backup", copy)
    worker.kill()
    rig.let_go()

    assert list(copy.parent.iterdir()) == [copy] and stat.S_IMODE(copy.stat().st_mode) == 0o600
    rig.database.close()
    rig.url = f"sqlite:///{copy}"
    del rig.database
    assert rig.sql("SELECT * FROM pragma_integrity_check") == [("ok",)] and rig.count("in_progress")
    rig.drain()

    unknown = rig.sql("SELECT id FROM items WHERE failure_reason LIKE '%outcome unknown%'")
    assert rig.count("successful") + len(unknown) == 1001 and len(unknown) < 4
    assert rig.story("held") == ["added", "claimed", "recovered", "interrupted", "succeeded"]


def limited_to_small_files():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))


def test_a_backup_overwrites_nothing_and_leaves_nothing_when_it_fails(sqlite_rig):
    rig, copy = sqlite_rig, sqlite_rig.folder / "backups" / "copy.db"
    rig.deploy("pay")
    rig.add("A")
    onto_itself = rig.start("db", "backup", rig.folder / "queues.db")
    too_large = rig.start("db", "backup", copy, prepare=limited_to_small_files)

    assert onto_itself.wait() == 2 and "already exists" in onto_itself.log
    assert too_large.wait() == 2 and "cannot be written" in too_large.log
    assert not list(copy.parent.iterdir()) and rig.count("new") == 1
