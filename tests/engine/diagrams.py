"""Small BPMN files, written in a few lines each.

    process("start > work > end", node("serviceTask", "work"))

A string of ids joined by `>` draws flows. An id that no node declares is a start event if it begins with `start`, an
end event if it begins with `end`, and otherwise a bare service task. Every error code and message name that is used
gets declared.
"""

import json
import re
from itertools import pairwise
from xml.sax.saxutils import escape, quoteattr


class Xml(str):
    id = None
    ends = ()


def tag(kind, /, *children, **attributes):
    written = "".join(
        f" {name}={quoteattr(str(value).lower() if isinstance(value, bool) else str(value))}"
        for name, value in attributes.items()
        if value is not None
    )
    return Xml(f"<{kind}{written}>{''.join(children)}</{kind}>")


def node(kind, id, /, *children, **attributes):
    """Children in UiPath's namespace go into the extension elements."""
    extensions = [child for child in children if child.startswith("<u:")]
    others = [child for child in children if not child.startswith("<u:")]
    element = Xml(
        "\n" + tag(kind, tag("extensionElements", *extensions) if extensions else "", *others, id=id, **attributes)
    )
    element.id = id
    return element


def flow(source, target, condition=None):
    expression = tag("conditionExpression", escape(condition)) if condition else ""
    element = node("sequenceFlow", f"{source}-{target}", expression, sourceRef=source, targetRef=target)
    element.ends = (source, target)
    return element


def _scope(parts):
    elements = []
    for part in parts:
        is_chain = not isinstance(part, Xml)
        elements += [flow(*pair) for pair in pairwise(re.split(r"\s*>\s*", part))] if is_chain else [part]
    declared = {element.id for element in elements}
    for id in dict.fromkeys(end for element in elements for end in element.ends if end not in declared):
        kind = "startEvent" if id.startswith("start") else "endEvent" if id.startswith("end") else "serviceTask"
        elements.append(node(kind, id))
    return elements


def process(*parts):
    body = node("process", "Process", *_scope(parts))
    errors = [tag("error", id=code, errorCode=code) for code in sorted(set(re.findall(r'errorRef="(\w+)"', body)))]
    messages = [tag("message", id=ref, name=ref[2:]) for ref in sorted(set(re.findall(r'messageRef="(\w+)"', body)))]
    namespaces = {"xmlns": "http://www.omg.org/spec/BPMN/20100524/MODEL", "xmlns:u": "http://uipath.org/schema/bpmn"}
    return tag("definitions", *errors, *messages, body, id="Definitions", **namespaces).encode()


def subprocess(id, *parts, **attributes):
    return node("subProcess", id, *_scope(parts), **attributes)


def event_subprocess(id, trigger, *parts, interrupting=True, rows=""):
    """Its start event is `start_<id>`."""
    start = node("startEvent", f"start_{id}", trigger, rows, isInterrupting=interrupting)
    return subprocess(id, start, *parts, triggeredByEvent=True)


def gateway(kind, id, default=None):
    return node(f"{kind}Gateway", id, default=default and f"{id}-{default}")


def boundary(id, host, *children, interrupting=True):
    return node("boundaryEvent", id, *children, attachedToRef=host, cancelActivity=interrupting)


def catch(id, *children):
    return node("intermediateCatchEvent", id, *children)


def error(code=None):
    return tag("errorEventDefinition", errorRef=code)


def message(name):
    return tag("messageEventDefinition", messageRef=f"m_{name}")


def timer(text, kind=None):
    kind = kind or ("Cycle" if text.startswith("R") else "Duration")
    return tag("timerEventDefinition", tag(f"time{kind}", escape(text)))


def link(name):
    return tag("linkEventDefinition", name=name)


def terminate():
    return tag("terminateEventDefinition")


def variables(*declarations):
    return tag("u:variables", *declarations)


def variable(id, type="string", default=None, *, name=None, direction="inputOutput", schema=None):
    text = escape(json.dumps(schema)) if schema else ""
    return tag(f"u:{direction}", text, id=id, name=name or id, type=type, default=default)


def _input(name, value):
    if isinstance(value, str):
        return tag("u:input", name=name, value=value)
    return tag("u:input", escape(json.dumps(value)), name=name, type="json")


def typed(type, *, context=None, inputs=None, outputs=None, skip=None, wrapper="activity"):
    """`outputs` maps each variable to its source, or to all the attributes of its row."""
    rows = [
        tag("u:output", **{"name": var, "var": var, **(source if isinstance(source, dict) else {"source": source})})
        for var, source in (outputs or {}).items()
    ]
    return tag(
        f"u:{wrapper}",
        tag("u:type", value=type),
        tag("u:context", *(_input(*row) for row in (context or {}).items())),
        *(_input(*row) for row in (inputs or {}).items()),
        *rows,
        skipCondition=skip,
    )


def mapping(**outputs):
    return typed("BPMN.Variables", outputs=outputs, wrapper="mapping")


def assign(id, *children, **outputs):
    return node("task", id, mapping(**outputs), *children)


def job(id, *children, **rows):
    return node("serviceTask", id, typed("Orchestrator.StartJob", **rows), *children)


def script(id, source, *children, type="BPMN.Variables", version="v3", args=None, **outputs):
    rows = typed(type, inputs=args and {"args": args}, outputs=outputs, wrapper="mapping")
    written = tag("u:scriptVersion", value=version) if version else ""
    return node("scriptTask", id, rows, written, *children, tag("script", escape(source)), scriptFormat="JavaScript")


def each(collection=None, *, sequential=False, element=None, count=None, until=None):
    settings = tag("u:loopCharacteristics", inputCollection=collection, inputElement=element)
    return tag(
        "multiInstanceLoopCharacteristics",
        tag("extensionElements", settings) if collection else tag("loopCardinality", str(count)),
        tag("completionCondition", escape(until)) if until else "",
        isSequential=sequential,
    )


def repeat(condition=None, *, maximum=None, test_before=False):
    test = tag("loopCondition", escape(condition)) if condition else ""
    return tag("standardLoopCharacteristics", test, loopMaximum=maximum, testBefore=test_before)


def retry(count, backoff="PT10S", *codes, **attributes):
    listed = [tag("u:errorDefinition", errorRef=code) for code in codes]
    return tag("u:retry", *listed, maxRetryCount=count, retryBackoff=backoff, **attributes)


def error_mapping(*rows):
    return tag("u:errorMapping", *(tag("u:error", **row) for row in rows))


def performer(*parts):
    """The pattern's performer, with further parts."""
    return process(
        "start > per_item_action > outcome_gate > set_successful > end_succeeded",
        gateway("exclusive", "outcome_gate", default="set_successful"),
        flow("outcome_gate", "set_failed", '=vars.itemOutcome == "failure"'),
        flow("outcome_gate", "postpone", '=vars.itemOutcome == "defer"'),
        "set_failed > end_failed",
        "postpone > end_postponed",
        *parts,
    )
