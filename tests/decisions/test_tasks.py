"""Business rule tasks: on the engine, on the real runtime, in the validator and in `try`."""

import json
from datetime import UTC, datetime

import pytest
from SpiffWorkflow.bpmn import BpmnWorkflow
from SpiffWorkflow.spiff.parser import SpiffBpmnParser
from typer.testing import CliRunner

from maestro_queues.cli.commands.try_ import app
from maestro_queues.engine.instance import Instance
from maestro_queues.engine.program import CannotRun, load_program
from maestro_queues.lint import lint_paths
from tests.decisions.tables import decision, dmn, literal, table
from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.runtime.projects import perform, sqlite_only

NAMESPACES = (
    b'<definitions xmlns:c="http://camunda.org/schema/1.0/bpmn" xmlns:z="http://camunda.org/schema/zeebe/1.0" '
    b'xmlns:spiffworkflow="http://spiffworkflow.org/bpmn/schema/1.0/core" '
)


def routes(limit=1000):
    return dmn(decision("Route", table(["amount"], ["route"], f'< {limit} | "auto"', f'>= {limit} | "manual" # Large')))


def rule_task(name="Route", *children, **rows):
    return d.node(
        "businessRuleTask", "decide", d.typed("Orchestrator.BusinessRules", context={"name": name}, **rows), *children
    )


def camunda(**attributes):
    return d.node("businessRuleTask", "decide", **{f"c:{key}": value for key, value in attributes.items()})


def extended(extension):
    return d.node("businessRuleTask", "decide", d.tag("extensionElements", extension))


def save(folder, *parts, files=None):
    source = d.process("start > decide > end", *parts).replace(b"<definitions ", NAMESPACES)
    for name, content in {"main.bpmn": source, **(files or {"routes.dmn": routes()})}.items():
        (folder / name).write_bytes(content)
    return folder / "main.bpmn"


def run(path, language="maestro", **inputs):
    instance = Instance.start(load_program(path, language=language), inputs=inputs)
    instance.advance(datetime.now(UTC))
    return instance


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        (rule_task("route"), {"route": "manual"}),
        (rule_task("routes.dmn", inputs={"JobArguments": {"amount": "=1"}}), {"route": "auto"}),
        (rule_task("routes.dmn#Route", outputs={"a": "=route", "b": "=result.Route"}), {"a": "manual", "b": "manual"}),
        (camunda(decisionRef="route", resultVariable="r"), {"r": [{"route": "manual"}]}),
        (
            camunda(decisionRef="route", resultVariable="r", mapDecisionResult="singleResult"),
            {"r": {"route": "manual"}},
        ),
        (camunda(decisionRef="route", resultVariable="r", mapDecisionResult="singleEntry"), {"r": "manual"}),
        (camunda(decisionRef="route", resultVariable="r", mapDecisionResult="collectEntries"), {"r": ["manual"]}),
        (extended(d.tag("z:calledDecision", decisionId="route", resultVariable="r")), {"r": "manual"}),
        (extended(d.tag("spiffworkflow:calledDecisionId", "route")), {"route": "manual"}),
    ],
)
def test_each_modelers_way_to_name_a_decision(tmp_path, task, expected):
    assert run(save(tmp_path, task), amount=5000).variables == {"amount": 5000, **expected}


def test_a_result_variable_takes_a_handlers_result_too(tmp_path):
    path = save(tmp_path, camunda(decisionRef="elsewhere", resultVariable="r"))
    instance = run(path)
    instance.complete(next(iter(instance.requests)), {"route": "manual"})
    instance.advance(datetime.now(UTC))
    assert instance.variables["r"] == {"route": "manual"}


def test_a_failed_decision_is_an_error_that_a_boundary_catches(tmp_path):
    path = save(tmp_path, rule_task(), d.boundary("bad", "decide", d.error("WrongType")), "bad > end_bad")
    assert run(path, amount="lots").path[-1] == "end_bad"


@pytest.mark.parametrize(
    ("task", "files", "cause"),
    [
        (rule_task(), {"a.dmn": routes(), "b.dmn": routes()}, r"may be .*a.dmn#route and .*b.dmn#route"),
        (rule_task(), {"a.dmn": dmn(decision("Route", literal("f(1)")))}, "a.dmn:2: .*'f' is not supported"),
        (rule_task("a"), {"a.dmn": b"<definitions"}, "not well-formed"),
        (rule_task(inputs={"JobArguments": {"amuont": 1}}), None, "does not give 'amount'"),
        (rule_task(outputs={"r": "=result.rout"}), None, "reads 'rout' from a result that has only: Route, route"),
    ],
)
def test_the_engine_and_the_validator_refuse_alike(tmp_path, task, files, cause):
    path = save(tmp_path, task, files=files)
    with pytest.raises(CannotRun, match=cause):
        load_program(path)
    assert [each.rule for each in lint_paths([path])[0].findings if each.severity == "error"] == ["bad-decision"]


