"""A refusal stands: what its token skips, who may overrule it, and what the item is marked."""

import random
import sys

import pytest

from maestro_queues import defer, failure, success
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.engine import Call, Instance, MaestroWorkflow, Mark, StepError, load_program
from tests.engine import diagrams as d
from tests.engine.driver import NOW, MemoryRun, failing, program_of, returning
from tests.engine.performers import varied_performer

FAILED, DEFERRED = '=vars.itemOutcome == "failure"', '=vars.itemOutcome == "defer"'
GATE = (
    d.gateway("exclusive", "gate", default="set_successful"),
    "gate > set_successful",
    d.flow("gate", "set_failed", FAILED),
    d.flow("gate", "postpone", DEFERRED),
)
FORK, JOIN = d.gateway("parallel", "fork"), d.gateway("parallel", "join")
NET = d.event_subprocess("net", d.error(), "start_net > alert > set_failed_2")
LINES = {"lines": ["L1", "L2", "L3"]}
BLOCKED = failure("Blocked")


@pytest.fixture(params=[False, True], ids=["straight", "reloaded"])
def run(request):
    """A handler that is not a function is its own result."""

    def start(*parts, inputs=LINES, always=(), **handlers):
        handlers = {step: each if callable(each) else returning(each) for step, each in handlers.items()}
        return MemoryRun(d.process(*parts), handlers, inputs, reload=request.param, always=always)

    return start


def marked(run):
    (mark,) = run.marks or [run.instance.fault.item_mark]
    return mark.outcome, mark.reason


def called(run):
    return [call.element + (f" {call.iterator['item']}" if call.iterator else "") for call in run.requested(Call)]


def noted(run, note):
    return [run.path[index] for index, each in sorted(run.instance.trail.notes.items()) if each == note]


def in_turn(*results):
    remaining = list(results)
    return lambda step: remaining.pop(0)


def for_line(line, result):
    return lambda step: result if step.iterator["item"] == line else success()


def branch(id, to, condition=FAILED, *, otherwise):
    return d.gateway("exclusive", id, default=otherwise), f"{id} > {otherwise}", d.flow(id, to, condition)


EFFECTS = {
    "handler": d.node("serviceTask", "pay"),
    "typed": d.job("pay", outputs={"paid": "=true"}),
    "loop": d.node("serviceTask", "pay", d.each("=vars.lines")),
    "endless loop": d.node("serviceTask", "pay", d.repeat("=vars.paid != true")),
    "http": d.node("serviceTask", "pay", d.typed("Intsvc.HttpExecution", context={"url": "http://127.0.0.1:9/pay"})),
    "add": d.node("serviceTask", "pay", d.typed("Orchestrator.CreateQueueItem", inputs={"ItemData": {"n": 1}})),
    "send": d.node("intermediateThrowEvent", "pay", d.message("paid")),
    "receive": d.catch("pay", d.message("paid")),
    "person": d.node("userTask", "pay"),
}


@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize(
    ("result", "mark", "note"), [(BLOCKED, ("failed", "Blocked"), "refused"), (defer(), ("postponed", ""), "deferred")]
)
def test_no_effect_follows_a_refusal(run, effect, result, mark, note):
    ran = run("start > check > pay > gate", EFFECTS[effect], *GATE, check=result, pay=success())
    assert [request.element for request in ran.served if not isinstance(request, Mark)] == ["check"]
    assert (marked(ran), noted(ran, note), noted(ran, "skipped")) == (mark, ["check"], ["pay"])
    assert "paid" not in ran.variables


def test_refusal_follows_its_token_into_and_out_of_subprocesses_and_links(run):
    first, second = d.subprocess("first", "start_1 > check > a"), d.subprocess("second", "start_2 > b")
    links = d.node("intermediateThrowEvent", "out", d.link("on")), d.catch("in", d.link("on"))
    ran = run("start > first > second > out", "in > c > gate", first, second, *links, *GATE, check=BLOCKED)
    assert (called(ran), noted(ran, "skipped"), marked(ran)) == (["check"], ["a", "b", "c"], ("failed", "Blocked"))


