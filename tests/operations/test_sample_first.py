from concurrent.futures import ThreadPoolExecutor

import pytest

from maestro_queues.access.principal import MASKED
from maestro_queues.errors import Conflict
from maestro_queues.operations.actions import Abandon, AddComment, Change, MarkReviewed
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.sample_first import (
    advance_sample_retries,
    cancel_sample_retry,
    get_sample_retry,
    sample_retries_due,
    sample_retry_items,
    start_sample_retry,
)
from maestro_queues.queues.mark import postpone
from maestro_queues.store.transaction import Actor
from tests.queues.desk import BUSINESS, TECHNICAL, history_of


def start(queue, **sizes):
    return start_sample_retry(
        queue.database, queue.queue, queue.filter(), reader=MASKED, actor=Actor.local("ana"), **sizes
    )


def advanced(queue, run):
    while advance_sample_retries(queue.database):
        pass
    return queue.ask(get_sample_retry, run.id)


def test_each_batch_waits_for_the_one_before_to_succeed(desk):
    queue = desk()
    queue.many(8, fail=True)
    run, waves = start(queue, sample=2, batch=4), []
    while run.ended_at is None:
        waves.append((run.status, ready := queue.health().ready))
        for _ in range(ready):
            assert advanced(queue, run).released == run.released
            queue.finish()
        assert queue.ask(sample_retries_due, ["invoices"]) and not queue.ask(sample_retries_due, ["other"])
        run = advanced(queue, run)
    assert waves == [("sampling", 2), ("releasing", 4), ("releasing", 2)]
    assert (run.status, run.succeeded, run.held) == ("completed", 8, 0)
    last = queue.ask(sample_retry_items, run.id)[-1]
    assert queue.do(history_of, last.retry_id)[0].agent == "ana"


def test_a_failure_in_the_sample_holds_back_the_rest_whatever_is_tolerated(desk):
    queue = desk()
    ids = queue.many(6, fail=True)
    run = start(queue, sample=2, tolerate=5)
    queue.finish(BUSINESS)
    run = advanced(queue, run)
    assert (run.status, run.held, run.in_flight) == ("stopped", 4, 1) and f"item {ids[0]} in the sample" in run.note
    queue.finish()
    run = advanced(queue, run)
    assert (run.status, run.succeeded, run.in_flight, queue.health().ready) == ("stopped", 1, 0, 0)
    assert not queue.ask(sample_retries_due, ["invoices"])


def test_it_stops_once_more_have_failed_than_are_tolerated(desk):
    queue = desk()
    queue.many(5, fail=True)
    run, statuses = start(queue, sample=1, batch=1, tolerate=1), []
    for failure in (None, BUSINESS, BUSINESS):
        queue.finish(failure)
        statuses.append(advanced(queue, run).status)
    assert statuses == ["releasing", "releasing", "stopped"] and advanced(queue, run).held == 2


def test_a_sample_is_followed_through_postponement_and_automatic_retries(desk):
    queue = desk(max_retries=1, retry_delay="0s")
    queue.many(2, fail=True)
    run = start(queue, sample=1)
    queue.on_queue(postpone, queue.claim(), queue.later(seconds=-1))
    assert advanced(queue, run).released == 1
    queue.finish(TECHNICAL)
    assert (advanced(queue, run).status, advanced(queue, run).released) == ("sampling", 1)
    queue.finish()
    assert advanced(queue, run).released == 2


def test_the_sample_takes_from_every_cause_and_replaces_what_cannot_be_retried(desk):
    queue = desk(unique_reference="active")
    queue.many(4, fail=True)
    queue.failed("rare")
    holder = queue.add("R0", postpone_until=queue.later(days=1))
    run = advanced(queue, start(queue, sample=2))
    assert queue.claim_all() == ["rare", "R1"]
    [skipped] = queue.ask(sample_retry_items, run.id, states=["skipped"])
    assert f"item {holder}" in skipped.note and (run.status, run.skipped) == ("sampling", 1)


@pytest.mark.parametrize("action", [Abandon(reason="Paid by hand"), MarkReviewed(), Change(priority="low")])
def test_an_item_that_has_changed_since_it_was_chosen_is_skipped(desk, action):
    queue = desk()
    *_, changed, commented = queue.many(3, fail=True)
    run = start(queue, sample=1)
    queue.act(changed, action)
    queue.act(commented, AddComment(text="A comment changes nothing"))
    queue.finish()
    advanced(queue, run)
    assert queue.claim_all() == ["R2"]
    [skipped] = queue.ask(sample_retry_items, run.id, states=["skipped"])
    assert (skipped.item_id, skipped.note) == (changed, f"Item {changed} has changed since it was chosen.")


def test_an_abandonment_that_bears_an_earlier_time_is_seen_too(desk):
    queue = desk()
    _, late = queue.many(2, fail=True)
    run = start(queue, sample=1)
    queue.skip(minutes=-1)
    queue.act(late, Abandon())
    queue.skip(minutes=1)
    queue.finish()
    assert (advanced(queue, run).skipped, queue.claim_all()) == (1, [])


def test_workers_that_advance_it_together_release_one_batch(desk):
    queue = desk()
    queue.many(70, fail=True)
    run = start(queue, sample=1, batch=60)
    queue.finish()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: advanced(queue, run), range(3)))
    assert queue.health().ready == 60


def test_cancelling_releases_no_more(desk):
    queue = desk()
    with pytest.raises(Conflict, match="nothing to retry"):
        start(queue)
    queue.many(3, fail=True)
    run = start(queue, sample=1)
    queue.do(cancel_sample_retry, run.id)
    queue.finish()
    assert (advanced(queue, run).status, queue.health().ready) == ("cancelled", 0)
    with pytest.raises(Conflict, match="cancelled already"):
        queue.do(cancel_sample_retry, run.id)


def test_a_drain_sees_it_through(project):
    maestro = project(handlers="")
    maestro.replace("per_item_action", raises=ConnectionError("down"))
    for n in range(4):
        maestro.add("work", reference=str(n))
    maestro.drain()
    maestro.replace("per_item_action")
    queue = maestro.workspace.queue("work")
    start_sample_retry(maestro.workspace.database, queue, ItemFilter(), reader=MASKED, sample=1, batch=3)
    assert maestro.drain() == len(maestro.items("work", "successful")) == 4
