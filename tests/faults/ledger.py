"""What handlers really did, kept apart from the database.

It is a named pipe, so an entry is whole or absent, outlives its writer, and gets through when the disk is full.
"""

import json
import os
import select
import threading
from pathlib import Path
from typing import NamedTuple


class Effect(NamedTuple):
    step: str
    reference: str
    item: int
    instance: str
    key: str
    pid: int


def record(folder, task, step=None):
    """For handlers."""
    item = task.item
    effect = Effect(step or task.element, item.reference, item.id, task.instance_id, task.idempotency_key, os.getpid())
    pipe = os.open(Path(folder, "ledger"), os.O_WRONLY)
    try:
        os.write(pipe, json.dumps(effect).encode() + b"\n")
    finally:
        os.close(pipe)


class Ledger:
    def __init__(self, folder):
        os.mkfifo(folder / "ledger")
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
            if select.select([self._pipe], [], [], 0.05)[0]:
                _ = self.effects
