"""Errors, their handlers, and retries."""

import json

from tests.engine import diagrams as d
from tests.engine.driver import failing, returning


def net(id, code=None, *parts, **options):
    return d.event_subprocess(id, d.error(code), *(parts or [f"start_{id} > end_{id}"]), **options)


def scenario_uncaught_error_faults_the_instance_and_ends_its_waits(start):
    diagram = d.process("start > work > end", "start > slow", d.node("userTask", "slow"))
    run = start(diagram, {"work": failing("Down", message="The ledger is down")})
    assert (run.status, run.waiting) == ("faulted", [])
    assert "The ledger is down" in run.error


def scenario_failure_net_does_not_run_without_an_error(start):
    run = start(d.process("start > work > end", net("net")))
    assert (run.status, run.path) == ("completed", ["start", "work", "end"])


def scenario_failure_net_interrupts_its_scope_and_the_instance_completes(start):
    diagram = d.process("start > work > end", "start > slow", d.node("userTask", "slow"), net("net"))
    run = start(diagram, {"work": failing("Down")})
    assert (run.status, run.waiting, run.path[-3:]) == ("completed", [], ["net", "start_net", "end_net"])


def scenario_specific_handlers_precede_the_catch_all_and_near_ones_the_far(start):
    inner = d.subprocess(
        "inner", "start_inner > work > end_inner", d.boundary("on_task", "work", d.error("A")), net("inner_net", "B")
    )
    diagram = d.process(
        "start > inner",
        inner,
        d.boundary("on_inner", "inner", d.error("C")),
        net("any_net"),
        *(net(f"net_{code}", code) for code in "ABCD"),
    )
    ends = [start(diagram, {"work": failing(code)}).path[-1] for code in "ABCDE"]
    assert ends == ["on_task", "end_inner_net", "on_inner", "end_net_D", "end_any_net"]


def scenario_specific_boundary_wins_though_the_catch_all_is_drawn_first(start):
    diagram = d.process("start > work", d.boundary("any", "work", d.error()), d.boundary("a", "work", d.error("A")))
    assert [start(diagram, {"work": failing(code)}).path[-1] for code in "AB"] == ["a", "any"]


def scenario_error_object_is_read_at_the_task_the_boundary_and_along_the_path(start):
    diagram = d.process(
        "start > work > end",
        d.job("work", outputs={"own": "=Error.code", "untouched": "=result"}),
        d.boundary("caught", "work", d.error(), d.mapping(error="=Error")),
        "caught > note",
        d.assign("note", later="=Error.element"),
    )
    run = start(diagram, {"work": failing("Down", message="No answer")}, {"untouched": 1})
    assert {"code": "Down", "category": "System", "element": "work"}.items() <= run.variables["error"].items()
    assert "No answer" in run.variables["error"]["message"]
    assert {"own": "Down", "later": "work", "untouched": 1}.items() <= run.variables.items()


def scenario_event_subprocess_gets_its_error_as_an_input_an_object_or_json_text(start):
    declared = d.variables(d.variable("given", "json", name="Error", direction="input"), d.variable("text"))
    rows = d.mapping(copied="=vars.given", text="=Error", code="=vars.text.code")
    run = start(d.process("start > work", net("net", None, declared, rows=rows)), {"work": failing("Down")})
    assert (
        run.variables["copied"]["code"] == json.loads(run.variables["text"])["code"] == run.variables["code"] == "Down"
    )


def scenario_error_end_is_caught_outside_its_subprocess(start):
    inner = d.subprocess("inner", "start_inner > raise", d.node("endEvent", "raise", d.error("Refused")))
    caught = d.boundary("caught", "inner", d.error("Refused"), d.mapping(category="=Error.category"))
    run = start(d.process("start > inner > after", inner, caught))
    assert (run.status, run.path[-2:], run.variables["category"]) == ("completed", ["raise", "caught"], "User")


def scenario_uncaught_error_end_faults_from_any_depth(start):
    raising = d.node("endEvent", "raise", d.error("Refused"))
    for parts in (
        ["start > raise", raising],
        ["start > inner > after", d.subprocess("inner", "start_in > raise", raising)],
    ):
        run = start(d.process(*parts))
        assert (run.status, run.path[-1]) == ("faulted", "raise")
        assert "Refused" in run.error


def scenario_error_in_a_failure_net_goes_outward_past_the_nets_beside_it(start):
    inner = d.subprocess("inner", "start_inner > work", net("first", "A", "start_first > alert"), net("second"))
    diagram = d.process("start > inner", inner, d.boundary("outside", "inner", d.error()))
    run = start(diagram, {"work": failing("A"), "alert": failing("A")})
    assert run.path[-2:] == ["alert", "outside"]


