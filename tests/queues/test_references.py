from itertools import product

import pytest
from sqlalchemy import delete, select

from maestro_queues.queues.doubt import InDoubt
from maestro_queues.queues.history import Event
from maestro_queues.queues.intervene import abandon_item, delete_item, retry_item
from maestro_queues.queues.references import (
    DuplicateReference,
    ReferenceInUse,
    ReferenceNotHeld,
    held,
    holder,
    release_reference,
)
from maestro_queues.queues.resolve import resolve_item
from maestro_queues.queues.tables import events, items
from tests.queues.desk import BUSINESS, Desk

RULES = ("always", "active", "off")


def purge(desk):
    desk.do(lambda tx: tx.execute(delete(items).where(items.c.ended_at.is_not(None))))


def is_free(desk, reference):
    try:
        desk.add(reference)
    except DuplicateReference:
        return False
    return True


def test_a_purged_items_reference_survives_any_change_of_rule(database):
    for number, detour in enumerate(product(RULES, repeat=2)):
        desk = Desk(database, f"queue {number}")
        for reference in ("purged before", "purged meanwhile"):
            desk.add(reference)
        desk.finish()
        purge(desk)
        for rule in detour:
            desk.declare(unique_reference=rule)
        desk.finish()
        purge(desk)
        desk.declare(unique_reference="always")
        assert not is_free(desk, "purged before") and not is_free(desk, "purged meanwhile"), detour


def test_a_worker_that_has_not_heard_of_the_change_to_always_frees_nothing(database):
    desk = Desk(database, unique_reference="active")
    desk.add("A")
    Desk(database, unique_reference="always")
    desk.finish()
    assert not is_free(Desk(database), "A")


@pytest.mark.parametrize("rule", ["active", "off"])
def test_work_that_was_added_again_under_another_rule_is_not_done_twice_afterwards(database, rule):
    desk = Desk(database)
    first = desk.add("A")
    desk.finish(BUSINESS)
    desk.declare(unique_reference=rule)
    second = desk.add("A")
    desk.finish()
    desk.declare(unique_reference="always")
    with pytest.raises(DuplicateReference, match=f"held by item {second}"):
        desk.do(retry_item, first)
    desk.do(delete_item, first)
    assert not is_free(desk, "A")


def test_deleting_an_item_frees_its_reference_under_every_rule(database):
    desk = Desk(database)
    item_id = desk.add("A")
    desk.declare(unique_reference="off")
    desk.do(delete_item, item_id)
    desk.declare(unique_reference="always")
    assert is_free(desk, "A")


def test_a_purged_failures_reference_can_be_released_and_the_history_says_so(database):
    desk = Desk(database)
    for reference in "AB":
        desk.add(reference)
        desk.finish(BUSINESS)
    purge(desk)
    assert desk.on_queue(release_reference, " A ", "It was never paid") is None
    assert (is_free(desk, "A"), is_free(desk, "A"), is_free(desk, "B")) == (True, False, False)
    released = select(events).where(events.c.kind == "reference_released")
    [event] = desk.do(lambda tx: [Event.from_row(row) for row in tx.execute(released)])
    assert event.message == "The reference 'A' was released, and can be added again. It was never paid"
    assert (event.queue_id, event.item_id) == (desk.queue.id, None)


def test_a_stored_item_whose_reference_was_released_cannot_be_retried_beside_its_successor(database):
    desk = Desk(database)
    first = desk.add("A")
    desk.finish(BUSINESS)
    assert desk.on_queue(release_reference, "A").id == first
    assert desk.story(first)[-1] == "reference_released"
    second = desk.add("A")
    with pytest.raises(DuplicateReference, match=f"held by item {second}"):
        desk.do(retry_item, first)


def test_the_reference_of_unsettled_work_is_not_released(database):
    desk = Desk(database)
    item_id = desk.add("A")
    with pytest.raises(ReferenceInUse, match=f"Item {item_id} .* not finished"):
        desk.on_queue(release_reference, "A")
    desk.claim()
    desk.do(abandon_item, item_id)
    with pytest.raises(InDoubt, match="items resolve"):
        desk.on_queue(release_reference, "A")
    with pytest.raises(ReferenceNotHeld):
        desk.on_queue(release_reference, "a")
    assert not is_free(desk, "A")


def test_an_item_in_doubt_keeps_an_active_reference_until_it_is_resolved(database):
    desk = Desk(database, unique_reference="active")
    item_id = desk.add("A")
    desk.claim()
    desk.do(abandon_item, item_id)
    with pytest.raises(DuplicateReference):
        desk.add("A")
    assert (desk.on_queue(held, ["A", "B"]), desk.on_queue(holder, "A").id) == ({"A"}, item_id)
    with pytest.raises(InDoubt):
        desk.on_queue(release_reference, "A")
    desk.do(lambda tx: resolve_item(tx, item_id, done=False, retry=False))
    assert is_free(desk, "A")
