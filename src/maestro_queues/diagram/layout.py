"""What a drawing needs and a run does not: positions, pools, lanes, notes and the lines between them."""

import math
from dataclasses import dataclass, field

from maestro_queues.diagram.document import Element, bpmn_tag, child, children, flag, tag_of, text_of

_ARTIFACTS = ("textAnnotation", "group", "dataObjectReference", "dataStoreReference")
_CONNECTORS = ("messageFlow", "association", "dataInputAssociation", "dataOutputAssociation")


@dataclass(frozen=True, kw_only=True, slots=True)
class Bounds:
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True, kw_only=True, slots=True)
class Shape:
    bounds: Bounds
    label: Bounds | None = None
    expanded: bool | None = None
    horizontal: bool = True
    plane: str | None = None
    """The element whose plane holds it. A collapsed subprocess may have a plane of its own."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Edge:
    waypoints: tuple[tuple[float, float], ...]
    label: Bounds | None = None
    plane: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Artifact:
    """A pool, a lane, an annotation, a group or a data symbol."""

    id: str
    kind: str
    text: str = ""
    members: tuple[str, ...] = ()
    """A lane's nodes, or a pool's process."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Connector:
    """A message flow or an association."""

    id: str
    kind: str
    source: str
    target: str
    name: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Layout:
    shapes: dict[str, Shape] = field(default_factory=dict)
    """By the id of the element drawn. Empty when the file has no diagram interchange."""
    edges: dict[str, Edge] = field(default_factory=dict)
    pools: tuple[Artifact, ...] = ()
    lanes: tuple[Artifact, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    connectors: tuple[Connector, ...] = ()


def read_layout(root: Element) -> Layout:
    shapes: dict[str, Shape] = {}
    edges: dict[str, Edge] = {}
    pools, lanes, artifacts, connectors = [], [], [], []
    for element in root.iter("{*}*"):
        tag, identity, name = bpmn_tag(element), element.get("id", ""), element.get("name", "")
        if tag == "participant":
            process = element.get("processRef")
            pools.append(Artifact(id=identity, kind="pool", text=name, members=(process,) if process else ()))
        elif tag == "lane":
            members = tuple(text_of(ref) or "" for ref in children(element, "flowNodeRef"))
            lanes.append(Artifact(id=identity, kind="lane", text=name, members=members))
        elif tag in _ARTIFACTS:
            artifacts.append(Artifact(id=identity, kind=tag, text=text_of(child(element, "text")) or name))
        elif tag in _CONNECTORS:
            source, target = (element.get(end) or text_of(child(element, end)) for end in ("sourceRef", "targetRef"))
            connectors.append(Connector(id=identity, kind=tag, source=source or "", target=target or "", name=name))
    for plane in root.iter("{*}BPMNPlane"):
        _read_plane(plane, shapes, edges)
    return Layout(
        shapes=shapes,
        edges=edges,
        pools=tuple(pools),
        lanes=tuple(lanes),
        artifacts=tuple(artifacts),
        connectors=tuple(connectors),
    )


def _read_plane(plane: Element, shapes: dict[str, Shape], edges: dict[str, Edge]) -> None:
    owner = plane.get("bpmnElement")
    for element in plane:
        drawn, label = element.get("bpmnElement", ""), _bounds(element.find("{*}BPMNLabel/{*}Bounds"))
        if tag_of(element) == "bPMNShape" and (bounds := _bounds(element.find("{*}Bounds"))):
            expanded = flag(element, "isExpanded") if "isExpanded" in element.attrib else None
            horizontal = flag(element, "isHorizontal", default=True)
            shapes.setdefault(
                drawn, Shape(bounds=bounds, label=label, expanded=expanded, horizontal=horizontal, plane=owner)
            )
        elif tag_of(element) == "bPMNEdge":
            points = tuple((_number(point, "x"), _number(point, "y")) for point in element.iterfind("{*}waypoint"))
            edges.setdefault(drawn, Edge(waypoints=points, label=label, plane=owner))


def _bounds(element: Element | None) -> Bounds | None:
    if element is None:
        return None
    return Bounds(**{side: _number(element, side) for side in ("x", "y", "width", "height")})


def _number(element: Element, attribute: str) -> float:
    # A bad coordinate spoils a picture. It must not keep the diagram from running.
    try:
        number = float(element.get(attribute, "0"))
    except ValueError:
        return 0.0
    return number if math.isfinite(number) else 0.0