def test_event_gateway_does_not_wait_for_the_reply_to_a_skipped_step(run):
    events = d.gateway("eventBased", "race"), d.catch("late", d.timer("P1D")), d.catch("reply", d.message("m"))
    ran = run("start > check > ask > race > late > gate", "race > reply > gate", *events, *GATE, check=defer())
    assert (marked(ran), noted(ran, "skipped")) == (("postponed", ""), ["ask", "race", "reply"])


@pytest.mark.parametrize(
    "by", [d.assign("check", itemOutcome="failure"), d.job("check", outputs={"itemOutcome": "=s"})]
)
def test_output_row_refuses_as_a_handler_does(run, by):
    ran = run("start > check > pay > gate", by, *GATE, check={"s": "failure"}, pay=success())
    assert (noted(ran, "skipped"), marked(ran)[0]) == (["pay"], "failed")


def test_assignment_cannot_undo_a_refusal_that_nothing_has_read(run):
    ran = run("start > check > reset > pay > gate", d.assign("reset", itemOutcome="success"), *GATE, check=BLOCKED)
    assert (called(ran), marked(ran)) == (["check"], ("failed", "Blocked"))


def test_declared_default_is_no_refusal(run):
    pessimist = d.variables(d.variable("itemOutcome", default="failure"))
    assert marked(run("start > pay > gate", pessimist, *GATE, pay=success()))[0] == "successful"
    assert called(run("start > check > pay > gate", pessimist, *GATE, check=BLOCKED)) == ["check"]


def test_refusal_that_a_spiff_program_puts_in_the_data_stands():
    workflow = MaestroWorkflow(program_of(d.process("start > check > pay > gate", *GATE)))
    workflow.do_engine_steps()
    (task,) = workflow.askers.values()
    task.data.update(BLOCKED)
    task.complete()
    workflow.do_engine_steps()
    assert [(mark.element, mark.reason) for mark in workflow.requests.values()] == [("set_failed", "Blocked")]


@pytest.mark.parametrize(
    ("result", "mark"),
    [
        (False, ("failed", "The handler of 'check' returned False.")),
        ([success(), defer(), BLOCKED], ("failed", "Blocked")),
        ([{"line": 1}, defer()], ("postponed", "")),
        (BLOCKED, ("failed", "Blocked")),
    ],
)
@pytest.mark.parametrize("outputs", [{}, {"response": "=result"}, {"itemOutcome": "success"}])
def test_typed_task_refuses_whatever_its_rows_map(run, result, mark, outputs):
    ran = run("start > check > pay > gate", d.job("check", outputs=outputs), *GATE, check=result)
    assert (called(ran), marked(ran)) == (["check"], mark)
    assert ran.instance.program.is_refusal("check", result)


def test_false_that_the_diagram_reads_is_only_an_answer(run):
    asks = d.job("check", outputs={"is_fraud": "=result"})
    ran = run(
        "start > check > g", asks, *branch("g", "set_failed", "=vars.is_fraud", otherwise="set_successful"), check=False
    )
    assert (marked(ran)[0], ran.instance.program.is_refusal("check", False)) == ("successful", False)


@pytest.mark.parametrize(
    ("kind", "is_read", "outcome"),
    [("boolean", False, "failed"), (None, True, "failed"), ("boolean", True, "successful")],
)
def test_false_that_is_only_stored_or_logged_is_no_success(run, kind, is_read, outcome):
    pay = d.job("pay", outputs={"paid": {"source": "=result", "type": kind}})
    log = d.job("log", inputs={"text": "=vars.paid" if is_read else "Done"})
    assert marked(run("start > pay > log > gate", pay, log, *GATE, pay=False))[0] == outcome


def test_handler_in_place_of_an_http_task_may_refuse(run):
    ran = run("start > pay > confirm > gate", EFFECTS["http"], *GATE, pay=BLOCKED)
    assert (noted(ran, "skipped"), marked(ran)) == (["confirm"], ("failed", "Blocked"))


@pytest.mark.parametrize("tidy", [success("tidy"), failure("Messy"), defer("9d"), failing("X"), {"failureReason": "x"}])
@pytest.mark.parametrize(("result", "mark"), [(BLOCKED, ("failed", "Blocked")), (defer("1h"), ("postponed", ""))])
def test_clean_up_step_runs_and_cannot_change_the_outcome(run, tidy, result, mark):
    ran = run("start > check > tidy > pay > gate", *GATE, NET, always={"tidy"}, check=result, tidy=tidy)
    assert (called(ran), marked(ran), ran.marks[0].until) == (["check", "tidy"], mark, result.get("postponeUntil"))


