"""Keep several worker processes running, as if they were one worker.

Each is an ordinary worker, with a lease of its own, so the database keeps them apart and recovers a dead one's
instances. The supervisor opens no database and imports no handlers. It hears these messages (see `link.py`):

    options          asks what to work on
    ready, count     has checked everything and claimed nothing. The reply lets it work
    tally, tally     what it has done so far: after its first commit, and each that marks an item
    refused, text    cannot start or go on, for a reason that the user must mend
    done, outcome    has stopped in good order
"""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from queue import Empty, SimpleQueue
from typing import IO, Any, Self

from maestro_queues.errors import MaestroError
from maestro_queues.worker.link import messages, send
from maestro_queues.worker.tally import Tally

logger = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30.0
_HEALTHY_SECONDS = 60.0
"""A process that has lived this long starts the count of deaths again."""
_MOST_DEATHS_IN_A_DRAIN = 10
# Windows handles a signal only between waits.
_LONGEST_WAIT_SECONDS = 0.5


@dataclass(frozen=True, kw_only=True, slots=True)
class WorkOutcome:
    drained: bool
    given_up: list[str]
    left: list[str]
    """What a drain has left in the queues, in sentences."""


@dataclass(kw_only=True, eq=False)
class _Child:
    index: int
    process: subprocess.Popen[bytes]
    deaths: int
    """In a row, of those that it replaces."""
    started_at: float = field(default_factory=time.monotonic)
    is_ready: bool = False
    is_working: bool = False
    tally: Tally = field(default_factory=Tally)
    refusal: str | None = None
    outcome: WorkOutcome | None = None

    def tell(self, kind: str, value: Any) -> None:
        assert self.process.stdin is not None
        send(self.process.stdin, kind, value)

    @property
    def ending(self) -> str:
        code = self.process.returncode
        how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        return f"Process {self.index + 1} (worker-{self.process.pid}) {how}"


