"""The descriptor with which a modeler built on bpmn-js reads, copies and writes the `uipath:` elements."""

import json
from typing import Any

from lxml import etree

from maestro_queues.bundled import bundled
from maestro_queues.diagram.document import BPMN, UIPATH
from maestro_queues.registry.catalog import list_templates


def moddle_descriptor() -> dict[str, Any]:
    """It has what extensions.json lists, and whatever else a template uses."""
    listed = json.loads((bundled("registry") / "extensions.json").read_bytes())
    elements: dict[str, list[str]] = listed["elements"]
    for template in list_templates():
        node = etree.fromstring(f'<node xmlns:bpmn="{BPMN}" xmlns:uipath="{UIPATH}">{template.xml}</node>')
        for element in node.iter(f"{{{UIPATH}}}*"):
            elements.setdefault(etree.QName(element).localname, []).extend(map(str, element.attrib))
    # One list holds an element's children, whatever their kinds, so that their order is kept.
    content = [
        {"name": "children", "type": "Element", "isMany": True},
        {"name": "body", "type": "String", "isBody": True},
    ]
    types = [
        {"name": "Part", "isAbstract": True, "superClass": ["Element"], "properties": content},
        {
            "name": "Extended",
            "isAbstract": True,
            "extends": ["bpmn:Activity"],
            "properties": _attributes(listed["tasks"]),
        },
        *(
            {"name": name[0].upper() + name[1:], "superClass": ["Part"], "properties": _attributes(attributes)}
            for name, attributes in elements.items()
        ),
    ]
    return {"name": "UiPath", "prefix": "uipath", "uri": UIPATH, "xml": {"tagAlias": "lowerCase"}, "types": types}


def _attributes(names: list[str]) -> list[dict[str, Any]]:
    return [{"name": name, "type": "String", "isAttr": True} for name in dict.fromkeys(names)]
