"""The sessions of a lane whose handlers use resources. Used only by the worker's own thread.

A lane takes work only for sessions that are open, and a step is stored as started only when its session is free. So
a login that fails touches no item, and no step waits for a session while its time-out runs.
"""

import logging
import time
from collections.abc import Callable, Collection
from functools import partial
from itertools import count
from typing import Any

from maestro_queues.handlers.outcomes import StepFailure
from maestro_queues.handlers.resources import Resource, Slot
from maestro_queues.project.secrets import replace_secrets
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.login_attempts import Account
from maestro_queues.runtime.progress import Step
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.session_faults import SessionFault
from maestro_queues.worker.bindings import Bindings
from maestro_queues.worker.execution import Execution, Finished
from maestro_queues.worker.logins import Logins, SlotId
from maestro_queues.worker.session import Need, Session
from maestro_queues.worker.threads import AsyncLoop

logger = logging.getLogger(__name__)


def needs_of(deployment: Deployment) -> list[Need]:
    """In the order in which the resources are declared."""
    handlers = filter(None, map(deployment.handler_of, deployment.program.diagram.nodes))
    used = {(name, each.isolated) for each in handlers for name in deployment.resources_of(each)}
    declared = deployment.handlers.resources.values()
    return [Need(each, isolated) for isolated in (False, True) for each in declared if (each.name, isolated) in used]


