"""Short writes that share a commit.

Claims and marks from many performers arrive together. One thread runs whatever has arrived in one transaction, so
they share its wait for the disk, and no crowd of threads fights over the interpreter. If one of them is refused,
the transaction is rolled back and each runs again alone: `work` must therefore change nothing but the database.
"""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, Self

from maestro_queues.store import Actor, Database, DatabaseUnavailable, Transaction

_MOST_AT_ONCE = 64


@dataclass(frozen=True, slots=True)
class _Job:
    actor: Actor
    work: Callable[[Transaction], Any]
    outcome: Future[Any] = field(default_factory=Future)


class SharedCommits:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._inbox: SimpleQueue[_Job | None] = SimpleQueue()

    def __enter__(self) -> Self:
        threading.Thread(target=self._serve, name="maestro-commits", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._inbox.put(None)

    async def run(self, actor: Actor, work: Callable[[Transaction], Any]) -> Any:
        """What `work` returned, once it is committed."""
        job = _Job(actor, work)
        self._inbox.put(job)
        return await asyncio.wrap_future(job.outcome)

    def _serve(self) -> None:
        while True:
            first = self._inbox.get()
            arrived = [first, *(self._inbox.get() for _ in range(min(self._inbox.qsize(), _MOST_AT_ONCE - 1)))]
            if jobs := [job for job in arrived if job and job.outcome.set_running_or_notify_cancel()]:
                self._commit(jobs)
            if None in arrived:
                return

    def _commit(self, jobs: Sequence[_Job]) -> None:
        try:
            with self._database.write() as tx:
                results = []
                for job in jobs:
                    tx.actor = job.actor
                    results.append(job.work(tx))
        except Exception as error:
            # After an outage nobody knows whether the commit landed, so nothing is run again.
            final = len(jobs) == 1 or isinstance(error, DatabaseUnavailable)
            for job in jobs:
                job.outcome.set_exception(error) if final else self._commit([job])
        else:
            for job, result in zip(jobs, results, strict=True):
                job.outcome.set_result(result)
