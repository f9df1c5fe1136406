"""Calls, decisions, Python and events together, where one of them could lose a refusal or a value."""

import pytest

from maestro_queues.diagram.calls import link
from maestro_queues.diagram.obstacles import unsupported
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.lint import lint_paths
from tests.decisions.tables import decision, dmn, table
from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.python import diagrams as py
from tests.python.test_in_queues import PYTHON, performer
from tests.runtime.projects import perform, sqlite_only


@pytest.mark.parametrize(("word", "reason"), [("failure", "Too dear"), ("failed", "not one of")])
@sqlite_only
def test_a_table_that_refuses_means_it_whatever_the_rows_map(project, word, reason):
    rules = table(["amount"], ["route", "itemOutcome", "failureReason"], f'- | "none" | "{word}" | "Too dear"')
    rows = d.typed("Orchestrator.BusinessRules", context={"name": "Route"}, outputs={"route": "=result.route"})
    diagram = e.process("start > decide > pay > outcome_gate", d.node("businessRuleTask", "decide", rows), *e.GATE)
    handlers = '@handler("pay")\ndef pay(task): ...'
    maestro = project(diagram, handlers=handlers, files={"routes.dmn": dmn(decision("Route", rules))})
    paid = maestro.replace("pay")
    item = perform(maestro, {"amount": 5000})
    assert (item.status, paid) == ("failed", [])
    assert reason in item.failure.reason


@sqlite_only
def test_a_python_diagram_s_call_maps_its_rows_and_nothing_else(project):
    called = py.process(
        "start > wait > add > end",
        d.catch("wait", d.timer("PT1H")),
        py.script("add", "own = 1\nsum_ = [a + queueItem['n'], 'k' in locals()]"),
    )
    call = e.typed_call("call", "adding.bpmn", {"a": "=vars.k"}, back="=result.sum_")
    after = py.script("after", "itemOutput = {'back': back, 'k': k, 'leaked': sorted({'a', 'own'} & set(locals()))}")
    diagram = performer("before > call > after", py.script("before", "k = 1"), call, after)
    maestro = project(diagram, PYTHON, files={"adding.bpmn": called})
    item = perform(maestro, {"n": 2})
    maestro.advance(days=1)
    maestro.drain()
    assert maestro.item(item).output == {"back": [3, False], "k": 1, "leaked": []}


def test_a_python_diagram_refuses_a_called_process_s_default():
    called = (d.variables(d.variable("limit", "integer", default="5")), "start > end")
    source = e.file(Main=("start > call", e.call("call", "Sub")), Sub=called)
    [problem] = unsupported(link(parse_diagram(source, "test.bpmn", language="python")))
    assert "declares 'limit'" in problem.message


def test_a_condition_that_watches_for_a_refusal_is_refused(tmp_path):
    watch = d.boundary("on", "pay", e.conditional('=vars.itemOutcome == "failure"'))
    (tmp_path / "p.bpmn").write_bytes(e.process("start > pay > outcome_gate", watch, "on > set_failed", *e.GATE))
    assert "never sees a refusal" in str(lint_paths([tmp_path / "p.bpmn"]))
