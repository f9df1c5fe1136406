"""A worker's heartbeat, on a thread of its own so that no handler or diagram can delay it.

The lease is timed by the database. This side counts it from before each renewal was sent, so a worker always
knows that its lease is gone before any other worker can think so.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from maestro_queues.runtime.roster import WorkerReport, leave_roster, renew_lease
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.database import Database
from maestro_queues.store.keys import new_key
from maestro_queues.store.transaction import Actor

logger = logging.getLogger(__name__)

_LONGEST_BEAT_SECONDS = 5.0
_RETRY_SECONDS = 0.25
_LEAVING_SECONDS = 3.0


def beat_seconds(length: timedelta) -> float:
    """How often a lease of this length is renewed."""
    return min(length.total_seconds() / 3, _LONGEST_BEAT_SECONDS)


class Lease:
    def __init__(
        self,
        database: Database,
        actor: Actor,
        length: timedelta,
        report: Callable[[], WorkerReport],
        on_new_term: Callable[[], None],
    ) -> None:
        self.worker_id = new_key()
        self.length = length
        self.stopping = False
        self._database, self._actor, self._report, self._on_new_term = database, actor, report, on_new_term
        self._seconds = length.total_seconds()
        self._term = 0
        self._renewed = (0.0, 0.0)
        self._doubt_until = 0.0
        self._nudge = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._beat, name="maestro-heartbeat", daemon=True)

    @property
    def term(self) -> int | None:
        """Rises after every lapse. None while the lease has run out."""
        return self._term if self._age() < self._seconds else None

    def may_judge_others(self) -> bool:
        """After an outage every lease has run out, so the other workers get one more in which to renew theirs."""
        return self._age() < self._seconds * 2 / 3 and time.monotonic() >= self._doubt_until

    def start(self) -> None:
        self._renew()
        self._thread.start()

    def beat_now(self) -> None:
        self._nudge.set()

    def close(self) -> None:
        """Leave the roster if the database allows. Otherwise the lease runs out by itself."""
        self._closed = True
        self._nudge.set()
        self._thread.join(_LEAVING_SECONDS)

    def _age(self) -> float:
        # The monotonic clock stands still while a machine sleeps.
        monotonic, wall = self._renewed
        return max(time.monotonic() - monotonic, time.time() - wall)

    def _renew(self) -> None:
        sent = (time.monotonic(), time.time())
        with self._database.write(self._actor, stall_limit=self.length / 2) as tx:
            known = renew_lease(tx, self.worker_id, self.length, self._report(), stopping=self.stopping)
        age = self._age()
        if self._term and age > self._seconds * 2 / 3:
            self._doubt_until = time.monotonic() + self._seconds
        lapsed = not known or age >= self._seconds
        self._term += lapsed
        self._renewed = sent
        if lapsed:
            self._on_new_term()

    def _beat(self) -> None:
        pause = interval = beat_seconds(self.length)
        failing = False
        while True:
            self._nudge.wait(pause)
            self._nudge.clear()
            if self._closed:
                with suppress(DatabaseUnavailable), self._database.write(self._actor) as tx:
                    leave_roster(tx, self.worker_id)
                return
            try:
                self._renew()
                # A renewal that had to wait has used up that much of the lease already.
                pause, failing = max(0, interval - self._age()), False
            except Exception as error:
                if not failing:
                    unexpected = not isinstance(error, DatabaseUnavailable)
                    logger.warning("The lease cannot be renewed. %s", error, exc_info=unexpected)
                pause, failing = min(_RETRY_SECONDS, interval / 2), True