def test_clean_up_step_cannot_overrule_even_on_the_branch(run):
    parts = ("start > check > g", *branch("g", "tidy", otherwise="gate"), "tidy > gate", *GATE)
    assert marked(run(*parts, always={"tidy"}, check=BLOCKED, tidy=success())) == ("failed", "Blocked")


@pytest.mark.parametrize("step", [d.node("serviceTask", "tidy"), d.job("tidy")])
@pytest.mark.parametrize(("tidy", "recorded"), [(success(), 0), (failure("Messy"), 1), (defer(), 1)])
def test_clean_up_step_cannot_change_a_success_either(run, step, tidy, recorded):
    parts = ("start > pay > tidy > tell > gate", step, *GATE)
    ran = run(*parts, always={"tidy"}, pay=success("paid"), tidy=tidy)
    assert (called(ran), marked(ran)[0], ran.marks[0].output) == (["pay", "tidy", "tell"], "successful", "paid")
    assert len(noted(ran, "refused") + noted(ran, "deferred")) == recorded


def test_refusal_of_a_clean_up_step_is_recorded():
    handlers = {"tidy": returning(failure("Messy"))}
    ran = MemoryRun(d.process("start > pay > tidy > gate", *GATE), handlers, always={"tidy"})
    assert [(each.error.message, each.secondary) for each in ran.instance.take_errors()] == [("Messy", True)]


@pytest.mark.parametrize(
    ("condition", "mends"),
    [
        (FAILED, True),
        ('=vars.itemOutcome != "success"', True),
        ('=js:!["success", null].includes(vars.itemOutcome)', True),
        ('=vars.failureReason.Contains("Block")', True),
        ("=vars.itemOutcome != null", False),
        ('=vars.itemOutcome != "defer"', False),
        ('=vars.itemOutcome == "failure" || vars.lines.Count > 1', False),
        ('=vars.lines[0] != "success"', False),
    ],
)
def test_only_a_branch_that_a_success_would_not_take_may_overrule(run, condition, mends):
    parts = ("start > check > g", *branch("g", "mend", condition, otherwise="end"), "mend > gate", *GATE)
    ran = run(*parts, check=BLOCKED, mend=success())
    assert (called(ran), marked(ran)[0]) == ((["check", "mend"], "successful") if mends else (["check"], "failed"))


def test_gateway_with_no_branch_for_a_deferral_lets_nothing_run(run):
    parts = ("start > check > g", *branch("g", "set_failed", otherwise="pay"), "pay > set_successful")
    ran = run(*parts, check=defer(), pay=success())
    assert called(ran) == ["check"]
    assert marked(ran)[0] == "failed" and "has no branch for it" in marked(ran)[1]


def test_overruled_refusal_leaves_no_reason_behind(run):
    parts = ("start > check > g", *branch("g", "mend", otherwise="pay"), "mend > pay > set_successful", NET)
    ran = run(*parts, check=BLOCKED, mend=success(), pay=failing("X", message="No ledger"))
    assert (marked(ran), ran.marks[0].failure_type) == (("failed", "No ledger"), "technical")


def test_branch_that_only_reports_does_not_make_a_success(run):
    ran = run(
        "start > check > g", *branch("g", "tell", otherwise="set_successful"), "tell > set_successful", check=BLOCKED
    )
    assert (called(ran), marked(ran)[0], ran.marks[0].detail) == (["check", "tell"], "failed", "Blocked")
    assert "return success()" in marked(ran)[1]


@pytest.mark.parametrize(("steps", "outcome"), [("check", "successful"), ("check > pay", "failed")])
def test_person_on_the_branch_may_approve_unless_work_was_skipped(run, steps, outcome):
    review = (*branch("g", "review", otherwise="set_successful"), d.node("userTask", "review"))
    ran = run(f"start > {steps} > g", *review, "review > set_successful", check=BLOCKED)
    ran.decide("review")
    assert marked(ran)[0] == outcome


TRY_AGAIN = (*branch("g", "wait", otherwise="set_successful"), d.catch("wait", d.timer("PT1H")), "wait > check")


