"""A payment whose answer was lost runs again only if the diagram that caught the error found it not done."""

import pytest

from maestro_queues import TechnicalError, defer, failure
from tests.engine import diagrams as d
from tests.runtime.projects import perform, sqlite_only
from tests.runtime.test_effects import NOW, RETRIES, declared, in_turn, performer

LOST = TechnicalError("No answer", code="OutcomeUnknown")
DOWN = TechnicalError("Down")
PAID, UNPAID = {"paid": True}, {"paid": False}
HANDLERS = declared(pay="once=True", ask="idempotent=True", confirm="idempotent=True")


def asking(if_unpaid, onward="confirm", *, ask="ask"):
    return (
        d.boundary("lost", "pay", d.error("OutcomeUnknown")),
        f"lost > {ask} > found > {onward}",
        d.gateway("exclusive", "found", default=onward),
        d.flow("found", if_unpaid, "=vars.paid == false"),
    )


def run(project, diagram, answer, *setbacks):
    maestro = project(diagram, RETRIES, handlers=HANDLERS)
    payments = maestro.replace("pay", in_turn(LOST))
    if answer is not None:
        maestro.replace("ask", in_turn(answer))
    maestro.replace("confirm", in_turn(*setbacks))
    return maestro, perform(maestro), payments


@pytest.mark.parametrize(
    ("answer", "setback"), [(PAID, defer(NOW)), (PAID, DOWN), (DOWN, None)], ids=["deferred", "failed", "unanswered"]
)
def test_a_step_that_was_not_ruled_out_is_in_doubt_when_it_is_reached_again(project, answer, setback):
    maestro, item, payments = run(project, performer("pay > confirm", *asking("pay")), answer, setback)
    assert (item.status, item.in_doubt, len(payments)) == ("failed", "pay", 1)
    maestro.act(item, "resolve", done=True)
    maestro.drain()
    assert (maestro.item(item).status, len(payments)) == ("successful", 1)


@sqlite_only
@pytest.mark.parametrize(
    ("answer", "if_unpaid", "times"),
    [(UNPAID, "pay", 2), (UNPAID, "set_failed", 2), (defer(NOW), "pay", 2), (PAID, "pay", 1)],
)
def test_what_the_diagram_finds_needs_nobody(project, answer, if_unpaid, times):
    _, item, payments = run(project, performer("pay > confirm", *asking(if_unpaid)), answer)
    assert (item.status, len(payments)) == ("successful", times)


@sqlite_only
def test_a_drawn_retry_does_not_repeat_a_step_that_was_found_done(project):
    both = d.subprocess("both", d.retry(2, "PT0S", retryAllErrors=True), "start_in > pay > confirm", *asking("pay"))
    _, item, payments = run(project, performer("both", both), PAID, DOWN)
    assert (item.in_doubt, len(payments)) == ("pay", 1)


@sqlite_only
@pytest.mark.parametrize("sequential", [True, False])
@pytest.mark.parametrize(("answer", "in_doubt", "times"), [(PAID, "pay", 1), (UNPAID, None, 2), (defer(NOW), None, 2)])
def test_another_lines_refusal_says_nothing_of_this_line(project, sequential, answer, in_doubt, times):
    each = d.each("=vars.queueItem.lines", sequential=sequential)
    line = d.subprocess("line", each, "start_line > pay > end_line", *asking("pay", "end_line"))
    maestro = project(performer("line", line), RETRIES, handlers=HANDLERS)
    lines = {"a": in_turn(LOST), "b": in_turn(failure("Busy", technical=True))}
    payments = maestro.replace("pay", lambda task: lines[task.iterator["item"]](task))
    maestro.replace("ask", in_turn(answer))
    item = perform(maestro, {"lines": ["a", "b"]})
    assert (item.in_doubt, sum(call.iterator["item"] == "a" for call in payments)) == (in_doubt, times)


@pytest.mark.parametrize(("answered", "in_doubt", "times"), [(True, None, 2), (False, "pay", 1)])
def test_a_person_who_is_asked_must_have_answered(project, answered, in_doubt, times):
    person = d.node("userTask", "clerk", d.typed("Actions.HITL", outputs={"paid": "=result.paid"}))
    late = (d.boundary("late", "clerk", d.timer("PT1H")), "late > postpone")
    maestro, item, payments = run(project, performer("pay > confirm", person, *late, *asking("pay", ask="clerk")), None)
    if answered:
        maestro.complete(item, paid=False)
    for hours in (0, 2, 48):
        maestro.advance(hours=hours)
        maestro.drain()
    assert (maestro.item(item).in_doubt, len(payments)) == (in_doubt, times)


@sqlite_only
def test_an_answer_about_an_earlier_payment_does_not_rule_out_a_later_one(project):
    handlers = declared(pay="once=True", ask="once=True", confirm="idempotent=True")
    maestro = project(performer("pay > confirm", *asking("set_failed")), RETRIES, handlers=handlers)
    payments = maestro.replace("pay", in_turn(LOST, LOST))
    maestro.replace("ask", in_turn(UNPAID, PAID))
    assert (perform(maestro).in_doubt, len(payments)) == ("pay", 2)


@sqlite_only
def test_a_reminder_that_postpones_the_item_is_no_answer(project):
    person = d.node("userTask", "clerk", d.typed("Actions.HITL", outputs={"paid": "=result.paid"}))
    late = (d.boundary("late", "clerk", d.timer("PT1H"), interrupting=False), "late > postpone")
    maestro, item, payments = run(project, performer("pay > confirm", person, *late, *asking("pay", ask="clerk")), None)
    for hours in (2, 48):
        maestro.advance(hours=hours)
        maestro.drain()
    assert (maestro.item(item).in_doubt, len(payments)) == ("pay", 1)


@sqlite_only
@pytest.mark.parametrize("way_back", ["retry", "flow"])
def test_a_later_error_that_leads_back_is_no_answer(project, way_back):
    again = [d.retry(2, "PT0S", retryAllErrors=True)] * (way_back == "retry")
    book = d.node("endEvent", "book", d.error("NoLedger"))
    both = d.subprocess("both", *again, "start_in > pay > end_in", book, *asking("pay", "book"))
    drawn = [d.boundary("down", "both", d.error()), "down > both"] * (way_back == "flow")
    _, item, payments = run(project, performer("both > confirm", both, *drawn), PAID)
    assert (item.in_doubt, len(payments)) == ("pay", 1)


@sqlite_only
def test_lines_that_are_cut_off_side_by_side_each_get_their_own_answer(project):
    line = d.subprocess(
        "line", d.each("=vars.queueItem.lines"), "start_line > pay > end_line", *asking("pay", "end_line")
    )
    maestro = project(performer("line", line), RETRIES, handlers=HANDLERS)
    lines = {"a": in_turn(LOST), "b": in_turn(LOST)}
    payments = maestro.replace("pay", lambda task: lines[task.iterator["item"]](task))
    maestro.replace("ask", lambda task: {"paid": False})
    assert (perform(maestro, {"lines": ["a", "b"]}).status, len(payments)) == ("successful", 4)


@sqlite_only
@pytest.mark.parametrize(("answer", "times"), [(PAID, 1), (UNPAID, 2)])
def test_a_catch_around_a_subprocess_may_lead_straight_back_into_it(project, answer, times):
    both = d.subprocess("both", "start_in > pay > end_in")
    catch = (d.boundary("lost", "both", d.error("OutcomeUnknown")), *asking("both")[1:])
    _, item, payments = run(project, performer("both > confirm", both, *catch), answer)
    assert (item.status, len(payments)) == ("successful", times)
