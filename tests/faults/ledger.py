"""What handlers really did, kept apart from the database.

It is a named pipe, so an entry is whole or absent, outlives its writer, and gets through when the disk is full.
"""

import json
import os
import select
import threading
import time
import zlib
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple


class Effect(NamedTuple):
    step: str
    reference: str
    item: int
    instance: str
    key: str
    pid: int
    kind: str = "effect"
    """Or what the step did instead, such as "refuse"."""
    line: str | None = None
    round: int | None = None


def record(folder, task, step=None, kind="effect"):
    """For handlers."""
    item = task.item
    call = (step or task.element, item.reference, item.id, task.instance_id, task.idempotency_key, os.getpid())
    effect = Effect(*call, kind, *_line_and_round(task))
    pipe = os.open(Path(folder, "ledger"), os.O_WRONLY)
    try:
        os.write(pipe, json.dumps(effect).encode() + b"\n")
    finally:
        os.close(pipe)


def take_effect(folder, task):
    """Record an effect, unless an operator has called it off."""
    with _call(folder, task.instance_id, task.element, _line_and_round(task)[1]) as called_off:
        if called_off.exists():
            raise ConnectionError("An operator has called this off.")
        record(folder, task)


def call_off(folder, instance, step, round):
    """Once this returns, the call is in the ledger or never will be."""
    with _call(folder, instance, step, round) as called_off:
        called_off.touch()


def _line_and_round(task):
    return (task.iterator["item"], task.iterator["loopCounter"]) if task.iterator else (None, None)


@contextmanager
def _call(folder, instance, step, round):
    import fcntl  # Not on Windows, where the tests that import this module skip themselves.

    name = f"{instance}-{step}-{round}"
    with Path(folder, "calls", f"lock-{zlib.crc32(name.encode()) % 256}").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield Path(folder, "calls", name)


class Ledger:
    def __init__(self, folder):
        os.mkfifo(folder / "ledger")
        (folder / "calls").mkdir()
        self._pipe = os.open(folder / "ledger", os.O_RDWR | os.O_NONBLOCK)
        self._effects, self._rest = [], b""
        self._reading, self._closed = threading.Lock(), False
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)
        self._reader.start()

    @property
    def effects(self):
        """Every one so far, in order."""
        with self._reading:
            while select.select([self._pipe], [], [], 0)[0]:
                *lines, self._rest = (self._rest + os.read(self._pipe, 1 << 16)).split(b"\n")
                self._effects += [Effect(*json.loads(line)) for line in lines]
        return self._effects

    def close(self):
        self._closed = True
        self._reader.join()
        os.close(self._pipe)

    def _keep_reading(self):
        while not self._closed:
            # Many entries at a time, which is cheaper than waking for each.
            time.sleep(0.05)
            _ = self.effects
