"""The four gateways."""

from collections.abc import Iterator

from SpiffWorkflow import TaskState

from maestro_queues.diagram.graph import Diagram, reachable
from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.engine.element import Element, Loading
from maestro_queues.engine.refusals import Carried
from maestro_queues.engine.scope import Scope
from maestro_queues.engine.specs.watches import Arm
from maestro_queues.engine.tokens import Caught, Token


class ExclusiveGateway(Element):
    first_flow_only = True


class Join(Element):
    """One waiting token stands for all that have arrived in a scope, and counts them by flow."""

    def load(self, node: Node, loading: Loading) -> None:
        self.incoming = [flow.id for flow in loading.diagram.incoming(node.id)]

    def arrive(self, scope: Scope, flow: str, caught: Caught | None, carried: Carried | None) -> None:
        if len(self.incoming) == 1:
            scope.spawn(self, caught, carried)
            return
        waiting = scope.joins.get(self.name)
        if waiting is None:
            waiting = scope.joins[self.name] = scope.add(self, None, TaskState.WAITING)
            waiting.internal_data["arrived"] = {}
            waiting.carried = carried
        else:
            waiting.carried = scope.top_workflow.refusals.meet(waiting.carried, carried)
            if (top := scope.top_workflow).task_data is not None and top.stepping is not None:
                top.task_data.join(waiting, top.stepping)
        waiting.touch()
        arrived = waiting.internal_data["arrived"]
        arrived[flow] = arrived.get(flow, 0) + 1
        waiting.caught = waiting.caught or caught
        if len(arrived) == len(self.incoming):
            self.fire(waiting)

    def fire(self, waiting: Token) -> None:
        token = waiting.workflow.spawn(self, waiting.caught, waiting.carried)
        if token.top.task_data is not None:
            token.top.task_data.hand_over(waiting, token)
        waiting.touch()
        left = {flow: count - 1 for flow, count in waiting.internal_data["arrived"].items() if count > 1}
        waiting.internal_data["arrived"] = left
        if not left:
            waiting.workflow.remove(waiting)


class ParallelGateway(Join):
    pass


class InclusiveGateway(Join):
    """It waits while some token can still reach an empty incoming flow, and none that already holds a token."""

    def load(self, node: Node, loading: Loading) -> None:
        super().load(node, loading)
        diagram = loading.diagram
        self.feeds: dict[str, set[str]] = {}
        for flow in diagram.incoming(node.id) if len(self.incoming) > 1 else ():
            for element in _upstream(diagram, flow.source, node.id):
                self.feeds.setdefault(element, set()).add(flow.id)

    def reconsider(self, token: Token) -> None:
        arrived = token.internal_data["arrived"]
        for other in token.workflow.task_tree.children:
            reachable = self.feeds.get(other.task_spec.name)
            if reachable and reachable.isdisjoint(arrived):
                return
        self.fire(token)


def _upstream(diagram: Diagram, start: str, gateway: str) -> set[str]:
    """The elements from which a token can get to `start` without passing the gateway."""

    def before(element: str) -> Iterator[str]:
        if element == gateway:
            return
        node = diagram.nodes[element]
        yield from (flow.source for flow in diagram.incoming(element))
        if node.attached_to:
            yield node.attached_to
        if node.behaviour is Behaviour.LINK_CATCH:
            yield from (
                link.id for link in diagram.having(Behaviour.LINK_THROW) if diagram.link_target(link.id) is node
            )

    return reachable([start], before) - {gateway}


class EventGateway(Element):
    """Its watches race, and the first to fire takes the token. An event that waits for nothing wins at once."""

    def begin(self, token: Token) -> bool | None:
        return None if self.watches else True

    def is_passed_by(self, token: Token) -> bool:
        return self._passed_arm(token) is not None

    def leave(self, token: Token) -> None:
        if (arm := self._passed_arm(token)) is None:
            super().leave(token)
        else:
            token.top.trail.flows.add(arm.flow)
            arm.target.arrive(token.workflow, arm.flow, token.caught, token.carried)

    def _passed_arm(self, token: Token) -> Arm | None:
        """A token with an unread refusal leaves by the first event that it would not wait for."""
        arms = (arm for arm in self.watches if isinstance(arm, Arm))
        return next((arm for arm in arms if token.is_held_back and arm.event.is_passed_by(token)), None)
