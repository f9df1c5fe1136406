"""The rule repeated-effect."""

import pytest

from maestro_queues.lint import lint_bytes, lint_paths
from maestro_queues.patterns import load_pattern
from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.lint.generated import FAILURE_NET

GATE = [
    "gate > set_successful",
    d.gateway("exclusive", "gate", default="set_successful"),
    d.flow("gate", "set_failed", '=vars.itemOutcome == "failure"'),
]
DEFERS = [*GATE, d.flow("gate", "postpone", '=vars.itemOutcome == "defer"')]
STEPS = ("pay", "check", "confirm", "tell", "per_item_action")


@pytest.fixture
def check(tmp_path):
    def findings(source, settings="", **options):
        handlers = (f'@handler("{step}", {options.get(step, "")})\ndef {step}(task): ...\n' for step in STEPS)
        (tmp_path / "handlers.py").write_text("".join(handlers))
        (tmp_path / "p.bpmn").write_bytes(source)
        project = f'[queues.q]\nperformer = "p.bpmn"\nhandlers = "handlers.py"\n{settings}'
        (tmp_path / "maestro.toml").write_text(project)
        (checked,) = lint_paths([tmp_path])
        assert not {"dangling-reference", "bad-connection"} & {each.rule for each in checked.findings}
        return {each.element: each for each in checked.findings if each.rule == "repeated-effect"}

    return findings


def call(type, **context):
    return d.node("serviceTask", "call", d.typed(type, context=context))


@pytest.mark.parametrize(("settings", "severity"), [("", "warning"), ("max_retries = 1", "error")])
def test_a_payment_before_a_step_that_defers(check, settings, severity):
    source = d.process("start > pay > confirm > gate", *DEFERS)
    (finding,) = check(source, settings).values()
    assert (finding.element, finding.severity) == ("pay", severity)
    if not settings:
        assert [step.text for step in finding.run][1:] == [
            "'pay' completes",
            "'confirm' returns defer()",
            "'gate' goes to 'postpone', with itemOutcome = \"defer\"",
            "'postpone' marks the item postponed",
        ]


@pytest.mark.parametrize("options", ["once=True", "idempotent=True", "once=FLAG", "**OPTIONS"])
def test_a_declaration_is_read_from_the_handlers(check, options):
    source = d.process("start > pay > confirm > gate", *DEFERS)
    assert not check(source, "max_retries = 1", pay=options)
    assert check(source, "max_retries = 1", pay="once=False, timeout=LIMIT")


@pytest.mark.parametrize("file", sorted(load_pattern().folder.glob("performer*.bpmn")), ids=lambda file: file.name)
def test_the_patterns_one_step_gets_no_finding(check, file):
    assert not check(file.read_bytes(), "max_retries = 3")


@pytest.mark.parametrize(
    "condition",
    [
        '=vars.itemOutcome.ToLower() == "defer"',
        '=["defer"].Contains(vars.itemOutcome)',
        '=js:vars.itemOutcome === "defer"',
        "=js:/^defer/.test(vars.itemOutcome)",
    ],
)
def test_however_the_gateway_is_written(check, condition):
    gate = [*GATE, d.flow("gate", "postpone", condition)]
    assert not check(d.process("start > pay > gate", *gate), "max_retries = 1")
    assert list(check(d.process("start > pay > confirm > gate", *gate))) == ["pay"]


def test_a_step_that_a_refusal_skips_has_not_finished(check):
    source = d.process("start > check > pay > gate", *DEFERS)
    assert not check(source, "max_retries = 1", check="idempotent=True")
    (finding,) = check(source, check="idempotent=True", pay="always=True").values()
    assert (finding.element, finding.trace) == ("pay", ("start", "check", "pay", "gate", "postpone"))


@pytest.mark.parametrize("net", [[], [FAILURE_NET]])
def test_a_later_failure_matters_only_with_automatic_retries(check, net):
    source = d.process("start > pay > confirm > gate", *GATE, *net)
    assert not check(source)
    assert list(check(source, "max_retries = 1")) == ["pay"]


def test_a_business_failure_is_not_retried(check):
    def source(*note):
        choice = [d.gateway("exclusive", "gate", default="set_successful"), d.flow("gate", "note", "=vars.bad")]
        return d.process("start > pay > gate > set_successful", *choice, "note > set_failed", *note)

    assert not check(source(d.assign("note", failureReason="No")), "max_retries = 1", pay="always=True")
    assert check(source(d.assign("note", failureType="technical")), "max_retries = 1", pay="always=True")


@pytest.mark.parametrize("chain", ["tell > postpone", "postpone > tell"])
def test_a_step_on_the_way_of_a_postponement(check, chain):
    defers = d.flow("gate", chain.split()[0], '=vars.itemOutcome == "defer"')
    assert list(check(d.process("start > pay > gate", *GATE, defers, chain))) == ["tell"]


def test_a_step_after_a_success_mark_is_never_reached_again(check):
    assert not check(d.process("start > pay > gate", *DEFERS, "set_successful > tell"), "max_retries = 1")


@pytest.mark.parametrize("sequential", [True, False])
def test_one_round_finishes_and_another_defers(check, sequential):
    pay = d.node("serviceTask", "pay", d.each("=vars.lines", sequential=sequential))
    assert list(check(d.process("start > pay > gate", pay, *DEFERS))) == ["pay"]


