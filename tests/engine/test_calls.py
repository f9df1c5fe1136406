"""Called processes in the engine, straight through and reloaded at every step."""

from functools import partial

import pytest

from maestro_queues.engine import Call, CannotRun, load_program
from tests.engine import diagrams as d
from tests.engine import driver
from tests.engine import elements as e
from tests.engine.driver import failing, returning


@pytest.fixture(params=[False, True], ids=["straight", "reloaded"])
def start(request, monkeypatch):
    monkeypatch.setattr(driver, "program_of", lambda source: load_program(e.linked(source)))
    return partial(driver.MemoryRun, reload=request.param)


DOUBLE = [
    d.variables(
        d.variable("v1", "integer", name="amount", direction="input"),
        d.variable("v2", "integer", name="total", direction="output"),
    ),
    "start > work > end",
    e.end("end", d.mapping(v2="=vars.v1 * 2")),
]


def test_arguments_go_in_and_outputs_come_back_though_the_ids_clash(start):
    main = [
        d.variables(d.variable("v1", default="mine"), d.variable("v2", "integer")),
        "start > twice > work > end",
        e.typed_call("twice", "Double", {"amount": "=vars.n + 1"}, v2="=result.total"),
    ]
    seen = []
    run = start(e.file(Main=main, Double=DOUBLE), {"twice/work": lambda step: seen.append(step.vars)}, {"n": 20})
    assert run.variables == {"v1": "mine", "v2": 42, "n": 20}
    assert seen[0]["v1"] == 21
    assert "n" not in seen[0]
    assert run.path == ["start", "twice", "twice/start", "twice/work", "twice/end", "work", "end"]


def test_a_plain_call_passes_variables_by_name_and_takes_back_the_declared_outputs(start):
    run = start(e.file(Main=["start > c > end", e.call("c", "tns:Double")], Double=DOUBLE), inputs={"amount": 4})
    assert run.variables == {"amount": 4, "total": 8}


def test_with_no_declared_outputs_only_what_changed_comes_back(start):
    main = ["start > fork > c > end", "fork > other", d.gateway("parallel", "fork"), e.call("c", "Ask")]
    ask = ["start > ask > end", d.node("userTask", "ask")]
    run = start(e.file(Main=main, Ask=ask), {"other": returning({"a": 2})}, {"a": 1})
    run.decide("c/ask", b=3)
    assert run.variables == {"a": 2, "b": 3}


def test_parallel_calls_each_have_their_own_variables_and_keys(start):
    main = [
        d.variables(d.variable("totals", "array")),
        "start > each > end",
        e.typed_call("each", "Double", {"amount": "=iterator[0].item"}, d.each("=[1, 2, 3]"), totals="=total"),
    ]
    run = start(e.file(Main=main, Double=DOUBLE))
    assert run.variables["totals"] == [2, 4, 6]
    assert len({each.occurrence for each in run.requested(Call)}) == 3


def test_a_called_process_counts_its_loops_from_its_own_outermost(start):
    inner = ["start > line > end", d.job("line", d.each('=["x"]'), inputs={"at": "=iterator[0].item"})]
    run = start(e.file(Main=["start > c > end", e.call("c", "Inner", d.each("=[1]"))], Inner=inner))
    assert [each.inputs for each in run.requested(Call)] == [{"at": "x"}]


def test_an_error_travels_to_the_caller(start):
    main = ["start > c > end", e.call("c", "Middle"), d.boundary("caught", "c", d.error("Bad")), "caught > end_bad"]
    source = e.file(Main=main, Middle=["start > m > end", e.call("m", "Inner")], Inner=["start > work > end"])
    assert start(source, {"c/m/work": failing("Bad")}).path[-2:] == ["caught", "end_bad"]
    assert start(source, {"c/m/work": failing("Other")}).instance.fault.element == "c/m/work"


OWN_IDS = d.variables(d.variable("o", name="itemOutcome"), d.variable("r", name="failureReason"))
REFUSAL = {"itemOutcome": "failure", "failureReason": "Blocked"}


def test_a_refusal_in_a_called_process_stands_in_its_caller(start):
    source = e.file(
        Main=["start > c > pay > outcome_gate", e.call("c", "Check"), *e.GATE],
        Check=[OWN_IDS, "start > check > reserve > end"],
    )
    run = start(source, {"c/check": returning(REFUSAL)})
    assert [each.element for each in run.requested(Call)] == ["c/check"]
    assert [(mark.outcome, mark.reason) for mark in run.marks] == [("failed", "Blocked")]
    assert start(source, {"c/check": returning({"itemOutput": {"n": 1}})}).marks[0].output == {"n": 1}


def test_a_called_process_reads_the_callers_refusal_under_its_own_ids_and_may_mark(start):
    finish = [
        OWN_IDS,
        "start > gate > set_successful",
        d.gateway("exclusive", "gate", default="set_successful"),
        d.flow("gate", "set_failed", '=vars.o == "failure"'),
    ]
    main = ["start > check > c > end", e.typed_call("c", "Finish", {"n": "=vars.missing * 2"})]
    run = start(e.file(Main=main, Finish=finish), {"check": returning(REFUSAL)})
    assert [(mark.element, mark.reason) for mark in run.marks] == [("c/set_failed", "Blocked")]


def test_a_called_process_has_its_own_bindings(start):
    def bound(default):
        return d.tag("u:bindings", d.tag("u:binding", id="b", name="host", default=default))

    step = d.job("work", inputs={"host": "=bindings.b"})
    source = e.file(
        Main=[bound("outer"), "start > c > work", step, e.call("c", "Inner")],
        Inner=[bound("inner"), "start > work", step],
    )
    assert [each.inputs["host"] for each in start(source).requested(Call)] == ["inner", "outer"]
    assert [each.inputs["host"] for each in start(source, bindings={"host": "x"}).requested(Call)] == ["x", "x"]


def test_recursion_is_refused():
    source = e.file(
        Main=["start > a", e.call("a", "A")], A=["start > b", e.call("b", "B")], B=["start > a", e.call("a", "A")]
    )
    with pytest.raises(CannotRun, match=r"test.bpmn:\d+: 'a/b/a' makes a process call itself: A > B > A"):
        load_program(e.linked(source))


def test_calls_that_double_at_each_level_are_refused_before_they_fill_memory():
    levels = {f"P{n}": ["start > a > b", e.call("a", f"P{n + 1}"), e.call("b", f"P{n + 1}")] for n in range(30)}
    assert "one call too many" in e.linked(e.file(**levels, P30=["start > end"])).bad_calls[0].message


def test_a_path_finds_its_calls_beside_it_and_may_choose_a_process(tmp_path):
    (tmp_path / "main.bpmn").write_bytes(e.file(A=["start > c", e.call("c", "Double")], B=["start > end"]))
    (tmp_path / "double.bpmn").write_bytes(e.file(Double=DOUBLE))
    (tmp_path / "draft.bpmn").write_text("<unfinished")
    assert "c/work" in load_program(f"{tmp_path}/main.bpmn#A").diagram.nodes
    with pytest.raises(CannotRun, match=r"Name one, as main.bpmn#A"):
        load_program(tmp_path / "main.bpmn")
    (tmp_path / "copy.bpmn").write_bytes(e.file(Double=["start > end"]))
    with pytest.raises(CannotRun, match=r"copy.bpmn#Double and .*double.bpmn#Double"):
        load_program(f"{tmp_path}/main.bpmn#A")
