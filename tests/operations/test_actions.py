from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from maestro_queues import operations as ops
from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.operations.bulk import PER_TRANSACTION
from maestro_queues.queues import ContractViolation, Priority
from maestro_queues.store import Actor
from tests.queues.desk import BUSINESS

SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}}


def test_a_mended_retry_is_checked_and_keeps_the_failed_attempt(desk):
    queue = desk(schema=SCHEMA)
    item_id = queue.failed("a", amount=-1, to={"city": "Rcife"}, lines=[{"sku": "x"}])
    story = queue.story(item_id)
    with pytest.raises(ContractViolation):
        queue.act(item_id, ops.Retry(changes={"amount": "ten"}))
    with pytest.raises(Invalid, match=r"no place for 'lines\.5\.sku'"):
        queue.act(item_id, ops.Retry(changes={"lines.5.sku": "y"}))
    assert queue.story(item_id) == story

    outcome = queue.act(item_id, ops.Retry(changes={"amount": 10, "to.city": "Recife", "lines.0.sku": "y"}))
    detail = queue.ask(ops.item_detail, outcome.retry_id)
    assert [attempt.specific_data for attempt in detail.attempts] == [
        {"amount": -1, "to": {"city": "Rcife"}, "lines": [{"sku": "x"}]},
        {"amount": 10, "to": {"city": "Recife"}, "lines": [{"sku": "y"}]},
    ]
    assert [event.kind for event in detail.history] == [*story, "corrected", "added", "retried"]


def test_each_action_reaches_only_the_matches_that_its_status_allows(desk):
    queue = desk()
    failed, new = queue.failed("failed"), queue.add("new")
    until = queue.later(hours=1)
    assert queue.bulk(ops.Postpone(until=until)).done == queue.bulk(ops.MarkReviewed()).done == 1
    assert queue.bulk(ops.Change(priority=Priority.LOW, deadline=until)).done == 2
    assert queue.bulk(ops.AddComment(text="Seen")).done == 2
    assert (queue.item(new).postpone_until, queue.item(failed).review) == (until, "verified")
    assert queue.find(priority="low") == ["failed", "new"] and queue.item(failed).deadline == until
    assert queue.bulk(ops.Retry(), status="new").outcomes == []
    assert queue.bulk(ops.Abandon(reason="Paid by hand"), status="failed").done == 1
    assert queue.bulk(ops.Delete(), reference="new").done == 1
    assert (queue.item(failed).status, queue.item(new).status) == ("abandoned", "deleted")


def test_a_bulk_retry_does_not_chase_retries_that_fail_while_it_runs(desk):
    queue = desk()
    ids = queue.many(PER_TRANSACTION + 5, fail=True)

    def fail_again(done, total):
        # It would block on SQLite, and see nothing on PostgreSQL, if the action still held its transaction.
        queue.finish(BUSINESS)

    report = ops.act_on_matches(queue.database, queue.filter(status="failed"), ops.Retry(), progress=fail_again)
    assert [outcome.item_id for outcome in report.outcomes] == ids and report.done == len(ids)
    assert queue.find(status="failed") == ["R0", "R1"]


def test_an_item_that_stops_matching_midway_is_left_alone(desk):
    queue = desk()
    last = queue.many(PER_TRANSACTION + 1)[-1]
    wanted = queue.filter(status="new")
    report = ops.act_on_matches(queue.database, wanted, ops.Abandon(), progress=lambda *_: queue.claim())
    assert [outcome.item_id for outcome in report.refused] == [last]
    assert queue.item(last).status == "in_progress"


def test_a_confirmed_action_reaches_no_more_than_its_count(desk):
    queue = desk()
    queue.failed("counted")
    queue.add("fails later")
    preview = queue.ask(ops.preview_action, queue.filter(), ops.Retry())
    queue.skip(seconds=1)
    queue.finish(BUSINESS)
    queue.failed("added later")
    report = ops.act_on_matches(queue.database, replace(queue.filter(), as_of=preview.as_of), ops.Retry())
    assert (preview.matches, preview.eligible) == (2, 1)
    assert [outcome.reference for outcome in report.outcomes] == ["counted"]


def test_a_refusal_names_the_holder_and_spares_the_rest(desk):
    queue = desk(unique_reference="active")
    ids = [queue.failed("a"), queue.failed("b")]
    holder = queue.add("a")
    report = queue.bulk(ops.Retry(), id=f"{ids[0]},{ids[1]},{holder},999999")
    errors = [outcome.error for outcome in report.outcomes]
    assert errors[:2] == [f"The reference 'a' is now held by item {holder}.", None]
    assert "is new, so it cannot be retried" in errors[2] and "is not there" in errors[3]
    assert (queue.item(ids[0]).status, queue.item(ids[0]).review) == ("failed", None)


def test_two_operators_at_once_retry_each_item_once(desk):
    queue = desk()
    queue.many(60, fail=True)
    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(lambda _: queue.bulk(ops.Retry()), range(2)))
    assert sum(report.done for report in reports) == len(queue.find(status="new")) == 60


def test_one_payload_is_never_put_on_many_items(desk):
    with pytest.raises(Invalid, match="one item only"):
        desk().bulk(ops.Retry(payload={"amount": 1}))


def test_only_its_author_changes_a_comment(desk):
    queue = desk()
    item_id = queue.failed("a")

    def as_(agent, operation, *arguments):
        with queue.database.write(Actor.local(agent)) as tx:
            return operation(tx, *arguments)

    kept, removed = (as_("ana", ops.add_comment, item_id, text) for text in ("Called", "Oops"))
    for operation, *arguments in ((ops.edit_comment, kept.id, "Mine"), (ops.delete_comment, kept.id)):
        with pytest.raises(Conflict, match="written by ana"):
            as_("bo", operation, *arguments)
    for text in (" ", "x" * 10_001, "\x00"):
        with pytest.raises(Invalid):
            as_("ana", ops.edit_comment, kept.id, text)
    as_("ana", ops.edit_comment, kept.id, "Called twice")
    as_("ana", ops.delete_comment, removed.id)
    with pytest.raises(NotFound):
        queue.ask(ops.get_comment, removed.id)
    [comment] = queue.ask(ops.item_detail, queue.act(item_id, ops.Retry()).retry_id).comments
    assert (comment.author, comment.text) == ("ana", "Called twice") and comment.edited_at


@pytest.mark.parametrize(
    "condition",
    [{"state": "overdue"}, {"state": "ready"}, {"priority": "high"}, {"status": "abandoned"}, {"added_before": "1h"}],
    ids=str,
)
def test_an_item_that_comes_to_match_after_the_count_is_left_alone(desk, condition):
    queue = desk()
    failed = queue.failed("abandoned later")
    queue.add("falls due", postpone_until=queue.later(minutes=10), deadline=queue.later(minutes=20))
    hurried = queue.add("hurried later", postpone_until=queue.later(days=1))
    preview = queue.ask(ops.preview_action, queue.filter(**condition), ops.Delete())
    queue.skip(hours=2)
    queue.act(failed, ops.Abandon())
    queue.act(hurried, ops.Change(priority=Priority.HIGH))
    assert preview.eligible == 0
    assert queue.find(**condition)
    assert queue.bulk(ops.Delete(), as_of=preview.as_of.isoformat(), **condition).outcomes == []
