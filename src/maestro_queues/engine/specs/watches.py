"""Tokens that wait for a timer or a message on behalf of something else."""

from typing import Any

from maestro_queues.engine.specs.base import Element, Loading
from maestro_queues.engine.specs.events import Catch
from maestro_queues.engine.tokens import Token


class Watch(Element):
    """When its event comes, a token starts at `target` with the payload. Watchers are no part of the path."""

    watching = True

    def __init__(self, event: Catch, target: Element, loading: Loading, role: str = "#watch") -> None:
        super().__init__(event.node, loading, role)
        self.event = event
        self.target = target
        self.passive = not event.node.interrupting

    def interrupt(self, token: Token) -> None:
        token.parent.discard()

    def resume(self, token: Token, result: Any) -> None:
        scope = token.workflow
        if not self.passive:
            self.interrupt(token)
        scope.spawn(self.target, token.caught).internal_data["payload"] = result
        if self.passive:
            fired = token.internal_data["fired"] = token.internal_data.get("fired", 0) + 1
            token.occurrence = scope.visit(self.name)
            if not self.event.rearm(token, fired):
                token.discard()

    def _run_hook(self, token: Token) -> bool | None:
        if token.answer is not None:
            return super()._run_hook(token)
        token.occurrence = token.workflow.visit(self.name)
        self.event.arm(token)
        return None


class ScopeWatch(Watch):
    """Starts an event subprocess."""

    def interrupt(self, token: Token) -> None:
        token.workflow.interrupt()


class Arm(Watch):
    """One of the events that an event-based gateway lets race."""

    flow: str

    def interrupt(self, token: Token) -> None:
        token.top.flows.add(self.flow)
        super().interrupt(token)
