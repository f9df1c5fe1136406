"""Events inside an instance: signals, escalations and conditions. The engine and the proof both ask here."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from maestro_queues.diagram.model import Behaviour, EventDefinition, Node

if TYPE_CHECKING:
    from maestro_queues.diagram.graph import Diagram


def thrown_by(node: Node) -> tuple[EventDefinition, ...]:
    """The signals and escalations that a token throws there."""
    throws = node.behaviour in (Behaviour.THROW_EVENT, Behaviour.SEND_MESSAGE)
    return tuple(each for each in node.events if each.kind in ("signal", "escalation")) if throws else ()


def is_parallel(node: Node) -> bool:
    """Whether a multiple event waits for all of its events, and not for the first."""
    return len(node.events) > 1 and node.attributes.get("parallelMultiple", "").strip() in ("true", "1")


def as_single(node: Node, event: EventDefinition, behaviour: Behaviour) -> Node:
    """A multiple event as it would be with only this one of its definitions."""
    return replace(node, events=(event,), behaviour=behaviour)


class Events:
    """Get one as `diagram.events`."""

    def __init__(self, diagram: Diagram) -> None:
        self._diagram = diagram
        thrown = [(node, event) for node in diagram.nodes.values() if node.events for event in thrown_by(node)]
        self._signals = {event.name for _, event in thrown if event.kind == "signal"}
        self._with_payload = {
            each.kind for node, each in thrown if node.inputs or (each.python and each.python.payload)
        }

    def comes_from_outside(self, event: EventDefinition) -> bool:
        """A signal that nothing in the diagram throws is sent to it, as a message is."""
        return event.kind in ("timer", "message") or (event.kind == "signal" and event.name not in self._signals)

    def brings_payload(self, node: Node) -> bool:
        """Whether a catch of signals, escalations or several events may be given values."""
        events = node.events if node.behaviour is Behaviour.CATCH_EVENT else ()
        return any(e.kind in self._with_payload or (e.kind != "timer" and self.comes_from_outside(e)) for e in events)

    def escalation_handler(self, thrower: str, code: str | None) -> tuple[Node, EventDefinition] | None:
        """The nearest catch around the thrower. At each stop, one that names the code comes first."""
        diagram = self._diagram
        for holder in (diagram.nodes[thrower], *diagram.ancestors(thrower)):
            if holder.behaviour is Behaviour.EVENT_SUBPROCESS:
                continue
            for catches in (diagram.boundaries(holder.id), diagram.event_starts(holder.scope)):
                found = [(node, each) for node in catches for each in node.events if each.kind == "escalation"]
                for wanted in (code, None):
                    if match := next((each for each in found if wanted in each[1].caught_codes), None):
                        return match
        return None

    def cancel_boundary(self, end: Node) -> Node | None:
        boundaries = self._diagram.boundaries(end.scope or "")
        return next((each for each in boundaries if each.behaviour is Behaviour.CATCH_CANCEL), None)
