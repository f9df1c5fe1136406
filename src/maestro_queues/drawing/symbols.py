"""BPMN's small symbols, each drawn around its own centre. `solid` is filled with ink, `hollow` with paper."""

from markupsafe import Markup

from maestro_queues.diagram.model import MultiInstance, Node, StandardLoop
from maestro_queues.drawing.markup import placed, tag


def _path(outline: str, kind: str = "line") -> Markup:
    return tag("path", d=outline, class_=kind)


def _ring(radius: float, kind: str = "line", y: float = 0) -> Markup:
    return tag("circle", cy=y, r=radius, class_=kind)


def _envelope(solid: bool) -> Markup:
    body = _path("M-8-5.5h16v11h-16z", "solid" if solid else "hollow")
    return body + _path("M-8-5.5 0 1l8-6.5", "cut" if solid else "line")


_PENTAGON = "M0-9 8.6-2.8 5.3 7.3H-5.3L-8.6-2.8z"
_PLUS = "M-2.5-9h5v6.5H9v5H2.5V9h-5V2.5H-9v-5h6.5z"
_EVENT_OUTLINES = {
    "error": "M-8 8-3.5-8 2.5 1 8-8 3.5 8-2.5-1z",
    "escalation": "M0-9 7 8 0 2-7 8z",
    "signal": "M0-9.5 8.5 6h-17z",
    "link": "M-8-3.5H2V-8L9 0 2 8V3.5H-8z",
    "compensate": "M-1-6V6L-9.5 0zM7.5-6V6L-1 0z",
    "cancel": "M-8-5l3-3 5 5 5-5 3 3-5 5 5 5-3 3-5-5-5 5-3-3 5-5z",
}
_TASKS = {
    "serviceTask": _path("M0-8v3M0 8V5M-8 0h3M8 0H5M-5.7-5.7l2 2M5.7 5.7l-2-2M-5.7 5.7l2-2M5.7-5.7l-2 2", "teeth")
    + _ring(5.2, "hollow")
    + _ring(2),
    "userTask": _path("M-7 8V5.5C-7 2.5-3.5 1 0 1s7 1.5 7 4.5V8z", "hollow") + _ring(3.6, "hollow", -4),
    "scriptTask": _path("M-4-7.5H7C1-3 10 3 4 7.5H-7C-1 3-10-3-4-7.5zM-3.5-3.5h6M-2.5 0h6M-1.5 3.5h5"),
    "manualTask": _path("M-8-2l4-4h5l-2 3h8v2.5H2h6V2H2h5v2.5H2h3V7H-6l-2-2z"),
    "businessRuleTask": _path("M-8-6H8V6H-8zM-8 2H8M-3.5-2V6") + _path("M-8-6H8v3.5H-8z", "solid"),
    "sendTask": _envelope(solid=True),
    "receiveTask": _envelope(solid=False),
}
_GATEWAYS = {
    "exclusiveGateway": _path("M-7-7 7 7M7-7-7 7", "bold"),
    "parallelGateway": _path("M0-11v22M-11 0h22", "bold"),
    "inclusiveGateway": _ring(10, "bold"),
    "complexGateway": _path("M0-11v22M-11 0h22M-8-8 8 8M8-8-8 8", "bold"),
    "eventBasedGateway": _ring(14) + _ring(11.5) + _path("M0-7 6.7-2.2 4.1 5.7H-4.1L-6.7-2.2z"),
}


def task_icon(node: Node) -> Markup:
    return _TASKS.get(node.kind, Markup())


def gateway_marker(node: Node) -> Markup:
    return _GATEWAYS.get(node.kind, Markup())


def event_marker(node: Node) -> Markup:
    """Filled on an event that throws, hollow on one that catches."""
    throws = node.kind in ("endEvent", "intermediateThrowEvent")
    fill = "solid" if throws else "hollow"
    if len(node.events) > 1:
        return _path(_PLUS if node.attributes.get("parallelMultiple") == "true" else _PENTAGON, fill)
    match node.event.kind if node.event else None:
        case "message":
            return _envelope(throws)
        case "timer":
            return _ring(10, "hollow") + _path("M0-10v2M0 10V8M-10 0h2M10 0H8M1.5-6 0 0h5")
        case "terminate":
            return _ring(10, "solid")
        case "conditional":
            return _path("M-6.5-8h13V8h-13zM-4-4.5h8M-4-1.5h8M-4 1.5h8M-4 4.5h8")
        case kind if kind in _EVENT_OUTLINES:
            return _path(_EVENT_OUTLINES[kind], fill)
    return Markup()


def activity_markers(node: Node, collapsed: bool) -> Markup:
    """The row at the foot of an activity."""
    markers = []
    if isinstance(node.loop, StandardLoop):
        markers.append(_path("M2 5A5.5 5.5 0 1 0-3.5 4M-3-0.5l-.5 4.5-4-.5"))
    elif isinstance(node.loop, MultiInstance):
        bars = "M-5-4H5M-5 0H5M-5 4H5" if node.loop.sequential else "M-4-5V5M0-5V5M4-5V5"
        markers.append(_path(bars, "teeth"))
    if node.attributes.get("isForCompensation") == "true":
        markers.append(_path("M0-4V4L-6 0zM6-4V4L0 0z"))
    if collapsed:
        markers.append(_path("M-6-6H6V6H-6zM0-3.5v7M-3.5 0h7"))
    if node.kind == "adHocSubProcess":
        markers.append(_path("M-6 1C-3-5-1 0 0 0S3 5 6-1", "teeth"))
    return Markup().join(placed(17 * index - 8.5 * (len(markers) - 1), 0, each) for index, each in enumerate(markers))
