"""A call activity that runs a process. The process has variables of its own, and shares those of the item's verdict."""

from typing import Any

from maestro_queues.diagram.model import Node
from maestro_queues.diagram.vocabulary import ITEM
from maestro_queues.engine.element import Loading
from maestro_queues.engine.evaluation import names_at
from maestro_queues.engine.scope import CalledScope
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.specs.tasks import Arguments
from maestro_queues.engine.tokens import Token
from maestro_queues.expressions.errors import EvaluationError


class CallActivity(Activity):
    def load(self, node: Node, loading: Loading) -> None:
        self.arguments = Arguments(node.inputs, loading.compiler)
        # Plain BPMN has no rows. There, variables go in and come back by name.
        self.gives_all = node.is_bare and not node.inputs
        self.takes_all = node.is_bare and not node.outputs

    def begin(self, token: Token) -> None:
        spec = token.top.subprocess_specs[self.bpmn_id]
        inner, given = CalledScope(spec, token), self._given(token)
        inner.data.update(inner.called.initial(given))
        if self.takes_all:
            token.internal_data["given"] = inner.called.by_name(inner.data)
        first = inner.begin(spec.starts[0], token.caught, token.carried)
        if first.task_spec.rows.rows:
            first.internal_data["payload"] = given

    def _given(self, token: Token) -> dict[str, Any]:
        names = names_at(token)
        if self.gives_all:
            given = self.variables.by_name(names["vars"])
            if self.repeated and (alias := getattr(token.parent.task_spec, "alias", None)):
                given[alias] = names[alias]
            return {name: value for name, value in given.items() if value is not None}
        item = {ITEM: self.variables.read(names["vars"], ITEM)}
        try:
            return item | self.arguments.evaluate(names)
        except EvaluationError:
            # A skipped step would have given the value. The token goes in even so, since the marks may be inside.
            if token.is_held_back:
                return item
            raise

    def resume(self, token: Token, result: Any) -> bool | None:
        inner = token.top.subprocesses[token.id]
        returned = inner.called.outputs(inner.variables())
        if self.takes_all:
            # What the process left alone must not undo what another branch of the caller has written since.
            given, own = token.internal_data.pop("given"), inner.called.by_name(inner.data)
            changed = {name: value for name, value in own.items() if value != given.get(name)}
            self.variables.write_named(token, inner.called.unshared(returned or changed))
            return True
        try:
            return super().resume(token, returned or inner.called.by_name(inner.variables()))
        except EvaluationError:
            if token.is_held_back:
                return True
            raise
