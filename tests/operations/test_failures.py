import pytest

from maestro_queues.failure_causes import cause_of
from maestro_queues.operations.actions import Abandon, Retry
from maestro_queues.operations.failures import failure_groups


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("Invoice INV-2026/0042 is over 1,250.00", "Invoice <id> is over <n>"),
        ("Balance is -12.5 after 30s", "Balance is <n> after <n>"),
        ("No row 0190b7d2-7c1e-7aaa-8bbb-0123456789ab at 0x7f3a", "No row <id> at <id>"),
        ("Closed since 2026-07-10T14:30:00Z, 10/07/2026", "Closed since <time>"),
        ("No user ana@example.com", "No user <email>"),
        ("HTTP 503 from https://erp.example/orders/17", "HTTP 503 from https://erp.example/…"),
        ("Lines 1, 2, 3 are empty\nTraceback: 7", "Lines <n> are empty"),
        ("Supplier 'Acme Ltd' isn't known", "Supplier '<value>' isn't known"),
        ("Acme Ltd and Acme owe 3M Co.", "<value> and <value> owe <value>."),
        ("Acmes is not Acme.com", "Acmes is not Acme.com"),
        ("KeyError: 'supplier'", "KeyError: 'supplier'"),
        ("ALPHA was paid", "<id> was paid"),
        ("  ", "(no reason given)"),
    ],
)
def test_a_cause_drops_what_differs_between_items(reason, cause):
    assert cause_of(reason, "ALPHA", {"supplier": "Acme Ltd", "lines": [{"by": "Acme"}, "3M Co"]}) == cause


def test_like_reasons_fall_together_and_a_key_finds_its_items(desk):
    queue = desk()
    first = queue.failed("a", "Customer 17 of 'North' is blocked", "business", region="North")
    queue.skip(hours=1)
    queue.failed("b", "HTTP 503")
    queue.failed("c", "HTTP 401")
    queue.failed("d", "Customer 9 of 'East' is blocked", region="East")
    last = queue.failed("e", "Customer 20481 of 'South' is blocked", "business", region="South")
    queue.act(queue.failed("f", "HTTP 503"), Retry())

    found = queue.ask(failure_groups, queue.filter())
    blocked = found.groups[0]
    assert (blocked.cause, blocked.type, blocked.example_id) == (
        "Customer <n> of '<value>' is blocked",
        "business",
        last,
    )
    assert (blocked.first_seen, blocked.last_seen) == (queue.item(first).ended_at, queue.item(last).ended_at)
    assert [queue.find(cause=group.key) for group in found.groups] == [["a", "e"], ["d"], ["c"], ["b"]]
    assert found.complete and [group.count for group in found.groups] == [2, 1, 1, 1]
    assert queue.find(cause=found.groups[3].key, status="retried") == ["f"]


def test_a_sample_of_the_newest_says_that_it_is_one(desk):
    queue = desk()
    queue.failed("old")
    queue.many(5, fail=True)
    found = queue.ask(failure_groups, queue.filter(), limit=3)
    assert ([group.count for group in found.groups], found.examined, found.total, found.complete) == ([3], 3, 6, False)
    assert [group.count for group in queue.ask(failure_groups, queue.filter(), limit=None).groups] == [5, 1]


def test_an_item_abandoned_without_a_failure_is_not_counted_as_one(desk):
    queue = desk()
    queue.failed("a")
    queue.act(queue.add("b"), Abandon())
    found = queue.ask(failure_groups, queue.filter(status="failed,abandoned"))
    assert (found.total, found.complete, [group.count for group in found.groups]) == (1, True, [1])


def test_the_largest_cause_is_first_however_old_and_whatever_values_it_names(desk):
    queue = desk()
    for name in ("Alder", "Birch & Sons", "Cedar 24 Ltd"):
        queue.failed(f"of {name}", f"Supplier {name} is blocked", supplier=name)
    queue.failed("newer", "HTTP 503")
    found = queue.ask(failure_groups, queue.filter(), most_causes=1)
    assert [(group.cause, group.count) for group in found.groups] == [("Supplier <value> is blocked", 3)]
    assert (found.total, found.complete, len(queue.find(cause=found.groups[0].key))) == (4, False, 3)
    assert [group.count for group in queue.ask(failure_groups, queue.filter(text="supplier")).groups] == [3]
