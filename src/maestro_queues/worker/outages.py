"""Telling another's silence from our own absence, and from a step of the database's clock.

Leases and `abandon_after` are stored as times. When that clock steps forward, or nobody was there to listen, they
run out although their holders are healthy. So whoever judges first makes sure that the holder had its chance.
"""

import time
from datetime import datetime, timedelta

from maestro_queues.queues.intervene import abandon_silent, grant_grace, queues_with_outside_claims
from maestro_queues.runtime.roster import lease_spans
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Actor, Transaction
from maestro_queues.worker.lease import beat_seconds

# As long as the Python client keeps sending a request that gets no answer.
_GRACE = timedelta(minutes=15)
_SHORTEST_OUTAGE, _LONGEST_HICCUP = timedelta(seconds=2), timedelta(seconds=30)


class WorkerWatch:
    """Times the other workers' leases again on the monotonic clock, which never steps."""

    def __init__(self) -> None:
        self._deadlines: dict[tuple[str, datetime], float] = {}

    def silent_workers(self, tx: Transaction) -> list[str]:
        now, deadlines = time.monotonic(), {}
        for worker_id, renewed_at, expires_at in lease_spans(tx):
            # A lease that has run out when it is first seen may date from just before a step. A beat will tell.
            left = max((expires_at - tx.now).total_seconds(), 1.5 * beat_seconds(expires_at - renewed_at))
            deadlines[worker_id, expires_at] = self._deadlines.get((worker_id, expires_at), now + left)
        self._deadlines = deadlines
        return [worker_id for (worker_id, _), deadline in deadlines.items() if deadline <= now]


class RobotWatch:
    """Abandons the items of silent outside robots. Only a server runs it: without one, no robot can be heard."""

    def __init__(self, database: Database, actor: Actor, stall_limit: timedelta) -> None:
        self._database, self._actor, self._stall_limit = database, actor, stall_limit
        self._last_pass: datetime | None = None

    def abandon_silent_items(self) -> int:
        with self._database.write(self._actor, stall_limit=self._stall_limit) as tx:
            # An outage of the database, a frozen server and a step of the clock all show as a gap between passes.
            now, abandoned = tx.now, 0
            gap = None if self._last_pass is None else now - self._last_pass
            for queue in queues_with_outside_claims(tx):
                patience = queue.policy.abandon_after
                if gap is None or gap > max(_SHORTEST_OUTAGE, min(patience / 4, _LONGEST_HICCUP)):
                    grant_grace(tx, queue, now + min(patience, max(_GRACE, gap or _GRACE)))
                else:
                    abandoned += abandon_silent(tx, queue)
        self._last_pass = now
        return abandoned
