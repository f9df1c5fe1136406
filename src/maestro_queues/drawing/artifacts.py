"""Pools, lanes, annotations, groups and data symbols."""

from markupsafe import Markup

from maestro_queues.diagram.layout import Artifact, Bounds, Shape
from maestro_queues.drawing import labels
from maestro_queues.drawing.markup import number, placed, tag
from maestro_queues.drawing.nodes import centre

_HEADER = 30


def band(artifact: Artifact, shape: Shape) -> Markup:
    """A pool or a lane. A pool with no process is a black box, with its name in the middle."""
    box, (x, y) = shape.bounds, centre(shape.bounds)
    is_pool = artifact.kind == "pool"
    frame = _rectangle(box, "band" if is_pool else "line faint")
    if is_pool and not artifact.members:
        return frame + placed(x, y, _centred(artifact.text, box.width))
    if shape.horizontal:
        rule = f"M{number(box.x + _HEADER)} {number(box.y)}v{number(box.height)}"
        name = placed(box.x + _HEADER / 2, y, _centred(artifact.text, box.height), turn=-90)
    else:
        rule = f"M{number(box.x)} {number(box.y + _HEADER)}h{number(box.width)}"
        name = placed(x, box.y + _HEADER / 2, _centred(artifact.text, box.width))
    return frame + (tag("path", d=rule, class_="line faint") if is_pool else Markup()) + name


def symbol(artifact: Artifact, box: Bounds) -> Markup:
    width, height = number(box.width), number(box.height)
    if artifact.kind == "textAnnotation":
        lines = labels.wrap(artifact.text, box.width - 6, int(box.height // labels.LINE_HEIGHT) + 1)
        drawn = tag("path", d=f"M12 0H0V{height}H12", class_="line faint") + labels.block(lines, 6, 5, "start", "note")
    elif artifact.kind == "group":
        return _rectangle(box, "line faint chained", 10)
    elif artifact.kind == "dataStoreReference":
        arc = f"a{number(box.width / 2)} 7 0 0"
        outline = f"M0 7{arc} 1 {width} 0V{number(box.height - 7)}{arc} 1 -{width} 0z"
        rims = "".join(f"M0 {top}{arc} 0 {width} 0" for top in (7, 12, 17))
        drawn = tag("path", d=outline, class_="hollow") + tag("path", d=rims, class_="line")
    else:
        fold = number(box.width - 11)
        drawn = tag("path", d=f"M0 0H{fold}L{width} 11V{height}H0zM{fold} 0V11H{width}", class_="hollow")
    return placed(box.x, box.y, drawn)


def _rectangle(box: Bounds, kind: str, radius: float = 0) -> Markup:
    return tag("rect", x=box.x, y=box.y, width=max(box.width, 0), height=max(box.height, 0), rx=radius, class_=kind)


def _centred(text: str, width: float) -> Markup:
    lines = labels.wrap(text, width - 10, 2)
    return labels.block(lines, 0, -len(lines) * labels.LINE_HEIGHT / 2)
