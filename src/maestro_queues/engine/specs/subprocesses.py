"""Subprocesses, each run as a Spiff subworkflow."""

from typing import Any

from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.engine.element import Loading
from maestro_queues.engine.scope import Subworkflow
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.tokens import Token


class Subprocess(Activity):
    def load(self, node: Node, loading: Loading) -> None:
        self.beside_the_flow = node.behaviour is Behaviour.EVENT_SUBPROCESS

    def begin(self, token: Token) -> bool | None:
        spec = token.top.subprocess_specs[self.bpmn_id]
        if not spec.starts:
            return self.resume(token, None)
        inner = Subworkflow(spec, token)
        if self.repeated and "own" in token.parent.internal_data:
            inner.own = token.parent.internal_data["own"].copy()
        first = inner.begin(spec.starts[0], token.caught, token.carried)
        if "payload" in token.internal_data:
            first.internal_data["payload"] = token.internal_data.pop("payload")
        return None

    def resume(self, token: Token, result: Any) -> bool | None:
        if (inner := token.top.subprocesses.get(token.id)) is not None and inner.own:
            # The rows are about this iteration, whichever one wrote last.
            for variable, value in inner.own.items():
                token.workflow.assign(variable, value)
            token.top.refusals.show_worst()
        return super().resume(token, result)
