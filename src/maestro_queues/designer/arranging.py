"""Places nodes in columns from left to right, with each branch in a row of its own, and routes the flows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.layout import Bounds
from maestro_queues.diagram.model import EVENTS, GATEWAYS, SUBPROCESSES, Node

Point = tuple[float, float]

_GAP_X, _GAP_Y, _PADDING, _EVENT = 70, 60, 40, 36


def arrange(diagram: Diagram, nodes: Sequence[Node], left: float, top: float) -> dict[str, Bounds]:
    """The bounds of some nodes of one scope, and of all that they hold or carry."""
    steps = [node for node in nodes if not node.attached_to]
    inner = {node.id: arrange(diagram, diagram.children(node.id), 0, 0) for node in steps if node.kind in SUBPROCESSES}
    sizes = {node.id: _size(node, inner.get(node.id)) for node in steps}
    cells = _cells(diagram, [node.id for node in steps if not node.triggered_by_event])
    widths, heights = [0.0] * len(cells), [0.0] * (1 + max((row for _, row in cells.values()), default=0))
    for node, (column, row) in cells.items():
        widths[column], heights[row] = max(widths[column], sizes[node][0]), max(heights[row], sizes[node][1])
    lefts = list(accumulate((each + _GAP_X for each in widths), initial=left))
    tops = list(accumulate((each + _GAP_Y for each in heights), initial=top))
    placed: dict[str, Bounds] = {}
    below = tops[-1]
    for step in steps:
        width, height = sizes[step.id]
        if step.id in cells:
            column, row = cells[step.id]
            x, y = lefts[column] + (widths[column] - width) // 2, tops[row] + (heights[row] - height) // 2
        else:
            x, y, below = left, below, below + height + _GAP_Y
        placed[step.id] = Bounds(x=x, y=y, width=width, height=height)
        for held, at in inner.get(step.id, {}).items():
            placed[held] = replace(at, x=at.x + x + _PADDING, y=at.y + y + _PADDING)
        placed |= on_boundary(diagram, step.id, placed[step.id])
    return placed


def on_boundary(diagram: Diagram, node: str, host: Bounds) -> dict[str, Bounds]:
    right, y = host.x + host.width - _EVENT - 8, host.y + host.height - _EVENT / 2
    events = enumerate(diagram.boundaries(node))
    return {
        event.id: Bounds(x=right - index * (_EVENT + 4), y=y, width=_EVENT, height=_EVENT) for index, event in events
    }


def route(node: Node, source: Bounds, target: Bounds) -> list[Point]:
    """The waypoints of a flow that leaves this node."""
    (x, y), (to_x, to_y) = _middle(source), _middle(target)
    right, bottom, to_bottom = source.x + source.width, source.y + source.height, target.y + target.height
    if target.x <= x or (node.attached_to and to_y <= bottom):
        under = max(bottom, to_bottom) + _GAP_Y / 2
        return [(x, bottom), (x, under), (to_x, under), (to_x, to_bottom)]
    if y == to_y:
        return [(right, y), (target.x, y)]
    if to_y > bottom and (node.attached_to or node.kind in GATEWAYS):
        return [(x, bottom), (x, to_y), (target.x, to_y)]
    if to_bottom < y:
        return [(right, y), (to_x, y), (to_x, to_bottom)]
    return [(right, y), (right + _GAP_X / 2, y), (right + _GAP_X / 2, to_y), (target.x, to_y)]


def _middle(bounds: Bounds) -> Point:
    return bounds.x + bounds.width / 2, bounds.y + bounds.height / 2


def _size(node: Node, inner: dict[str, Bounds] | None) -> Point:
    if inner:
        right, bottom = max(at.x + at.width for at in inner.values()), max(at.y + at.height for at in inner.values())
        return right + 2 * _PADDING, bottom + 2 * _PADDING
    return (_EVENT, _EVENT) if node.kind in EVENTS else (50, 50) if node.kind in GATEWAYS else (110, 80)


def _cells(diagram: Diagram, nodes: list[str]) -> dict[str, tuple[int, int]]:
    """Each node's column and row."""
    among = set(nodes)

    def following(node: str) -> Iterator[tuple[str, bool]]:
        for source in (node, *(event.id for event in diagram.boundaries(node))):
            yield from ((flow.target, source != node) for flow in diagram.outgoing(source) if flow.target in among)

    # Depth first, without recursion, since a diagram may be one long chain.
    parents: dict[str, tuple[str | None, bool]] = {}
    finished: list[str] = []
    for first in sorted(nodes, key=lambda node: bool(diagram.incoming(node))):
        path = [] if first in parents else [(first, following(first))]
        parents.setdefault(first, (None, False))
        while path:
            if (found := next((each for each in path[-1][1] if each[0] not in parents), None)) is None:
                finished.append(path.pop()[0])
            else:
                parents[found[0]] = path[-1][0], found[1]
                path.append((found[0], following(found[0])))
    order = {node: index for index, node in enumerate(reversed(finished))}
    columns = dict.fromkeys(order, 0)
    for node in order:
        for target, _ in following(node):
            if order[target] > order[node]:
                columns[target] = max(columns[target], columns[node] + 1)
    rows: dict[str, int] = {}
    taken: set[tuple[int, int]] = set()
    for node, (parent, from_boundary) in parents.items():
        row = 0 if parent is None else rows[parent] + from_boundary
        # A flow needs its row as far as the column in which it turns or arrives.
        reach = max((columns[target] - 1 for target, _ in following(node)), default=0)
        span = range(0 if parent is None else columns[parent] + 1, max(columns[node], reach) + 1)
        while any((column, row) in taken for column in span):
            row += 1
        rows[node] = row
        taken |= {(column, row) for column in span}
    return {node: (columns[node], rows[node]) for node in nodes}