def test_output_row_that_refuses_again_skips_again(run):
    check = d.job("check", outputs={"itemOutcome": "=result.status"})
    ran = run("start > check > pay > g", check, *TRY_AGAIN, check={"status": "failure"}, pay=success())
    ran.skip(3600)
    assert (called(ran), ran.marks) == (["check", "check"], [])


@pytest.mark.parametrize(("written", "then"), [("failure", "set_failed_2"), ("=vars.itemOutcome", "gate")])
def test_row_that_only_restates_the_outcome_on_its_branch_skips_nothing(run, written, then):
    parts = ("start > check > g", *branch("g", "note", otherwise="gate"), d.assign("note", itemOutcome=written))
    assert called(run(*parts, f"note > tell > {then}", *GATE, check=BLOCKED)) == ["check", "tell"]


@pytest.mark.parametrize(
    ("check", "results"),
    [
        (d.node("serviceTask", "check"), (BLOCKED, BLOCKED, None)),
        (d.job("check"), (False, False, True)),
        (d.job("check"), (BLOCKED, False, {"receipt": 7})),
    ],
)
def test_step_that_finishes_at_another_try_overrules_its_own_refusal(run, check, results):
    ran = run("start > check > pay > g", check, *TRY_AGAIN, check=in_turn(*results))
    ran.skip(3600)
    ran.skip(3600)
    assert (called(ran), marked(ran)[0]) == (["check", "check", "check", "pay"], "successful")


def test_report_that_returns_success_leaves_the_mark_its_reason_and_date(run):
    def ending(mark, result):
        g = branch("g", "tell", '=vars.itemOutcome != "success"', otherwise="set_successful")
        return run("start > check > g", *g, f"tell > {mark}", check=result, tell=success()).marks[0]

    failed = ending("set_failed", failure("Down", technical=True))
    assert (failed.reason, failed.failure_type) == ("Down", "technical")
    assert ending("postpone", defer("4h")).until == defer("4h")["postponeUntil"]


def test_step_that_runs_only_after_a_refusal_is_a_branch_of_one_step(run):
    parts = ("start > check > mend > pay > gate", d.job("mend", skip='=vars.itemOutcome != "failure"'), *GATE)
    assert called(run(*parts, check=BLOCKED, mend=success())) == ["check", "mend", "pay"]
    assert called(run(*parts, check=BLOCKED)) == ["check", "mend"]
    assert noted(run(*parts, check=success()), "skipped") == ["mend"]


@pytest.mark.parametrize("sequential", [True, False])
def test_other_rounds_go_on_and_see_their_own_outcome(run, sequential):
    steps = ("start_1 > check > g", *branch("g", "log", otherwise="pay"), d.each("=vars.lines", sequential=sequential))
    parts = ("start > lines > sum > gate", d.subprocess("lines", *steps), *GATE)
    ran = run(*parts, check=for_line("L1", BLOCKED), pay=success(), sum=success())
    assert sorted(call for call in called(ran) if "check" not in call) == ["log L1", "pay L2", "pay L3", "sum"]
    assert marked(ran) == ("failed", "Blocked")


def test_one_rounds_branch_cannot_overrule_another_rounds_refusal(run):
    steps = ("start_1 > pay > g", *branch("g", "mend", otherwise="end_1"), d.each("=vars.lines", sequential=True))
    parts = ("start > lines > gate", d.subprocess("lines", *steps), *GATE)
    pay = lambda step: failure(step.iterator["item"])  # noqa: E731
    assert marked(run(*parts, pay=pay, mend=in_turn(success(), None, success()))) == ("failed", "L2")
    assert marked(run(*parts, pay=pay, mend=success()))[0] == "successful"


def test_loop_that_is_run_again_from_the_branch_is_judged_afresh(run):
    back = (*branch("g", "fix", otherwise="set_successful"), d.node("userTask", "fix"), "fix > pay")
    results = in_turn(BLOCKED, success(), success(), success(), BLOCKED, success(), success(), success(), success())
    ran = run("start > pay > g", EFFECTS["loop"], *back, pay=results)
    ran.decide("fix")
    assert (ran.waiting, ran.marks) == (["fix"], [])
    ran.decide("fix")
    assert marked(ran)[0] == "successful"


