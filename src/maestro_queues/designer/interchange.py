"""Gives a shape or an edge to each node and flow that has none, since a modeler shows only what has one."""

from lxml import etree

from maestro_queues.designer.arranging import arrange, on_boundary, route
from maestro_queues.designer.merging import merge
from maestro_queues.designer.xml_text import encode
from maestro_queues.diagram.document import Element, parse_document
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.layout import Bounds
from maestro_queues.diagram.model import GATEWAYS, SUBPROCESSES
from maestro_queues.diagram.reader import parse_diagram

_NAMESPACES = {
    "bpmndi": "http://www.omg.org/spec/BPMN/20100524/DI",
    "dc": "http://www.omg.org/spec/DD/20100524/DC",
    "di": "http://www.omg.org/spec/DD/20100524/DI",
}
_MARGIN = 120


def with_layout(text: str, name: str) -> str:
    diagram = parse_diagram(encode(text), name)
    root = parse_document(diagram.source, name)
    baseline = etree.tostring(root, encoding="unicode")
    planes = {plane.get("bpmnElement"): plane for plane in root.iter("{*}BPMNPlane")}
    shapes = diagram.layout.shapes
    drawn_in = next((shapes[node.id].plane for node in diagram.children(None) if node.id in shapes), None)
    if not planes:
        sheet = etree.SubElement(
            root, _tag("bpmndi:BPMNDiagram"), id=f"{diagram.process_id}_diagram", nsmap=_NAMESPACES
        )
        planes[None] = _add(sheet, "bpmndi:BPMNPlane", id=f"{diagram.process_id}_plane", bpmnElement=diagram.process_id)
    plane = planes.get(drawn_in or diagram.process_id, next(iter(planes.values())))
    new = _missing_shapes(diagram)
    for node, at in new.items():
        shape = _add(plane, "bpmndi:BPMNShape", id=f"{node}_di", bpmnElement=node)
        if diagram.nodes[node].kind in SUBPROCESSES:
            shape.set("isExpanded", "true")
        elif diagram.nodes[node].kind == "exclusiveGateway":
            shape.set("isMarkerVisible", "true")
        _add(shape, "dc:Bounds", **{side: f"{getattr(at, side):.0f}" for side in ("x", "y", "width", "height")})
        if diagram.nodes[node].kind in GATEWAYS and diagram.nodes[node].name:
            _add_label(shape, at.x + at.width / 2, at.y)
    bounds = {node: shape.bounds for node, shape in shapes.items() if node in diagram.nodes} | new
    for flow in diagram.flows.values():
        if flow.id not in diagram.layout.edges and {flow.source, flow.target} <= bounds.keys():
            owner = planes[shapes[flow.source].plane] if flow.source in shapes else plane
            edge = _add(owner, "bpmndi:BPMNEdge", id=f"{flow.id}_di", bpmnElement=flow.id)
            points = route(diagram.nodes[flow.source], bounds[flow.source], bounds[flow.target])
            for x, y in points:
                _add(edge, "di:waypoint", x=f"{x:.0f}", y=f"{y:.0f}")
            if flow.name:
                _add_label(edge, (points[-2][0] + points[-1][0]) / 2, points[-1][1])
    return merge(text, baseline, etree.tostring(root, encoding="unicode"))


def _missing_shapes(diagram: Diagram) -> dict[str, Bounds]:
    """They go under what is drawn already, such as a node that was pasted into the file."""
    shapes = diagram.layout.shapes
    bottom = max((shape.bounds.y + shape.bounds.height for shape in shapes.values()), default=0)
    found = arrange(
        diagram, [node for node in diagram.children(None) if node.id not in shapes], _MARGIN, bottom + _MARGIN
    )
    for node in diagram.children(None):
        if node.id in shapes:
            found |= on_boundary(diagram, node.id, shapes[node.id].bounds)
    return {node: at for node, at in found.items() if node not in shapes}


def _add_label(owner: Element, x: float, y: float) -> None:
    """Above this point. A modeler would put it where flows leave."""
    _add(_add(owner, "bpmndi:BPMNLabel"), "dc:Bounds", x=f"{x - 35:.0f}", y=f"{y - 30:.0f}", width="70", height="27")


def _tag(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


def _add(parent: Element, name: str, /, **attributes: str) -> Element:
    prefix = name.partition(":")[0]
    declared = None if _NAMESPACES[prefix] in parent.nsmap.values() else {prefix: _NAMESPACES[prefix]}
    return etree.SubElement(parent, _tag(name), attributes, nsmap=declared)
