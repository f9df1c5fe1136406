"""Multi-instance and standard loops.

The loop's token holds the boundary events and the outgoing flows. Each round is a child token of the `body` spec, and
costs the same however many rounds there are.
"""

from typing import Any, cast

from maestro_queues.diagram.model import TASKS, Behaviour, MultiInstance, Node, StandardLoop
from maestro_queues.engine.evaluation import names_at, typed
from maestro_queues.engine.failures import StepFailed
from maestro_queues.engine.requests import StepError
from maestro_queues.engine.specs.base import Element, Loading
from maestro_queues.engine.tokens import STEP_LIMIT, Answer, Token
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.values import describe

_SIDE_BY_SIDE = 64


class Loop(Element):
    asks = True
    body: Element

    def resume(self, token: Token, result: Any) -> bool | None:
        return True

    def start_round(self, token: Token, number: int) -> Token:
        each = token.workflow.spawn(self.body, token.caught, token)
        each.occurrence = f"{token.occurrence}.{number}"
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
        # Every live iteration is saved at every checkpoint, so thousands at once would cost their square.
        # Those that wait for the outside world must all be listening, though.
        self.width = 1 if loop.sequential else STEP_LIMIT if any(map(_waits, inside.values())) else _SIDE_BY_SIDE
        # Iterations that run side by side would otherwise read each other's working values.
        self.private = [each.id for each in diagram.variables.values() if each.scope in inside and not loop.sequential]
        self.counted = loop.collection is None
        self.source = compiler.template(typed(loop.collection or loop.cardinality, "json"))
        self.alias = loop.element if loop.element and loop.element.isidentifier() else None
        self.enough = compiler.condition(loop.completion_condition) if loop.completion_condition else None

    def begin(self, token: Token) -> bool | None:
        try:
            items, count = self._elements(token)
        except EvaluationError as error:
            if self.node.kind not in TASKS or self.node.behaviour is Behaviour.MARK:
                raise
            raise StepFailed(StepError(code=error.code, message=str(error), detail=error.detail)) from error
        token.internal_data.update(items=items, count=count, done=0, gathered={})
        if self.private:
            outer = token.workflow.variables()
            token.internal_data["own"] = {variable: outer.get(variable) for variable in self.private}
        if not count:
            return self.resume(token, None)
        for index in range(min(count, self.width)):
            self.start_round(token, index).internal_data["index"] = index
        return None

    def round_ended(self, token: Token, ended: Token) -> None:
        state = token.internal_data
        done = state["done"] = state["done"] + 1
        if done == state["count"] or self._has_enough(ended, done, state["count"]):
            for other in token.children:
                if other is not ended:
                    other.discard()
            token.wake(Answer())
        elif (index := done + self.width - 1) < state["count"]:
            self.start_round(token, index).internal_data["index"] = index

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
        or (node.behaviour is Behaviour.TIMER and node.kind == "intermediateCatchEvent")
        or node.type == "Orchestrator.CreateAndWaitForQueueItem"
    )


class WhileLoop(Loop):
    def load(self, node: Node, loading: Loading) -> None:
        loop = cast(StandardLoop, node.loop)
        self.test_before = loop.test_before
        self.maximum = int(loop.maximum) if loop.maximum else None
        self.condition = loading.compiler.condition(loop.condition) if loop.condition else None

    def begin(self, token: Token) -> bool | None:
        token.internal_data["done"] = 0
        if self.maximum == 0 or (self.test_before and not self._goes_on(token, 0)):
            return True
        self.start_round(token, 0)
        return None

    def round_ended(self, token: Token, ended: Token) -> None:
        done = token.internal_data["done"] = token.internal_data["done"] + 1
        if done != self.maximum and self._goes_on(token, done):
            self.start_round(token, done)
        else:
            token.wake(Answer())

    def _goes_on(self, token: Token, done: int) -> bool:
        return self.condition is None or self.condition.holds({**names_at(token), "loopCounter": done})
