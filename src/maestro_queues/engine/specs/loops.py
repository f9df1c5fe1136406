"""Multi-instance and standard loops.

The loop's token holds the boundary events and the outgoing flows. Each round is a child token of the `body` spec, and
costs the same however many rounds there are. A round starts with the refusal that the loop was entered with, and not
with another round's. The token that leaves the loop carries the worst of them all.
"""

from typing import Any, cast

from maestro_queues.diagram.literals import typed
from maestro_queues.diagram.model import Behaviour, MultiInstance, Node, StandardLoop, qualified
from maestro_queues.engine.element import Element, Loading
from maestro_queues.engine.evaluation import names_at
from maestro_queues.engine.failures import StepFailed
from maestro_queues.engine.refusals import Carried, Stage, beside_others, still_standing
from maestro_queues.engine.round_keys import LoopPass, keys_by_value, with_aliases
from maestro_queues.engine.tokens import STEP_LIMIT, Reply, Token
from maestro_queues.engine.undoing import round_keys
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.values import describe

_SIDE_BY_SIDE = 64


class Loop(Element):
    asks = True
    body: Element

    def resume(self, token: Token, result: Any) -> bool | None:
        return True

    def is_passed_by(self, token: Token) -> bool:
        return self.body.is_passed_by(token)

    def gather_refusal(self, token: Token, carried: Carried | None) -> None:
        if carried is not None:
            token.from_rounds = token.top.refusals.merge((token.from_rounds, carried))

    def finish(self, token: Token) -> None:
        if token.from_rounds is not None:
            carried = still_standing(token.from_rounds)
            # One round's branch gives no right to overrule to the steps that follow all of them.
            token.carry_on_with(carried if token.standing else beside_others(carried))
            token.from_rounds = None
        token.wake(Reply())

    def start_round(self, token: Token, key: str, carried: Carried | None) -> Token:
        each = token.workflow.spawn(self.body, token.caught, carried, token)
        each.occurrence = f"{token.occurrence}.{key}"
        if "payload" in token.internal_data:
            each.internal_data["payload"] = token.internal_data.pop("payload")
        return each


class EachLoop(Loop):
    def load(self, node: Node, loading: Loading) -> None:
        loop, compiler = cast(MultiInstance, node.loop), loading.compiler
        self.sequential = loop.sequential
        diagram = loading.diagram
        inside = {
            each.id: each for each in diagram.nodes.values() if each is node or node in diagram.ancestors(each.id)
        }
        # Only a few steps run at a time, so more iterations would only take up memory. Those that wait for the
        # outside world must all be listening, though.
        self.width = 1 if loop.sequential else STEP_LIMIT if any(map(_waits, inside.values())) else _SIDE_BY_SIDE
        self.steps_per_round = len(inside)
        # Iterations that run side by side would otherwise read each other's working values.
        declared = () if loop.sequential else loading.variables.declared.values()
        self.private = [each.id for each in declared if each.scope and qualified(node.call, each.scope) in inside]
        self.counted = loop.collection is None
        self.source = compiler.template(typed(loop.collection or loop.cardinality, "json"))
        self.alias = loop.element if loop.element and loop.element.isidentifier() else None
        self.enough = compiler.condition(loop.completion_condition) if loop.completion_condition else None

    def begin(self, token: Token) -> bool | None:
        try:
            items, count = self._elements(token)
        except EvaluationError as error:
            if token.is_held_back:
                # The step that refused, or one that was skipped, would have given the list.
                token.top.trail.note(self.bpmn_id, "skipped")
                return True
            if not self.node.is_task or self.node.behaviour is Behaviour.MARK:
                raise
            raise StepFailed.of(error) from error
        token.internal_data.update(items=items, count=count, done=0, gathered={})
        allowed = token.top.loop_steps
        allowed[self.bpmn_id] = max(allowed.get(self.bpmn_id, 0), count * self.steps_per_round)
        if self.private:
            outer = token.workflow.variables()
            token.internal_data["own"] = {variable: outer.get(variable) for variable in self.private}
        if not count:
            return self.resume(token, None)
        own, keys = self._name_rounds(token)
        token.top.loop_passes.append(LoopPass(self.bpmn_id, token.occurrence, own, keys, round_keys(token)[::-1]))
        for index in range(min(count, self.width)):
            self._start(token, index)
        return None

    def round_ended(self, token: Token, ended: Token) -> None:
        state = token.internal_data
        done = state["done"] = state["done"] + 1
        self.gather_refusal(token, ended.carried)
        if done == state["count"] or self._has_enough(ended, done, state["count"]):
            for other in token.children:
                if other is not ended:
                    self.gather_refusal(token, other.carried_within())
                    other.discard()
            self.finish(token)
        elif (index := done + self.width - 1) < state["count"]:
            self._start(token, index)

    def _start(self, token: Token, index: int) -> None:
        keys = token.round_keys or self._name_rounds(token)[1]
        self.start_round(token, keys[index], token.carried).internal_data["index"] = index

    def _name_rounds(self, token: Token) -> tuple[list[str], list[str]]:
        """The elements' own keys, and those that their rounds take."""
        items, top = token.internal_data["items"], token.top
        if items is None or top.keys_by_position:
            own = [str(index) for index in range(token.internal_data["count"])]
        else:
            own = keys_by_value(items)
        aliases = top.round_aliases.get(self.bpmn_id, {}).get(token.occurrence)
        token.round_keys = with_aliases(own, aliases) if aliases else own
        return own, token.round_keys

    def resume(self, token: Token, result: Any) -> bool:
        gathered, count = token.internal_data["gathered"], token.internal_data["count"]
        for variable in self.rows.gathered:
            values = [gathered[key] for index in range(count) if (key := f"{index} {variable}") in gathered]
            if values or token.workflow.variables().get(variable) is None:
                self.variables.write(token, variable, values)
        return True

    def _elements(self, token: Token) -> tuple[list[Any] | None, int]:
        value = self.source.evaluate(names_at(token))
        if not self.counted and isinstance(value, list):
            items, count = value, len(value)
        elif self.counted and type(value) in (int, float) and value >= 0 and value == int(value):
            items, count = None, int(value)
        else:
            needed = "a whole number of times" if self.counted else "over a list"
            message = f"'{self.node.label}' repeats {needed}, and was given {describe(value)}."
            raise EvaluationError(message, code="InvalidCollection")
        if count > STEP_LIMIT:
            message = f"'{self.node.label}' would repeat more than {STEP_LIMIT:,} times. Add the elements to a queue."
            raise EvaluationError(message, code="InvalidCollection")
        return items, count

    def _has_enough(self, ended: Token, done: int, count: int) -> bool:
        if self.enough is None:
            return False
        counts = {
            "Instances": count,
            "CompletedInstances": done,
            "ActiveInstances": 0 if self.sequential else count - done,
        }
        spelt = {prefix + name: value for name, value in counts.items() for prefix in ("numberOf", "nrOf")}
        return self.enough.holds({**names_at(ended), **spelt})


