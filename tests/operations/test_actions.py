from concurrent.futures import ThreadPoolExecutor

import pytest

from maestro_queues.access.principal import MASKED
from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.operations.actions import Abandon, AddComment, Change, Delete, MarkReviewed, Postpone, Retry
from maestro_queues.operations.bulk import PER_TRANSACTION, act_on_matches, preview_action
from maestro_queues.operations.commands.comments import DeleteComment, EditComment, GetComment, PostComment
from maestro_queues.queues.contract import ContractViolation
from maestro_queues.queues.item import Priority
from tests.queues.desk import BUSINESS

SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}}


def test_a_mended_retry_is_checked_and_keeps_the_failed_attempt(desk):
    queue = desk(schema=SCHEMA)
    item_id = queue.failed("a", amount=-1, to={"city": "Rcife"}, lines=[{"sku": "x"}])
    story = queue.story(item_id)
    with pytest.raises(ContractViolation):
        queue.act(item_id, Retry(set={"amount": "ten"}))
    with pytest.raises(Invalid, match=r"no place for 'lines\.5\.sku'"):
        queue.act(item_id, Retry(set={"lines.5.sku": "y"}))
    assert queue.story(item_id) == story

    outcome = queue.act(item_id, Retry(set={"amount": 10, "to.city": "Recife", "lines.0.sku": "y"}))
    detail = queue.detail(outcome.retry_id)
    assert [attempt.specific_data for attempt in detail.attempts] == [
        {"amount": -1, "to": {"city": "Rcife"}, "lines": [{"sku": "x"}]},
        {"amount": 10, "to": {"city": "Recife"}, "lines": [{"sku": "y"}]},
    ]
    assert [event.kind for event in detail.history] == [*story, "corrected", "added", "retried"]


def test_a_bulk_retry_leaves_abandoned_items_alone_unless_they_are_asked_for(desk):
    queue = desk()
    failed, by_id, by_status = queue.many(3, fail=True)
    queue.bulk(Abandon(reason="Paid by hand"), id=[by_id, by_status])
    preview = queue.ask(preview_action, queue.filter(), Retry())
    assert (preview.matches, preview.eligible) == (3, 1)
    assert [each.item_id for each in queue.bulk(Retry()).items] == [failed]
    assert queue.bulk(Retry(), failure_type="business").items == []
    assert [each.item_id for each in queue.bulk(Retry(), id=by_id).items if each.done] == [by_id]
    assert [each.item_id for each in queue.bulk(Retry(), status="abandoned").items if each.done] == [by_status]


def test_each_action_reaches_only_the_matches_that_its_status_allows(desk):
    queue = desk()
    failed, new = queue.failed("failed"), queue.add("new")
    until = queue.later(hours=1)
    assert queue.bulk(Postpone(until=until)).done == queue.bulk(MarkReviewed()).done == 1
    assert queue.bulk(Change(priority=Priority.LOW, deadline=until)).done == 2
    assert queue.bulk(AddComment(text="Seen")).done == 2
    assert (queue.item(new).postpone_until, queue.item(failed).review) == (until, "verified")
    assert queue.find(priority="low") == ["failed", "new"] and queue.item(failed).deadline == until
    assert queue.bulk(Retry(), status="new").items == []
    assert queue.bulk(Abandon(reason="Paid by hand"), status="failed").done == 1
    assert queue.bulk(Delete(), reference="new").done == 1
    assert (queue.item(failed).status, queue.item(new).status) == ("abandoned", "deleted")


def test_a_bulk_retry_does_not_chase_retries_that_fail_while_it_runs(desk):
    queue = desk()
    ids = queue.many(PER_TRANSACTION + 5, fail=True)

    def fail_again(done, total):
        # It would block on SQLite, and see nothing on PostgreSQL, if the action still held its transaction.
        queue.finish(BUSINESS)

    report = act_on_matches(queue.database, queue.filter(status="failed"), Retry(), reader=MASKED, progress=fail_again)
    assert [outcome.item_id for outcome in report.items] == ids and report.done == len(ids)
    assert queue.find(status="failed") == ["R0", "R1"]


def test_an_item_that_stops_matching_midway_is_left_alone(desk):
    queue = desk()
    last = queue.many(PER_TRANSACTION + 1)[-1]
    wanted = queue.filter(status="new")
    report = act_on_matches(queue.database, wanted, Abandon(), reader=MASKED, progress=lambda *_: queue.claim())
    assert [outcome.item_id for outcome in report.refusals] == [last]
    assert queue.item(last).status == "in_progress"


def test_a_confirmed_action_reaches_no_more_than_its_count(desk):
    queue = desk()
    queue.failed("counted")
    queue.add("fails later")
    preview = queue.ask(preview_action, queue.filter(), Retry())
    queue.skip(seconds=1)
    queue.finish(BUSINESS)
    queue.failed("added later")
    report = act_on_matches(queue.database, queue.filter(as_of=preview.as_of), Retry(), reader=MASKED)
    assert (preview.matches, preview.eligible) == (2, 1)
    assert [outcome.reference for outcome in report.items] == ["counted"]


def test_a_refusal_names_the_holder_and_spares_the_rest(desk):
    queue = desk(unique_reference="active")
    ids = [queue.failed("a"), queue.failed("b")]
    holder = queue.add("a")
    report = queue.bulk(Retry(), id=f"{ids[0]},{ids[1]},{holder},999999")
    errors = [outcome.error for outcome in report.items]
    assert errors[:2] == [f"The reference 'a' is now held by item {holder}.", None]
    assert "is new, so it cannot be retried" in errors[2] and "is not there" in errors[3]
    assert (queue.item(ids[0]).status, queue.item(ids[0]).review) == ("failed", None)


def test_two_operators_at_once_retry_each_item_once(desk):
    queue = desk()
    queue.many(60, fail=True)
    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(lambda _: queue.bulk(Retry()), range(2)))
    assert sum(report.done for report in reports) == len(queue.find(status="new")) == 60


def test_one_payload_is_never_put_on_many_items(desk):
    with pytest.raises(Invalid, match="one item only"):
        desk().bulk(Retry(payload={"amount": 1}))


def test_only_its_author_changes_a_comment(desk):
    queue = desk()
    item_id = queue.failed("a")

    kept, removed = (queue.run(PostComment(item_id=item_id, text=text), agent="ana") for text in ("Called", "Oops"))
    for command in (EditComment(comment_id=kept.id, text="Mine"), DeleteComment(comment_id=kept.id)):
        with pytest.raises(Conflict, match="written by ana"):
            queue.run(command, agent="bo")
    for text in (" ", "x" * 10_001, "\x00"):
        with pytest.raises(Invalid):
            EditComment(comment_id=kept.id, text=text)
    queue.run(EditComment(comment_id=kept.id, text="Called twice"), agent="ana")
    queue.run(DeleteComment(comment_id=removed.id), agent="ana")
    with pytest.raises(NotFound):
        queue.run(GetComment(comment_id=removed.id))
    [comment] = queue.detail(queue.act(item_id, Retry()).retry_id).comments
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
    preview = queue.ask(preview_action, queue.filter(**condition), Delete())
    queue.skip(hours=2)
    queue.act(failed, Abandon())
    queue.act(hurried, Change(priority=Priority.HIGH))
    assert preview.eligible == 0
    assert queue.find(**condition)
    assert queue.bulk(Delete(), as_of=preview.as_of.isoformat(), **condition).items == []