@pytest.mark.parametrize("policy", ["UNIQUE", "COLLECT"])
@pytest.mark.parametrize("amount", [1, 50, 500, -1])
def test_a_python_table_means_what_it_does_in_spiff(tmp_path, policy, amount):
    rules = ('0 < ? < 100 | "low" | amount * 2', ">= 50 | None |", "500 | 'exact' | 0")
    source = dmn(decision("Route", table(["amount"], ["order.band", "fee"], *rules, policy=policy)))
    path = save(tmp_path, extended(d.tag("spiffworkflow:calledDecisionId", "route")), files={"routes.dmn": source})
    parser = SpiffBpmnParser()
    parser.add_dmn_file(str(tmp_path / "routes.dmn"))
    parser.add_bpmn_str(path.read_bytes().replace(b"<process ", b'<process isExecutable="true" '))
    stock = BpmnWorkflow(parser.get_spec("Process"))
    stock.get_next_task(spec_name="Start").data.update(amount=amount, order={"id": 7})
    stock.do_engine_steps()
    assert run(path, "python", amount=amount, order={"id": 7}).variables == stock.data


def test_a_python_table_that_spiff_would_misread_is_refused(tmp_path):
    source = dmn(decision("Route", table(["x"], ["y"], "1 | 1", policy="COLLECT", aggregation="SUM")))
    with pytest.raises(CannotRun, match="write it in FEEL"):
        load_program(save(tmp_path, camunda(decisionRef="route"), files={"a.dmn": source}), language="python")


MAIN = e.process(
    "start > pause > decide > outcome_gate",
    d.catch("pause", d.timer("PT1H")),
    rule_task(outputs={"itemOutput": "=result"}),
    *e.GATE,
)


def test_an_item_finishes_on_the_table_that_it_began_with_and_its_history_names_the_rule(project):
    first = perform(project(MAIN, files={"routes.dmn": routes(1000)}), {"amount": 5000})
    maestro = project(MAIN, files={"routes.dmn": routes(9000)})
    second = perform(maestro, {"amount": 5000}, reference="B")
    maestro.advance(hours=2)
    maestro.drain()
    assert [maestro.item(each).output["route"] for each in (first, second)] == ["manual", "auto"]
    said = [(each.element, each.message) for each in maestro.history(first) if each.kind == "decision"]
    assert said == [("decide", "In the decision 'Route', rule 2 (Large) fired.")]


@sqlite_only
def test_a_handler_or_a_stand_in_takes_the_place_of_the_decision(project):
    main = e.process("start > decide > outcome_gate", rule_task(outputs={"itemOutput": "=result"}), *e.GATE)
    handlers = '@handler("decide")\ndef decide(task): return {"by": "handler"}'
    assert perform(project(main, files={"routes.dmn": routes()}, handlers=handlers)).output == {"by": "handler"}
    maestro = project(main, files={"routes.dmn": routes()})
    maestro.replace("decide", returns={"by": "test"})
    assert perform(maestro, reference="B").output == {"by": "test"}


@sqlite_only
def test_a_table_in_a_called_process_may_refuse_the_item(project):
    checks = dmn(decision("Route", table(["amount"], ["itemOutcome", "failureReason"], '< 0 | "failure" | "Negative"')))
    main = e.process("start > c > outcome_gate", e.call("c", "Check"), *e.GATE)
    maestro = project(main, files={"a.dmn": checks, "check.bpmn": e.file(Check=["start > decide > end", rule_task()])})
    assert perform(maestro, {"amount": -1}).failure.reason == "Negative"
    assert perform(maestro, {"amount": 1}, reference="B").status == "successful"


def test_lint_reports_a_table_once_whether_or_not_a_task_runs_it(tmp_path):
    gappy = dmn(decision("Route", table(["amount"], ["route"], "< 1 | 1")))
    save(tmp_path, rule_task("used.dmn"), files={"used.dmn": gappy, "unused.dmn": gappy})
    found = [f for each in lint_paths([tmp_path]) for f in each.findings if f.rule == "decision-gap"]
    assert [(each.file.rpartition("/")[2], each.element) for each in found] == [
        ("used.dmn", "decide"),
        ("unused.dmn", None),
    ]


def test_try_prints_each_decision(tmp_path):
    (path := tmp_path / "routes.dmn").write_bytes(routes())

    def tried(*arguments):
        return CliRunner().invoke(app, [str(path), *arguments])

    assert json.loads(tried("--input", "amount=5", "--json").stdout) == {"decisions": {"Route": "auto"}}
    assert tried("--input", "amount=5000").stdout == 'Route = "manual"  [rule 2 (Large) fired]\n'
    assert tried("--input", "amount=lots").exit_code == 1
    assert "also reads: amount" in str(tried().exception)
