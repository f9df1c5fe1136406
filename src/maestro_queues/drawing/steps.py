"""A diagram in words, for a file with no layout and for those who cannot see the drawing."""

import re
from collections.abc import Iterable

from markupsafe import Markup

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Node
from maestro_queues.drawing.markup import tag
from maestro_queues.drawing.overlay import Highlights

_STATES = {
    "taken": "passed",
    "skipped": "skipped",
    "failed": "failed here",
    "waiting": "waiting here",
    "running": "running here",
}


def kind_of(node: Node) -> str:
    """`service task`, `timer boundary event`."""
    words = "event subprocess" if node.triggered_by_event else re.sub("[A-Z]", r" \g<0>", node.kind).lower()
    trigger = "multiple " if len(node.events) > 1 else f"{node.event.kind} " if node.event else ""
    return "non-interrupting " * (not node.interrupting) + trigger + words.replace("sub process", "subprocess")


def describe(node: Node, highlights: Highlights) -> str:
    remarks = _remarks(node, highlights)
    return f"{node.label} ({kind_of(node)}){': ' * bool(remarks)}{remarks}"


def _remarks(node: Node, highlights: Highlights) -> str:
    counts = [f"{count.number:,} {count.kind}" for count in highlights.counts(node.id)]
    said = ", ".join(filter(None, (_STATES.get(highlights.state(node.id)), *counts)))
    return ". ".join(filter(None, (said, highlights.note(node.id))))


def in_flow_order(diagram: Diagram) -> list[Node]:
    """Each node after those that lead to it, loops aside, and a subprocess just before its contents."""
    ordered: list[Node] = []
    pending = _scope_order(diagram, None)[::-1]
    while pending:
        ordered.append(pending.pop())
        pending += _scope_order(diagram, ordered[-1].id)[::-1]
    return ordered


def _scope_order(diagram: Diagram, scope: str | None) -> list[Node]:
    ordered: list[Node] = []
    seen: set[str] = set()
    for root in (*diagram.starts(scope), *diagram.children(scope)):
        finished, stack = [], [(root, False)]
        while stack:
            node, done = stack.pop()
            if done:
                finished.append(node)
            elif node.id not in seen and node.scope == scope:
                seen.add(node.id)
                stack += [(node, True), *((after, False) for after in diagram.leads_to(node.id))]
        ordered += reversed(finished)
    return ordered


def step_list(diagram: Diagram, nodes: Iterable[Node], highlights: Highlights) -> Markup:
    return tag("ol", *(_step(diagram, node, highlights) for node in nodes), class_="steps")


def _step(diagram: Diagram, node: Node, highlights: Highlights) -> Markup:
    facts = [kind_of(node)]
    for word, holder in (("on", node.attached_to), ("in", node.scope)):
        if holder in diagram.nodes:
            facts.append(f"{word} {diagram.nodes[holder].label}")
    if flows := diagram.outgoing(node.id):
        goals = (diagram.nodes[flow.target].label + (f" ({flow.name})" if flow.name else "") for flow in flows)
        facts.append(f"then {', '.join(goals)}")
    remarks = _remarks(node, highlights)
    return tag(
        "li",
        tag("b", node.label),
        " ",
        tag("small", " · ".join(facts)),
        " ",
        tag("em", remarks) if remarks else "",
        class_=highlights.state(node.id),
        data_element=node.id,
    )
