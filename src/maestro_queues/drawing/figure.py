"""A whole diagram, as a piece of a page."""

from functools import cache
from importlib.resources import files

from markupsafe import Markup

from maestro_queues.diagram.graph import Diagram
from maestro_queues.drawing.markup import tag
from maestro_queues.drawing.overlay import Highlights, Overlay
from maestro_queues.drawing.sheet import Sheet
from maestro_queues.drawing.steps import in_flow_order, step_list


def draw(diagram: Diagram, overlay: Overlay | None = None) -> Markup:
    """HTML with inline SVG, to be styled by `stylesheet()`. It has no ids, scripts or inline styles."""
    overlay = overlay or Overlay()
    planes = {shape.plane for shape in diagram.layout.shapes.values()}
    parts: list[str] = []
    shown: set[str] = set()
    for owner in (None, *(node for node in diagram.nodes.values() if node.id in planes)):
        sheet = Sheet(diagram, owner.id if owner else None)
        if sheet.shown:
            shown.update(sheet.shown)
            title = f"Inside {owner.label}" if owner else f"Diagram of {diagram.process_name or diagram.name}"
            parts += [tag("p", title, class_="caption") if owner else "", sheet.draw(overlay, title)]
    highlights = Highlights(diagram, overlay, diagram.nodes)
    unseen = [node for node in in_flow_order(diagram) if node.id not in shown]
    if shown:
        # The contents of a collapsed subprocess are hidden on purpose, until something happens there.
        unseen = [node for node in unseen if node.scope is None or highlights.concerns(node.id)]
    if unseen:
        reason = "Steps that the drawing does not show" if shown else "This file has no layout, so here are its steps."
        parts += [tag("p", reason, class_="caption"), step_list(diagram, unseen, highlights)]
    return tag("div", *parts, class_="bpmn")


@cache
def stylesheet() -> str:
    """Follows the page's `color-scheme`."""
    return files(__package__).joinpath("drawing.css").read_text(encoding="utf-8")
