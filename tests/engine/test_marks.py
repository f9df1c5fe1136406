import pytest

from maestro_queues import defer, failure, success
from maestro_queues.engine import Instance, Progress, StepError
from tests.engine import diagrams as d
from tests.engine.driver import NOW, MemoryRun, failing, program_of, returning

NET = d.event_subprocess("net", d.error(), "start_net > set_failed_2")


def mark_after(handler, *parts):
    (mark,) = MemoryRun(d.performer(*parts), {"per_item_action": handler}, reload=True).marks
    return mark


def failure_of(mark):
    return mark.failure_type, mark.reason, mark.detail


def test_success_is_the_default_and_stores_output_and_analytics():
    assert (mark_after(returning(None)).outcome, mark_after(returning(None)).output) == ("successful", None)
    mark = mark_after(returning({"itemOutcome": "success", "itemOutput": {"n": 1}, "itemAnalytics": {"ms": 2}}))
    assert (mark.output, mark.analytics) == ({"n": 1}, {"ms": 2})


def test_postponement_reads_its_times():
    mark = mark_after(returning({"itemOutcome": "defer", "postponeUntil": "1h", "postponeDeadline": "2027-01-01"}))
    assert (mark.outcome, mark.until, mark.deadline) == ("postponed", "1h", "2027-01-01")


def test_failure_with_nothing_set_is_business_and_named_after_its_element():
    mark = mark_after(returning({"itemOutcome": "failure"}), d.node("serviceTask", "set_failed", name="Reject it"))
    assert failure_of(mark) == ("business", "Reject it", "")


def test_marks_read_variables_by_name_whatever_their_ids():
    result = {"itemOutcome": "failure", "failureType": "technical", "failureReason": "Down", "failureDetail": "502"}
    mark = mark_after(returning(result), d.variables(d.variable("v9", name="failureReason")))
    assert failure_of(mark) == ("technical", "Down", "502")


@pytest.mark.parametrize(
    ("written", "kind"),
    [("Application", "technical"), ("SystemException", "technical"), ("BusinessRuleException", "business")],
)
def test_failure_types_are_read_as_orchestrator_spells_them(written, kind):
    assert failure_of(mark_after(returning({"itemOutcome": "failure", "failureType": written})))[::2] == (kind, "")


def test_unknown_failure_type_is_not_retried_and_says_so():
    mark = mark_after(returning({"itemOutcome": "failure", "failureType": "tecnical"}))
    assert mark.failure_type == "business"
    assert "'tecnical' is neither" in mark.detail


@pytest.mark.parametrize(("business", "kind"), [(True, "business"), (False, "technical")])
def test_failure_on_an_error_path_is_the_caught_error(business, kind):
    instance = Instance.start(program_of(d.performer(NET)))
    instance.advance(NOW)
    instance.fail("1", StepError(code="X", message="No ledger", detail="trace", business=business))
    instance.advance(NOW)
    assert failure_of(instance.requests["2"]) == (kind, "No ledger", "trace")


def test_error_path_survives_a_join_and_the_end_of_a_subprocess():
    inner = d.subprocess("inner", "start_inner > work", d.boundary("caught", "work", d.error()), "caught > end_inner")
    gates = [d.gateway("parallel", id) for id in ("fork", "join")]
    diagram = d.process("start > fork > inner > join > set_failed", "fork > join", inner, *gates)
    (mark,) = MemoryRun(diagram, {"work": failing("X", message="No ledger")}, reload=True).marks
    assert failure_of(mark) == ("technical", "No ledger", "")


def test_error_is_forgotten_once_its_step_is_tried_again():
    again = [d.boundary("caught", "per_item_action", d.error()), "caught > per_item_action"]
    mark = mark_after(failing("X", times=1, then={"itemOutcome": "failure"}), *again)
    assert failure_of(mark) == ("business", "set_failed", "")


@pytest.mark.parametrize("outcome", ["failed", "Failure", "", False, 0, ["failure"]])
def test_bad_outcome_is_a_technical_error_that_a_net_catches(outcome):
    mark = mark_after(returning({"itemOutcome": outcome}), NET)
    assert (mark.element, mark.failure_type) == ("set_failed_2", "technical")
    assert "itemOutcome was set to" in mark.reason


def test_outcome_is_checked_wherever_it_comes_from():
    mapped = d.performer(d.assign("per_item_action", itemOutcome="failed"))
    for run in (MemoryRun(mapped), MemoryRun(d.performer(), inputs={"itemOutcome": "failed"})):
        assert (run.status, run.marks, run.instance.fault.error.code) == ("faulted", [], "InvalidOutcome")


def test_typed_handler_that_reports_a_failure_is_believed():
    mark = mark_after(returning({"itemOutcome": "failure", "failureReason": "Blocked"}), d.job("per_item_action"))
    assert (mark.outcome, mark.reason) == ("failed", "Blocked")


def typed_run(type, inputs, *parts, **variables):
    step = d.node("serviceTask", "step", d.typed(f"Orchestrator.{type}", inputs=inputs))
    return MemoryRun(d.process("start > step > end", step, *parts), inputs=variables, reload=True)