class Sessions:
    def __init__(
        self,
        deployment: Deployment,
        logins: Logins,
        bindings: Bindings,
        loop: AsyncLoop,
        deliver: Callable[[Any], None],
        first_slot: int,
    ) -> None:
        self._name, self._needs = deployment.name, needs_of(deployment)
        self._bindings, self._redactor = bindings.of(deployment), bindings.redactor or None
        self._loop, self._deliver, self._first_slot = loop, deliver, first_slot
        credentials = bindings.secrets_of(deployment)
        self._turns = logins
        self.secret_sources = _secret_sources(deployment)
        account = partial(Account, project=deployment.project.name, secrets=self.secret_sources)
        self._logins = {each.name: logins.of(each, account(resource=each.name), credentials) for each, _ in self._needs}
        self._idle_seconds = min(need.resource.idle for need in self._needs).total_seconds()
        self._open: list[Session] = []
        self._opening: Session | None = None
        self._closing: list[Session] = []
        self._waiting: set[str] = set()
        """Instances with a step that was kept from starting."""

    @property
    def usable(self) -> int:
        """One whose instance has gone while its step runs on is about to be closed."""
        return sum(each.holder is not None or each.step is None for each in self._open)

    @property
    def is_lost(self) -> bool:
        """Whether there is no session, and none will be opened."""
        return not self._open and any(login.gave_up for login in self._logins.values())

    @property
    def fault(self) -> SessionFault | None:
        login = max(self._logins.values(), key=lambda each: (each.gave_up, each.failures))
        if not login.failures:
            return None
        return SessionFault(
            resource=login.name,
            reason=login.reason,
            attempts=login.failures,
            gave_up=login.gave_up,
            sessions=len(self._open),
        )

    # Steps.

    def gate(self, run: Run) -> Callable[[Step], bool]:
        """Says which of an instance's steps may start in this commit. Those that use its session go one at a time."""
        taken = False
        self._waiting.discard(run.id)

        def may_start(step: Step) -> bool:
            nonlocal taken
            if not _uses_session(run, step):
                return True
            if taken or (session := self._free_for(run.id)) is None:
                self._waiting.add(run.id)
                return False
            session.holder, taken = run.id, True
            return True

        return may_start

    def release(self, instance_id: str) -> None:
        self._waiting.discard(instance_id)
        if (session := self._held_by(instance_id)) is not None:
            session.holder, session.used_at = None, time.monotonic()

    def start(self, execution: Execution) -> bool:
        """False if the step uses no session."""
        if not _uses_session(execution.run, execution.step):
            return False
        session = execution.session = self._held_by(execution.run.id)
        assert session is not None and session.step is None
        session.step = execution
        session.submit(execution)
        return True

    def finished(self, finished: Finished) -> None:
        if (session := finished.execution.session) in self._open:
            session.step = None
            if finished.is_technical_failure:
                self._discard(session)

    def cancelled(self, execution: Execution) -> None:
        if (session := execution.session) in self._open:
            self._discard(session, hung=True)

    # Opening and closing.

    def tend(self, held: Collection[str], *, stopping: bool) -> set[str]:
        """Catch up with what has happened. Returns those of the `held` instances that need wait no longer."""
        if self._opening is not None and (outcome := self._opening.outcome()):
            self._opened(self._opening, None if outcome is True else outcome)
        now = time.monotonic()
        for session in list(self._open):
            if session.holder is not None and session.holder not in held:
                self.release(session.holder)
            is_idle = session.holder is None and now - session.used_at > self._idle_seconds
            if session.step is None and (session.has_died or (is_idle and len(self._open) > len(held))):
                self._discard(session)
        self._waiting.intersection_update(held)
        woken = {each for each in self._waiting if stopping or self.is_lost or self._free_for(each)}
        self._waiting -= woken
        return woken

    @property
    def is_opening(self) -> bool:
        return self._opening is not None

    def may_open(self, slots: int) -> bool:
        return len(self._open) < slots and all(login.may_try for login in self._logins.values())

    @property
    def is_awaited(self) -> bool:
        """Whether an instance that has begun lacks a session."""
        return any(self._free_for(each) is None and self._held_by(each) is None for each in self._waiting)

    def open_one(self, worker_id: str) -> bool:
        """False if it is not this worker's turn to log in."""
        taken = {each.number for each in self._open}
        number = next(each for each in count(self._first_slot) if each not in taken)
        if not self._turns.begin(self._logins.values(), worker_id):
            return False
        self._closing = [each for each in self._closing if not each.is_closed]
        previous = next((each for each in reversed(self._closing) if each.number == number), None)
        slot = Slot(number=number, bindings=self._bindings)
        self._opening = Session(self._name, slot, self._needs, self._loop, self._redactor, self._deliver, previous)
        return True

    def start_over(self) -> None:
        for login in self._logins.values():
            login.start_over()

    def close(self) -> None:
        """Begins to close every session. See `wait_until_closed`."""
        for session in filter(None, [*self._open, self._opening]):
            self._discard(session, hung=session.step is not None)

    def wait_until_closed(self) -> bool:
        """False if one is still at it, after the time that it is given."""
        for session in self._closing:
            session.wait_until_closed()
        return all(session.is_closed for session in self._closing)

    def _opened(self, session: Session, failure: tuple[Resource, StepFailure] | None) -> None:
        self._opening, slot = None, SlotId(self._name, session.number)
        for login in self._logins.values():
            login.is_busy, login.unstored = False, "opening"
        if failure is None:
            for login in self._logins.values():
                login.succeeded(slot)
            session.used_at = time.monotonic()
            self._open.append(session)
            return
        resource, error = failure
        self._logins[resource.name].failed(slot, error)
        self._discard(session, hung=session.outcome() is not failure)
        assert self.fault is not None
        logger.warning("%s", f"{self._name}: {self.fault.sentence}\n{error.detail}".rstrip())

    def _discard(self, session: Session, *, hung: bool = False) -> None:
        if session in self._open:
            self._open.remove(session)
        session.close(hung=hung)
        self._closing.append(session)

    def _held_by(self, instance_id: str | None) -> Session | None:
        return next((each for each in self._open if each.holder == instance_id), None)

    def _free_for(self, instance_id: str) -> Session | None:
        """Its own, or else the first that nobody has, so that the last ones fall idle when there is little work."""
        own = self._held_by(instance_id)
        candidates = [own] if own else (each for each in self._open if each.holder is None)
        return next((each for each in candidates if each.step is None), None)


def _uses_session(run: Run, step: Step) -> bool:
    handler = run.deployment.handler_of(step.element)
    return handler is not None and bool(run.deployment.resources_of(handler))


def _secret_sources(deployment: Deployment) -> str:
    sources: set[str] = set()
    replace_secrets(deployment.written_bindings, lambda secret: sources.add(secret.model_dump_json(exclude_none=True)))
    return " ".join(sorted(sources))
