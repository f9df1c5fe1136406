from datetime import timedelta

import pytest

from maestro_queues.queues.add import add_items
from maestro_queues.queues.claim import StaleClaim, outside_claim
from maestro_queues.queues.intervene import retry_item
from maestro_queues.queues.item import Failure, FailureType, NewItem, Priority
from maestro_queues.queues.lookup import attempts_of
from maestro_queues.queues.mark import fail, postpone, report_progress, succeed
from maestro_queues.queues.references import DuplicateReference
from maestro_queues.runtime.admission import claim_for_instances, claim_next
from maestro_queues.store.transaction import Actor
from tests.queues.desk import BUSINESS, TECHNICAL, Desk, history_of


def test_success_stores_output_analytics_and_who_did_it(database):
    desk = Desk(database)
    item_id = desk.add("A")
    with database.write(Actor(agent="robot-7", machine="vm-2")) as tx:
        claim = claim_next(tx, desk.queue)
        report_progress(tx, claim, "1/2")
        succeed(tx, desk.queue, claim, {"protocol": "ERP-1"}, {"ms": 12})
    item = desk.item(item_id)
    assert (item.status, item.output, item.analytics, item.progress) == (
        "successful",
        {"protocol": "ERP-1"},
        {"ms": 12},
        "1/2",
    )
    story = [(event.kind, event.status, event.agent, event.machine) for event in desk.do(history_of, item_id)]
    assert story[1:] == [
        ("claimed", "in_progress", "robot-7", "vm-2"),
        ("progress", None, "robot-7", "vm-2"),
        ("succeeded", "successful", "robot-7", "vm-2"),
    ]


def test_a_second_mark_changes_nothing_not_even_history(database):
    desk = Desk(database, max_retries=1)
    item_id = desk.add("A")
    claim = desk.claim()
    desk.on_queue(succeed, claim)
    for mark, arguments in [(succeed, ()), (fail, (TECHNICAL,)), (postpone, ())]:
        with pytest.raises(StaleClaim):
            desk.on_queue(mark, claim, *arguments)
    assert (desk.story(item_id), desk.claim()) == (["added", "claimed", "succeeded"], None)


def test_an_earlier_delivery_cannot_mark_a_later_one(database):
    desk = Desk(database)
    item_id = desk.add("A")
    first = desk.claim()
    desk.on_queue(postpone, first, desk.later(hours=-1))
    assert desk.claim().item.id == item_id
    with pytest.raises(StaleClaim):
        desk.on_queue(succeed, first)
    with pytest.raises(StaleClaim, match="claimed again"):
        desk.do(outside_claim, item_id, first.token)


def test_a_technical_failure_is_retried_as_a_linked_attempt_with_a_doubling_delay(database):
    desk = Desk(database, max_retries=2, retry_delay="30s")
    first = desk.item(desk.add("A", priority=Priority.HIGH, deadline=desk.later(days=1), specific_data={"n": 1}))
    for delay in (30, 60):
        retry = desk.item(desk.finish(TECHNICAL).retry_id)
        assert retry.postpone_until - retry.created_at == timedelta(seconds=delay)
        assert desk.claim() is None
        desk.skip(seconds=delay)
    assert desk.finish(TECHNICAL).retry_id is None
    chain = desk.do(attempts_of, first.id)
    assert [(each.status, each.attempt, each.retry_of) for each in chain] == [
        ("retried", 1, None),
        ("retried", 2, chain[0].id),
        ("failed", 3, chain[1].id),
    ]
    for each in chain:
        assert (each.key, each.reference, each.priority, each.deadline) == (first.key, "A", "high", first.deadline)
        assert (each.specific_data, each.failure) == ({"n": 1}, TECHNICAL)


def test_a_business_failure_is_never_retried(database):
    desk = Desk(database, max_retries=2, retry_delay="0s")
    desk.add("A")
    assert (desk.finish(BUSINESS).status, desk.claim()) == ("failed", None)


