"""A supervised worker's end of the pipes to its supervisor: pickled tuples, over its standard input and output.

The supervisor keeps the input open. When it closes, the supervisor is gone, and the worker stops as it would at a
second signal. This module imports little, so that a new process has its signals and pipes in hand at once.
"""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from queue import SimpleQueue
from typing import IO, Any

from maestro_queues.stop_signals import LAST_CHANCE_SECONDS, STOP_SIGNALS


def send(pipe: IO[bytes], *message: Any) -> None:
    """Whoever reads the other way learns of a process that has gone."""
    with suppress(OSError):
        pipe.write(pickle.dumps(message))
        pipe.flush()


def messages(pipe: IO[bytes]) -> Iterator[tuple[Any, ...]]:
    # A killed process may leave half of one.
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


class SupervisorLink:
    def __init__(self, index: int) -> None:
        self.index = index
        """From 0. A process that is started again has the index of the one that it replaces."""
        self.was_stopped = False
        self._stop: Callable[[timedelta | None], None] | None = None
        self._replies: SimpleQueue[Any] = SimpleQueue()
        orders, self._reports = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        # Ctrl-C and service managers signal the whole group, so only the supervisor can tell which is the second.
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: self._on_stop(None))
        threading.Thread(target=self._listen, args=[orders], name="maestro-link", daemon=True).start()

    def tell(self, *message: Any) -> None:
        """Only from the worker's own thread, as with `ask`."""
        send(self._reports, *message)

    def ask(self, *question: Any) -> Any:
        self.tell(*question)
        return self._replies.get()

    def pass_stops_to(self, stop: Callable[[timedelta | None], None]) -> None:
        self._stop = stop

    def _on_stop(self, grace: timedelta | None) -> None:
        if self._stop is not None:
            self.was_stopped = True
            self._stop(grace)

    def _listen(self, orders: IO[bytes]) -> None:
        try:
            for kind, value in messages(orders):
                if kind == "stop":
                    self._on_stop(value)
                else:
                    self._replies.put(value)
            self._on_stop(timedelta())
            time.sleep(LAST_CHANCE_SECONDS if self.was_stopped else 0)
        finally:
            os._exit(1)
