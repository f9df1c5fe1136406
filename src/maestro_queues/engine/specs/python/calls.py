"""A call that has Maestro's rows, in a Python diagram. Only what they map goes in and comes back."""

from typing import Any

from maestro_queues.diagram.model import Node
from maestro_queues.diagram.vocabulary import ITEM
from maestro_queues.engine.element import Loading
from maestro_queues.engine.evaluation import names_at
from maestro_queues.engine.specs.python.scripts import data_of
from maestro_queues.engine.specs.subprocesses import Subprocess
from maestro_queues.engine.specs.tasks import Arguments
from maestro_queues.engine.tokens import Token
from maestro_queues.expressions.errors import EvaluationError


class MappedCall(Subprocess):
    def load(self, node: Node, loading: Loading) -> None:
        self.arguments = Arguments(node.inputs, loading.compiler)
        self.gives_all = node.is_bare and not node.inputs
        self.takes_all = node.is_bare and not node.outputs

    def begin(self, token: Token) -> bool | None:
        data, given = data_of(token), self._given(token)
        kept = {ITEM, *data.shared}
        unset = [] if self.gives_all else [name for name in token.variables() if name not in kept]
        done = super().begin(token)
        inner = token.top.subprocesses[token.id]
        for first in inner.task_tree.children:
            data.recall(first, {name: value for name, value in given.items() if name not in data.shared}, unset)
        if not self.takes_all:
            data.return_as_result(inner)
        return done

    def _given(self, token: Token) -> dict[str, Any]:
        try:
            return self.arguments.evaluate(names_at(token))
        except EvaluationError:
            # A skipped step would have given the value. The token goes in even so, since the marks may be inside.
            if token.is_held_back:
                return {}
            raise

    def resume(self, token: Token, result: Any) -> bool | None:
        try:
            return super().resume(token, data_of(token).result_of(token.top.subprocesses[token.id]))
        except EvaluationError:
            if token.is_held_back:
                return True
            raise
