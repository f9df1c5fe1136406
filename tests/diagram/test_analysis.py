import pytest

from maestro_queues.diagram.effects import repeat_policy
from maestro_queues.diagram.obstacles import problems
from maestro_queues.diagram.reader import parse_diagram
from tests.engine import diagrams as d

HTTP, ADD = "Intsvc.HttpExecution", "Orchestrator.CreateQueueItem"
SEND, HUMAN = "Maestro.SendMessageEvent", "Actions.HITL"


def analysis_of(*parts):
    return parse_diagram(d.process(*parts)).analysis


def test_only_conditions_that_are_evaluated_read_the_outcome():
    analysis = analysis_of(
        d.variables(d.variable("v1", name="itemOutcome")),
        "start > work > gate",
        d.node("serviceTask", "work", d.typed("X", inputs={"a": '=vars.v1 == "input"'}, skip='=vars.v1 == "held"')),
        d.gateway("exclusive", "gate", default="end_c"),
        d.flow("gate", "end_a", '=js:vars.v1 === "review" && vars.state === "open"'),
        d.flow("gate", "end_b", '=vars.note == "itemOutcome" || vars.v12 == "other"'),
        d.flow("gate", "end_c", '=vars.v1 == "default"'),
    )
    assert [analysis.reads_outcome(f"gate-end_{each}", "flow") for each in "abc"] == [True, False, False]
    assert (analysis.reads_outcome("work", "skip"), analysis.reads_outcome("work", "loop")) == (True, False)
    assert analysis.outcome_words == ("success", "failure", "defer", "held", "review")


def test_a_variable_that_is_read_by_its_name_is_written_under_it_too():
    declared = d.variables(d.variable("v1", name="total"), d.variable("v2", name="note"))
    headers = '{"X-Total": "=vars.total", "X-Note": "vars.note"}'
    call = d.node("serviceTask", "call", d.typed(HTTP, context={"headers": d.Xml(headers)}))
    assert analysis_of(declared, "start > call", call).written_ids == {"total": ("v1", "total"), "note": ("v2",)}


@pytest.mark.parametrize(
    ("skip", "expected"),
    [("=iterator.item > 1", True), ("=js:line > 1", True), ('=vars.iterators == "iterator"', False)],
)
def test_a_skip_condition_is_about_the_rounds_if_it_reads_their_element(skip, expected):
    loop = d.tag("multiInstanceLoopCharacteristics", inputCollection="=vars.lines", inputElement="line")
    diagram = parse_diagram(d.process("start > work", d.node("serviceTask", "work", d.typed("X", skip=skip), loop)))
    assert diagram.analysis.skips_rounds(diagram.nodes["work"]) is expected


def step(type, **context):
    return parse_diagram(d.process("start > step", d.node("serviceTask", "step", d.typed(type, context=context))))


@pytest.mark.parametrize(
    ("type", "known", "expected"),
    [
        (HTTP, {"method": "GET"}, "idempotent"),
        (HTTP, {"method": "POST"}, "undeclared"),
        (HTTP, {}, "undeclared"),
        (ADD, {"unique_reference": True}, "idempotent"),
        (ADD, {}, "undeclared"),
        (SEND, {}, "undeclared"),
        (HUMAN, {}, "idempotent"),
    ],
)
def test_a_declaration_wins_over_the_safe_default(type, known, expected):
    assert repeat_policy(step(type).nodes["step"], **known) == expected
    for word in ("once", "idempotent"):
        diagram = step(type, effect=f" {word.title()}")
        assert (problems(diagram), repeat_policy(diagram.nodes["step"], **known)) == ([], word)


@pytest.mark.parametrize(
    ("type", "context", "said"),
    [
        (HTTP, {"effect": "onse"}, "The effect of 'step' is 'onse'. Write idempotent or once."),
        (ADD, {"effect": "=vars.x"}, "is '=vars.x'"),
        (SEND, {"effect": "once", "Effect": "idempotent"}, "is 'idempotent and once'"),
        (HUMAN, {"once": "true"}, 'Write <uipath:input name="effect" value="once"/>.'),
        ("Orchestrator.StartJob", {"effect": "once"}, "Write once=True in its @handler."),
    ],
)
def test_a_declaration_that_would_not_do_what_it_says_is_refused(type, context, said):
    (problem,) = problems(step(type, **context))
    assert said in problem.message


def test_a_handler_keeps_a_setting_of_its_own_by_that_name():
    assert problems(step("Orchestrator.StartJob", effect="sepia")) == []
