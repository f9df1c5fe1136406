"""Subprocesses, each run as a Spiff subworkflow."""

from typing import Any

from maestro_queues.diagram import Behaviour, MultiInstance, Node
from maestro_queues.engine.scope import Subworkflow
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.specs.base import Loading
from maestro_queues.engine.tokens import Token


class Subprocess(Activity):
    def load(self, node: Node, loading: Loading) -> None:
        diagram = loading.diagram
        self.beside_the_flow = node.behaviour is Behaviour.EVENT_SUBPROCESS
        self.private: list[str] | None = None
        if isinstance(node.loop, MultiInstance) and not node.loop.sequential:
            # Iterations that run side by side would otherwise read each other's working values.
            self.private = [
                each.id
                for each in diagram.variables.values()
                if each.scope and (each.scope == node.id or node in diagram.ancestors(each.scope))
            ]

    def begin(self, token: Token) -> bool | None:
        spec = token.top.subprocess_specs[self.bpmn_id]
        if not spec.starts:
            return self.resume(token, None)
        inner = Subworkflow(spec, token)
        if self.private:
            outer = token.workflow.variables()
            inner.own = {variable: outer.get(variable) for variable in self.private}
        first = inner.begin(spec.starts[0], token.caught)
        if "payload" in token.internal_data:
            first.internal_data["payload"] = token.internal_data.pop("payload")
        return None

    def resume(self, token: Token, result: Any) -> bool | None:
        if (inner := token.top.subprocesses.get(token.id)) is not None and inner.own:
            # The rows are about this iteration, whichever one wrote last.
            for variable, value in inner.own.items():
                token.workflow.assign(variable, value)
        return super().resume(token, result)
