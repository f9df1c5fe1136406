"""Sequence flows, message flows and associations. Arrowheads are plain paths, so a drawing needs no ids."""

import math
from itertools import pairwise

from markupsafe import Markup

from maestro_queues.diagram.layout import Bounds, Connector
from maestro_queues.diagram.model import Flow, Node
from maestro_queues.drawing import labels
from maestro_queues.drawing.markup import number, placed, tag
from maestro_queues.drawing.nodes import centre, placed_label

Point = tuple[float, float]


def route(waypoints: tuple[Point, ...], source: Bounds | None, target: Bounds | None) -> list[Point]:
    """The file's waypoints, else a straight line between the two shapes. Empty if there is nothing to draw."""
    points = [point for index, point in enumerate(waypoints) if index == 0 or point != waypoints[index - 1]]
    if len(points) >= 2:
        return points
    if source and target and centre(source) != centre(target):
        return [_exit(source, centre(target)), _exit(target, centre(source))]
    return []


def _exit(box: Bounds, towards: Point) -> Point:
    x, y = centre(box)
    across, down = towards[0] - x, towards[1] - y
    share = min(box.width / 2 / abs(across) if across else math.inf, box.height / 2 / abs(down) if down else math.inf)
    return x + across * share, y + down * share


def sequence_flow(flow: Flow, source: Node | None, points: list[Point]) -> Markup:
    parts = _line(points, "line") + _at_end(points, tag("path", d="M-1 0-10-4.5v9z", class_="solid"))
    if source and source.default == flow.id:
        parts += _at_start(points, tag("path", d="M7 5l6-10", class_="line"))
    elif source and source.is_activity and flow.condition:
        parts += _at_start(points, tag("path", d="M0 0l8-5 8 5-8 5z", class_="hollow"))
    return parts


def connector(link: Connector, points: list[Point]) -> Markup:
    if link.kind == "messageFlow":
        tail = _at_start(points, tag("circle", cx=3.5, r=3.5, class_="hollow"))
        return _line(points, "line dashed") + tail + _at_end(points, tag("path", d="M-1 0-10-5V5z", class_="hollow"))
    head = _at_end(points, tag("path", d="M-9-5 0 0-9 5", class_="line"))
    return _line(points, "line dotted") + (Markup() if link.kind == "association" else head)


def line_label(text: str, box: Bounds | None, points: list[Point]) -> tuple[Markup, Bounds]:
    """Where the file puts it, else beside the longest stretch."""
    if box and box.width > 0:
        return placed_label(text, box)
    (x1, y1), (x2, y2) = max(pairwise(points), key=lambda pair: math.dist(*pair))
    lines = labels.wrap(text, 96, 3)
    size = labels.extent(lines, 0, 0)
    middle, top = (x1 + x2) / 2, (y1 + y2) / 2 - size.height - 4
    if abs(y2 - y1) > abs(x2 - x1):
        middle, top = middle + size.width / 2 + 6, (y1 + y2 - size.height) / 2
    return labels.block(lines, middle, top, kind="label loose"), labels.extent(lines, middle, top)


def _line(points: list[Point], kind: str) -> Markup:
    outline = [f"M{_text(points[0])}"]
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        outline.append(f"L{_text(_near(corner, before))}Q{_text(corner)} {_text(_near(corner, after))}")
    return tag("path", d=f"{''.join(outline)}L{_text(points[-1])}", class_=kind)


def _near(corner: Point, neighbour: Point) -> Point:
    share = min(6 / math.dist(corner, neighbour), 0.5)
    return corner[0] + (neighbour[0] - corner[0]) * share, corner[1] + (neighbour[1] - corner[1]) * share


def _text(point: Point) -> str:
    return f"{number(point[0])} {number(point[1])}"


def _at_start(points: list[Point], symbol: Markup) -> Markup:
    return placed(*points[0], symbol, turn=_heading(points[0], points[1]))


def _at_end(points: list[Point], symbol: Markup) -> Markup:
    return placed(*points[-1], symbol, turn=_heading(points[-2], points[-1]))


def _heading(origin: Point, goal: Point) -> float:
    return math.degrees(math.atan2(goal[1] - origin[1], goal[0] - origin[0]))
