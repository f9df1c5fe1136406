"""Events, and the tasks that send or wait for a message."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from maestro_queues.diagram.model import Node, qualified
from maestro_queues.diagram.timers import Schedule, parse_timer
from maestro_queues.engine.element import Element, Loading
from maestro_queues.engine.evaluation import Compiler, names_at
from maestro_queues.engine.failures import StepFailed
from maestro_queues.engine.requests import AwaitMessage, SendMessage, StepError, Timer
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.specs.tasks import Arguments
from maestro_queues.engine.tokens import Token
from maestro_queues.expressions.closures import Names
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.values import to_text
from maestro_queues.times import BadTime, iso, parse_instant

_ENVELOPE = ("Reference", "TimeToLive")


class Start(Element):
    """A message or timer on it has already happened, so it never waits."""

    def begin(self, token: Token) -> bool | None:
        self.variables.adopt_stored_outcome(token)
        return self.resume(token, token.internal_data.pop("payload", None))


class Catch(Activity):
    """Waits for an event, unless a watcher has already brought it."""

    def begin(self, token: Token) -> bool | None:
        if "payload" in token.internal_data:
            return self.resume(token, token.internal_data.pop("payload"))
        self.arm(token)
        return None

    def arm(self, token: Token) -> None:
        raise NotImplementedError

    def rearm(self, token: Token, fired: int) -> bool:
        """Wait again after a non-interrupting event. False when it will not come again."""
        self.arm(token)
        return True


class TimerCatch(Catch):
    def load(self, node: Node, loading: Loading) -> None:
        self.kind = node.events[0].timer_kind
        self.text = loading.compiler.template(node.events[0].timer_text)

    def is_passed_by(self, token: Token) -> bool:
        # One wait may be the pause before a gateway tries again. In a cycle of skipped steps it waits for nothing.
        refusal = token.refusal
        return refusal is not None and refusal.is_going_round and "payload" not in token.internal_data

    def arm(self, token: Token) -> None:
        text = to_text(self.text.evaluate(names_at(token)))
        due = self._schedule(token, text).first_due(token.top.now)
        if self.kind == "cycle":
            token.internal_data["cycle"] = [text, iso(due)]
        token.top.ask(token, Timer, due=due)

    def rearm(self, token: Token, fired: int) -> bool:
        if self.kind != "cycle":
            return False
        text, last = token.internal_data["cycle"]
        schedule, now = self._schedule(token, text), token.top.now
        if schedule.interval is None or fired == schedule.repeats:
            return False
        due = schedule.beat_after(parse_instant(last, token.top.zone))
        if schedule.repeats is None and due <= now:
            # After an outage an endless cycle fires once, and not once for every beat that it missed.
            due = replace(schedule, at=due).first_due(now + timedelta.resolution)
        token.internal_data["cycle"] = [text, iso(due)]
        token.top.ask(token, Timer, due=due)
        return True

    def _schedule(self, token: Token, text: str) -> Schedule:
        try:
            return parse_timer(self.kind, text, token.top.zone)
        except BadTime as error:
            raise EvaluationError(f"In the timer '{self.node.label}': {error}", code="InvalidTimer") from error


class _Address:
    """A message's name, and the reference that pairs its sender with its receiver."""

    def __init__(self, node: Node, compiler: Compiler) -> None:
        self._label = node.label
        self._name = compiler.template(node.message_name)
        self._reference = compiler.template(node.argument("Reference"))

    def evaluate(self, names: Names, otherwise: Any = None) -> dict[str, Any]:
        name = to_text(self._name.evaluate(names))
        correlation = to_text(self._reference.evaluate(names)) or to_text(otherwise)
        # Without its reference, a wait would take a message meant for another item.
        if not name or not (correlation or self._reference.is_literal):
            missing = "Reference" if name else "name"
            raise EvaluationError(f"The message's {missing} in '{self._label}' has no value.", code="InvalidMessage")
        return {"name": name, "correlation": correlation or None}


class MessageCatch(Catch):
    def load(self, node: Node, loading: Loading) -> None:
        self.address = _Address(node, loading.compiler)

    def is_passed_by(self, token: Token) -> bool:
        # The step that would have asked for the message may have been skipped. One that has come is taken.
        return "payload" not in token.internal_data

    def arm(self, token: Token) -> None:
        token.top.ask(token, AwaitMessage, **self.address.evaluate(names_at(token)))

    def resume(self, token: Token, result: Any) -> bool | None:
        if self.node.is_bare and not self.rows.rows and isinstance(result, dict):
            self.variables.write_named(token, result)
        return super().resume(token, result)


class MessageThrow(Activity):
    has_effect = True

    def load(self, node: Node, loading: Loading) -> None:
        self.address = _Address(node, loading.compiler)
        self.arguments = Arguments(node.inputs, loading.compiler)

    def begin(self, token: Token) -> None:
        names = names_at(token)
        body = self.arguments.evaluate(names)
        payload = body.get("SpecificContent", {key: value for key, value in body.items() if key not in _ENVELOPE})
        token.top.ask(token, SendMessage, payload=payload, **self.address.evaluate(names, body.get("Reference")))


class ErrorCatch(Element):
    def load(self, node: Node, loading: Loading) -> None:
        # The designer passes the error to an event subprocess as that subprocess's input.
        declared = loading.variables.declared.values() if node.kind == "startEvent" else ()
        inputs = (each for each in declared if each.scope and each.direction == "input")
        self.receivers = [each.id for each in inputs if qualified(node.call, each.scope or "") == node.scope]

    def begin(self, token: Token) -> bool:
        error = token.caught and token.caught.error
        for variable in self.receivers:
            token.workflow.assign(variable, error)
        self.rows.apply(token, error, Error=error)
        return True


class ErrorEnd(Element):
    def begin(self, token: Token) -> bool:
        self.resume(token, None)
        event = self.node.events[0]
        # On an error path it passes that error on, so a technical failure stays one that the queue retries.
        cause = token.caught.first_error if token.caught else {}
        raise StepFailed(
            StepError(
                code=event.code or cause.get("code", "Error"),
                message=self.node.name or event.name or event.code or cause.get("message") or self.node.id,
                detail="\n".join(filter(None, (cause.get("message"), cause.get("detail")))),
                business=cause.get("category") != "System",
                repeatable=token.caught is None or token.caught.repeatable,
            )
        )


class Terminate(Element):
    def begin(self, token: Token) -> bool | None:
        self.resume(token, None)
        survivor: Token | None = token
        while survivor is not None:
            scope = survivor.workflow
            for other in scope.task_tree.children:
                if other is not survivor:
                    token.carried = token.top.refusals.merge((token.carried, other.carried_within()))
                    other.discard()
            # An event subprocess acts for the scope that it is drawn in.
            survivor = scope.host if scope.host and scope.host.task_spec.beside_the_flow else None
        return True


class LinkThrow(Element):
    target: Element

    def leave(self, token: Token) -> None:
        token.workflow.spawn(self.target, token.caught, token.carried)