@pytest.mark.parametrize("as_body", [False, True])
def test_typed_status_reads_rows_or_a_body(as_body):
    inputs = {"Status": "=vars.status", "Reason": "=vars.why", "ErrorType": "Application", "Details": "more"}
    (mark,) = typed_run(
        "SetTransactionStatus", {"body": inputs} if as_body else inputs, status="Failed", why="Down"
    ).marks
    assert (mark.outcome, *failure_of(mark)) == ("failed", "technical", "Down", "more")


def test_typed_postponement_and_progress():
    (mark,) = typed_run("PostponeTransactionItem", {"PostponeDate": "=vars.at"}, at="2027-01-01T00:00Z").marks
    assert (mark.outcome, mark.until, mark.deadline) == ("postponed", "2027-01-01T00:00Z", None)
    (progress,) = typed_run("SetTransactionProgress", {"Progress": '=vars.n + " of 3"'}, n=1).requested(Progress)
    assert progress.text == "1 of 3"


def test_mark_never_throws_into_a_net():
    run = typed_run("SetTransactionStatus", {"Status": "=vars.status"}, NET, status="Done")
    assert (run.instance.fault.kind, run.marks) == ("incident", [])
    assert "'Done'. It must be Successful or Failed" in run.error


def test_timer_on_a_mark_is_never_armed():
    instance = Instance.start(
        program_of(d.process("start > postpone", d.boundary("late", "postpone", d.timer("PT0S"))))
    )
    instance.advance(NOW)
    assert [request.element for request in instance.requests.values()] == ["postpone"]


def in_turn(*results):
    remaining = list(results)
    return lambda step: remaining.pop(0)


def gate(id):
    return d.gateway("exclusive", id, default="lines"), d.flow(id, "set_failed", '=vars.itemOutcome == "failure"')


@pytest.mark.parametrize("sequential", [True, False])
@pytest.mark.parametrize(
    ("results", "outcome", "reason"),
    [
        ([failure("Line 1"), success(), success()], "failed", "Line 1"),
        ([success(), failure("Line 2"), defer()], "failed", "Line 2"),
        ([defer(), success(), success()], "postponed", ""),
        ([defer(), success(), failure("Line 3")], "failed", "Line 3"),
        ([success(), success(), success()], "successful", ""),
    ],
)
def test_worst_outcome_among_rounds_stands(results, outcome, reason, sequential):
    mark = mark_after(
        in_turn(*results), d.node("serviceTask", "per_item_action", d.each(count=3, sequential=sequential))
    )
    assert (mark.outcome, mark.reason) == (outcome, reason)


def test_earlier_gateway_does_not_let_rounds_overrule_each_other():
    diagram = d.process(
        "start > check > first > lines > second > set_successful",
        *gate("first"),
        d.node("serviceTask", "lines", d.each(count=2)),
        d.gateway("exclusive", "second", default="set_successful"),
        d.flow("second", "set_failed", '=vars.itemOutcome == "failure"'),
    )
    handlers = {"check": returning(success()), "lines": in_turn(failure("Line 1"), success())}
    assert [mark.reason for mark in MemoryRun(diagram, handlers, reload=True).marks] == ["Line 1"]


@pytest.mark.parametrize("failing_branch", ["post", "notify"])
@pytest.mark.parametrize("review", [None, success()])
def test_failure_on_a_parallel_branch_stands_after_the_join(failing_branch, review):
    diagram = d.process(
        "start > fork > post > join > review > gate > set_successful",
        "fork > notify > join",
        d.gateway("parallel", "fork"),
        d.gateway("parallel", "join"),
        d.gateway("exclusive", "gate", default="set_successful"),
        d.flow("gate", "set_failed", '=vars.itemOutcome == "failure"'),
    )
    results = {"post": success(), "notify": success(), failing_branch: failure("No"), "review": review}
    run = MemoryRun(diagram, {step: returning(result) for step, result in results.items()}, reload=True)
    assert [mark.outcome for mark in run.marks] == ["failed"]


@pytest.mark.parametrize(
    ("default", "other", "condition"),
    [
        ("set_successful", "lines", '=vars.itemOutcome == "failure"'),
        ("set_successful", "lines", '=js:vars.itemOutcome !== "success"'),
        ("lines", "set_successful", '=js:vars.itemOutcome === "success"'),
    ],
)
def test_step_on_the_failure_branch_may_mend_it(default, other, condition):
    diagram = d.process(
        f"start > post > gate > {default}",
        "lines > set_successful",
        d.gateway("exclusive", "gate", default=default),
        d.flow("gate", other, condition),
        d.node("serviceTask", "lines", d.each(count=2)),
    )
    run = MemoryRun(diagram, {"post": returning(failure("No")), "lines": returning(success("mended"))})
    assert [mark.output for mark in run.marks] == ["mended"]


@pytest.mark.parametrize("key", ["item_outcome", "ItemOutcome"])
def test_misspelt_outcome_key_is_no_success(key):
    mark = mark_after(returning({key: "failure"}), NET)
    assert (mark.outcome, mark.error_code, key in mark.reason) == ("failed", "InvalidResult", True)
