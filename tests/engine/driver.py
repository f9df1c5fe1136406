"""What a scenario may do with a running diagram, and the host that does it in memory.

A scenario is a function of `start(diagram, handlers={...}, inputs={...})`, which returns a `Run` once nothing is left
but timers, messages and people. A handler takes a step with `.vars`, `.inputs` and `.iterator`, and may raise
`Failure`. A step with no handler returns nothing. Any host that provides this can run every scenario.
"""

import copy
import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import Any, Protocol

from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.engine import (
    AwaitMessage,
    Call,
    HumanTask,
    Instance,
    Mark,
    StepError,
    Timer,
    load_program,
)
from maestro_queues.engine.saved import read_snapshot

NOW = datetime(2026, 7, 10, 12, tzinfo=UTC)
WAITS = (Timer, AwaitMessage, HumanTask)


class Failure(Exception):
    """A technical error with a code."""

    def __init__(self, code, message="It broke"):
        super().__init__(message)
        self.code = code


class Run(Protocol):
    status: str
    """`waiting`, `completed` or `faulted`."""
    path: list[str]
    variables: dict[str, Any]
    error: str | None
    """The fault's message."""
    waiting: list[str]
    """The elements that wait for a timer, a message or a person, sorted."""

    def skip(self, seconds):
        """Move the clock in one jump, and fire what is due."""

    def send(self, name, payload=None, correlation=None):
        """Send a message. Scenarios never depend on whether one that nobody waits for is kept."""

    def decide(self, element, **answers):
        """Complete the oldest open human task of this element."""


def program_of(diagram):
    return load_program(parse_diagram(diagram, "test.bpmn"))


_JOURNALED_STEPS = 40


class MemoryRun:
    """With `reload`, the instance goes through JSON and onto a freshly loaded program before and after each advance.

    Without, it keeps a journal at the same points, which must add up to its snapshot.
    """

    def __init__(self, diagram, handlers=None, inputs=None, *, reload=False, **settings):
        self.diagram, self.handlers, self.reload, self.settings = diagram, handlers or {}, reload, settings
        self.now = NOW
        self.served = []
        self.instance = Instance.start(program_of(diagram), inputs=inputs, **settings)
        self._journal, self._entries = self.instance.journal(), []
        self._settle()

    @property
    def status(self):
        return "waiting" if self.instance.status == "running" else self.instance.status

    @property
    def path(self):
        return self.instance.path

    @property
    def variables(self):
        return self.instance.variables

    @property
    def error(self):
        return self.instance.fault and self.instance.fault.error.message

    @property
    def waiting(self):
        return sorted(request.element for request in self.instance.requests.values())

    @property
    def marks(self):
        return self.requested(Mark)

    def requested(self, kind):
        return [request for request in self.served if isinstance(request, kind)]

    def open(self, kind):
        return [request for request in self.instance.requests.values() if isinstance(request, kind)]

    def skip(self, seconds):
        self.now += timedelta(seconds=seconds)
        self._settle()

    def send(self, name, payload=None, correlation=None):
        for request in self.open(AwaitMessage):
            if (request.name, request.correlation) == (name, correlation):
                self.instance.complete(request.id, payload)
                break
        self._settle()

    def decide(self, element, **answers):
        task = next(request for request in self.open(HumanTask) if request.element == element)
        self.instance.complete(task.id, answers)
        self._settle()

    def _settle(self):
        while True:
            self._reload()
            self.instance.advance(self.now)
            self._reload()
            work = (request for request in self.instance.requests.values() if not isinstance(request, WAITS))
            if (request := next(work, None)) is not None:
                self._serve(request)
            elif due := [timer for timer in self.open(Timer) if timer.due <= self.now]:
                self.instance.complete(min(due, key=lambda timer: timer.due).id)
            else:
                return

    def _serve(self, request):
        self.served.append(request)
        step = SimpleNamespace(vars=copy.deepcopy(self.instance.variables_for(request.id)), request=request)
        if isinstance(request, Call):
            step.inputs, step.iterator = copy.deepcopy((request.inputs, request.iterator))
        try:
            self.instance.complete(request.id, self.handlers.get(request.element, lambda step: None)(step))
        except Failure as failure:
            self.instance.fail(request.id, StepError(code=failure.code, message=str(failure)))

    def _reload(self):
        if self.reload:
            before = self.instance
            saved = json.dumps(before.snapshot(), allow_nan=False)
            self.instance = Instance.restore(program_of(self.diagram), json.loads(saved), **self.settings)
            assert self.instance.snapshot() == json.loads(saved)
            assert list(self.instance.requests.items()) == list(before.requests.items())
        elif len(self.served) < _JOURNALED_STEPS:
            entry = self._journal.next_entry()
            self._entries = [*self._entries[: entry.number], entry.text]
            assert read_snapshot("\n".join(self._entries)) == json.loads(json.dumps(self.instance.snapshot()))


def failing(code, times=None, then=None, message="It broke"):
    """A handler that raises, always or only at first. It counts its calls."""

    def handler(step):
        handler.calls += 1
        if times is None or handler.calls <= times:
            raise Failure(code, message)
        return then

    handler.calls = 0
    return handler


def returning(result):
    return lambda step: result
