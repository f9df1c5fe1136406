"""Turns a template into a node that can be pasted into a diagram."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.registry.template import SLOT, Template

if TYPE_CHECKING:
    from maestro_queues.project.folder import Project

_EDGES = ("incomingEdge", "outgoingEdge")
_IDS = ("id", "varId", *_EDGES)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A parser turns a bare tab or line break in an attribute into a space.
_ENTITIES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
)


def fill_template(template: Template, slots: Mapping[str, str], project: "Project | None" = None) -> str:
    """The node's XML. A template that names a queue needs the project, which must have that queue."""
    for slot in slots:
        if slot == "queueName" and template.binding != "queue":
            raise Invalid(f"{template.type} names no queue. Leave the queue out.")
        if slot not in template.slots:
            cure = did_you_mean(slot, template.slots) or f" It has: {', '.join(template.slots)}."
            raise Invalid(f"{template.type} has no slot '{slot}'.{cure}")
    node = slots.get("id", re.sub(r"\W+", "_", template.label.lower()))
    variable = re.sub(r"\W", "_", node) + "_result"
    values = {"id": node, "name": template.label, "varId": variable, **template.defaults, **slots}
    if missing := [slot for slot in template.slots if slot not in values and slot not in _EDGES]:
        raise Invalid(f"{template.type} needs a value for: {', '.join(missing)}.")
    for slot, value in values.items():
        _check(slot, value)
    if template.binding == "queue":
        values["queueName"] = _queue(values["queueName"], project)
    # A modeler adds the edges when the node is connected, and one that names no flow would dangle.
    lines = [line for line in template.xml.splitlines() if all(slot in values for slot in SLOT.findall(line))]
    return SLOT.sub(lambda slot: values[slot[1]].translate(_ENTITIES), "\n".join(lines))


def _check(slot: str, value: str) -> None:
    if _NOT_XML.search(value):
        raise Invalid(f"The value of {slot} holds a control character, which XML cannot hold.")
    if slot in _IDS and not re.fullmatch(r"[A-Za-z_][\w.-]*", value, re.ASCII):
        raise Invalid(f"'{value}' cannot be the {slot}. Start with a letter, and use only letters, digits, _ . and -")


def _queue(name: str, project: "Project | None") -> str:
    if project is None:
        raise Invalid("A queue's name must come from a project. Pass the project that has this queue.")
    project.queue(name)
    # Written as it is, a name that starts with = would be run as an expression.
    return "=" + json.dumps(name, ensure_ascii=False) if name.startswith("=") else name
