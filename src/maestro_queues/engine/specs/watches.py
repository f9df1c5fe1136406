"""Tokens that wait for an event on behalf of something else."""

from typing import Any

from maestro_queues.engine.element import Element, Loading
from maestro_queues.engine.refusals import Carried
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

    def has_happened(self, token: Token) -> bool:
        return self.event.has_happened(token)

    def interrupt(self, token: Token) -> None:
        token.parent.discard()

    def interrupted_refusal(self, token: Token) -> Carried | None:
        """The worst refusal among the tokens that the event does away with."""
        carried: Carried | None = token.parent.carried_within()
        return carried

    def resume(self, token: Token, result: Any) -> None:
        scope, carried = token.workflow, token.carried
        if not self.passive:
            # A failure net reports the event, whatever the work that it cut short had come to.
            if not self.target.in_net:
                carried = self.interrupted_refusal(token)
            self.interrupt(token)
        if token.heard is not None:
            carried, token.heard = token.top.refusals.merge((carried, token.heard)), None
        scope.spawn(self.target, token.caught, carried).internal_data["payload"] = result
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

    def interrupted_refusal(self, token: Token) -> Carried | None:
        return token.workflow.carried_within()


class Arm(Watch):
    """One of the events that an event-based gateway lets race."""

    flow: str

    def interrupt(self, token: Token) -> None:
        token.top.trail.flows.add(self.flow)
        super().interrupt(token)
