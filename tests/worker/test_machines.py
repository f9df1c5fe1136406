"""Several workers on one database."""

import json
import os
import time
from collections import Counter
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import accumulate
from random import Random

import pytest

from maestro_queues.queues.item import NewItem, Priority
from maestro_queues.store import clock
from maestro_queues.store.migrate import known_formats
from maestro_queues.worker import worker as worker_module
from maestro_queues.worker.worker import Worker
from tests.engine.diagrams import assign, variable, variables
from tests.faults.launcher import until


def without_polling():
    worker_module._POLL_SECONDS = 3600


def without_notice():
    worker_module.watching = lambda *_: nullcontext()


def test_two_workers_drain_five_thousand_items_exactly_once(rig):
    rig.deploy("pay", concurrency=16)
    # Each worker must fill its slots with these, so both take part.
    rig.add(*range(32), pay="hold")
    rig.add(*range(32, 5000))
    workers = [rig.start("work", "--drain", "--json") for _ in range(2)]
    until(lambda: len(rig.ledger.effects) == 32)
    rig.let_go()

    assert [worker.wait() for worker in workers] == [0, 0]
    paid = Counter(effect.reference for effect in rig.ledger.effects if effect.step == "pay")
    assert paid == Counter(map(str, range(5000)))
    assert sum(json.loads(worker.out)["succeeded"] for worker in workers) == rig.count("successful") == 5000
    kinds = rig.sql("SELECT kind, count(*), count(DISTINCT item_id) FROM events WHERE item_id > 0 GROUP BY kind")
    assert sorted(kinds) == [(kind, 5000, 5000) for kind in ("added", "claimed", "succeeded")]


def test_one_worker_goes_by_priority_then_deadline_then_arrival(rig):
    random, ranks = Random(1), ["critical", "high", "normal", "low"]
    deadlines = [None, *(datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=9000 * n) for n in range(3))]
    items = [
        NewItem(reference=str(n), priority=Priority(random.choice(ranks)), deadline=random.choice(deadlines))
        for n in range(200)
    ]
    rig.deploy("pay")
    rig.add_items(items)
    rig.drain()

    expected = sorted(items, key=lambda item: (ranks.index(item.priority), item.deadline is None, item.deadline or 0))
    assert [effect.reference for effect in rig.ledger.effects] == [item.reference for item in expected]


def test_max_running_holds_across_workers(rig):
    rig.deploy("pay", concurrency=2, max_running=3)
    rig.add(*range(60), pay="hold")
    workers = [rig.work("--drain") for _ in range(3)]
    until(lambda: len(rig.ledger.effects) >= 3)
    rig.let_go()

    assert [worker.wait() for worker in workers] == [0, 0, 0]
    assert max(accumulate(1 if effect.step == "pay" else -1 for effect in rig.ledger.effects)) == 3
    assert rig.count("successful") == 60


@pytest.mark.parametrize("prepare", [without_polling, without_notice])
def test_either_a_notice_or_polling_is_enough_to_find_new_work(rig, prepare):
    rig.deploy("pay")
    rig.work(prepare=prepare)
    for reference in "AB":
        rig.add(reference)
        rig.await_status(reference, "successful")


def test_a_busy_queue_does_not_starve_another(rig):
    rig.deploy("pay", names=("orders", "refunds"))
    rig.add(*range(100))
    rig.add("R", queue="refunds")
    rig.drain()
    first_claimed = rig.sql("SELECT reference FROM items ORDER BY started_at LIMIT 2")
    assert sorted(first_claimed) == [("0",), ("R",)] and rig.count("successful") == 101


def counting_commits(path):
    commit, descriptor = Worker._commit, os.open(path, os.O_WRONLY | os.O_CREAT)
    Worker._commit = lambda *arguments: os.write(descriptor, b".") and commit(*arguments)


def test_workers_with_work_that_they_may_not_take_do_not_spin(rig):
    rig.deploy("pay", names=("orders", "refunds"), concurrency=2, max_running=1)
    rig.add("A", "B", pay="hold")
    rig.add("R", queue="refunds")
    rig.run("queues", "pause", "refunds")
    counters, began = [rig.folder / "holder", rig.folder / "drainer"], time.monotonic()
    rig.work(prepare=partial(counting_commits, counters[0]))
    rig.await_step("A", "pay")
    rig.work("--drain", prepare=partial(counting_commits, counters[1]))

    until(lambda: counters[1].stat().st_size > 15)
    # A slow machine only makes for fewer.
    allowed = 10 + 12 * (time.monotonic() - began)
    assert all(counter.stat().st_size < allowed for counter in counters)


def test_workers_that_start_together_on_an_empty_database_migrate_it_once(rig):
    rig.deploy("pay")
    workers = [rig.start("work", "--drain") for _ in range(4)]
    assert [(worker.wait(), worker.log) for worker in workers] == [(0, "")] * 4
    assert rig.sql("SELECT version_num FROM maestro_format") == [(known_formats()[-1],)]
    assert rig.sql("SELECT count(*) FROM queues") == rig.sql("SELECT count(*) FROM deployments") == [(1,)]


def test_a_newer_database_is_refused_and_left_alone(rig):
    rig.deploy("pay")
    rig.add("A")
    rig.sql("UPDATE maestro_format SET version_num = '9999'")
    worker = rig.start("work", "--drain")
    assert worker.wait() == 2 and "Upgrade maestro-queues" in worker.log and "Traceback" not in worker.log
    assert rig.item("A").status == "new"


def test_a_running_worker_stops_when_a_newer_release_upgrades_the_database(rig):
    rig.deploy("pay")
    worker = rig.work()
    rig.sql("UPDATE maestro_format SET version_num = '9999'")
    assert worker.wait() == 2 and "Upgrade maestro-queues" in worker.log and "Traceback" not in worker.log


def always_asking_the_server_for_the_time():
    clock._TRUSTED_SECONDS = -1


def test_the_time_is_read_while_the_transaction_is_open(postgres_rig):
    # A diagram with JavaScript stores a step's result in a commit of its own, where nothing else needs the time.
    note = assign("note", one="=js:Math.max(0, 1)")
    postgres_rig.deploy("first > note > pay", note, variables(variable("one", "number")))
    postgres_rig.add(*range(5))
    postgres_rig.drain(prepare=always_asking_the_server_for_the_time)
    assert postgres_rig.count("successful") == 5
