"""What can be drawn, and what a new diagram starts from. All of it is read from `registry/` and `patterns/`."""

from dataclasses import asdict
from itertools import combinations
from typing import Any
from xml.sax.saxutils import escape

from lxml import etree

from maestro_queues.diagram.document import children, flag, parse_document
from maestro_queues.patterns.pattern import Pattern, load_pattern
from maestro_queues.registry.catalog import list_templates
from maestro_queues.registry.template import SLOT, Template

_FILLED_WHEN_DRAWN = ("id", "varId")
_GROUPS = {"queue": "Queues", "process": "Other processes", "none": "Steps"}
_MARKS = {
    "successful": "Marks the item successful, with itemOutput as its output.",
    "failed": "Marks the item failed. The reason is failureReason, the caught error, or this step's name.",
    "postponed": "Offers the item again later: at postponeUntil, or after the queue's postpone_for.",
}


def palette() -> list[dict[str, Any]]:
    """Each entry's `xml` is one node, in which the page fills `{id}` and `{varId}`."""
    return [*_from_pattern(load_pattern()), *map(_from_template, list_templates())]


def starters() -> list[dict[str, Any]]:
    """A diagram for each role of the pattern, with each combination of the variants that adapt it."""
    pattern = load_pattern()
    found = []
    for role in pattern.roles:
        adapting = [name for name, variant in pattern.variants.items() if variant.adapts == role]
        for chosen in (each for size in range(len(adapting) + 1) for each in combinations(adapting, size)):
            text = (pattern.folder / f"{'-'.join([role, *chosen])}.bpmn").read_text("utf-8")
            found.append(
                {"role": role, "variants": {each: pattern.variants[each].summary for each in chosen}, "xml": text}
            )
    return found


def _from_pattern(pattern: Pattern) -> list[dict[str, Any]]:
    step = '<bpmn:serviceTask id="{id}" name="Python step" />'
    entries = [
        _entry("step", "Python step", "Steps", "Runs a function in the project's handlers.", "serviceTask", step)
    ]
    for node in pattern.roles["performer"].nodes:
        if node.mark:
            label = node.id.replace("_", " ").capitalize()
            xml = f'<bpmn:{node.element} id="{{id}}" name="{label}" />'
            entries.append(_entry(node.id, label, "Marks", _MARKS[node.mark], node.element, xml) | {"mark": node.mark})
    root = parse_document((pattern.folder / "performer-failure-escalation.bpmn").read_bytes(), "pattern")
    [net] = (each for each in children(children(root, "process")[0], "subProcess") if flag(each, "triggeredByEvent"))
    summary, xml = pattern.variants["failure-escalation"].summary + ".", etree.tostring(net, encoding="unicode")
    return [*entries, _entry("failure_net", "Failure net", "Marks", summary, "subProcess", xml)]


def _from_template(template: Template) -> dict[str, Any]:
    values = {"name": template.label, **template.defaults}
    # A modeler writes the edges itself.
    node = "\n".join(line for line in template.xml.splitlines() if "Edge}" not in line)
    xml = SLOT.sub(
        lambda slot: slot[0] if slot[1] in _FILLED_WHEN_DRAWN else escape(values.get(slot[1], ""), {'"': "&quot;"}),
        node,
    )
    key = "_".join(template.label.lower().split())
    entry = _entry(key, template.label, _GROUPS[template.binding], template.description, template.elements[0], xml)
    return entry | {
        "type": template.type,
        "binding": template.binding,
        "keywords": template.keywords,
        "fields": [asdict(field) for field in template.fields],
    }


def _entry(key: str, label: str, group: str, description: str, element: str, xml: str) -> dict[str, Any]:
    named = {"key": key, "label": label, "group": group, "description": description}
    return named | {"element": element, "xml": xml, "keywords": [], "fields": []}
