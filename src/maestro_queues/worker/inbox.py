"""What other threads post to a worker's own, and when that is enough for a commit."""

import time
from collections.abc import Iterable, Iterator
from queue import Empty, SimpleQueue
from typing import Literal, NamedTuple

from maestro_queues.worker.execution import Finished
from maestro_queues.worker.lane import Lane
from maestro_queues.worker.owned import Event, OwnedInstances
from maestro_queues.worker.pacing import Pacing


class Received(NamedTuple):
    woken: bool
    timed_out: bool
    """Whether a step has been failed for its time-out."""


class Inbox:
    def __init__(self, owned: OwnedInstances, pacing: Pacing) -> None:
        self._owned, self._pacing = owned, pacing
        self._events: SimpleQueue[Event | Literal["poll"]] = SimpleQueue()
        self.post = self._events.put

    def wake(self) -> None:
        """There may be something new in the database. Safe in a signal handler."""
        self._events.put("poll")

    def receive(self, lanes: Iterable[Lane], until: float) -> Received:
        """Wait until there is a reason to commit, and hand what has arrived to the owned instances."""
        owned, pacing = self._owned, self._pacing
        if not self._events.empty():
            for lane in lanes:
                lane.threads.let_jobs_begin()
        share, results, woken = pacing.results_per_commit(owned.running_steps), 0, False
        while True:
            for event in self._arrivals(until):
                if isinstance(event, str):
                    woken = True
                    continue
                owned.receive(event)
                if isinstance(event, Finished):
                    pacing.step_took(event.execution.seconds)
                    # A step whose result is here has not timed out, so every result is taken before any is failed.
                    if (results := results + 1) >= share and owned.next_deadline > time.monotonic():
                        return Received(woken, timed_out=False)
                    until = time.monotonic() + pacing.seconds_for_one_more(results)
            if not (0 < results < share and owned.expects_more and time.monotonic() < until):
                return Received(woken, timed_out=owned.expire())

    def _arrivals(self, until: float) -> Iterator[Event | Literal["poll"]]:
        try:
            yield self._events.get(timeout=max(0, until - time.monotonic()))
        except Empty:
            return
        # Only what is there now: a handler that logs without end must not put off the commit.
        for _ in range(self._events.qsize()):
            yield self._events.get_nowait()
