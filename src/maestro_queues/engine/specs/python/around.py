"""What Spiff does around an activity's work, in its order.

Entering: data objects are read, the input specification applies, and the pre-script runs.
Leaving: the post-script runs, the output specification applies, and data objects are written.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.diagram.python_parts import DataObject, PythonParts
from maestro_queues.engine.element import Element, Loading
from maestro_queues.engine.failures import Incident, StepFailed
from maestro_queues.engine.python.runner import DATA_OBJECTS
from maestro_queues.engine.python.values import TYPE_SUFFIX
from maestro_queues.engine.scope import Scope
from maestro_queues.engine.specs.python.scripts import Script, data_of, delete
from maestro_queues.engine.tokens import Reply, Token
from maestro_queues.expressions.errors import EvaluationError

_NEVER_THROW = (Behaviour.MARK, Behaviour.ASSIGN)
# A script that acts has a record of its own, apart from that of the work beside it.
_PRE, _POST = ":pre", ":post"


def parts_around(node: Node, *, is_round: bool) -> PythonParts | None:
    """Those that belong to one spec of a node. A loop has two: its own, and that of its rounds."""
    parts = node.python or PythonParts()
    own = PythonParts()
    if not is_round:
        own = replace(own, inputs=parts.inputs, outputs=parts.outputs)
        own = replace(own, objects_read=parts.objects_read, objects_written=parts.objects_written)
    if is_round == (parts.scripts_on_rounds and node.loop is not None):
        own = replace(own, prescript=parts.prescript, postscript=parts.postscript)
    return None if own == PythonParts() else own


class Around(Element):
    """Mixed in ahead of the class that does the work."""

    asks = True

    def __init__(self, node: Node, loading: Loading, role: str = "") -> None:
        super().__init__(node, loading, role)
        self._parts = parts = parts_around(node, is_round=self.repeated) or PythonParts()
        self._before = Script(node, "pre-script", parts.prescript, loading) if parts.prescript else None
        self._after = Script(node, "post-script", parts.postscript, loading) if parts.postscript else None
        self._throws = node.is_task and node.behaviour not in _NEVER_THROW

    def attempt(self, token: Token) -> bool | None:
        token.occurrence = token.occurrence.removesuffix(_PRE)
        if "entered" not in token.internal_data:
            with self._failing(repeatable=True):
                self._enter(token)
                if not self._run_script(token, self._before, _PRE):
                    return None
        return self._work(token)

    def answered(self, token: Token, answer: Reply) -> bool | None:
        if "backing_off" in token.internal_data:
            return super().answered(token, answer)
        if (suffix := token.internal_data.pop("script", None)) is None:
            return super().answered(token, answer) and self._finish(token)
        script = self._before if suffix == _PRE else self._after
        assert script is not None
        with self._failing(repeatable=suffix == _PRE):
            if answer.error is not None:
                raise StepFailed(answer.error)
            token.occurrence = token.occurrence.removesuffix(suffix)
            script.finish(token, answer.result)
            if suffix == _POST:
                self._leave(token)
                return True
        return self._work(token)

    def _work(self, token: Token) -> bool | None:
        token.internal_data["entered"] = True
        # The pre-script itself may have refused the item.
        if self._before is not None and token.is_held_back and self.is_passed_by(token):
            assert token.refusal is not None
            token.refusal.skipped[self.bpmn_id] = token.refusal.skipped.get(self.bpmn_id, 0) + 1
            return True
        return super().attempt(token) and self._finish(token)

    def _finish(self, token: Token) -> bool | None:
        # The work is done, so nothing that fails from here on may have it tried again.
        with self._failing(repeatable=False):
            if not self._run_script(token, self._after, _POST):
                return None
            self._leave(token)
        return True

    def _run_script(self, token: Token, script: Script | None, suffix: str) -> bool:
        if script is None or (script.acts and token.is_held_back and self.bpmn_id not in token.top.always):
            return True
        if script.acts:
            token.internal_data["script"] = suffix
            token.occurrence += suffix
        return script.start(token)

    @contextmanager
    def _failing(self, *, repeatable: bool) -> Iterator[None]:
        """Only a task throws, which is what the validator assumes."""
        try:
            yield
        except (StepFailed, EvaluationError) as raised:
            error = (raised if isinstance(raised, StepFailed) else StepFailed.of(raised)).error
            if not self._throws:
                raise Incident(error.message, code=error.code, detail=error.detail) from raised
            raise StepFailed(replace(error, repeatable=repeatable and error.repeatable)) from raised

    def _enter(self, token: Token) -> None:
        for each in self._parts.objects_read:
            copied = _with_type(_objects_in(_scope_of(token, each)), each.id)
            self.variables.write_named(token, copied or {each.id: None})
        keep_only(token, self._parts.inputs, "input")

    def _leave(self, token: Token) -> None:
        parts = self._parts
        keep_only(token, parts.outputs, "output")
        require(token, [each.id for each in parts.objects_written], "data object")
        for each in parts.objects_written:
            set_objects(_scope_of(token, each), _with_type(token.variables(), each.id))
        delete(token, [each.id for each in (*parts.objects_written, *parts.objects_read)])


def require(token: Token, names: list[str], what: str) -> None:
    """After a refusal, a step that was skipped may have been the one to set them."""
    seen = token.variables()
    if (missing := next((name for name in names if name not in seen), None)) and not token.is_held_back:
        message = f"'{token.task_spec.node.label}' has no value for its {what} '{missing}'."
        raise EvaluationError(message, code="MissingData")


def keep_only(token: Token, names: tuple[str, ...], what: str) -> None:
    if names:
        require(token, list(names), what)
        kept = {DATA_OBJECTS, *names}
        data_of(token).delete(token, [each for each in token.variables() if each.removesuffix(TYPE_SUFFIX) not in kept])


def objects_around(token: Token) -> dict[str, Any]:
    """The data objects of the token's scope, and of those around it."""
    found: dict[str, Any] = {}
    scope: Scope | None = token.workflow
    while scope is not None:
        found = _objects_in(scope) | found
        scope = scope.host.workflow if scope.host else None
    return found


def _scope_of(token: Token, data_object: DataObject) -> Scope:
    scope = token.workflow
    for _ in range(data_object.levels):
        assert scope.host is not None
        scope = scope.host.workflow
    return scope


def _objects_in(scope: Scope) -> dict[str, Any]:
    """The process's own lie among its variables, where Spiff shows them too."""
    objects: dict[str, Any] = (scope.data if scope.host is None else scope.state).get(DATA_OBJECTS, {})
    return objects


def set_objects(scope: Scope, values: dict[str, Any]) -> None:
    if values:
        (scope.data if scope.host is None else scope.state)[DATA_OBJECTS] = _objects_in(scope) | values


def _with_type(values: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: values[key] for key in (name, name + TYPE_SUFFIX) if key in values}
