"""Small diagrams in Spiff's dialect, built on the engine tests' own."""

from xml.sax.saxutils import escape

from lxml import etree

from maestro_queues.diagram.document import BPMN
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.diagram.spiff_extensions import SPIFF
from maestro_queues.engine import load_program
from tests.engine import diagrams
from tests.engine.diagrams import node, tag


def process(*parts, beside=""):
    """`beside` is declared next to the process. Flows are listed on their nodes, as modelers do."""
    source = diagrams.process(*parts).replace(b"<definitions ", f'<definitions xmlns:s="{SPIFF}" '.encode())
    root = etree.fromstring(source.replace(b"</definitions>", f"{beside}</definitions>".encode()))
    root.find(f"{{{BPMN}}}process").set("isExecutable", "true")
    by_id = {each.get("id"): each for each in root.iter()}
    for flow in list(root.iter(f"{{{BPMN}}}sequenceFlow")):
        for end, side in (("sourceRef", "outgoing"), ("targetRef", "incoming")):
            etree.SubElement(by_id[flow.get(end)], f"{{{BPMN}}}{side}").text = flow.get("id")
    return etree.tostring(root)


def program_of(source, **settings):
    return load_program(parse_diagram(source, "test.bpmn", language="python"), **settings)


def spiff(*elements, **texts):
    return tag("extensionElements", *elements, *(tag(f"s:{name}", escape(text)) for name, text in texts.items()))


def script(id, source, *children):
    return node("scriptTask", id, *children, tag("script", escape(source)))


def operator(id, name, result=None, *children, retries=None, scripts=None, **parameters):
    listed = (tag("s:parameter", id=key, type="any", value=value) for key, value in parameters.items())
    retry = tag("s:retry", retries=retries) if retries else ""
    called = tag("s:serviceTaskOperator", tag("s:parameters", *listed), retry, id=name, resultVariable=result)
    return node("serviceTask", id, spiff(called, **(scripts or {})), *children)


def each(source=None, item=None, output=None, result=None, *, count=None, until=None, sequential=False, **attributes):
    return tag(
        "multiInstanceLoopCharacteristics",
        tag("loopCardinality", escape(count)) if count else tag("loopDataInputRef", source),
        tag("loopDataOutputRef", output) if output else "",
        tag("inputDataItem", id=item) if item else "",
        tag("outputDataItem", id=result) if result else "",
        tag("completionCondition", escape(until)) if until else "",
        isSequential=sequential,
        **attributes,
    )


def repeating(condition, maximum=None, *, test_before=False):
    written = tag("loopCondition", escape(condition))
    return tag("standardLoopCharacteristics", written, loopMaximum=maximum, testBefore=test_before)


def specification(inputs=(), outputs=()):
    return tag(
        "ioSpecification",
        *(tag("dataInput", id=name) for name in inputs),
        *(tag("dataOutput", id=name) for name in outputs),
        tag("inputSet", *(tag("dataInputRefs", name) for name in inputs)),
        tag("outputSet", *(tag("dataOutputRefs", name) for name in outputs)),
    )


def data_object(name):
    return node("dataObject", name), node("dataObjectReference", f"ref_{name}", dataObjectRef=name)


def reads(name):
    return tag("dataInputAssociation", tag("sourceRef", f"ref_{name}"))


def writes(name):
    return tag("dataOutputAssociation", tag("targetRef", f"ref_{name}"))
