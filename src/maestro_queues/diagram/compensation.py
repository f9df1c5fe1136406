"""Which steps can be undone, by which handlers, and which of them a compensation event reaches."""

from __future__ import annotations

from typing import TYPE_CHECKING

from maestro_queues.diagram.model import Behaviour, Node

if TYPE_CHECKING:
    from maestro_queues.diagram.graph import Diagram


class Compensation:
    """Get one as `diagram.compensation`."""

    def __init__(self, diagram: Diagram) -> None:
        self._diagram = diagram
        self.handlers: dict[str, Node] = {}
        """By the step that it undoes: an activity that is for compensation, or an event subprocess."""
        for catch in diagram.having(Behaviour.CATCH_COMPENSATION):
            if (handler := self.handler_at(catch)) and (step := catch.attached_to or handler.scope):
                self.handlers.setdefault(step, handler)
        self._handler_ids = {handler.id for handler in self.handlers.values()}

    def handler_at(self, catch: Node) -> Node | None:
        nodes = self._diagram.nodes
        if catch.kind == "startEvent":
            return nodes[catch.scope or ""]
        found = [nodes[each] for each in catch.associated if each in nodes and nodes[each].is_for_compensation]
        return found[0] if len(found) == 1 else None

    def is_handler(self, node: Node) -> bool:
        return node.id in self._handler_ids

    def handler_around(self, node: Node) -> Node | None:
        """The handler that a node is, or is in."""
        around = (node, *self._diagram.ancestors(node.id)) if self.handlers else ()
        return next(filter(self.is_handler, around), None)

    def within(self, holder: str | None) -> list[Node]:
        """A node and all that is inside it. None stands for the whole process."""
        diagram = self._diagram
        found = [diagram.nodes[holder]] if holder else list(diagram.children(None))
        for node in found:
            found += diagram.children(node.id)
        return found

    def scope_of(self, event: Node) -> str | None:
        """The scope whose steps an event undoes. An event subprocess acts for the scope that it is drawn in."""
        around = self._diagram.ancestors(event.id)
        return next((each.id for each in around if each.behaviour is not Behaviour.EVENT_SUBPROCESS), None)

    def steps_of(self, event: Node) -> list[str]:
        """The steps with a handler that a compensation event, or a cancel, may undo."""
        if event.behaviour not in (Behaviour.COMPENSATE, Behaviour.CANCEL) or not self.handlers:
            return []
        scope, named = self.scope_of(event), event.events[0].activity
        reached = self.within(named if named in self._diagram.nodes else scope)
        return [node.id for node in reached if node.id in self.handlers and node.id != scope]

    def undone_by(self, event: Node) -> set[str]:
        """Those steps, and all that is inside them."""
        return {node.id for step in self.steps_of(event) for node in self.within(step)}
