"""An extension runs, or is known to change no run, or is refused by name and line."""

import pytest

from maestro_queues.diagram.calls import relink
from maestro_queues.diagram.dependencies import Dependencies
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.engine.program import CannotRun, load_program
from maestro_queues.lint import lint_bytes
from tests.engine import diagrams as d
from tests.lint.generated import FAILURE_NET

NAMESPACES = (
    b'<definitions xmlns:camunda="http://camunda.org/schema/1.0/bpmn" '
    b'xmlns:zeebe="http://camunda.org/schema/zeebe/1.0" '
    b'xmlns:spiff="http://spiffworkflow.org/bpmn/schema/1.0/core" xmlns:acme="urn:acme" '
    b'xmlns:bioc="http://bpmn.io/schema/bpmn/biocolor/1.0" xmlns:signavio="http://www.signavio.com" '
)


def source(*children, **attributes):
    task = d.Xml(f"\n{d.tag('serviceTask', *children, id='work', **attributes)}")
    task.id = "work"
    return d.process("start > work > end", task).replace(b"<definitions ", NAMESPACES)


def extended(xml):
    return source(d.tag("extensionElements", xml))


REFUSED = {
    "zeebe:ioMapping": extended('<zeebe:ioMapping><zeebe:output source="=a" target="b"/></zeebe:ioMapping>'),
    "camunda:inputOutput": extended('<camunda:inputOutput><camunda:outputParameter name="a"/></camunda:inputOutput>'),
    "camunda:resultVariable": source(**{"camunda:resultVariable": "a"}),
    "acme:approval": extended("<acme:approval/>"),
    "acme:limit": source(**{"acme:limit": "5"}),
    "spiff:preScript.*python": extended("<spiff:preScript>a = 1</spiff:preScript>"),
    "u:retyr.*Did you mean 'retry'": extended("<u:retyr/>"),
    "maxAttempts on u:retry": extended('<u:retry maxAttempts="3"/>'),
    "soruce on u:output": extended('<u:mapping><u:output soruce="=1" var="a"/></u:mapping>'),
    "u:retry.*Move it into extensionElements": source('<u:retry maxRetryCount="3"/>'),
    "assignment": source(
        "<dataInputAssociation><assignment><from>a</from><to>b</to></assignment></dataInputAssociation>"
    ),
    "startQuantity": source(startQuantity=2),
}


@pytest.mark.parametrize("name", REFUSED)
def test_the_engine_and_the_validator_refuse_it_by_name_and_line(name):
    with pytest.raises(CannotRun, match=f"diagram:5: 'work' has .*{name}"):
        load_program(parse_diagram(REFUSED[name]))
    found = [(each.element, each.line) for each in lint_bytes(REFUSED[name]) if each.rule == "unsupported-element"]
    assert found == [("work", 5)]


def test_what_changes_no_run_is_accepted():
    notes = '<signavio:signavioMetaData metaKey="a"/><camunda:inputOutput/><u:tags><u:tag key="a"/></u:tags>'
    marked = {"bioc:fill": "#fff", "camunda:asyncBefore": "true", "camunda:assignee": "", "startQuantity": "1"}
    assert parse_diagram(source(d.tag("extensionElements", notes), **marked)).unknown == ()


def test_a_messages_extension_is_refused_too():
    waiting = d.process("start > wait > end", d.catch("wait", d.message("paid"))).replace(b"<definitions ", NAMESPACES)
    keyed = b'<extensionElements><zeebe:subscription correlationKey="=id"/></extensionElements></message>'
    with pytest.raises(CannotRun, match="'paid' has zeebe:subscription"):
        load_program(parse_diagram(waiting.replace(b"</message>", keyed)))


def test_a_version_that_an_earlier_release_stored_still_loads():
    assert load_program(relink(parse_diagram(REFUSED["acme:limit"]), Dependencies())).diagram.unknown


def errors(*parts, condition="=vars.big"):
    gate = [d.gateway("exclusive", "g", default="per_item_action"), "g > per_item_action"]
    branch = [d.flow("g", "approve", condition), "approve > per_item_action"]
    drawn = d.performer(FAILURE_NET, *gate, *branch, "first > g", *parts)
    drawn = drawn.replace(b'sourceRef="start" targetRef="per_item_action"', b'sourceRef="start" targetRef="first"')
    return {each.rule for each in lint_bytes(drawn) if each.severity == "error"}


def test_a_condition_needs_a_variable_that_an_earlier_step_can_set():
    passing = d.node("manualTask", "first")
    assert errors(passing, d.variables(d.variable("big", "boolean"))) == {"unwritten-variable"}
    assert not errors(passing, d.variables(d.variable("big", "boolean", default="true")))
    assert not errors(d.assign("first", big="=true"))
    assert not errors(d.node("serviceTask", "first"))
    assert errors(passing, condition="=amount > 5000") == {"undeclared-variable"}


@pytest.mark.parametrize(
    ("script", "written_as", "is_error"),
    [
        ("approved = 1", None, True),
        ("vars.big = true", "JavaScript", True),
        ("return vars.queueItem.amount > 5", "JavaScript", True),
        ("return {big: true}", "JavaScript", True),
        ("if (!vars.queueItem.amount) throw new Error('none')", "JavaScript", False),
        ("console.log('here'); return 1", "JavaScript", False),
    ],
)
def test_a_script_whose_result_goes_nowhere(script, written_as, is_error):
    task = d.node("scriptTask", "first", d.tag("script", script), scriptFormat=written_as)
    assert errors(task, condition="=vars.queueItem.big") == ({"discarded-result"} if is_error else set())
