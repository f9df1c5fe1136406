"""Two transactions that want the same things in opposite orders both get through, and PostgreSQL finds no deadlock."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from sqlalchemy import bindparam, select, update

from maestro_queues.queues.add import add_item
from maestro_queues.queues.claim import outside_claims
from maestro_queues.queues.intervene import change_item
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.mark import fail, succeed
from maestro_queues.queues.references import DuplicateReference
from maestro_queues.queues.tables import items
from maestro_queues.runtime.admission import claim_next
from maestro_queues.runtime.cancel import abandon_item, cancel_instance, fail_instance
from maestro_queues.runtime.tables import instances
from maestro_queues.store.connect import LockBusy
from maestro_queues.store.database import Database
from maestro_queues.store.locks import Rank
from tests.engine import diagrams as d
from tests.faults.launcher import until
from tests.queues.desk import TECHNICAL, Desk
from tests.runtime.projects import PATIENCE


@pytest.fixture
def kind():
    return "postgresql"


@pytest.fixture
def kept_databases(url):
    return lambda kind: url


@pytest.fixture
def url(cluster):
    """A database of the test's own, which must have counted no deadlock in the end."""
    url = cluster.create_database()
    yield url
    name = url.rpartition("/")[2]
    # A session reports its counts when it ends.
    ask(cluster.url(), "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = %s", name)
    until(lambda: not ask(cluster.url(), "SELECT count(*) FROM pg_stat_activity WHERE datname = %s", name))
    assert ask(cluster.url(), "SELECT deadlocks FROM pg_stat_database WHERE datname = %s", name) == 0
    cluster.drop_database(url)


@pytest.fixture
def database(url):
    opened = Database(url)
    yield opened
    opened.close()


def ask(url, query, *values):
    import psycopg

    with psycopg.connect(url) as connection:
        return connection.execute(query, values).fetchone()[0]


def someone_waits(url):
    return ask(
        url, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )


def cross(database, url, first, second):
    """Each is a list of steps. The second transaction goes as far as it can after the first one's first step.

    Returns how often one of them gave way, and was run again.
    """
    gave_way = []

    def transact(steps):
        while True:
            try:
                with database.write() as tx:
                    for step in steps:
                        step(tx)
                        tx.flush()
                return
            except LockBusy:
                gave_way.append(steps)

    def let_the_second_in(tx):
        if not other:
            other.append(pool.submit(transact, second))
            until(lambda: other[0].done() or someone_waits(url))

    with ThreadPoolExecutor(1) as pool:
        other = []
        transact([first[0], let_the_second_in, *first[1:]])
        other[0].result(PATIENCE)
    return len(gave_way)


def adding(queue, reference):
    def add(tx):
        with suppress(DuplicateReference):
            add_item(tx, queue, NewItem(reference=reference))

    return add


def test_the_same_references_are_added_in_opposite_orders(database, url):
    desk = Desk(database)
    steps = [adding(desk.queue, "A"), adding(desk.queue, "B")]
    assert cross(database, url, steps, steps[::-1]) == 0
    assert desk.claim_all() == ["A", "B"]


def test_two_queues_are_fed_in_opposite_orders_and_only_the_first_time_does_one_give_way(database, url):
    one, two = Desk(database, "one"), Desk(database, "two")
    for reference, gave_way in (("A", 1), ("B", 0)):
        steps = [adding(two.queue, reference), adding(one.queue, reference)]
        assert cross(database, url, steps, steps[::-1]) == gave_way
    assert one.claim_all() == two.claim_all() == ["A", "B"]


def test_each_frees_the_reference_that_the_other_adds(database, url):
    desk = Desk(database, unique_reference="active")
    desk.add("A"), desk.add("B")
    a, b, queue = desk.claim(), desk.claim(), desk.queue
    cross(
        database,
        url,
        [lambda tx: succeed(tx, queue, a), adding(queue, "B")],
        [lambda tx: succeed(tx, queue, b), adding(queue, "A")],
    )
    assert [desk.item(claim.item.id).status for claim in (a, b)] == ["successful", "successful"]
    assert len(desk.claim_all()) == 1


@pytest.mark.parametrize("setting", ["max_running", "pause_after_failures"])
def test_two_queues_limits_and_streaks_are_used_in_opposite_orders(database, url, setting):
    desks = [Desk(database, name, **{setting: 2}, max_retries=0) for name in ("one", "two")]
    ids = [(desk, desk.add(reference)) for desk in desks for reference in "AB"]
    steps = [lambda tx, q=desk.queue: fail(tx, q, claim_next(tx, q), TECHNICAL) for desk in desks]
    cross(database, url, steps, steps[::-1])
    assert {desk.item(item_id).status for desk, item_id in ids} == {"failed"}


