"""The validator goes through calls, and names the file that each finding is in."""

from maestro_queues.drawing.figure import draw
from maestro_queues.drawing.overlay import Overlay
from maestro_queues.lint import lint_bytes, lint_paths
from maestro_queues.lint.formats.page import as_html
from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.lint.generated import FAILURE_NET


def errors(**processes):
    found = lint_bytes(e.file(**processes), role="performer")
    return [(each.rule, each.element) for each in found if each.severity == "error"]


def test_the_marks_may_be_in_a_called_process_and_a_second_one_is_found():
    finish = ["start > outcome_gate", *e.GATE]
    assert not errors(Main=["start > work > c > end", e.call("c", "Finish")], Finish=finish)
    assert errors(Main=["start > c > set_failed_2", e.call("c", "Finish")], Finish=finish) == [
        ("double-mark", "set_failed_2")
    ]


def test_a_called_process_keeps_the_callers_facts_apart_from_its_own():
    def either(name, then, onward):
        gate = d.gateway("exclusive", name, default=onward)
        return gate, d.flow(name, then, "=vars.a == true"), f"{name} > {onward}"

    main = [
        "start > g1",
        *either("g1", "set_failed", "c"),
        "set_failed > c > g2",
        e.typed_call("c", "Inner"),
        *either("g2", "end", "set_successful"),
        d.variables(d.variable("a", "boolean", direction="input")),
    ]
    assert not errors(Main=main, Inner=["start > work > g", *either("g", "end", "end_2")])
    # Its `a` is another variable, so the same condition may come out the other way.
    main = ["start > g1", *either("g1", "set_failed", "c"), "set_failed > c", e.typed_call("c", "Inner")]
    assert ("double-mark", "c/set_successful") in errors(
        Main=main, Inner=["start > g", *either("g", "end", "set_successful")]
    )


def test_a_file_that_is_only_called_is_checked_as_part_of_its_caller(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "maestro.toml").write_text('[queues.work]\nperformer = "main.bpmn"\n')
    (tmp_path / "main.bpmn").write_bytes(
        e.process("start > c > outcome_gate", e.call("c", "Pay"), *e.GATE, FAILURE_NET)
    )
    (tmp_path / "parts").mkdir()
    pay = [
        d.variables(d.variable("queueItem", "json")),
        "start > fork > a > join",
        d.flow("fork", "join", "=vars.queueItem.rush"),
        d.assign("a"),
    ]
    (tmp_path / "parts/pay.bpmn").write_bytes(
        e.file(Pay=[*pay, d.gateway("exclusive", "fork", default="a"), d.gateway("parallel", "join")])
    )
    for path in (".", "main.bpmn", "parts/pay.bpmn"):
        checked = lint_paths([path])
        found = [each for one in checked for each in one.findings if each.severity == "error"]
        assert [(each.file, each.rule, each.element) for each in found] == [("parts/pay.bpmn", "stuck-path", "c/join")]
        assert "'start' starts (main.bpmn:" in str(found[0])
        assert "c/join" in as_html(checked)


def test_the_drawing_opens_a_called_process(tmp_path):
    source = e.file(Main=["start > c", e.call("c", "Inner")], Inner=["start_2 > work"])
    shapes = "".join(
        f'<BPMNShape bpmnElement="{id}"><Bounds x="{150 * n}" y="0" width="100" height="80"/></BPMNShape>'
        for n, id in enumerate(("start", "c", "start_2", "work"))
    )
    source = source.replace(b"</definitions>", f"<BPMNPlane>{shapes}</BPMNPlane></definitions>".encode())
    main, inside = str(draw(e.linked(source), Overlay(failed={"c/work": "It broke"}))).split("Inside c</p>")
    assert 'class="node failed" data-element="c"' in main
    assert 'class="node failed" data-element="c/work"' in inside