@pytest.mark.parametrize(
    ("loop", "outcome"), [(d.repeat('=vars.itemOutcome != "success"'), "successful"), (d.repeat(maximum=3), "failed")]
)
def test_standard_loop_overrules_only_if_it_repeats_for_the_refusal(run, loop, outcome):
    ran = run("start > pay > gate", d.node("serviceTask", "pay", loop), *GATE, pay=in_turn(BLOCKED, defer(), success()))
    assert (len(called(ran)), marked(ran)[0]) == (3, outcome)


@pytest.mark.parametrize(("a", "b"), [(BLOCKED, defer()), (defer(), BLOCKED), (BLOCKED, None), (success(), BLOCKED)])
def test_parallel_branch_goes_on_and_the_worst_outcome_passes_the_join(run, a, b):
    ran = run("start > fork > a > a2 > join > pay > gate", "fork > b > b2 > join", FORK, JOIN, *GATE, a=a, b=b)
    assert called(ran) == ["a", "b", *(["a2"] if a == success() else []), *(["b2"] if b is None else [])]
    assert marked(ran) == ("failed", "Blocked")


def test_refusal_on_a_branch_that_never_joins_still_decides_the_mark(run):
    ran = run("start > fork > check > end", "fork > pay > gate", FORK, *GATE, check=BLOCKED, pay=success())
    assert (marked(ran), ran.marks[0].failure_type) == (("failed", "Blocked"), "business")


CUT_SHORT = {
    "timer": (d.catch("other", d.timer("P9D")), d.boundary("cut", "inner", d.timer("PT0S", "Duration"))),
    "error": (d.node("serviceTask", "other"), d.boundary("cut", "inner", d.error())),
}


@pytest.mark.parametrize("cut", CUT_SHORT)
def test_refusal_leaves_an_interrupted_subprocess_by_the_boundary(run, cut):
    other, boundary = CUT_SHORT[cut]
    inner = d.subprocess("inner", "start_1 > fork > check", "fork > other", FORK, other)
    ran = run("start > inner > gate", "cut > pay > gate", inner, boundary, *GATE, check=BLOCKED, other=failing("X"))
    assert (noted(ran, "skipped"), marked(ran)) == (["pay"], ("failed", "Blocked"))


def test_retry_of_a_subprocess_does_not_undo_a_refusal_made_inside_it(run):
    again = d.retry(1, "PT0S", retryAllErrors=True)
    inner = d.subprocess("inner", "start_1 > fork > check > pay", "fork > other", FORK, again)
    ran = run("start > inner > gate", inner, *GATE, check=in_turn(BLOCKED, success()), other=failing("X", times=1))
    assert (called(ran), marked(ran)) == (["check", "other"], ("failed", "Blocked"))


@pytest.mark.parametrize(
    ("result", "said"), [(BLOCKED, "Blocked"), ([{"n": 1}, BLOCKED], "Blocked"), (defer(), "defer()")]
)
def test_dispatcher_whose_source_refuses_adds_nothing_and_faults(run, result, said):
    ran = run("start > fetch_source > bulk_add > end", fetch_source=result)
    assert (noted(ran, "skipped"), ran.status, said in ran.error) == (["bulk_add"], "faulted", True)


def test_refusal_outlives_a_terminate(run):
    stop = d.node("endEvent", "stop", d.terminate())
    wait = d.catch("wait", d.timer("P1D"))
    inner = d.subprocess("inner", "start_1 > fork > check > wait", "fork > other > stop", FORK, stop, wait)
    ran = run("start > inner > pay > gate", inner, *GATE, check=BLOCKED)
    assert (noted(ran, "skipped"), marked(ran)) == (["pay"], ("failed", "Blocked"))


LACKING = {
    "assignment": ("score > use > gate", d.assign("use", x="=vars.score.Trim()")),
    "list": ("score > use > gate", d.subprocess("use", "start_1 > pay", d.each("=vars.score"))),
    "condition": ("score > use", *branch("use", "postpone", "=vars.score.Trim() == 'a'", otherwise="gate")),
    "branch taken by chance": ("score > use", *branch("use", "gate", "=vars.score == 1", otherwise="set_failed_3")),
    "cycle": ("score > use", *branch("use", "gate", "=vars.score == 1", otherwise="score")),
    "while": ("score > use > gate", d.subprocess("use", "start_1 > poll", d.repeat("=vars.done != true"))),
}


