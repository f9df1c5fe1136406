"""The harness's worker processes: strike them, end the faults whose time is up, and replace those that have gone."""

import os
import signal
import time
from collections import deque
from datetime import timedelta
from functools import partial
from itertools import count

from tests.faults.launcher import Program, without_fencing
from tests.faults.workload import SECRET, SECRET_NAME

WORKERS = 4
LASTING = "the first worker"

_STUCK_SECONDS = 60
_LATEST_ENTRIES = 30


class Crew:
    """The first worker is never killed or stopped, so that its memory can be followed through the whole run."""

    def __init__(self, folder, url, ledger, lease, *, size=WORKERS, fencing=True):
        self.begun, self.crashes, self.halts = set(), [], []
        self.memory = {}
        """By worker: its resident megabytes, each time that they were noted."""
        self._folder, self._url, self._ledger = folder, url, ledger
        self._prepare = partial(_prepare, lease, fencing)
        self._numbers, self._read = count(), 0
        self._working, self._latest = set(), deque(maxlen=_LATEST_ENTRIES)
        self._signalled, self._troubled = set(), {}
        self.workers = [self._launch() for _ in range(size)]

    def close(self):
        for worker in self.workers:
            worker.kill()

    @property
    def troubles(self):
        return len(self._troubled)

    def victims(self, *, mortal=False, busy=False):
        """`busy` ones have made one of the ledger's latest entries."""
        able = [each for each in self.workers[mortal:] if each not in self._signalled and each not in self._troubled]
        return [each for each in able if not busy or each.pid in self._latest]

    def signal(self, worker, number):
        worker.send(number)
        self._signalled.add(worker)

    def freeze(self, worker, seconds):
        worker.send(signal.SIGSTOP)
        self._troubled[worker] = (time.monotonic() + seconds, partial(worker.send, signal.SIGCONT))

    def limit_files(self, worker, size, seconds):
        worker.limit_files(size)
        self._troubled[worker] = (time.monotonic() + seconds, partial(worker.limit_files, None))

    def note_memory(self):
        # The first goes by its place, since it is replaced if the database is down when it starts.
        others = {worker.name: worker for worker in self.workers[1:] if worker.pid in self._working}
        for name, worker in ({LASTING: self.workers[0]} | others).items():
            if megabytes := worker.megabytes:
                self.memory.setdefault(name, []).append(megabytes)

    def stop(self):
        for worker in self.workers:
            self.signal(worker, signal.SIGTERM)
        for worker in self.workers:
            worker.wait()
            self._examine(worker)

    def tend_until(self, condition, pause=0.02):
        """False if the work has come to a halt."""
        moved = time.monotonic()
        while time.monotonic() - moved < _STUCK_SECONDS and (self.begun or len(self.crashes) < WORKERS):
            if new := self._ledger.effects[self._read :]:
                self._read, moved = self._read + len(new), time.monotonic()
                self.begun.update(effect.reference for effect in new)
                self._working.update(effect.pid for effect in new)
                self._latest.extend(effect.pid for effect in new)
            for worker, (end, cure) in list(self._troubled.items()):
                if end <= time.monotonic():
                    del self._troubled[worker]
                    cure()
            for place, worker in enumerate(self.workers):
                if worker.code is not None:
                    self._examine(worker)
                    self.workers[place] = self._launch()
            if condition():
                return True
            time.sleep(pause)
        self.halts.append(f"no handler ran any more, at {len(self.begun):,} items")
        return False

    def _launch(self):
        arguments = ["work", "--project", self._folder, "--database", self._url]
        return Program(arguments, self._folder / f"worker-{next(self._numbers)}", self._prepare)

    def _examine(self, worker):
        stopped = worker in self._signalled and worker.code in (0, -signal.SIGKILL, -signal.SIGTERM)
        could_not_start = worker.code == 2 and worker.pid not in self._working and "cannot be used" in worker.log
        if "Traceback" in worker.log or not (stopped or could_not_start):
            self.crashes.append(f"{worker.name}, exit code {worker.code}: {worker.log[-1500:]}")
        self._signalled.discard(worker)
        self._working.discard(worker.pid)


def _prepare(lease, fencing):
    """An alert that was refused, or whose sender died, waits seconds here in place of minutes."""
    from maestro_queues.operations.alerts import sending
    from maestro_queues.runtime import outbox

    os.environ[SECRET_NAME] = SECRET
    outbox.TAKEN_FOR = sending.TAKEN_FOR = timedelta(seconds=2 * lease)
    outbox._BACK_OFF = [timedelta(seconds=0.1)] * len(outbox._BACK_OFF)
    if not fencing:
        without_fencing()
