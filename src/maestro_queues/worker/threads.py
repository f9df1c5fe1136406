"""Where handlers run. Every thread is a daemon, so one that hangs cannot keep the process alive."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

_Result = TypeVar("_Result")

_LONGEST_YIELD_SECONDS = 0.002
_SHORTEST_SLEEP_SECONDS = 0.00005


class Threads(Generic[_Result]):
    """Grows only when every thread is busy. So steps that run one at a time all get the same thread, which
    browser drivers, COM objects and SQLite connections insist on."""

    def __init__(self, name: str, deliver: Callable[[_Result], None]) -> None:
        self._name = name
        self._deliver = deliver
        self._jobs: SimpleQueue[Callable[[], _Result] | None] = SimpleQueue()
        self._idle: list[None] = []
        self._count = 0

    def submit(self, job: Callable[[], _Result]) -> None:
        """Called from one thread only. The job must not raise."""
        if self._idle:
            self._idle.pop()
        else:
            self._count += 1
            threading.Thread(target=self._serve, name=f"{self._name}-{self._count}", daemon=True).start()
        self._jobs.put(job)

    def let_jobs_begin(self) -> None:
        """A job cannot begin without Python's global lock, which a caller that goes on computing would keep."""
        give_up = time.monotonic() + _LONGEST_YIELD_SECONDS
        while not self._jobs.empty() and time.monotonic() < give_up:
            time.sleep(_SHORTEST_SLEEP_SECONDS)

    def close(self) -> None:
        for _ in range(self._count):
            self._jobs.put(None)

    def _serve(self) -> None:
        while (job := self._jobs.get()) is not None:
            result = job()
            # Idle before the result is known, or the next job would start another thread.
            self._idle.append(None)
            self._deliver(result)


class AsyncLoop:
    """One event loop for a queue's async handlers, so that they can share clients. It starts on first use."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._loop: asyncio.AbstractEventLoop | None = None
        self._starting = threading.Lock()

    def submit(self, coroutine: Coroutine[Any, Any, Any]) -> Future[Any]:
        with self._starting:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(
                    target=self._serve, args=(self._loop,), name=f"{self._name}-async", daemon=True
                ).start()
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def close(self) -> None:
        if self._loop is not None:
            self._loop.call_soon_threadsafe(self._loop.stop)

    @staticmethod
    def _serve(loop: asyncio.AbstractEventLoop) -> None:
        with asyncio.Runner(loop_factory=lambda: loop):
            loop.run_forever()