def test_a_second_item_is_never_waited_for(database):
    desk = Desk(database)
    a, b = desk.add("A"), desk.add("B")
    with database.write() as holder, pytest.raises(LockBusy), database.write() as tx:
        get_item(holder, a, lock=True)
        get_item(tx, b, lock=True)
        get_item(tx, a, lock=True)


def test_whoever_locks_an_item_reads_the_payload_that_was_corrected_while_it_waited(database, url):
    desk, read = Desk(database), {}
    item_id = desk.add("A", specific_data={"amount": 900})
    correct = [lambda tx: change_item(tx, item_id, payload={"amount": 9}), lambda tx: claim_next(tx, desk.queue)]
    cross(database, url, correct, [lambda tx: read.update(outside_claims(tx, [item_id]))])
    assert read[item_id].item.specific_data == {"amount": 9}
    assert ask(url, "SELECT count(*) FROM payloads") == 0


def test_an_instance_is_cancelled_and_given_up_at_once(project, url):
    maestro = project(d.process("start > review > set_successful > end", d.node("userTask", "review")))
    item = maestro.add("work", reference="A")
    maestro.drain()
    database = maestro.workspace.database
    with database.read() as tx:
        row = tx.execute(select(instances)).one()

    cancelling = [lambda tx: get_item(tx, item.id, lock=True), lambda tx: cancel_instance(tx, row.id)]
    assert cross(database, url, cancelling, [lambda tx: fail_instance(tx, row.id, row.epoch, "Lost")]) == 0
    assert (maestro.item(item).status, maestro.instance(item).status) == ("abandoned", "cancelled")


def test_a_worker_waits_for_an_operator_before_it_locks_anything_else(project, url):
    maestro = project(d.process("start > first > second > set_successful > end"))
    began, go = threading.Event(), threading.Event()
    maestro.replace("first", lambda task: began.set() or (go.wait(PATIENCE) and None))
    second = maestro.replace("second", lambda task: None)
    item = maestro.add("work", reference="A")

    with ThreadPoolExecutor(1) as pool:
        drained = pool.submit(maestro.drain)
        assert began.wait(PATIENCE)
        with maestro.workspace.database.write() as tx:
            get_item(tx, item.id, lock=True)
            go.set()
            until(lambda: someone_waits(url), "the worker's checkpoint to wait for the item", PATIENCE)
            abandon_item(tx, item.id)
        drained.result(PATIENCE)
    assert (maestro.item(item).status, len(second)) == ("abandoned", 0)


def test_a_mark_that_is_sent_with_its_lock_is_undone_if_the_instance_has_changed_hands(project, url):
    maestro = project(d.process("start > pay > set_successful > end"))
    began, go = threading.Event(), threading.Event()
    maestro.replace("pay", lambda task: began.set() or (go.wait(PATIENCE) and None))
    item = maestro.add("work", reference="A")

    with ThreadPoolExecutor(1) as pool:
        drained = pool.submit(maestro.drain)
        assert began.wait(PATIENCE)
        with maestro.workspace.database.write() as tx:
            get_item(tx, item.id, lock=True)
            go.set()
            until(lambda: someone_waits(url), "the worker's mark to wait for the item", PATIENCE)
            # The item keeps its claim, so only the epoch can refuse the mark.
            tx.execute(update(instances).values(epoch=instances.c.epoch + 1, status="waiting", worker_id=None))
        drained.result(PATIENCE)
    assert maestro.item(item).status == "in_progress"


@pytest.mark.parametrize("next_", ["mark", "read", "lock", "commit"])
def test_a_deferred_statement_comes_before_anything_else_and_can_refuse_the_commit(database, next_):
    desk = Desk(database)
    desk.add("A")
    claim, seen = desk.claim(), []

    def refuse(rows):
        seen.append(rows[0].status)
        raise LookupError

    with pytest.raises(LookupError), database.write() as tx:
        tx.fetch_later(
            select(items.c.status).where(items.c.id == bindparam("item")), {"item": claim.item.id}, then=refuse
        )
        with suppress(LookupError):
            if next_ == "lock":
                tx.lock(desk.queue.id, Rank.QUEUE)
            elif next_ == "read":
                get_item(tx, claim.item.id)
            elif next_ == "mark":
                succeed(tx, desk.queue, claim)
        assert seen or next_ in ("mark", "commit")
    assert seen == [desk.item(claim.item.id).status] == ["in_progress"]
