"""What every element does: enter, work, apply its output rows, and send the token along its flows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from SpiffWorkflow.bpmn.specs.mixins.bpmn_spec_mixin import BpmnSpecMixin

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import MultiInstance, Node
from maestro_queues.diagram.tries import is_plain_holder
from maestro_queues.engine.evaluation import Compiler, Condition, names_at
from maestro_queues.engine.failures import Incident
from maestro_queues.engine.loop_keys import holder_ends, loop_begins, task_ends
from maestro_queues.engine.mapping import Outputs
from maestro_queues.engine.refusals import Carried, Stage
from maestro_queues.engine.requests import StepError
from maestro_queues.engine.tokens import Caught, Reply, Token
from maestro_queues.engine.undoing import step_begins, step_ends
from maestro_queues.engine.variables import Variables
from maestro_queues.expressions.closures import Names

if TYPE_CHECKING:
    from maestro_queues.engine.process import ProcessSpec
    from maestro_queues.engine.scope import Scope

_MOST_SKIPS = 1_000
"""How often one refusal may pass the same step of a drawn cycle before the cycle counts as endless."""


@dataclass(frozen=True, slots=True)
class Loading:
    """What a spec is built from, besides its node."""

    diagram: Diagram
    process: ProcessSpec
    compiler: Compiler
    variables: Variables
    in_nets: frozenset[str]
    keeping_keys: set[str]


class Route(NamedTuple):
    flow: str
    target: Element
    condition: Condition | None


class Catchers(dict[str | None, "Element"]):
    """Error handlers by code. None is the catch-all."""

    def add(self, catch: Node, target: Element) -> None:
        for code in catch.caught_codes:
            self.setdefault(code, target)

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
    has_effect = False
    """It acts on the outside world or waits for its reply, so a token with an unread refusal passes it."""

    def __init__(self, node: Node, loading: Loading, role: str = "") -> None:
        super().__init__(loading.process, node.id + role, bpmn_name=node.name or None, description=node.kind)
        self.bpmn_id = node.id
        self.documentation = node.documentation or None
        self.node = node
        self.variables = loading.variables
        self.repeated = role == "#each"
        self.routes: list[Route] = []
        self.default: Route | None = None
        self.chooses = False
        """Whether some flow that leaves it may be left untaken."""
        self.watches: list[Element] = []
        self.catchers = Catchers()
        self.rows = Outputs(node, loading.compiler, loading.variables)
        self.in_net = node.id in loading.in_nets
        self.in_list_loop = any(
            isinstance(each.loop, MultiInstance) for each in (node, *loading.diagram.ancestors(node.id))
        )
        is_work = role == ("#each" if node.loop else "")
        self.undoable = is_work and node.id in loading.diagram.compensation.handlers
        self.keeps_keys = not role and node.id in loading.keeping_keys and not self.undoable
        self.is_plain_holder = is_plain_holder(loading.diagram, node)
        skip = node.skip_condition
        applies = node.loop is None or self.repeated == loading.diagram.analysis.skips_rounds(node)
        self.skip = loading.compiler.condition(skip) if skip and applies else None
        self.load(node, loading)

    def add_route(self, route: Route, *, is_default: bool) -> None:
        self.connect(route.target)
        self.chooses |= is_default or route.condition is not None or (self.first_flow_only and bool(self.routes))
        if is_default:
            self.default = route
        else:
            self.routes.append(route)

    def load(self, node: Node, loading: Loading) -> None:
        """Compile what the work needs."""

    def begin(self, token: Token) -> bool | None:
        """Do the work and return True, or start it and return None."""
        return self.resume(token, None)

    def resume(self, token: Token, result: Any) -> bool | None:
        if self.rows.rows:
            self.rows.apply(token, result)
        return True

    def answered(self, token: Token, answer: Reply) -> bool | None:
        if (error := answer.error) is not None:
            raise Incident(error.message, code=error.code, detail=error.detail)
        return self.resume(token, answer.result)

    def attempt(self, token: Token) -> bool | None:
        return self.begin(token)

    def absorb(self, token: Token, error: StepError, origin: str) -> StepError | None:
        """An error reaches this token. Return what travels on, or None if the step will be tried again."""
        return error

    def is_passed_by(self, token: Token) -> bool:
        """Whether a token that carries an unread refusal skips this element."""
        return self.has_effect and self.bpmn_id not in token.top.always

    def arrive(self, scope: Scope, flow: str, caught: Caught | None, carried: Carried | None) -> None:
        scope.spawn(self, caught, carried)

    def reconsider(self, token: Token) -> None:
        """Tokens have moved in the scope of this waiting join."""

    def has_happened(self, token: Token) -> bool:
        """For a token that waits for a condition."""
        raise NotImplementedError

    def throw(self, token: Token) -> None:
        """Every other token has gone as far as it can, so this one's events may be heard."""
        raise NotImplementedError

    def leave(self, token: Token) -> None:
        scope = token.workflow
        taken = self._choose(names_at(token), Condition.holds) if self.chooses else self.routes
        if not taken:
            if self.routes:
                message = f"No condition on the flows that leave '{self.node.label}' is true. Give it a default flow."
                raise Incident(message, code="NoFlowTaken")
            scope.token_ended(token)
        carried = token.carried and token.standing
        branches = self.refusal_branches(token, taken) if carried else ()
        for route in taken:
            token.top.trail.flows.add(route.flow)
            onward = Carried(carried.refusal, Stage.ON_BRANCH) if carried and route in branches else carried
            route.target.arrive(scope, route.flow, token.caught, onward)

    def names_after_success(self, token: Token) -> Names:
        return self.variables.after_success(names_at(token))

    def refusal_branches(self, token: Token, taken: list[Route]) -> list[Route]:
        """Those of these flows that a success would not have taken, however their conditions are written."""
        if not any(route.condition and route.condition.reads_outcome for route in self.routes):
            return []
        usual = self._choose(self.names_after_success(token), Condition.would_hold)
        return [route for route in taken if route not in usual]

    def closed_to_success(self, token: Token) -> set[str]:
        """The elements to which it sends only a refusal. Empty if more than the outcome decides."""
        conditions = [route.condition for route in self.routes if route.condition]
        if not conditions or not all(condition.reads_outcome for condition in conditions):
            return set()
        usual = self._choose(self.names_after_success(token), Condition.would_hold)
        every = (route for route in (*self.routes, self.default) if route)
        return {route.target.bpmn_id for route in every} - {route.target.bpmn_id for route in usual}

    def _choose(self, names: Names, test: Callable[[Condition, Names], bool]) -> list[Route]:
        taken = []
        for route in self.routes:
            if route.condition is None or test(route.condition, names):
                taken.append(route)
                if self.first_flow_only:
                    break
        return taken if taken or self.default is None else [self.default]

    def _runs_only_after_refusal(self, token: Token) -> bool:
        """Such a skip condition makes the step a refusal's branch, one step long."""
        if self.skip is None or not self.skip.reads_outcome:
            return False
        return not self.skip.holds(names_at(token)) and self.skip.would_hold(self.names_after_success(token))

    def _is_skipped_for_refusal(self, token: Token, carried: Carried) -> bool:
        refusal = carried.refusal
        if carried.stage is not Stage.ON_BRANCH and self._runs_only_after_refusal(token):
            token.internal_data["stage_before"] = int(carried.stage)
            token.carried = Carried(refusal, Stage.ON_BRANCH)
        if not (token.is_held_back and self.is_passed_by(token)):
            return False
        count = refusal.skipped[self.bpmn_id] = refusal.skipped.get(self.bpmn_id, 0) + 1
        if count > _MOST_SKIPS and not self.in_list_loop:
            message = f"The run keeps coming back to '{self.node.label}', which is skipped after '{refusal.element}'."
            raise Incident(message, code="EndlessSkip")
        return True

    # Spiff's hooks.

    def _predict(self, token: Token, *args: Any, **kwargs: Any) -> None:
        """Tasks are made when a token arrives, and never guessed ahead."""

    def _run_hook(self, token: Token) -> bool | None:
        if (answer := token.answer) is not None:
            token.answer = None
            return self.answered(token, answer)
        trail = token.top.trail
        if not self.repeated:
            trail.enter(self.bpmn_id, token.top.diagram_size)
        # Before the visit is counted, so that a step's key does not depend on how often it was skipped.
        if token.carried and (carried := token.standing) and self._is_skipped_for_refusal(token, carried):
            trail.note(self.bpmn_id, "skipped")
            return True
        if self.keeps_keys:
            loop_begins(token)
        elif self.asks and not self.repeated:
            token.occurrence = token.workflow.visit(self.name)
        if self.skip is not None and self.skip.holds(names_at(token)):
            if not self.repeated:
                trail.note(self.bpmn_id, "skipped")
            return True
        if self.undoable:
            step_begins(token)
        for watch in self.watches:
            token.workflow.spawn(watch, token.caught, token.carried, token)
        return self.attempt(token)

    def _ends(self, token: Token, *, completed: bool) -> None:
        if self.undoable:
            step_ends(token, completed=completed)
        if self.keeps_keys or "loops" in token.internal_data:
            holder_ends(token, completed=completed)
        if not self.keeps_keys:
            task_ends(token, completed=completed)

    def _on_cancel(self, token: Token) -> None:
        self._ends(token, completed=False)
        super()._on_cancel(token)

    def _on_complete(self, token: Token) -> None:
        if self.keeps_keys or token.internal_data or token.carried or token.id in token.top.subprocesses:
            self._ends(token, completed=True)
        if token._children or token.top.subprocesses:
            token.clear()
        if token.carried and "stage_before" in token.internal_data and (carried := token.standing):
            token.carried = Carried(carried.refusal, min(carried.stage, Stage(token.internal_data["stage_before"])))
        self.completed_event.emit(token.workflow, token)
        if self.repeated:
            token.parent.task_spec.round_ended(token.parent, token)
        else:
            self.leave(token)
        token.workflow._task_completed_notify(token)
