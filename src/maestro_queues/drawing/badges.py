"""What an overlay pins on an element. Each state has a symbol as well as a colour."""

from markupsafe import Markup

from maestro_queues.diagram.layout import Bounds
from maestro_queues.diagram.model import Node
from maestro_queues.drawing import labels
from maestro_queues.drawing.markup import placed, tag
from maestro_queues.drawing.overlay import Count, State

_SIGNS = {
    "failed": "M-3-3 3 3M3-3-3 3",
    "skipped": "M-3.5-3-.5 0-3.5 3M1-3 4 0 1 3",
    "waiting": "M-2-3.5v7M2-3.5v7",
    "running": "M-1.5-3.5 2.5 0-1.5 3.5",
}


def state_badge(node: Node, box: Bounds, state: State) -> Markup:
    if state not in _SIGNS:
        return Markup()
    inset = 2 if node.is_activity else 4
    drawn = tag("g", tag("circle", r=9), tag("path", d=_SIGNS[state]), class_=f"pin {state}")
    return placed(box.x + box.width - inset, box.y + inset, drawn)


def count_badges(node: Node, box: Bounds, counts: list[Count]) -> Markup:
    """A row of pills along the top edge."""
    widths = [labels.width_of(_short(count.number)) + (24 if count.kind in _SIGNS else 13) for count in counts]
    row = sum(widths) + 3 * (len(widths) - 1)
    x, y = (box.x + box.width + 8 - row, box.y - 4) if node.is_activity else (box.x + box.width - 9, box.y + 2)
    pills = []
    for count, width in zip(counts, widths, strict=True):
        sign = _SIGNS.get(count.kind)
        drawn = tag(
            "g",
            tag("title", f"{count.number:,} {count.kind}"),
            tag("rect", y=-9, width=width, height=18, rx=9),
            placed(10, 0, tag("path", d=sign)) if sign else "",
            tag("text", _short(count.number), x=width / 2 + (5 if sign else 0), y=4, text_anchor="middle"),
            class_=f"pin {count.kind}",
        )
        pills.append(placed(x, y, drawn))
        x += width + 3
    return Markup().join(pills)


def _short(number: int) -> str:
    if number < 10_000:
        return f"{number:,}"
    return f"{number // 1000}k" if number < 1_000_000 else f"{number / 1_000_000:.1f}M"
