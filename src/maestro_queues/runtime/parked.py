"""Large instances that a worker has parked, kept in memory in case it is the one to carry them on.

Restoring an instance costs its whole size, and a loop may wait in each of thousands of rounds. This only saves time:
the database holds everything, and a run is used again only if nobody has had the instance since.
"""

import time

from maestro_queues.runtime.run import Run

_KEPT_SECONDS = 120.0
_MOST_BYTES = 4 * 1024 * 1024
"""As stored. In memory they take about ten times that."""
_KEPT_WHATEVER_THEIR_SIZE = 2


class ParkedRuns:
    def __init__(self) -> None:
        self._runs: dict[str, tuple[Run, int, float]] = {}
        """Oldest first, each with its size and when it is given up."""
        self._bytes = 0

    def keep(self, run: Run) -> None:
        if run.journal is None:
            return
        self._remove(run.id)
        self._runs[run.id] = run, run.journal.size, time.monotonic() + _KEPT_SECONDS
        self._bytes += run.journal.size
        while self._bytes > _MOST_BYTES and len(self._runs) > _KEPT_WHATEVER_THEIR_SIZE:
            self._remove(next(iter(self._runs)))

    def before(self, taken: Run) -> Run | None:
        """The run from which one that has just been taken can go on."""
        parked = self._remove(taken.id)
        is_next = parked and (parked.epoch + 1, parked.deployment_id) == (taken.epoch, taken.deployment_id)
        return parked if is_next else None

    def expire(self) -> None:
        now = time.monotonic()
        for instance_id in [key for key, (_, _, until) in self._runs.items() if until < now]:
            self._remove(instance_id)

    def clear(self) -> None:
        """After a failed commit, in which any of them may have run ahead of the database."""
        self._runs, self._bytes = {}, 0

    def _remove(self, instance_id: str) -> Run | None:
        run, size, _ = self._runs.pop(instance_id, (None, 0, 0.0))
        self._bytes -= size
        return run
