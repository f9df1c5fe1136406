"""Background duties. Each is one bounded pass that returns a count, and is safe when two workers run it at once."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from maestro_queues.operations.archive import CannotArchive
from maestro_queues.operations.retention import archive_files, purge_expired, retention_applies
from maestro_queues.operations.sample_first import advance_sample_retries
from maestro_queues.queues.queue import list_queues
from maestro_queues.runtime.messages import expire_messages
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.files import FilesUnavailable
from maestro_queues.store.transaction import Actor
from maestro_queues.worker.outages import RobotWatch

logger = logging.getLogger(__name__)

_BACKLOG_PAUSE_SECONDS = 0.05
_SLOW_EXIT_SECONDS = 30.0


@dataclass(frozen=True, kw_only=True)
class Duty:
    name: str
    every: float
    """Seconds. A pass that did something is followed by another almost at once."""
    run: Callable[[], int]
    at_exit: bool = False
    """Whether it makes one more pass when the work is over."""
    is_slow: bool = False
    """Whether it may wait long for another system. It then has its own thread, so that it holds up nothing."""


class Duties:
    """Runs every duty once on entry, and then on a thread until the exit. A slow one is only started on entry."""

    def __init__(self, duties: Sequence[Duty]) -> None:
        self._due = {duty: 0.0 for duty in duties if not duty.is_slow}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name="maestro-duties", daemon=True)
        self._slow = [
            threading.Thread(target=self._repeat_slow, args=[duty], name="maestro-slow-duty", daemon=True)
            for duty in duties
            if duty.is_slow
        ]

    def __enter__(self) -> Self:
        self._run_due()
        for thread in (self._thread, *self._slow):
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join(2)
        # Where only short drains run, this is the time that such a duty has.
        for thread in self._slow:
            thread.join(_SLOW_EXIT_SECONDS)
        for duty in self._due:
            if duty.at_exit:
                attempt(duty)

    def _repeat(self) -> None:
        while not self._stopped.wait(max(0, min(self._due.values()) - time.monotonic())):
            self._run_due()

    def _repeat_slow(self, duty: Duty) -> None:
        while not self._stopped.wait(_BACKLOG_PAUSE_SECONDS if attempt(duty) else duty.every):
            pass

    def _run_due(self) -> None:
        for duty, due in self._due.items():
            if due <= time.monotonic() and not self._stopped.is_set():
                done = attempt(duty)
                self._due[duty] = time.monotonic() + (_BACKLOG_PAUSE_SECONDS if done else duty.every)


def attempt(duty: Duty) -> int:
    try:
        return duty.run()
    except DatabaseUnavailable as error:
        logger.debug("The duty '%s' waits for the database: %s", duty.name, error)
    except FilesUnavailable as error:
        logger.error("%s", error)
    except Exception:
        logger.exception("The duty '%s' failed, and will be tried again.", duty.name)
    return 0


def housekeeping(workspace: Workspace, actor: Actor) -> list[Duty]:
    """What must go on whether or not anything runs diagrams."""
    database, stall_limit = workspace.database, workspace.project.settings.lease / 2

    def expire() -> int:
        with database.write(actor, stall_limit=stall_limit) as tx:
            return expire_messages(tx)

    def follow_samples() -> int:
        return advance_sample_retries(database, stall_limit=stall_limit)

    def purge(*, with_files: bool = False) -> int:
        with database.read() as tx:
            retained = [queue for queue in list_queues(tx) if retention_applies(workspace.project, queue)]
        more = 0
        for queue in retained:
            try:
                if with_files and not archive_files(workspace.attachments, workspace.project, queue):
                    continue
                with database.write(actor, stall_limit=stall_limit) as tx:
                    more += purge_expired(tx, workspace.project, queue).more
            except CannotArchive as error:
                logger.error("%s", error)
        return more

    duties = [
        Duty(name="expire messages", every=60, run=expire),
        Duty(name="follow sample-first retries", every=0.5, run=follow_samples),
        Duty(name="apply retention", every=300, run=purge),
        Duty(name="delete unused attachments", every=60, run=workspace.attachments.sweep),
    ]
    if any(queue.archive for queue in workspace.project.settings.queues.values()):
        duties.append(Duty(name="archive files", every=300, run=partial(purge, with_files=True), is_slow=True))
    return duties


def server_duties(workspace: Workspace, actor: Actor) -> list[Duty]:
    """For a process that outside robots can reach. On a thread of their own, since a late pass reads as an outage."""
    robots = RobotWatch(workspace.database, actor, workspace.project.settings.lease / 2)
    return [Duty(name="abandon silent items", every=1, run=robots.abandon_silent_items)]
