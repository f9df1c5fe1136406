"""One slot's resources, and the thread that opens, uses and closes them."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NamedTuple

from maestro_queues.handlers.isolation import Child
from maestro_queues.handlers.opening import OpenResources
from maestro_queues.handlers.outcomes import StepFailure, TechnicalError
from maestro_queues.handlers.resources import Resource, Slot
from maestro_queues.project.redaction import Redactor
from maestro_queues.worker.threads import AsyncLoop

_CLOSING_SECONDS = 10.0
_HUNG_SECONDS = 2.0


class Need(NamedTuple):
    resource: Resource
    isolated: bool
    """Whether it is opened in the slot's child process."""


class Session:
    """It starts to open at once, and tells the worker to poll when it has an outcome."""

    def __init__(
        self,
        name: str,
        slot: Slot,
        needs: Sequence[Need],
        loop: AsyncLoop,
        redactor: Redactor | None,
        deliver: Callable[[Any], None],
        previous: "Session | None",
    ) -> None:
        self.number = slot.number
        self.here = OpenResources(slot, lambda coroutine: loop.submit(coroutine).result(), redactor)
        self.child: Child | None = None
        # The worker's thread alone uses these three.
        self.holder: str | None = None
        """The instance whose steps it serves."""
        self.step: object | None = None
        self.used_at = time.monotonic()
        self._slot, self._needs, self._redactor, self._deliver = slot, needs, redactor, deliver
        self._previous = previous
        self._outcome: tuple[Resource, StepFailure] | bool = False
        self._opening: tuple[Resource, float] | None = None
        self._jobs: SimpleQueue[Callable[[], Any] | None] = SimpleQueue()
        self._closed_by: float | None = None
        self._thread = threading.Thread(target=self._serve, name=f"{name}-slot-{slot.number}", daemon=True)
        self._thread.start()

    def outcome(self) -> tuple[Resource, StepFailure] | bool:
        """True once it is open, False until then, or else the resource that did not open and why."""
        if self._outcome is False and (opening := self._opening) is not None:
            resource, began = opening
            if time.monotonic() - began > (limit := resource.timeout.total_seconds()):
                return resource, TechnicalError(f"Opening it took longer than {limit:g}s.")
        return self._outcome

    @property
    def has_died(self) -> bool:
        return self.child is not None and self.child.has_ended

    @property
    def is_closed(self) -> bool:
        return not self._thread.is_alive()

    def submit(self, job: Callable[[], Any]) -> None:
        self._jobs.put(job)

    def close(self, *, hung: bool = False) -> None:
        """On its own thread, and so only after whatever that is running has returned."""
        self._closed_by = time.monotonic() + (_HUNG_SECONDS if hung else _CLOSING_SECONDS)
        self._jobs.put(None)

    def wait_until_closed(self) -> None:
        """For a while. A child process that is still there afterwards is killed."""
        assert self._closed_by is not None
        self._thread.join(max(0, self._closed_by - time.monotonic()))
        if self.child is not None:
            self.child.kill()

    def _serve(self) -> None:
        if self._previous is not None:
            # Many systems allow an account only one session.
            self._previous.wait_until_closed()
            self._previous = None
        self._outcome = self._open()
        self._deliver("poll")
        while (job := self._jobs.get()) is not None:
            self._deliver(job())
        self.here.close()
        if self.child is not None:
            with suppress(StepFailure):
                self.child.close_resources()
            self.child.end()

    def _open(self) -> tuple[Resource, StepFailure] | bool:
        for resource, isolated in self._needs:
            if self._closed_by is not None:
                return False
            self._opening = (resource, time.monotonic())
            try:
                if isolated:
                    self.child = self.child or Child(self._redactor)
                    self.child.open(resource, self._slot, self._redactor)
                else:
                    self.here.open(resource)
            except StepFailure as error:
                return resource, error
            except OSError as error:
                return resource, TechnicalError(f"Its process cannot be started: {error}")
        return True
