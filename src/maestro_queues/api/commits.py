"""Writes that may share a commit, each with its stored reply.

Claims and marks from many performers arrive together. One thread runs whatever has arrived in one transaction, so
they share its wait for the disk and its look-ups, and no crowd of threads fights over the interpreter. If one of them
is refused, the transaction is rolled back and each runs again alone: work must change nothing but the database.

A worker groups its commits too, but cannot do it this way: its instances run ahead of the database in memory, so after
a failure it reads them back instead of running anything again.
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
from maestro_queues.errors import Conflict, NotFound
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.idempotency import IdempotencyRecord, StoredReplies
from maestro_queues.queues.claim import outside_claims, promote_due
from maestro_queues.queues.queue import queue_by_id
from maestro_queues.store.connect import DatabaseUnavailable, LockBusy
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Transaction

_MOST_AT_ONCE = 64
# A commit takes no further job once it has this many, as on SQLite it holds up every other writer.
_ENOUGH_ITEMS = 500
_STALL_LIMIT = timedelta(seconds=30)


class SharedTransaction:
    """A transaction, and what its jobs would otherwise each ask the database."""

    def __init__(self, tx: Transaction, jobs: Sequence["Job"]) -> None:
        self.tx = tx
        self.replies = StoredReplies(tx, [job.idempotency for job in jobs if job.idempotency])
        self.claims = outside_claims(tx, [item_id for job in jobs for item_id in job.item_ids])
        """Good for one use each, since the job that takes one may end it."""
        self.principal_of = cache(partial(principal_of, tx))
        self.queue = cache(lambda principal, name: Principal.queue(principal, tx, name))
        self.queue_by_id = by_id = cache(partial(queue_by_id, tx))
        self.promote_due = cache(lambda queue_id: promote_due(tx, by_id(queue_id)))


@dataclass(frozen=True, kw_only=True, slots=True)
class Job:
    caller: Caller
    idempotency: IdempotencyRecord | None
    item_ids: tuple[int, ...] = ()
    """The held items that it is about."""
    claims: int = 0
    """How many items it may claim."""
    work: Callable[[SharedTransaction], Any]
    reply: Future[Any] = field(default_factory=Future)


class GroupCommitter:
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
        return await asyncio.wrap_future(job.reply)

    def _serve(self) -> None:
        while True:
            arrived = self._arrived()
            if jobs := [job for job in arrived if job and job.reply.set_running_or_notify_cancel()]:
                # With no claim between them, the marks go to the database as one statement.
                commit(self._database, sorted(jobs, key=lambda job: not job.item_ids), _STALL_LIMIT)
            if any(job is None for job in arrived):
                return

    def _arrived(self) -> list[Job | None]:
        arrived: list[Job | None] = []
        items = 0
        while not arrived or (self._inbox.qsize() and len(arrived) < _MOST_AT_ONCE and items < _ENOUGH_ITEMS):
            arrived.append(job := self._inbox.get())
            items += len(job.item_ids) + job.claims if job else 0
        return arrived


def commit(
    database: Database, jobs: Sequence[Job], stall_limit: timedelta | None = None, *, again: bool = False
) -> None:
    """Run the jobs in one transaction, and give each its reply or its error."""
    try:
        with database.write(stall_limit=stall_limit) as tx:
            shared, replies = SharedTransaction(tx, jobs), []
            for job in jobs:
                tx.actor = job.caller.actor or tx.actor
                shared.principal_of(job.caller.principal.token_id)
                with job.caller.within(tx):
                    replies.append(job.work(shared))
            shared.replies.store()
    except LockBusy:
        # Together they may never get their locks in order. Alone, each waits for its own.
        for job in jobs:
            commit(database, [job], stall_limit, again=again)
    except Exception as error:
        # After an outage nobody knows whether the commit landed, so nothing is run again. A refusal may be due to
        # the same request on another thread or server, whose reply is stored by now.
        beaten = isinstance(error, Conflict | NotFound) and jobs[0].idempotency is not None and not again
        final = isinstance(error, DatabaseUnavailable) or (len(jobs) == 1 and not beaten)
        for job in jobs:
            if final:
                job.reply.set_exception(error)
            else:
                commit(database, [job], stall_limit, again=len(jobs) == 1)
    else:
        for job, reply in zip(jobs, replies, strict=True):
            job.reply.set_result(reply)
