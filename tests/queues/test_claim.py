from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from maestro_queues.queues.add import add_items
from maestro_queues.queues.claim import StaleClaim, next_due, outside_claim
from maestro_queues.queues.intervene import abandon_silent
from maestro_queues.queues.item import NewItem, Priority
from maestro_queues.queues.mark import heartbeat, succeed
from maestro_queues.queues.pause import resume_queue
from maestro_queues.queues.queue import get_queue
from maestro_queues.runtime.admission import claim_for_instances
from tests.queues.desk import BUSINESS, TECHNICAL, Desk


def mixed(desk):
    desk.add("low, due", priority=Priority.LOW, deadline=desk.later(days=1))
    desk.add("normal, first")
    desk.add("normal, far", deadline=datetime(9998, 1, 1, tzinfo=UTC))
    desk.add("normal, second")
    desk.add("normal, overdue", deadline=datetime(1960, 1, 1, tzinfo=UTC))
    desk.add("high", priority=Priority.HIGH)
    desk.add("critical", priority=Priority.CRITICAL)


BY_PRIORITY = ["critical", "high", "normal, overdue", "normal, far", "normal, first", "normal, second", "low, due"]
BY_DEADLINE = ["normal, overdue", "normal, far", "low, due", "critical", "high", "normal, first", "normal, second"]


@pytest.mark.parametrize(("order", "expected"), [("priority", BY_PRIORITY), ("deadline", BY_DEADLINE)])
@pytest.mark.parametrize("order_when_added", ["priority", "deadline"])
def test_items_go_out_in_the_queues_present_order(database, order, expected, order_when_added):
    desk = Desk(database, order=order_when_added)
    mixed(desk)
    desk.declare(order=order)
    assert desk.claim_all() == expected


def test_an_overdue_item_is_flagged_until_it_ends(database):
    desk = Desk(database)
    item_id = desk.add("A", deadline=desk.later(hours=-1))
    assert desk.item(item_id).is_overdue(desk.later())
    desk.finish()
    assert not desk.item(item_id).is_overdue(desk.later())


def test_a_postponed_item_takes_its_turn_when_due(database):
    desk = Desk(database)
    until = desk.later(hours=1)
    desk.add("later", priority=Priority.HIGH, postpone_until=until)
    assert (desk.claim(), desk.on_queue(next_due)) == (None, until)
    desk.add("now")
    desk.skip(hours=1)
    assert desk.claim_all() == ["later", "now"]


def test_a_claim_can_be_narrowed(database):
    desk = Desk(database)
    ids = [desk.add(reference) for reference in ("a", "ab", "a%c", "B", "b")]
    assert desk.claim(prefix="a%").item.reference == "a%c"
    assert desk.claim(reference="b").item.reference == "b"
    assert desk.claim(item_id=ids[1]).item.reference == "ab"
    assert desk.claim(prefix="b") is None


def test_racing_claims_never_share_an_item(database):
    desk = Desk(database)
    desk.on_queue(add_items, [NewItem(reference=str(number)) for number in range(120)])
    with ThreadPoolExecutor(4) as pool:
        claimed = [each for found in pool.map(lambda _: desk.claim_all(), range(4)) for each in found]
    assert sorted(map(int, claimed)) == list(range(120))


def test_max_running_holds_for_racing_claims(database):
    desk = Desk(database, max_running=3)
    desk.on_queue(add_items, [NewItem(reference=str(number)) for number in range(12)])
    with ThreadPoolExecutor(6) as pool:
        claims = [claim for claim in pool.map(lambda _: desk.claim(), range(12)) if claim]
    assert len(claims) == 3
    desk.on_queue(succeed, claims[0])
    assert len(desk.claim_all()) == 1


def test_an_outside_performer_cannot_take_over_an_instances_item(database):
    desk = Desk(database)
    item_id = desk.add("A")
    desk.on_queue(claim_for_instances, 1)
    with pytest.raises(StaleClaim, match="held by a process instance"):
        desk.do(outside_claim, item_id, None)


@pytest.mark.parametrize(("retry", "story"), [(False, ["in_doubt"]), (True, ["retried"])])
def test_silence_abandons_an_item_and_a_heartbeat_prevents_it(database, retry, story):
    desk = Desk(database, abandon_after="1h", retry_abandoned=retry, max_retries=1, retry_delay="0s")
    silent, _ = desk.add("silent"), desk.add("busy")
    late, busy = desk.claim(), desk.claim()
    desk.skip(minutes=50)
    desk.on_queue(heartbeat, busy)
    desk.skip(minutes=20)
    assert desk.on_queue(abandon_silent) == 1
    assert desk.story(silent) == ["added", "claimed", "abandoned", *story]
    with pytest.raises(StaleClaim):
        desk.on_queue(succeed, late)
    assert desk.claim_all() == ["silent"] * retry


def test_only_technical_failures_in_a_row_pause_the_queue(database):
    desk = Desk(database, pause_after_failures=2)
    for number in range(9):
        desk.add(str(number))
    for failure in (TECHNICAL, None, TECHNICAL, BUSINESS, TECHNICAL, TECHNICAL):
        desk.finish(failure)
    assert desk.claim() is None
    assert "2 technical failures in a row. The last: The ERP timed out" in desk.do(get_queue, "INVOICES").pause.reason
    assert desk.on_queue(resume_queue)
    desk.finish(TECHNICAL)
    assert desk.claim() is not None
