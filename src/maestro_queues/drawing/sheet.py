"""One plane of the layout as one SVG, painted from the back to the front."""

from markupsafe import Markup

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.layout import Bounds, Edge, Shape
from maestro_queues.diagram.model import SUBPROCESSES, Node
from maestro_queues.drawing import artifacts, badges, lines, nodes
from maestro_queues.drawing.markup import number, tag
from maestro_queues.drawing.overlay import Highlights, Overlay
from maestro_queues.drawing.steps import describe

_MARGIN = 24


class Sheet:
    """`inside` is the collapsed subprocess that has this plane to itself, or None for the main one."""

    def __init__(self, diagram: Diagram, inside: str | None) -> None:
        self._diagram, self._inside = diagram, inside
        self._nodes = {**diagram.other_nodes, **diagram.nodes}
        self._shapes = {id: shape for id, shape in diagram.layout.shapes.items() if self._holds(shape.plane)}
        # For a subprocess that does not say whether it is expanded: its contents show only if they lie within it.
        drawn = [node for id, node in self._nodes.items() if id in self._shapes and node.scope in self._shapes]
        self._containers = {node.scope for node in drawn} - {node.scope for node in drawn if self._sticks_out(node)}
        self.shown = {id: node for id, node in self._nodes.items() if id in self._shapes and not self._hidden(node)}
        self._extent: list[Bounds] = []
        self._labels: list[Markup] = []

    def _holds(self, plane: str | None) -> bool:
        return (plane if plane in self._nodes else None) == self._inside

    def _sticks_out(self, node: Node) -> bool:
        box, (x, y) = self._shapes[node.scope or ""].bounds, nodes.centre(self._shapes[node.id].bounds)
        return not (box.x <= x <= box.x + box.width and box.y <= y <= box.y + box.height)

    def _hidden(self, node: Node) -> bool:
        while node.scope in self._nodes and node.scope != self._inside:
            node = self._nodes[node.scope]
            if node.id in self._shapes and not self._expanded(node):
                return True
        return False

    def _expanded(self, node: Node) -> bool:
        stated = self._shapes[node.id].expanded
        return node.kind in SUBPROCESSES and (node.id in self._containers if stated is None else stated)

    def draw(self, overlay: Overlay, title: str) -> Markup:
        highlights, layout = Highlights(self._diagram, overlay, self.shown), self._diagram.layout
        self._extent, self._labels = [], []
        bands = [each for each in (*layout.pools, *layout.lanes) if each.id in self._shapes]
        self._extent += [self._shapes[each.id].bounds for each in bands]
        containers = [node for node in self.shown.values() if self._expanded(node)]
        containers.sort(key=lambda node: -self._shapes[node.id].bounds.width)
        others = [node for node in self.shown.values() if not self._expanded(node)]
        others.sort(key=lambda node: node.kind == "boundaryEvent")
        parts = [
            *(artifacts.band(each, self._shapes[each.id]) for each in bands),
            *(self._node(node, highlights) for node in containers),
            *self._artifacts(),
            *self._flows(highlights),
            *(self._node(node, highlights) for node in others),
            *self._labels,
            *(self._pins(node, highlights) for node in self.shown.values()),
        ]
        left, top = min(box.x for box in self._extent) - _MARGIN, min(box.y for box in self._extent) - _MARGIN
        width = max(box.x + box.width for box in self._extent) + _MARGIN - left
        height = max(box.y + box.height for box in self._extent) + _MARGIN - top
        width, height = max(width, 1), max(height, 1)
        view = " ".join(map(number, (left, top, width, height)))
        return tag("svg", *parts, viewBox=view, width=width, height=height, role="group", aria_label=title)

    def _node(self, node: Node, highlights: Highlights) -> Markup:
        shape, state = self._shapes[node.id], highlights.state(node.id)
        self._extent.append(shape.bounds)
        if not node.is_activity:
            self._label(*nodes.outside_label(node.name, shape), state)
        description = describe(node, highlights)
        return tag(
            "g",
            tag("title", description),
            nodes.halo(node, shape.bounds, 4, "halo") if state in ("failed", "waiting", "running") else "",
            nodes.body(self._diagram, node, shape.bounds, self._expanded(node)),
            class_=f"node {state}".strip(),
            data_element=node.id,
            role="img",
        )

    def _pins(self, node: Node, highlights: Highlights) -> Markup:
        box = self._shapes[node.id].bounds
        if counts := highlights.counts(node.id):
            return tag("g", badges.count_badges(node, box, counts), data_counts=node.id)
        return badges.state_badge(node, box, highlights.state(node.id))

    def _flows(self, highlights: Highlights) -> list[Markup]:
        flows = {**self._diagram.other_flows, **self._diagram.flows}.values()
        drawn = []
        # Flows often share a stretch, and the one that was taken must be on top.
        for flow in sorted(flows, key=lambda flow: highlights.state(flow.id) not in ("", "untouched")):
            if flow.source in self.shown or flow.target in self.shown:
                state = highlights.state(flow.id)
                if points := self._route(flow.id, flow.source, flow.target, flow.name, state):
                    title = tag("title", flow.condition) if flow.condition else ""
                    line = lines.sequence_flow(flow, self._nodes.get(flow.source), points)
                    drawn.append(tag("g", title, line, class_=f"flow {state}".strip(), data_element=flow.id))
        return drawn

    def _artifacts(self) -> list[Markup]:
        drawn = []
        for artifact in self._diagram.layout.artifacts:
            if shape := self._shapes.get(artifact.id):
                self._extent.append(shape.bounds)
                drawn.append(tag("g", artifacts.symbol(artifact, shape.bounds), data_element=artifact.id))
                if artifact.kind != "textAnnotation":
                    self._label(*nodes.outside_label(artifact.text, shape), "")
        for link in self._diagram.layout.connectors:
            if points := self._route(link.id, link.source, link.target, link.name, ""):
                drawn.append(tag("g", lines.connector(link, points), data_element=link.id))
        return drawn

    def _route(self, id: str, source: str, target: str, name: str, state: str) -> list[lines.Point]:
        edge = self._diagram.layout.edges.get(id)
        if edge is None or not self._holds(edge.plane):
            edge = Edge(waypoints=())
        points = lines.route(edge.waypoints, _bounds(self._shapes.get(source)), _bounds(self._shapes.get(target)))
        self._extent += [Bounds(x=x, y=y, width=0, height=0) for x, y in points]
        if points:
            self._label(*lines.line_label(name, edge.label, points), state)
        return points

    def _label(self, text: Markup, box: Bounds, state: str) -> None:
        if text:
            self._extent.append(box)
            self._labels.append(tag("g", text, class_=state))


def _bounds(shape: Shape | None) -> Bounds | None:
    return shape.bounds if shape else None
