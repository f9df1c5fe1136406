"""Short writes that share a commit.

Claims and marks from many performers arrive together. One thread runs whatever has arrived in one transaction, so
they share its wait for the disk and its look-ups, and no crowd of threads fights over the interpreter. If one of them
is refused, the transaction is rolled back and each runs again alone: work must change nothing but the database.
"""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, Self

from maestro_queues.access.principal import Principal
from maestro_queues.access.tokens import principal_of
from maestro_queues.api.receipts import Receipt, Receipts
from maestro_queues.errors import Conflict
from maestro_queues.queues.claim import outside_claims, promote_due
from maestro_queues.queues.queue import queue_by_id
from maestro_queues.store.connect import DatabaseUnavailable, LockBusy
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Actor, Transaction

_MOST_AT_ONCE = 64
_STALL_LIMIT = timedelta(seconds=30)


class Shared:
    """A transaction, and what its jobs would otherwise each ask the database."""

    def __init__(self, tx: Transaction, jobs: Sequence["Job"]) -> None:
        self.tx = tx
        self.receipts = Receipts(tx, [job.receipt for job in jobs if job.receipt])
        self.claims = outside_claims(tx, [job.item_id for job in jobs if job.item_id is not None])
        """Good for one use each, since the job that takes one may end it."""
        self.principal_of = cache(partial(principal_of, tx))
        self.queue = cache(lambda principal, name: Principal.queue(principal, tx, name))
        self.queue_by_id = by_id = cache(partial(queue_by_id, tx))
        self.promote_due = cache(lambda queue_id: promote_due(tx, by_id(queue_id)))


@dataclass(frozen=True, kw_only=True, slots=True)
class Job:
    token_id: int
    actor: Actor
    receipt: Receipt | None
    item_id: int | None
    """The held item that it is about."""
    work: Callable[[Shared], Any]
    outcome: Future[Any] = field(default_factory=Future)


class SharedCommits:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._inbox: SimpleQueue[Job | None] = SimpleQueue()

    def __enter__(self) -> Self:
        threading.Thread(target=self._serve, name="maestro-commits", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._inbox.put(None)

    async def run(self, job: Job) -> Any:
        """What its work returned, once that is committed. It runs only if its token is still live."""
        self._inbox.put(job)
        return await asyncio.wrap_future(job.outcome)

    def _serve(self) -> None:
        while True:
            first = self._inbox.get()
            arrived = [first, *(self._inbox.get() for _ in range(min(self._inbox.qsize(), _MOST_AT_ONCE - 1)))]
            if jobs := [job for job in arrived if job and job.outcome.set_running_or_notify_cancel()]:
                # With no claim between them, the marks go to the database as one statement.
                self._commit(sorted(jobs, key=lambda job: job.item_id is None))
            if any(job is None for job in arrived):
                return

    def _commit(self, jobs: Sequence[Job], *, again: bool = False) -> None:
        try:
            with self._database.write(stall_limit=_STALL_LIMIT) as tx:
                shared, results = Shared(tx, jobs), []
                for job in jobs:
                    tx.actor = job.actor
                    shared.principal_of(job.token_id)
                    results.append(job.work(shared))
                shared.receipts.store()
        except LockBusy:
            self._commit(jobs, again=again)
        except Exception as error:
            # After an outage nobody knows whether the commit landed, so nothing is run again. A conflict may come from
            # the same request on another server, whose receipt is there by now.
            beaten = isinstance(error, Conflict) and jobs[0].receipt is not None and not again
            final = isinstance(error, DatabaseUnavailable) or (len(jobs) == 1 and not beaten)
            for job in jobs:
                if final:
                    job.outcome.set_exception(error)
                else:
                    self._commit([job], again=len(jobs) == 1)
        else:
            for job, result in zip(jobs, results, strict=True):
                job.outcome.set_result(result)
