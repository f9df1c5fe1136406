"""Payloads and correlations, as Spiff's events have them.

A scope remembers the value of each correlation property that its messages have carried. A wait asks for the message
with those values, and takes any while it knows none.
"""

from dataclasses import replace
from typing import Any

from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.diagram.python_parts import PythonEvent, PythonParts
from maestro_queues.diagram.vocabulary import ITEM
from maestro_queues.engine.element import Loading
from maestro_queues.engine.evaluation import Compiler, names_at
from maestro_queues.engine.failures import StepFailed
from maestro_queues.engine.python.runner import DATA_OBJECTS
from maestro_queues.engine.python.values import TYPE_SUFFIX
from maestro_queues.engine.requests import AwaitMessage, SendMessage
from maestro_queues.engine.scope import Scope
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.specs.events import ErrorCatch, ErrorEnd, MessageCatch, MessageThrow, Start
from maestro_queues.engine.specs.python.around import keep_only, set_objects
from maestro_queues.engine.specs.python.scripts import data_of
from maestro_queues.engine.tokens import Token
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.values import to_text

_CORRELATIONS = "correlations"


def _parts(node: Node) -> PythonEvent:
    return (node.event and node.event.python) or PythonEvent()


class Message:
    """One node's side of a message."""

    def __init__(self, node: Node, compiler: Compiler) -> None:
        self._parts, self._label = _parts(node), node.label
        self._payload = compiler.template(self._parts.payload or {})
        self._paths = {key: compiler.template(text) for key, text in self._parts.paths}
        self._expected = {key: compiler.template(text) for key, text in self._parts.expected}

    def payload(self, token: Token) -> Any:
        if not self._parts.carries_data:
            return self._payload.evaluate(names_at(token))
        # The receiver has an item and an outcome of its own.
        own = {ITEM, DATA_OBJECTS, *data_of(token).shared}
        return {name: value for name, value in token.variables().items() if name not in own and TYPE_SUFFIX not in name}

    def receive(self, token: Token, payload: Any) -> None:
        self.correlate(token, payload)
        if self._parts.variable is not None:
            token.task_spec.variables.write_named(token, {self._parts.variable: payload})
        elif self._parts.carries_data and isinstance(payload, dict):
            token.task_spec.variables.write_named(token, payload)

    def correlate(self, token: Token, payload: Any) -> str | None:
        """Remember what a payload says, and give the reference that goes with it."""
        if not (payload and isinstance(payload, dict)):
            return None
        values = {key: path.evaluate({"vars": payload}) for key, path in self._paths.items()}
        _remember(token.workflow, values)
        return self._reference(values)

    def awaited(self, token: Token) -> str | None:
        _remember(token.workflow, {key: each.evaluate(names_at(token)) for key, each in self._expected.items()})
        known, wanted = _known(token.workflow), self._paths or self._expected
        return None if known.keys().isdisjoint(wanted) else self._reference({key: known.get(key) for key in wanted})

    def _reference(self, values: dict[str, Any]) -> str | None:
        texts = {key: to_text(values[key]) for key in sorted(values)}
        # With a part missing, a wait could take a message meant for another item.
        if missing := next((key for key, text in texts.items() if not text), None):
            message = f"The correlation property '{missing}' of the message in '{self._label}' has no value."
            raise EvaluationError(message, code="InvalidMessage")
        if len(texts) > 1:
            return ",".join(text.replace("\\", "\\\\").replace(",", "\\,") for text in texts.values())
        return next(iter(texts.values()), None)


def _remember(scope: Scope, values: dict[str, Any]) -> None:
    if values:
        scope.state[_CORRELATIONS] = scope.state.get(_CORRELATIONS, {}) | values


def _known(scope: Scope) -> dict[str, Any]:
    own: dict[str, Any] = scope.state.get(_CORRELATIONS, {})
    return own if scope.host is None else _known(scope.host.workflow) | own


class PayloadThrow(MessageThrow):
    def load(self, node: Node, loading: Loading) -> None:
        self.message = Message(node, loading.compiler)

    def begin(self, token: Token) -> None:
        payload = self.message.payload(token)
        correlation = self.message.correlate(token, payload)
        token.top.ask(token, SendMessage, name=self.node.message_name, correlation=correlation, payload=payload)


class PayloadCatch(MessageCatch):
    def load(self, node: Node, loading: Loading) -> None:
        self.message = Message(node, loading.compiler)

    def arm(self, token: Token) -> None:
        token.top.ask(token, AwaitMessage, name=self.node.message_name, correlation=self.message.awaited(token))

    def resume(self, token: Token, result: Any) -> bool | None:
        self.message.receive(token, result)
        return Activity.resume(self, token, result)


class ProcessStart(Start):
    """It takes the message that started the process, or applies a called process's specification."""

    def load(self, node: Node, loading: Loading) -> None:
        self.parts = node.python or PythonParts()
        self.message = Message(node, loading.compiler) if node.event and node.event.kind == "message" else None

    def begin(self, token: Token) -> bool | None:
        set_objects(token.workflow, dict.fromkeys(self.parts.objects_declared))
        if token.workflow.host is not None:
            keep_only(token, self.parts.process_inputs, "input")
            data_of(token).return_only(token.workflow, self.parts.process_outputs)
        elif self.message is not None:
            inputs = token.internal_data.get("payload", {})
            # The inputs are the message, and a performer's message is its item.
            if _parts(self.node).variable is not None:
                data_of(token).delete(token, inputs)
                self.message.receive(token, inputs.get(ITEM, inputs))
            else:
                self.message.correlate(token, inputs.get(ITEM, inputs))
        return super().begin(token)


class PayloadErrorEnd(ErrorEnd):
    def load(self, node: Node, loading: Loading) -> None:
        self.payload = loading.compiler.template(_parts(node).payload)

    def begin(self, token: Token) -> bool:
        payload = self.payload.evaluate(names_at(token))
        try:
            return super().begin(token)
        except StepFailed as failed:
            raise StepFailed(replace(failed.error, response=payload)) from None


class PayloadErrorCatch(ErrorCatch):
    def begin(self, token: Token) -> bool:
        if (variable := _parts(self.node).variable) is not None and token.caught is not None:
            error = token.caught.error
            was_drawn = token.top.program.diagram.nodes[error["element"]].behaviour is Behaviour.THROW_ERROR
            self.variables.write_named(token, {variable: error["response"] if was_drawn else error})
        return super().begin(token)
