"""What every element does: enter, work, apply its output rows, and send the token along its flows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from SpiffWorkflow.bpmn.specs.mixins.bpmn_spec_mixin import BpmnSpecMixin

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Node
from maestro_queues.engine.evaluation import Compiler, Condition, names_at
from maestro_queues.engine.failures import Incident
from maestro_queues.engine.mapping import Outputs
from maestro_queues.engine.requests import StepError
from maestro_queues.engine.tokens import Answer, Caught, Token
from maestro_queues.engine.variables import Variables

if TYPE_CHECKING:
    from maestro_queues.engine.scope import Scope
    from maestro_queues.engine.specs.process import ProcessSpec


@dataclass(frozen=True, slots=True)
class Loading:
    """What a spec is built from, besides its node."""

    diagram: Diagram
    process: ProcessSpec
    compiler: Compiler
    variables: Variables


class Route(NamedTuple):
    flow: str
    target: Element
    condition: Condition | None


class Catchers(dict[str | None, "Element"]):
    """Error handlers by code. None is the catch-all."""

    def find(self, code: str) -> Element | None:
        return self.get(code) or self.get(None)


class Element(BpmnSpecMixin):
    """A node that does nothing but apply its rows. Subclasses put their work in `begin` and `resume`."""

    name: str
    bpmn_id: str

    asks = False
    """Whether it opens requests or holds elements that do, so that each visit needs its `occurrence`."""
    watching = False
    """It waits beside a token or a scope for an event, and does not keep its scope open."""
    passive = False
    """Its event interrupts nothing, so waiting for it is no way out of a deadlock."""
    beside_the_flow = False
    """An event subprocess. Its errors are not offered to the event subprocesses next to it."""
    first_flow_only = False

    def __init__(self, node: Node, loading: Loading, role: str = "") -> None:
        super().__init__(loading.process, node.id + role, bpmn_name=node.name or None, description=node.kind)
        self.bpmn_id = node.id
        self.documentation = node.documentation or None
        self.node = node
        self.variables = loading.variables
        self.repeated = role == "#each"
        self.routes: list[Route] = []
        self.default: Route | None = None
        self.watches: list[Element] = []
        self.catchers = Catchers()
        self.rows = Outputs(node, loading.compiler, loading.variables)
        # A loop is skipped as a whole, unless the condition is about its elements.
        skip = node.skip_condition
        applies = skip and (node.loop is None or self.repeated == ("iterator" in skip))
        self.skip = loading.compiler.condition(skip) if skip and applies else None
        self.load(node, loading)

    def load(self, node: Node, loading: Loading) -> None:
        """Compile what the work needs."""

    def begin(self, token: Token) -> bool | None:
        """Do the work and return True, or start it and return None."""
        return self.resume(token, None)

    def resume(self, token: Token, result: Any) -> bool | None:
        if self.rows.rows:
            self.rows.apply(token, result)
        return True

    def answered(self, token: Token, answer: Answer) -> bool | None:
        if (error := answer.error) is not None:
            raise Incident(error.message, code=error.code, detail=error.detail)
        return self.resume(token, answer.result)

    def attempt(self, token: Token) -> bool | None:
        return self.begin(token)

    def absorb(self, token: Token, error: StepError, origin: str) -> StepError | None:
        """An error reaches this token. Return what travels on, or None if the step will be tried again."""
        return error

    def arrive(self, scope: Scope, flow: str, caught: Caught | None) -> None:
        scope.spawn(self, caught)

    def reconsider(self, token: Token) -> None:
        """Tokens have moved in the scope of this waiting join."""

    def leave(self, token: Token) -> None:
        scope, caught = token.workflow, token.caught
        taken = []
        for route in self.routes:
            if route.condition is None or route.condition.holds(names_at(token)):
                taken.append(route)
                if self.first_flow_only:
                    break
        if not taken:
            if self.default is not None:
                taken.append(self.default)
            elif self.routes:
                message = f"No condition on the flows that leave '{self.node.label}' is true. Give it a default flow."
                raise Incident(message, code="NoFlowTaken")
            elif caught is not None:
                scope.caught = caught
        for flow, target, _ in taken:
            token.top.flows.add(flow)
            target.arrive(scope, flow, caught)

    # Spiff's hooks.

    def _predict(self, token: Token, *args: Any, **kwargs: Any) -> None:
        """Tasks are made when a token arrives, and never guessed ahead."""

    def _update(self, token: Token) -> None:
        # No data is inherited: every token shares the instance's one store.
        token._ready()

    def _on_ready(self, token: Token) -> None:
        token.top.ready.append(token)

    def _run_hook(self, token: Token) -> bool | None:
        if (answer := token.answer) is not None:
            token.answer = None
            return self.answered(token, answer)
        if not self.repeated:
            token.top.enter(self.bpmn_id)
            if self.asks:
                token.occurrence = token.workflow.visit(self.name)
        if self.skip is not None and self.skip.holds(names_at(token)):
            return True
        for watch in self.watches:
            token.workflow.spawn(watch, token.caught, token)
        return self.attempt(token)

    def _on_complete(self, token: Token) -> None:
        if token._children or token.top.subprocesses:
            token.clear()
        self.completed_event.emit(token.workflow, token)
        if self.repeated:
            token.parent.task_spec.round_ended(token.parent, token)
        else:
            self.leave(token)
        token.workflow._task_completed_notify(token)