@pytest.mark.parametrize("output", [None, {"protocol": 5}, {"protocol": "x" * 300_000}])
def test_output_that_breaks_the_contract_fails_without_the_work_being_repeated(database, output):
    schema = {"required": ["protocol"], "properties": {"protocol": {"type": "string"}}}
    desk = Desk(database, max_retries=2, retry_delay="0s", output_schema=schema)
    desk.add("A")
    marked = desk.on_queue(succeed, desk.claim(), output)
    assert (marked.status, marked.failure.type, desk.claim()) == ("failed", "business", None)
    assert "reported as successful, but the output" in marked.failure.reason


def test_any_reason_can_be_stored(database):
    desk = Desk(database)
    item_id = desk.add("A")
    desk.finish(Failure(type=FailureType.BUSINESS, reason="a\x00b\ud800", detail="x" * 200_000))
    failure = desk.item(item_id).failure
    assert (failure.reason, len(failure.detail)) == ("a\ufffdb\ufffd", 100_000)


def test_postponing_returns_the_same_item_until_the_limit(database):
    desk = Desk(database, postpone_for="15m", max_postponements=2, max_retries=1)
    item_id = desk.add("A")
    for _ in range(2):
        assert desk.on_queue(postpone, desk.claim()).status == "new"
        desk.skip(minutes=14)
        assert desk.claim() is None
        desk.skip(minutes=1)
    assert "more than 2 times" in desk.on_queue(postpone, desk.claim()).failure.reason
    item = desk.item(item_id)
    assert (item.status, item.attempt, item.postponements) == ("failed", 1, 2)


def test_postponing_beyond_the_deadline_fails_unless_the_deadline_moves_too(database):
    desk = Desk(database)
    for reference in "AB":
        desk.add(reference, deadline=desk.later(hours=1))
    assert "after its deadline" in desk.on_queue(postpone, desk.claim(), desk.later(hours=2)).failure.reason
    assert desk.on_queue(postpone, desk.claim(), desk.later(hours=2), desk.later(hours=3)).status == "new"


def test_a_retry_names_the_item_that_now_holds_its_reference(database):
    desk = Desk(database, unique_reference="active")
    failed = desk.add("A")
    desk.finish(BUSINESS)
    rival = desk.add("A")
    with pytest.raises(DuplicateReference, match=f"held by item {rival}"):
        desk.do(retry_item, failed)
    assert desk.item(failed).status == "failed"


@pytest.mark.parametrize("each", [1, 20], ids=["row by row", "as sets"])
def test_marks_that_share_a_commit_each_land_on_their_own_item(database, each):
    desk = Desk(database, unique_reference="active")
    awkward = "ação \\ \" ' %s \\u0000 \n 💸"
    desk.on_queue(add_items, [NewItem(reference=f"{awkward}{n}") for n in range(3 * each)])
    until = desk.later(hours=1)
    with database.write() as tx:
        claims = claim_for_instances(tx, desk.queue, 3 * each)
        for n in range(each):
            succeed(tx, desk.queue, claims[3 * n], {awkward: 10**25 + n})
            fail(tx, desk.queue, claims[3 * n + 1], Failure(type=FailureType.BUSINESS, reason=f"{awkward}{n}"))
            postpone(tx, desk.queue, claims[3 * n + 2], until + timedelta(microseconds=n))
    for n in range(each):
        done, failed, postponed = (desk.item(claim.item.id) for claim in claims[3 * n : 3 * n + 3])
        assert (done.status, done.output, done.analytics) == ("successful", {awkward: 10**25 + n}, None)
        assert (failed.status, failed.failure.reason) == ("failed", f"{awkward}{n}")
        assert (postponed.status, postponed.postpone_until) == ("new", until + timedelta(microseconds=n))
    again = desk.on_queue(add_items, [NewItem(reference=claim.item.reference) for claim in claims])
    assert [index for index, _ in again.refused] == list(range(2, 3 * each, 3))
    with pytest.raises(StaleClaim), database.write() as tx:
        for claim in [*claim_for_instances(tx, desk.queue, 3 * each), claims[0]]:
            succeed(tx, desk.queue, claim)