class Supervisor:
    """Leaving its block kills whatever process is left."""

    def __init__(self, command: Sequence[str], options: object, count: int, *, drain: bool) -> None:
        """`command` starts a process that makes a `SupervisorLink`. It is given the index as one more argument."""
        self.tally = Tally()
        self.ready_items: int | None = None
        self.left: list[str] = []
        self.problems: list[str] = []
        self._command, self._options, self._count, self._drain = command, options, count, drain
        self._inbox: SimpleQueue[tuple[_Child | None, tuple[Any, ...]]] = SimpleQueue()
        self._children: list[_Child] = []
        self._restarts: dict[int, tuple[float, int]] = {}
        """By index: when, and after how many deaths."""
        self._has_begun = self._has_worked = self._stopping = False
        self._refusal: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        for child in self._children:
            child.process.wait()

    def start(self) -> None:
        """Returns once every process is ready. If one cannot start it raises, and no item has been claimed."""
        for index in range(self._count):
            self._spawn(index, deaths=0)
        while not all(child.is_ready for child in self._children):
            self._receive()

    def run(self) -> Tally:
        """Until stopped or, in a drain, until every process has found nothing to do."""
        self._has_begun = True
        for child in self._children:
            self._let_work(child)
        while self._children or self._restarts:
            self._receive()
            for index, (due, deaths) in list(self._restarts.items()):
                if due <= time.monotonic():
                    del self._restarts[index]
                    self._spawn(index, deaths)
        if self._refusal is not None:
            raise MaestroError(self._refusal)
        return self.tally

    def stop(self, grace: timedelta | None = None) -> None:
        """As `Worker.stop`. Safe in a signal handler."""
        self._inbox.put((None, ("stop", grace)))

    def kill(self) -> None:
        """Safe from any thread."""
        for child in list(self._children):
            child.process.kill()

    def _spawn(self, index: int, deaths: int) -> None:
        pipe = subprocess.PIPE
        # On a terminal, what they write must go round the progress bar.
        log = pipe if sys.stderr.isatty() else None
        process = subprocess.Popen([*self._command, str(index)], stdin=pipe, stdout=pipe, stderr=log)
        self._children.append(child := _Child(index=index, process=process, deaths=deaths))
        threading.Thread(target=self._follow, args=[child], name="maestro-supervisor", daemon=True).start()

    def _follow(self, child: _Child) -> None:
        def hear(pipe: IO[bytes]) -> None:
            with pipe:
                for message in messages(pipe):
                    self._inbox.put((child, message))

        pipes = ((hear, child.process.stdout), (_copy_log, child.process.stderr))
        readers = [threading.Thread(target=read, args=[pipe], daemon=True) for read, pipe in pipes if pipe]
        for reader in readers:
            reader.start()
        child.process.wait()
        for reader in readers:
            # Not for ever: a program that a handler started may have the pipe open.
            reader.join(1)
        self._inbox.put((child, ("ended",)))

    def _receive(self) -> None:
        waits = [due - time.monotonic() for due, _ in self._restarts.values()]
        try:
            child, message = self._inbox.get(timeout=max(0, min([_LONGEST_WAIT_SECONDS, *waits])))
        except Empty:
            return
        if child is None:
            self._pass_stop(message[1])
        elif child in self._children:
            self._hear(child, message)

    def _hear(self, child: _Child, message: tuple[Any, ...]) -> None:
        match message:
            case ["tally", tally]:
                self.tally.add(tally, less=child.tally)
                child.tally, self._has_worked = tally, True
            case ["options"]:
                child.tell("reply", (sys.path, self._options))
            case ["ready", count]:
                child.is_ready, self.ready_items = True, count
                if self._has_begun and not self._stopping:
                    self._let_work(child)
            case ["refused", text]:
                child.refusal = text
            case ["done", outcome]:
                child.outcome = outcome
            case ["ended"]:
                self._ended(child)

    def _let_work(self, child: _Child) -> None:
        child.is_working = True
        child.tell("reply", True)

    def _pass_stop(self, grace: timedelta | None) -> None:
        self._stopping = True
        self._restarts.clear()
        for child in self._children:
            if child.is_working:
                child.tell("stop", grace)
            else:
                child.process.kill()

    def _ended(self, child: _Child) -> None:
        self._children.remove(child)
        assert child.process.stdin is not None
        with suppress(OSError):
            child.process.stdin.close()
        if not self._has_begun:
            raise MaestroError(child.refusal or f"{child.ending} before it was ready.")
        if (outcome := child.outcome) is not None and (outcome.drained or self._stopping):
            self.left = outcome.left
            self._note(*outcome.given_up)
        elif self._stopping:
            if child.is_working:
                self._note(child.refusal or f"{child.ending} while it was stopping.")
        elif child.refusal is None:
            self._restart(child)
        elif self._has_worked and self._drain:
            self._note(child.refusal)
        elif self._has_worked and any(each.is_working for each in self._children):
            self._restart(child)
        else:
            # Nothing works. A single worker would exit too, and the service manager must see that.
            self._refusal = child.refusal
            self._pass_stop(None)

    def _restart(self, child: _Child) -> None:
        now = time.monotonic()
        deaths = 1 if now - child.started_at >= _HEALTHY_SECONDS else child.deaths + 1
        if self._drain and deaths >= _MOST_DEATHS_IN_A_DRAIN:
            self._note(f"{child.ending}. It has died {deaths} times in a row, so it was not started again.")
            return
        pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(deaths - 1, 30), _LONGEST_PAUSE_SECONDS)
        logger.warning("%s", f"{child.ending}. Starting it again in {pause:g} s. {child.refusal or ''}".rstrip())
        self._restarts[child.index] = (now + pause, deaths)

    def _note(self, *problems: str) -> None:
        self.problems += [each for each in problems if each not in self.problems]


def _copy_log(pipe: IO[bytes]) -> None:
    with pipe:
        for line in pipe:
            with suppress(OSError):
                print(line.decode(errors="replace").rstrip("\r\n"), file=sys.stderr)