def scenario_subprocess_carries_on_after_its_own_failure_net(start):
    diagram = d.process("start > inner > after", d.subprocess("inner", "start_inner > work > end_inner", net("net")))
    assert start(diagram, {"work": failing("A")}).path[-2:] == ["end_net", "after"]


def scenario_script_that_throws_reaches_its_boundary(start):
    source = 'throw Object.assign(new Error("Too high"), {code: "Limit"})'
    work = d.script("work", source, upper="=Error.Message", lower="=Error.message")
    run = start(d.process("start > work > end", work, d.boundary("caught", "work", d.error("Limit"))))
    assert run.path[-1] == "caught"
    assert "Too high" in run.variables["upper"] == run.variables["lower"]


def scenario_retry_backs_off_exponentially_up_to_its_cap(start):
    policy = d.retry(
        3, "PT100S", retryAllErrors=True, retryBackoffType="exponential", exponentialBase=3, maxDuration="PT500S"
    )
    work = failing("Busy", times=3)
    run = start(d.process("start > work > end", d.job("work", policy)), {"work": work})
    for tries, delay in enumerate((100, 300, 500), start=1):
        run.skip(delay - 50)
        assert (work.calls, run.waiting) == (tries, ["work"])
        run.skip(50)
    assert (work.calls, run.status, run.path) == (4, "completed", ["start", "work", "end"])


def scenario_boundary_catches_only_after_the_last_retry(start):
    work = failing("Busy")
    task = d.job("work", d.retry(2, "PT100S", "Busy"))
    run = start(d.process("start > work > end", task, d.boundary("caught", "work", d.error())), {"work": work})
    run.skip(100)
    assert "caught" not in run.path
    run.skip(100)
    assert (work.calls, run.path[-1]) == (3, "caught")


def scenario_errors_that_are_not_listed_are_not_retried(start):
    work = failing("Other")
    run = start(d.process("start > work > end", d.job("work", d.retry(2, "PT100S", "Busy"))), {"work": work})
    assert (run.status, work.calls) == ("faulted", 1)


def scenario_error_mapping_renames_by_priority_and_decides_what_is_retried(start):
    rows = d.error_mapping(
        {"errorRef": "Fatal", "priority": 2, "detail": '="Gave up on " + vars.error.code'},
        {"errorRef": "Busy", "priority": 1, "retryable": True, "condition": '=vars.error.code == "E429"'},
    )
    caught = d.boundary("caught", "work", d.error("Fatal"), d.mapping(detail="=Error.detail"))
    diagram = d.process("start > work > end", d.job("work", d.retry(1, "PT100S"), rows), caught)
    assert start(diagram, {"work": failing("E500")}).variables["detail"] == "Gave up on E500"
    run = start(diagram, {"work": failing("E429", times=1)})
    run.skip(100)
    assert run.path[-1] == "end"


def scenario_boundary_timer_keeps_running_through_a_back_off(start):
    work = failing("Busy")
    task = d.job("work", d.retry(9, "PT100S", retryAllErrors=True))
    run = start(d.process("start > work > end", task, d.boundary("late", "work", d.timer("PT150S"))), {"work": work})
    run.skip(100)
    run.skip(50)
    assert (run.status, run.path[-1], work.calls) == ("completed", "late", 2)


def scenario_retry_of_a_subprocess_starts_its_body_again(start):
    inner = d.subprocess("inner", "start_inner > first > work", d.retry(1, "PT100S", retryAllErrors=True))
    run = start(d.process("start > inner > end", inner), {"work": failing("Busy", times=1)})
    run.skip(100)
    assert (run.status, run.path.count("first"), run.path.count("inner")) == ("completed", 2, 1)


def scenario_work_that_was_done_is_not_retried_when_its_rows_fail(start):
    work = failing("Never", times=0, then={"total": "many"})
    task = d.job("work", d.retry(3, "PT0S", retryAllErrors=True), outputs={"double": "=total * 2"})
    run = start(d.process("start > work > end", task), {"work": work})
    assert (run.status, work.calls) == ("faulted", 1)


def scenario_misspelt_outcome_is_an_error_and_never_the_default_branch(start):
    diagram = d.process(
        "start > work > gate > end_good",
        d.gateway("exclusive", "gate", default="end_good"),
        d.flow("gate", "end_review", '=vars.itemOutcome == "review" && vars.state != "failed"'),
    )
    run = start(diagram, {"work": returning({"itemOutcome": "failed", "other": 1})})
    assert (run.status, run.path[-1], run.variables.get("other")) == ("faulted", "work", None)
    assert '"failed"' in run.error
    assert "Did you mean 'failure'?" in run.error
    assert start(diagram, {"work": returning({"itemOutcome": "review"})}).path[-1] == "end_review"
