"""Python scripts as steps.

One that only computes runs at once, while the instance advances. One that may act is a request, like a handler's call:
it starts only after a checkpoint, is recorded when it ends, and is passed by a token that carries a refusal.
"""

from typing import Any

from maestro_queues.diagram.model import Node
from maestro_queues.diagram.python_scripts import Position
from maestro_queues.engine.element import Loading
from maestro_queues.engine.failures import StepFailed
from maestro_queues.engine.python.runner import DELETED, step_error
from maestro_queues.engine.python.values import TYPE_SUFFIX
from maestro_queues.engine.requests import RunScript
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.specs.tasks import HandledTask
from maestro_queues.engine.task_data import TaskData
from maestro_queues.engine.tokens import Reply, Token
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.python_usage import read_python
from maestro_queues.expressions.values import describe


def data_of(token: Token) -> TaskData:
    assert token.top.task_data is not None
    return token.top.task_data


def delete(token: Token, names: list[str]) -> None:
    seen = token.variables()
    data_of(token).delete(token, (each for name in names for each in (name, name + TYPE_SUFFIX) if each in seen))


class Script:
    def __init__(self, node: Node, position: Position, text: str, loading: Loading) -> None:
        self._node, self._position, self._text = node, position, text
        self._runner = loading.compiler.python
        self._code = read_python(text, script=True)
        self.acts = self._runner.acts(self._code)
        loading.compiler.runs_scripts = True

    def start(self, token: Token) -> bool:
        """True if it has run. Otherwise the token has asked for it, and `finish` takes the answer."""
        if self.acts:
            token.top.ask(token, RunScript, script=str(self._text), effect=self._code.effect)
            return False
        try:
            changes = self._runner.execute(self._node.id, self._text, token.variables())
        except (Exception, SystemExit) as error:
            raise StepFailed(step_error(error, f"the {self._position} of '{self._node.label}'")) from error
        self.finish(token, changes)
        return True

    def finish(self, token: Token, changes: Any) -> None:
        """The changes may also be an operator's, who has resolved a doubt."""
        if not isinstance(changes, dict | None):
            message = f"The result of the {self._position} of '{self._node.label}' is {describe(changes)}."
            raise EvaluationError(f"{message} It must be an object of variables.", code="InvalidResult")
        values, variables = dict(changes or {}), token.task_spec.variables
        delete(token, values.pop(DELETED, []))
        if key := variables.misspelt_outcome(values):
            message = f"The {self._position} of '{self._node.label}' sets '{key}', which nothing reads."
            raise EvaluationError(f"{message} Write itemOutcome.", code="InvalidResult")
        seen = token.variables()
        delete(token, [name + TYPE_SUFFIX for name in values if name + TYPE_SUFFIX in seen])
        variables.write_named(token, values)


class PythonScriptTask(HandledTask):
    def load(self, node: Node, loading: Loading) -> None:
        self.script = Script(node, "script", node.script or "", loading)
        self.has_effect = self.script.acts

    def begin(self, token: Token) -> bool | None:
        return super().resume(token, None) if self.script.start(token) else None

    def answered(self, token: Token, answer: Reply) -> bool | None:
        # Unlike a handler that is tried again, a script overrules its refusal only by setting the outcome.
        return Activity.answered(self, token, answer)

    def resume(self, token: Token, result: Any) -> bool | None:
        self.script.finish(token, result)
        return super().resume(token, result)
