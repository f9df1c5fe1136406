"""The tokens that wait for something inside the instance: a signal, an escalation or a condition.

A throw is heard only once every other token has gone as far as it can, so it cannot overtake a catch that is on its way
to wait. A condition is looked at after every step. Whatever hears an event takes its step before any other token.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from maestro_queues.engine.refusals import Carried
from maestro_queues.engine.requests import Mark
from maestro_queues.engine.tokens import Reply, Token

if TYPE_CHECKING:
    from maestro_queues.engine.workflow import MaestroWorkflow

CONDITION = "condition"
THROWING = "throwing"


class Listeners:
    def __init__(self) -> None:
        self._waiting: dict[str, dict[int, Token]] = {}

    def add(self, token: Token, topic: str) -> None:
        token.internal_data["waits_for"] = topic
        self._waiting.setdefault(topic, {})[token.id] = token

    def remove(self, token: Token) -> None:
        if (topic := token.internal_data.pop("waits_for", None)) is not None:
            del self._waiting[topic][token.id]

    def of(self, topic: str) -> list[Token]:
        return list(self._waiting.get(topic, {}).values())

    def first(self, topic: str) -> Token | None:
        return next(iter(self._waiting.get(topic, {}).values()), None)

    @property
    def could_go_on(self) -> bool:
        """Whether an event that interrupts nothing might yet release a token, by a throw or by setting a variable."""
        return any(not token.task_spec.passive for tokens in self._waiting.values() for token in tokens.values())

    def wake(self, heard: list[tuple[Token, Any]], carried: Carried | None = None) -> None:
        """Those that interrupt nothing go first, so that an interruption does not keep them from hearing."""
        for token, payload in sorted(heard, key=lambda each: (each[0].task_spec.passive, -each[0].id)):
            self.remove(token)
            wake_first(token, payload, carried)


def wake_first(token: Token, payload: Any, carried: Carried | None) -> None:
    """The listener takes up the thrower's refusal: what it waited for may have been skipped."""
    refusals = token.top.refusals
    if token.task_spec.watching:
        token.heard = refusals.merge((token.heard, carried))
    elif carried is not None:
        token.carried = refusals.merge((token.carried, carried))
    token.wake(Reply(payload))
    token.top.ready.rotate()


def is_around(listener: Token, thrower: Token) -> bool:
    """Whether a watcher belongs to one of the very subprocesses that the thrower is in."""
    watched = listener
    while watched is not watched.workflow.task_tree and watched.task_spec.watching:
        watched = watched.parent
    return any(each is watched for each in _holders(thrower))


def _holders(start: Token) -> Iterator[Token]:
    token: Token | None = start
    while token is not None:
        yield from (token, token.parent, token.workflow.task_tree)
        token = token.workflow.host


def is_marking(workflow: MaestroWorkflow) -> bool:
    """A mark takes no time, so no throw may overtake one."""
    asking = (*workflow.askers.values(), *(token for token, _ in workflow.answers))
    return any(isinstance(token.request, Mark) for token in asking)
