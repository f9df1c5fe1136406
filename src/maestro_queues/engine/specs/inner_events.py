"""Signals, escalations and conditions, and events that have several definitions."""

from typing import Any

from maestro_queues.diagram.events import is_parallel, thrown_by
from maestro_queues.diagram.model import EventDefinition, Node
from maestro_queues.engine.element import Element, Loading
from maestro_queues.engine.evaluation import names_at
from maestro_queues.engine.listeners import CONDITION, THROWING, is_around, wake_first
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.specs.events import Catch
from maestro_queues.engine.specs.tasks import Arguments
from maestro_queues.engine.tokens import Reply, Token
from maestro_queues.expressions.closures import Names


def _topic(node: Node, event: EventDefinition) -> str:
    return f"signal {event.name}" if event.kind == "signal" else f"escalation {node.id} {event.ref}"


class ThrownCatch(Catch):
    """Waits for a signal or an escalation that the diagram itself throws."""

    def arm(self, token: Token) -> None:
        token.top.listeners.add(token, _topic(self.node, self.node.events[0]))

    def resume(self, token: Token, result: Any) -> bool | None:
        python = self.node.events[0].python
        if python is not None and python.variable is not None:
            self.variables.write_named(token, {python.variable: result})
        elif python is None and self.node.is_bare and not self.rows.rows and isinstance(result, dict):
            self.variables.write_named(token, result)
        return super().resume(token, result)


class ConditionCatch(Catch):
    def load(self, node: Node, loading: Loading) -> None:
        self.condition = loading.compiler.condition(node.events[0].condition or "")

    def arm(self, token: Token) -> None:
        token.top.listeners.add(token, CONDITION)

    def names(self, token: Token) -> Names:
        if self.node.python is None:
            return names_at(token)
        from maestro_queues.engine.specs.python.around import objects_around

        # Each token has its own data there, so branches tell each other things through data objects.
        return {**names_at(token), "vars": token.variables() | objects_around(token)}

    def has_happened(self, token: Token) -> bool:
        """An event that interrupts nothing happens again only once its condition has been false in between."""
        held = token.internal_data.get("held", False)
        holds = self.condition.holds(self.names(token))
        if holds != token.internal_data.get("held"):
            token.internal_data["held"] = holds
            token.touch()
        return holds and not held


class MultipleCatch(Catch):
    """Each of its events has a watcher. The first of them releases the token or, if it is parallel, the last."""

    parts: list["Part"]

    def load(self, node: Node, loading: Loading) -> None:
        self.needs_all = is_parallel(node)

    def is_passed_by(self, token: Token) -> bool:
        return any(part.event.is_passed_by(token) for part in self.parts)

    def begin(self, token: Token) -> bool | None:
        if self.node.kind == "startEvent" and self.node.scope is None:
            inputs, message = token.internal_data.pop("payload", None), token.internal_data.pop("message", None)
            brought = (part for part in self.parts if message and part.event.node.message_name == message)
            token.internal_data["seen"] = {part.name: inputs for part in brought}
        return super().begin(token)

    def arm(self, token: Token) -> None:
        for part in self.parts:
            if part.name not in token.internal_data.get("seen", ()):
                token.workflow.spawn(part, token.caught, token.carried, token)

    def rearm(self, token: Token, fired: int) -> bool:
        if self.needs_all:
            self.arm(token)
        return True

    def resume(self, token: Token, result: Any) -> bool | None:
        for part in self.parts:
            if part.name in (result or ()):
                part.event.resume(token, result[part.name])
        return True


class Part(Element):
    """Waits for one event of a multiple one."""

    watching = True

    def __init__(self, event: Catch, whole: MultipleCatch, loading: Loading, role: str) -> None:
        super().__init__(event.node, loading, role)
        self.event, self.whole = event, whole
        self.passive = not event.node.interrupting

    def has_happened(self, token: Token) -> bool:
        return self.event.has_happened(token)

    def resume(self, token: Token, result: Any) -> None:
        owner, whole = token.parent, self.whole
        seen = owner.internal_data["seen"] = owner.internal_data.get("seen", {}) | {self.name: result}
        owner.heard, token.heard = token.top.refusals.merge((owner.heard, token.heard)), None
        fired = token.internal_data["fired"] = token.internal_data.get("fired", 0) + 1
        if whole.needs_all or not (self.passive and self.event.rearm(token, fired)):
            token.discard()
        if not whole.needs_all or len(seen) == len(whole.parts):
            del owner.internal_data["seen"]
            for other in () if self.passive else owner.children:
                other.discard()
            wake_first(owner, seen, owner.heard)

    def _run_hook(self, token: Token) -> bool | None:
        if token.answer is not None:
            return super()._run_hook(token)
        token.occurrence = token.workflow.visit(self.name)
        self.event.arm(token)
        return None


class EventThrow(Activity):
    """Sends its messages, if it is a multiple event that has any, and then throws its signals and escalations."""

    messages: list[Element]

    def load(self, node: Node, loading: Loading) -> None:
        self.arguments = Arguments(node.inputs, loading.compiler)
        self.topics: list[tuple[str, bool, Any]] = []
        for event in thrown_by(node):
            payload = loading.compiler.template(event.python.payload) if event.python else self.arguments
            if event.kind == "signal":
                self.topics.append((_topic(node, event), False, payload))
            elif handler := loading.diagram.events.escalation_handler(node.id, event.code):
                self.topics.append((_topic(*handler), True, payload))

    def begin(self, token: Token) -> None:
        sent = token.internal_data.get("sent", 0)
        if sent < len(self.messages) and not token.is_held_back:
            token.internal_data["sent"] = sent + 1
            # Each message is an effect with a record of its own.
            token.occurrence = f"{token.occurrence.removesuffix(f':{sent - 1}')}:{sent}"
            self.messages[sent].begin(token)
        else:
            token.top.listeners.add(token, THROWING)

    def resume(self, token: Token, result: Any) -> bool | None:
        if token.internal_data.pop("thrown", False):
            return super().resume(token, result)
        self.begin(token)
        return None

    def throw(self, token: Token) -> None:
        listeners = token.top.listeners
        heard: dict[Token, Any] = {}
        for topic, only_around, payload in self.topics:
            hearing = [each for each in listeners.of(topic) if not only_around or is_around(each, token)]
            if hearing:
                heard |= dict.fromkeys(hearing, payload.evaluate(names_at(token)))
        listeners.remove(token)
        token.internal_data["thrown"] = True
        token.wake(Reply())
        listeners.wake(list(heard.items()), token.standing)
