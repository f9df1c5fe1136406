"""Which timers a trial run may skip ahead to."""

from collections.abc import Sequence
from datetime import datetime

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.runtime.records import Wait


def next_skip(diagram: Diagram, waits: Sequence[Wait]) -> datetime | None:
    """The next timer's time, unless that timer guards a wait for a person, a message or an item.

    Skipping to such a timer would only ever show what happens when nobody answers.
    """
    timers = [(wait.due_at, wait.element) for wait in waits if wait.kind == "timer" and wait.due_at is not None]
    if not timers:
        return None
    due, element = min(timers)
    others = (diagram.nodes[wait.element] for wait in waits if wait.kind != "timer")
    # A message that could only interrupt the work is not one that the work waits for.
    awaited = [node for node in others if node.kind not in ("boundaryEvent", "startEvent")]
    return None if any(_guards(diagram, diagram.nodes[element], node) for node in awaited) else due


def _guards(diagram: Diagram, timer: Node, waiting: Node) -> bool:
    around = {None, waiting.id, *(node.id for node in diagram.ancestors(waiting.id))}
    if timer.attached_to is not None:
        return timer.attached_to in around
    if timer.kind == "startEvent":
        return diagram.nodes[timer.scope or ""].scope in around
    return bool(_races(diagram, timer) & _races(diagram, waiting))


def _races(diagram: Diagram, node: Node) -> set[str]:
    before = (diagram.nodes[flow.source] for flow in diagram.incoming(node.id))
    return {gateway.id for gateway in before if gateway.behaviour is Behaviour.EVENT_GATEWAY}