def _waits(node: Node) -> bool:
    return (
        node.behaviour in (Behaviour.HUMAN, Behaviour.AWAIT_MESSAGE)
        or (node.behaviour in (Behaviour.TIMER, Behaviour.CATCH_EVENT) and node.kind == "intermediateCatchEvent")
        or node.type == "Orchestrator.CreateAndWaitForQueueItem"
    )


class WhileLoop(Loop):
    def load(self, node: Node, loading: Loading) -> None:
        loop = cast(StandardLoop, node.loop)
        self.test_before = loop.test_before
        self.maximum = int(loop.maximum) if loop.maximum else None
        self.condition = loading.compiler.condition(loop.condition) if loop.condition else None

    def is_passed_by(self, token: Token) -> bool:
        return super().is_passed_by(token) and not (self.test_before and self._branch(token, 0))

    def begin(self, token: Token) -> bool | None:
        token.internal_data["done"] = 0
        if self.maximum == 0 or (self.test_before and not self._goes_on(token, 0)):
            return True
        self.start_round(token, "0", (self._branch(token, 0) if self.test_before else None) or token.carried)
        return None

    def round_ended(self, token: Token, ended: Token) -> None:
        done = token.internal_data["done"] = token.internal_data["done"] + 1
        self.gather_refusal(token, ended.carried)
        branch = self._branch(token, done)
        # Rounds whose steps are all skipped could never make the condition false.
        in_vain = token.is_held_back and ended.is_held_back and branch is None
        if done != self.maximum and not in_vain and self._goes_on(token, done):
            self.start_round(token, str(done), branch or token.carried)
        else:
            self.finish(token)

    def _goes_on(self, token: Token, done: int) -> bool:
        return self.condition is None or self.condition.holds(self._names(token, done))

    def _branch(self, token: Token, done: int) -> Carried | None:
        """A condition that goes on only because of a refusal is a branch for it, so the next round may overrule."""
        worst = still_standing(token.from_rounds) or token.standing
        if worst is None or self.condition is None or not self.condition.reads_outcome:
            return None
        names = self._names(token, done)
        if self.condition.would_hold(names) and not self.condition.would_hold(self.variables.after_success(names)):
            return Carried(worst.refusal, Stage.ON_BRANCH)
        return None

    def _names(self, token: Token, done: int) -> dict[str, Any]:
        names = {**names_at(token), "loopCounter": done}
        if (worst := still_standing(token.from_rounds)) is not None:
            names["vars"] = token.workflow.variables(token.top.refusals.values_for(worst.refusal))
        return names
