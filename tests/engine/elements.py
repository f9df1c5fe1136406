"""More for `diagrams` to draw with: calls, further events, transactions and compensation."""

import re
from xml.sax.saxutils import escape

from maestro_queues.diagram.calls import link
from maestro_queues.diagram.reader import parse_diagram
from tests.engine import diagrams as d


def file(**processes):
    """A file with a process for each keyword, whose value is a list of parts. Ids may repeat between processes."""
    body = "".join(d.node("process", name, *d._scope(parts)) for name, parts in processes.items())

    def used(kind):
        return sorted(set(re.findall(rf'{kind}Ref="(\w+)"', body)))

    declared = [
        *(d.tag("error", id=code, errorCode=code) for code in used("error")),
        *(d.tag("escalation", id=ref, escalationCode=ref[2:]) for ref in used("escalation")),
        *(d.tag(kind, id=ref, name=ref[2:]) for kind in ("message", "signal") for ref in used(kind)),
    ]
    namespaces = {"xmlns": "http://www.omg.org/spec/BPMN/20100524/MODEL", "xmlns:u": "http://uipath.org/schema/bpmn"}
    return d.tag("definitions", *declared, body, id="Definitions", **namespaces).encode()


def process(*parts):
    return file(Process=parts)


def linked(source, name="test.bpmn"):
    return link(parse_diagram(source, name))


def call(id, called, *children):
    return d.node("callActivity", id, *children, calledElement=called)


def typed_call(id, called, arguments=None, *children, **outputs):
    inputs = {"JobArguments": arguments or {}}
    rows = d.typed("Orchestrator.StartAgenticProcess", context={"name": called}, inputs=inputs, outputs=outputs)
    return d.node("callActivity", id, rows, *children)


def signal(name):
    return d.tag("signalEventDefinition", signalRef=f"s_{name}")


def escalation(code=None):
    return d.tag("escalationEventDefinition", escalationRef=code and f"e_{code}")


def conditional(text):
    return d.tag("conditionalEventDefinition", d.tag("condition", escape(text)))


def cancel():
    return d.tag("cancelEventDefinition")


def compensate(activity=None):
    return d.tag("compensateEventDefinition", activityRef=activity)


def throw(id, *children):
    return d.node("intermediateThrowEvent", id, *children)


def end(id, *children):
    return d.node("endEvent", id, *children)


def transaction(id, *parts):
    return d.node("transaction", id, *d._scope(parts))


def undone_by(step, handler, *parts):
    """The boundary event, the association and the handler: a service task, or a subprocess of these parts."""
    kind = "subProcess" if parts else "serviceTask"
    return (
        d.boundary(f"undo_{step}", step, compensate()),
        d.node("association", f"{step}-{handler}", sourceRef=f"undo_{step}", targetRef=handler),
        d.node(kind, handler, *d._scope(parts), isForCompensation=True),
    )


GATE = (
    "outcome_gate > set_successful > end_succeeded",
    d.gateway("exclusive", "outcome_gate", default="set_successful"),
    d.flow("outcome_gate", "set_failed", '=vars.itemOutcome == "failure"'),
    d.flow("outcome_gate", "postpone", '=vars.itemOutcome == "defer"'),
    "set_failed > end_failed",
    "postpone > end_postponed",
)
"""The pattern's gateway and marks."""
