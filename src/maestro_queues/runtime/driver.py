"""Gives an engine its answers one at a time, and gathers what it asks for in return."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from maestro_queues.engine.instance import Instance
from maestro_queues.engine.requests import AwaitMessage, Call, Fault, HttpCall, HumanTask, Request, StepError, Timer

DEFERRED_REQUESTS = (Call, HttpCall, Timer, AwaitMessage, HumanTask)
"""Those whose answer comes in a later transaction. The rest are served at once."""


class Answer(NamedTuple):
    request_id: str
    result: Any = None
    error: StepError | None = None


@dataclass(slots=True)
class Changes:
    opened: list[Request] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    answered: list[str] = field(default_factory=list)
    received: list[tuple[AwaitMessage, Any]] = field(default_factory=list)


class Driver:
    __slots__ = ("_changes", "answers", "engine", "has_work", "unsaved")

    def __init__(self, engine: Instance) -> None:
        self.engine = engine
        self.answers: deque[Answer] = deque()
        self.unsaved = True
        """Whether the engine's state differs from the stored one."""
        self.has_work = True
        """Whether the engine has something to do without a further answer."""
        self._changes = Changes()

    @property
    def can_advance(self) -> bool:
        return (self.has_work or bool(self.answers)) and self.engine.status == "running"

    def advance(self, now: datetime, before_answer: Callable[[Request], None]) -> None:
        """Apply answers one at a time, and stop at a request that is served at once.

        The validator's proof takes a mark to need no time, so no timer or result may overtake one.
        """
        engine = self.engine
        while self.can_advance:
            if not self.has_work:
                request_id, result, error = self.answers.popleft()
                if (request := engine.requests.get(request_id)) is None:
                    continue
                before_answer(request)
                self._answer(request_id, result, error)
                self._changes.answered.append(request_id)
                if isinstance(request, AwaitMessage) and error is None:
                    self._changes.received.append((request, result))
            self.has_work, self.unsaved = False, True
            engine.advance(now)
            if not all(isinstance(request, DEFERRED_REQUESTS) for request in self._gather()):
                return

    def serve(self, request: Request, result: Any = None, error: StepError | None = None) -> None:
        """Answer a request ahead of every answer that waits its turn."""
        self._answer(request.id, result, error)
        self.has_work = self.unsaved = True

    def reuse(self, request: Request, result: Any) -> None:
        """Serve a step with its result from an earlier delivery."""
        self.engine.complete(request.id, result, reused=True)
        self.has_work = self.unsaved = True

    def stop(self, fault: Fault) -> None:
        """End the instance where it stands. Nothing in the diagram can catch this."""
        self.engine.stop(fault)
        self._gather()

    def take_changes(self) -> Changes:
        changes, self._changes = self._changes, Changes()
        return changes

    def _answer(self, request_id: str, result: Any, error: StepError | None) -> None:
        if error is None:
            self.engine.complete(request_id, result)
        else:
            self.engine.fail(request_id, error)

    def _gather(self) -> list[Request]:
        opened, withdrawn = self.engine.take_changes()
        self._changes.opened += opened
        self._changes.withdrawn += withdrawn
        return opened
