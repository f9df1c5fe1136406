"""On PostgreSQL, an add or a retry may be under way while `exclusive_by` changes, and neither sees the other."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from maestro_queues.queues.add import add_item
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.key_changes import is_notice
from maestro_queues.queues.mark import fail, succeed
from maestro_queues.queues.tables import key_positions
from tests.queues.desk import TECHNICAL, Desk

SETTINGS = {"unique_reference": "off", "max_retries": 1, "retry_delay": "0s", "retry_keeps_place": True}


def new(reference):
    return NewItem(reference=reference, specific_data={"supplier": reference[0], "bank": reference})


@pytest.mark.parametrize("before", [None, "bank"])
@pytest.mark.parametrize("late", ["add", "retry"])
@pytest.mark.parametrize("narrowed", [{}, {"prefix": "A"}], ids=["next", "by prefix"])
def test_an_item_that_overlaps_the_change_starts_in_order_and_alone(database, before, late, narrowed):
    desk = Desk(database, exclusive_by=before, **SETTINGS)
    desk.on_queue(add_item, new("Z1"))
    desk.claim()
    # Behind a busy key, this one stays the queue's first.
    desk.on_queue(add_item, new("Z2"))
    if late == "retry":
        desk.on_queue(add_item, new("A1"))
        failing = desk.claim(reference="A1")

    def change(claiming=True):
        desk.declare(exclusive_by="supplier", **SETTINGS)
        if claiming:
            # Claims come and go while the other transaction lasts.
            desk.on_queue(add_item, new("B1"))
            assert [desk.claim().item.reference, desk.claim(reference="Z2"), desk.claim()] == ["B1", None, None]
        desk.on_queue(add_item, new("A2"))
        desk.on_queue(add_item, new("A3"))

    with ThreadPoolExecutor(1) as other, database.write() as tx:
        if late == "retry":
            fail(tx, desk.queue, failing, TECHNICAL)
        else:
            add_item(tx, desk.queue, new("A1"))
        tx.flush()
        if tx.is_postgres:
            other.submit(change).result(30)
    if not tx.is_postgres:
        change(claiming=False)
    started = []
    while claims := list(iter(lambda: desk.claim(**narrowed), None)):
        [alone] = claims
        started.append(alone.item.reference)
        desk.on_queue(succeed, alone)
    assert started == ["A1", "A2", "A3"]
    # Later claims pay nothing for the change.
    assert not desk.do(lambda tx: any(map(is_notice, tx.execute(select(key_positions.c.key)).scalars())))