def test_a_subprocess_that_is_retried(check):
    inner = d.subprocess("both", "start_both > pay > confirm", d.retry(2, retryAllErrors=True))
    (finding,) = check(d.process("start > both > gate", inner, *GATE)).values()
    assert (finding.element, finding.severity, "subprocess" in finding.message) == ("pay", "warning", True)


def test_each_of_many_parallel_steps(check):
    calls = [f"call_{number}" for number in range(12)]
    parts = [d.gateway("parallel", "split"), d.gateway("parallel", "join"), "start > split", "join > confirm > gate"]
    for name in calls:
        parts += [f"split > {name} > join", d.node("sendTask", name, d.typed("Maestro.SendMessageEvent"))]
    assert set(check(d.process(*parts, *DEFERS))) == set(calls)


def test_a_parallel_step_finishes_although_an_earlier_branch_has_deferred(check):
    parts = [d.gateway("parallel", "split"), d.gateway("parallel", "join"), "start > split", "join > gate"]
    parts.append("split > check > join")
    calls = [f"call_{number}" for number in range(12)]
    for name in calls:
        parts += [f"split > {name} > join", d.node("sendTask", name, d.typed("Maestro.SendMessageEvent"))]
    assert set(check(d.process(*parts, *DEFERS))) == set(calls)


@pytest.mark.parametrize(
    ("step", "settings", "found"),
    [
        (call("Intsvc.HttpExecution"), "", False),
        (call("Intsvc.HttpExecution", method="get"), "", False),
        (call("Intsvc.HttpExecution", method="POST"), "", True),
        (call("Intsvc.HttpExecution", method="=vars.method"), "", True),
        (call("Intsvc.HttpExecution", method="=bindings.m"), 'bindings.m = "GET"', False),
        (call("Intsvc.HttpExecution", method="POST", effect="once"), "", False),
        (call("Orchestrator.CreateQueueItem", name="r"), "[queues.r]", False),
        (call("Orchestrator.CreateQueueItem", name="r"), '[queues.r]\nunique_reference = "active"', True),
        (call("Maestro.SendMessageEvent"), "", True),
        (call("Maestro.SendMessageEvent", effect="idempotent"), "", False),
        (call("Actions.HITL"), "", False),
    ],
)
def test_steps_that_declare_it_in_the_diagram(check, step, settings, found):
    assert list(check(d.process("start > call > confirm > gate", step, *DEFERS), settings)) == ["call"] * found


def test_with_no_project_only_the_diagram_can_be_judged():
    source = d.process("start > pay > call > confirm > gate", call("Maestro.SendMessageEvent"), *DEFERS)
    assert [each.element for each in lint_bytes(source) if each.rule == "repeated-effect"] == ["call"]


def test_a_handler_that_stands_in_for_an_http_task_speaks_for_it(check):
    post = d.node("serviceTask", "pay", d.typed("Intsvc.HttpExecution", context={"method": "POST"}))
    source = d.process("start > pay > confirm > gate", post, *DEFERS)
    assert (list(check(source)), list(check(source, pay="once=True"))) == (["pay"], [])


LINES = d.node("serviceTask", "pay", d.each("=vars.lines", sequential=True))
AROUND = d.subprocess("sub", "start_2 > pay > confirm", LINES)


@pytest.mark.parametrize(
    "parts",
    [
        ("start > pay > gate", LINES, d.boundary("on", "pay", d.error()), "on > pay"),
        ("start > sub > gate", AROUND, d.boundary("on", "sub", d.error()), "on > sub"),
        ("start > sub > gate", AROUND, d.flow("gate", "sub", '=vars.itemOutcome == "defer"')),
    ],
    ids=["error", "error around a subprocess", "refusal around a subprocess"],
)
def test_a_flow_back_to_a_list_loop_that_did_not_get_through(check, parts):
    (finding,) = check(d.process(*parts, *GATE)).values()
    assert (finding.element, finding.severity) == ("pay", "warning")
    assert "and the flow back would" in finding.message
    assert not check(d.process(*parts, *GATE), pay="once=True")


def test_a_catch_that_leads_back_to_a_subprocess(check):
    tries = (d.subprocess("sub", "start_2 > pay > confirm"), d.boundary("on", "sub", d.error()), "on > sub")
    source = d.process("start > sub > gate", *tries, *GATE)
    assert "pay" in check(source)
    assert "pay" not in check(source, pay="once=True")


def test_a_cycle_through_a_loop_that_got_through_is_new_work(check):
    more = (d.gateway("exclusive", "more", default="set_successful"), d.flow("more", "check", "=vars.more == true"))
    parts = ("start > check > pay > gate_2", LINES, *more, "more > set_successful", "gate_2 > more")
    gate = (
        d.gateway("exclusive", "gate_2", default="more"),
        d.flow("gate_2", "set_failed", '=vars.itemOutcome != "success"'),
    )
    assert not check(d.process(*parts, *gate))


def test_a_step_that_is_undone_before_its_item_comes_back_needs_no_declaration(check):
    def deferring(*way):
        gate = d.flow("gate", way[0], '=vars.itemOutcome == "defer"')
        parts = ("start > pay > confirm > gate", *GATE, gate, *way[1:], *e.undone_by("pay", "tell"))
        return check(e.process(*parts))

    assert not deferring("undo", "undo > postpone", e.throw("undo", e.compensate()))
    assert set(deferring("postpone")) == {"pay"}
