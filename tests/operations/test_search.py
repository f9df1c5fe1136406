import pytest

from maestro_queues.access.principal import MASKED
from maestro_queues.errors import Invalid
from maestro_queues.operations.actions import Abandon, Delete, MarkReviewed
from maestro_queues.operations.filters import ItemConditions
from maestro_queues.operations.search import search_items, stream_items
from maestro_queues.queues.item import Priority


def test_each_condition_finds_its_items_and_no_other_queues(desk):
    other, queue = desk("other"), desk(slow_after="1h")
    other.failed("blocked", "Customer is blocked", "business")
    queue.add("done")
    queue.finish()
    queue.failed("blocked", "Customer is blocked", "business")
    timed_out = queue.failed("timeout")
    queue.act(timed_out, MarkReviewed())
    queue.add("slow")
    queue.claim()
    queue.skip(hours=2)
    queue.add("running")
    queue.claim()
    queue.add("late", priority=Priority.HIGH, deadline=queue.later(minutes=-1))
    queue.add("later", postpone_until=queue.later(hours=1))
    queue.add("due", postpone_until=queue.later(minutes=1))
    queue.skip(minutes=2)

    assert queue.find() == ["done", "blocked", "timeout", "slow", "running", "late", "later", "due"]
    assert queue.find(status="Successful, failed") == ["done", "blocked", "timeout"]
    assert queue.find(status="in-progress") == queue.find(state="running") == ["slow", "running"]
    assert queue.find(state="ready") == ["late", "due"]
    assert queue.find(state="postponed") == ["later"]
    assert queue.find(state="overdue") == queue.find(priority=["high", "critical"]) == ["late"]
    assert queue.find(state="slow") == ["slow"]
    assert queue.find(failure_type="business") == queue.find(reference="blocked") == ["blocked"]
    assert queue.find(status="failed", review="none") == queue.find(text="IS BLOCK") == ["blocked"]
    assert queue.find(review="verified") == queue.find(id=f"1,{timed_out}", failure_type="technical") == ["timeout"]
    assert queue.find(added_after="1h") == ["running", "late", "later", "due"]
    assert queue.find(added_before="1h", ended_before="1h") == ["done", "blocked", "timeout"]
    assert (
        queue.find(ended_after="1h") == queue.find(status="new", state="running") == queue.find(reference="lat") == []
    )


def test_payload_fields_are_compared_as_values(desk):
    queue = desk()
    first = {
        "total": 1.5,
        "paid": True,
        "to": {"city": "São Paulo"},
        "lines": [{"sku": "a"}, {"sku": 'b"\\'}],
        "a.b": 7,
    }
    queue.add("one", specific_data=first | {"tiny": 0.00001, "zip": "007", "whole": 12.0})
    queue.add("two", specific_data={"total": 11.5, "city": "São Paulo", "note": "100%_", "zip": 7, "paid": None})

    for field in (
        "total=1.50",
        "paid=true",
        "to.city=São Paulo",
        'lines.sku=b"\\',
        "a.b=7",
        "tiny=0.00001",
        "whole=12",
    ):
        assert queue.find(field=field) == ["one"], field
    assert queue.find(field="zip=7") == queue.find(field="paid=null") == queue.find(text="%_") == ["two"]
    assert queue.find(field="zip=007") == queue.find(text="SÃO paulo") == ["one", "two"]
    assert queue.find(field=["total=1.5", "paid=false"]) == queue.find(field="total=1") == queue.find(text="sku") == []


@pytest.mark.parametrize("newest_first", [False, True])
def test_pages_cover_every_match_once_across_statuses(desk, newest_first):
    queue = desk()
    ids = queue.many(7, fail=True) + queue.many(8, prefix="N")
    queue.act(ids[3], Delete())
    queue.finish()
    seen, cursor = [], None
    for _ in range(3):
        page = queue.ask(search_items, queue.filter(), cursor=cursor, limit=5, newest_first=newest_first)
        seen, cursor = seen + [item.id for item in page.items], page.next_cursor
    assert (seen, cursor) == (sorted(ids, reverse=newest_first), None)


def test_a_stream_loses_no_item_that_moves_on_while_it_is_read(desk):
    queue = desk()
    ids = queue.many(1100)
    stream = stream_items(queue.database, queue.filter(), reader=MASKED)
    seen = [next(stream).id]
    queue.act(ids[-1], Abandon())
    queue.act(ids[600], Delete())
    assert seen + [item.id for item in stream] == ids


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("stauts", "new", "Did you mean 'status'"),
        ("status", "done", "Choose from: new, in_progress"),
        ("status", ",", "is not a status"),
        ("reference", " ", "is empty"),
        ("id", [], "is empty"),
        ("state", ["ready", "slow"], "takes one value"),
        ("id", "9" * 30, "not an item's id"),
        ("field", "city", "FIELD=VALUE"),
        ("added_after", "yesterday", "that long ago"),
        ("text", "a\x00", "NUL"),
        ("reference", "x" * 2000, "at most 1,000"),
    ],
)
def test_a_wrong_condition_is_refused_and_never_ignored(key, value, message):
    with pytest.raises(Invalid, match=message):
        ItemConditions.parse({key: value})