@pytest.mark.parametrize("lacking", LACKING)
@pytest.mark.parametrize(("result", "mark"), [(BLOCKED, ("failed", "Blocked")), (defer(), ("postponed", ""))])
def test_what_a_skipped_step_would_have_given_cannot_change_the_mark(run, lacking, result, mark):
    ran = run("start > check > score", *LACKING[lacking], *GATE, NET, check=result)
    assert (called(ran), marked(ran)) == (["check"], mark)


def test_cycle_of_skipped_steps_waits_on_its_timer_only_once(run):
    cycle = (*branch("g", "gate", "=vars.done == true", otherwise="wait"), d.catch("wait", d.timer("PT1H")))
    ran = run("start > check > poll > g", *cycle, "wait > poll", *GATE, check=BLOCKED)
    ran.skip(3600)
    assert (ran.status, marked(ran)) == ("faulted", ("failed", "Blocked"))


@pytest.mark.parametrize("pay", [EFFECTS["handler"], d.subprocess("pay", "start_1 > inner")])
def test_being_skipped_does_not_change_a_steps_key(run, pay):
    parts = ("start > check > pay > g", pay, *branch("g", "check", otherwise="set_successful"))
    at_once, second_time = run(*parts), run(*parts, check=in_turn(BLOCKED, success()))
    assert at_once.requested(Call)[-1].occurrence == second_time.requested(Call)[-1].occurrence


def test_no_generated_performer_succeeds_or_acts_on_after_a_refusal(monkeypatch):
    """None of them reads the outcome, so nothing can overrule. Answers come in any order, with errors among them."""
    monkeypatch.setattr("maestro_queues.engine.workflow.STEP_LIMIT", 300)
    refused_runs = 0
    for seed in range(300):
        program, dice = load_program(parse_diagram(varied_performer(seed), f"seed {seed}")), random.Random(seed)
        instance, refused = Instance.start(program, inputs={"a": True, "b": False, "n": 1}), False
        for _ in range(30):
            instance.advance(NOW)
            instance = Instance.restore(program, instance.snapshot())
            if instance.status != "running":
                break
            asking = instance._workflow.askers
            assert not any(token.is_held_back and isinstance(token.request, Call) for token in asking.values()), seed
            requests = list(instance.requests.values())
            request = dice.choice([each for each in requests if isinstance(each, Mark)] or requests)
            if isinstance(request, Mark):
                assert not (refused and request.outcome == "successful"), seed
                refused_runs += refused
            if isinstance(request, Call) and dice.random() < 0.5:
                refused |= instance.complete(request.id, dice.choice([BLOCKED, defer()]))
            elif isinstance(request, Call) and dice.random() < 0.3:
                instance.fail(request.id, StepError(code="Bad", message="It broke"))
            else:
                instance.complete(request.id, success() if isinstance(request, Call) else None)
    assert refused_runs > 30


def test_long_path_keeps_its_notes():
    diagram = d.process(
        "start > check > lines > gate", d.subprocess("lines", "start_1 > pay", d.each(count=900)), *GATE
    )
    ran = MemoryRun(diagram, {"check": returning(BLOCKED)})
    assert len(ran.path) < 1_300
    assert (noted(ran, "refused"), noted(ran, "skipped")) == (["check"], ["pay"] * ran.path.count("pay"))


def test_cost_of_refusing_rounds_is_linear():
    def cost(count):
        instance = Instance.start(
            program_of(d.process("start > pay > gate", EFFECTS["loop"], *GATE)), inputs={"lines": list(range(count))}
        )
        events, before, most = [], sys.getprofile(), 0
        sys.setprofile(lambda frame, event, argument: events.append(None))
        try:
            instance.advance(NOW)
            while instance.status == "running":
                for request in instance.take_changes()[0]:
                    instance.complete(request.id, BLOCKED if isinstance(request, Call) else None)
                    instance.advance(NOW)
                most = max(most, len(instance._workflow.refusals.standing))
        finally:
            sys.setprofile(before)
        assert most == 1
        return len(events)

    assert cost(1_000) < 10.5 * cost(100)
