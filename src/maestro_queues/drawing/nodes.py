"""Activities, events and gateways."""

from markupsafe import Markup

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.layout import Bounds, Shape
from maestro_queues.diagram.model import EVENTS, GATEWAYS, Node
from maestro_queues.drawing import labels, symbols
from maestro_queues.drawing.markup import number, placed, tag

_OUTSIDE_WIDTH = 96


def body(diagram: Diagram, node: Node, box: Bounds, expanded: bool) -> Markup:
    """The outline and its symbols, and the label of an activity."""
    if node.kind in EVENTS:
        return _event(node, box)
    if node.kind in GATEWAYS:
        return halo(node, box, 0, "outline") + placed(*centre(box), symbols.gateway_marker(node))
    return _activity(diagram, node, box, expanded)


def centre(box: Bounds) -> tuple[float, float]:
    return box.x + box.width / 2, box.y + box.height / 2


def halo(node: Node, box: Bounds, gap: float, kind: str) -> Markup:
    """The node's outline, `gap` further out."""
    (x, y), across, down = centre(box), box.width / 2 + gap, box.height / 2 + gap
    if node.kind in EVENTS:
        return tag("circle", cx=x, cy=y, r=max(min(across, down), 0), class_=kind)
    if node.kind in GATEWAYS:
        across, down = across + gap * 0.4, down + gap * 0.4
        corners = ((x, y - down), (x + across, y), (x, y + down), (x - across, y))
        return tag("polygon", points=" ".join(f"{number(a)},{number(b)}" for a, b in corners), class_=kind)
    width, height = max(2 * across, 0), max(2 * down, 0)
    return tag("rect", x=x - across, y=y - down, width=width, height=height, rx=10 + gap, class_=kind)


def _event(node: Node, box: Bounds) -> Markup:
    dashes = "" if node.interrupting else " dashed"
    rings = halo(node, box, 0, "outline thick" if node.kind == "endEvent" else f"outline{dashes}")
    if node.kind not in ("startEvent", "endEvent"):
        rings += halo(node, box, -3, f"line{dashes}")
    return rings + placed(*centre(box), symbols.event_marker(node))


def _activity(diagram: Diagram, node: Node, box: Bounds, expanded: bool) -> Markup:
    border = " dotted" if node.triggered_by_event else " thick" if node.kind == "callActivity" else ""
    parts = [halo(node, box, 0, f"outline{border}{' container' * expanded}")]
    if node.kind == "transaction":
        parts.append(halo(node, box, -3, "line"))
    middle, y = centre(box)
    collapsed = not expanded and (node.kind == "callActivity" or not node.kind.lower().endswith("task"))
    icon = symbols.task_icon(node)
    if collapsed and node.triggered_by_event and (starts := diagram.starts(node.id)):
        icon = tag("g", _event(starts[0], Bounds(x=-16, y=-16, width=32, height=32)), transform="scale(.6)")
    if icon:
        parts.append(placed(box.x + 14, box.y + 14, icon))
    if markers := symbols.activity_markers(node, collapsed):
        parts.append(placed(middle, box.y + box.height - 10, markers))
    if expanded:
        parts.append(labels.block(labels.wrap(node.name, box.width - 24, 1), box.x + 12, box.y + 7, "start"))
    else:
        above, below = (21 if icon else 3), (17 if markers else 3)
        lines = labels.wrap(node.label, box.width - 10, int((box.height - above - below) // labels.LINE_HEIGHT))
        height = len(lines) * labels.LINE_HEIGHT
        top = max(min(y - height / 2, box.y + box.height - below - height), box.y + above)
        parts.append(labels.block(lines, middle, top))
    return Markup().join(parts)


def outside_label(text: str, shape: Shape) -> tuple[Markup, Bounds]:
    """The label of an event, a gateway or a data symbol: where the file puts it, else underneath."""
    if shape.label and shape.label.width > 0:
        return placed_label(text, shape.label)
    middle, top = centre(shape.bounds)[0], shape.bounds.y + shape.bounds.height + 6
    lines = labels.wrap(text, _OUTSIDE_WIDTH, 4)
    return labels.block(lines, middle, top, kind="label loose"), labels.extent(lines, middle, top)


def placed_label(text: str, box: Bounds) -> tuple[Markup, Bounds]:
    # Modelers fit the box to their own font. Wrapping at exactly its width would break words that fitted there.
    lines = labels.wrap(text, max(box.width + 8, _OUTSIDE_WIDTH), 6)
    middle = centre(box)[0]
    return labels.block(lines, middle, box.y, kind="label loose"), labels.extent(lines, middle, box.y)
