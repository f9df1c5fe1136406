"""What storage functions are given: a connection, the time, and who is acting. They never commit.

A statement is run now with `execute`, or with `fetch` if it runs for every item. A write whose result is not needed
may be left to `batch`. However it was written, a later statement of the transaction sees it. On PostgreSQL, what
`fetch` and the commit send takes one round trip each.
"""

import getpass
import socket
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable, Insert, Table, func, select
from sqlalchemy.dialects import postgresql, sqlite

from maestro_queues.store.clock import Clock
from maestro_queues.store.columns import constant
from maestro_queues.store.locks import Lock, Locks, Rank
from maestro_queues.store.prepared import Call, Row, send, tables_of

CHANNEL = "maestro_queues"
_NOTIFY = select(func.pg_notify(constant(CHANNEL), constant("")))

Refusal = Callable[[], Exception]
# A statement, the keys of its rows, and its refusal.
_Batch = tuple[Executable, tuple[str, ...], Refusal | None]


@dataclass(frozen=True, kw_only=True, slots=True)
class Actor:
    """Who history names for a change."""

    agent: str
    machine: str

    @staticmethod
    def local(agent: str | None = None) -> "Actor":
        return Actor(agent=agent or _user(), machine=socket.gethostname())


class Transaction:
    def __init__(self, connection: Connection, clock: Clock, actor: Actor, locks: Locks) -> None:
        self.connection = connection
        self.actor = actor
        self.locks = locks
        self.is_postgres = connection.dialect.name == "postgresql"
        self.wakes = False
        self.announced: list[Any] = []
        """Facts for the database's listener, which hears them together, just before the commit."""
        self.checked: set[Hashable] = set()
        """What callers have made sure of already, and need not again for the next item."""
        self._clock = clock
        self._batches: dict[_Batch, list[Row]] = {}
        self._queued: list[Call] = []
        self._failure: BaseException | None = None

    @cached_property
    def now(self) -> datetime:
        return self._clock.now(self.connection)

    def execute(self, statement: Executable, parameters: Row | Sequence[Row] | None = None) -> CursorResult[Any]:
        self.flush()
        return self.connection.execute(statement, parameters)

    def fetch(self, statement: Executable, *rows: Row) -> list[Any]:
        """What a statement returns for each of these rows. See `prepared.Call` for the terms."""
        if not rows:
            return []
        if len(rows) > 1 and any(row.keys() != rows[0].keys() for row in rows):
            raise TypeError(f"The rows of one statement must have the same keys: {statement}")
        found: list[Any] = []
        self._queue_after_writes(Call(statement, rows, self.is_postgres, lambda _, got: found.extend(got)), statement)
        self._send()
        return found

    def fetch_later(self, statement: Executable, *rows: Row, then: Callable[[list[Any]], object]) -> None:
        """Spare PostgreSQL a round trip: the statement goes with the next one, and before it, or before the next lock.

        `then` is given its rows. If that raises, the transaction cannot commit, though later statements may have run.
        """
        self._queue_after_writes(Call(statement, rows, self.is_postgres, lambda _, got: then(got)), statement)
        if not self.is_postgres:
            self._send()

    def batch(self, statement: Executable, row: Row, *, unless: Refusal | None = None) -> None:
        """A write that is sent with others like it, before anything could read it. See `prepared.Call` for the terms.

        With `unless`, it must change exactly one row, or the transaction cannot commit. That is a last defence, since
        its error comes from whichever statement sends the batch: lock the row and check it first.
        """
        self._batches.setdefault((statement, tuple(row), unless), []).append(row)

    def flush(self) -> None:
        self._queue(list(self._batches))
        self._send()

    def finish(self) -> None:
        """For `Database`. On PostgreSQL the commit goes with the last writes, if no answer has to be checked first."""
        self._queue(list(self._batches))
        if self.is_postgres and self.wakes:
            self._queued.append(Call(_NOTIFY, [{}], self.is_postgres))
        self._send(commit=self.is_postgres and all(call.then is None for call in self._queued))

    def insert_new(self, table: Table) -> Insert:
        """An insert that skips rows which a unique index already holds."""
        return insert_new(table, self.is_postgres)

    def lock(self, key: int | str, rank: Rank = Rank.JOB, *, shared: bool = False, later: bool = False) -> None:
        """Exclude other writers that take this lock, until the commit. See `store/locks.py` for the order.

        With `later`, it may be waited for only when the next statement is sent, so it must guard nothing but those.
        """
        self.locks.take(Lock(rank, key, shared), self._ask_for_lock)
        if not later:
            self._send()

    def wake_workers(self) -> None:
        """Tell listeners, at the commit, that there may be work. On SQLite they notice any commit."""
        self.wakes = True

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo the block's writes, and only those, if it raises."""
        self.flush()
        wakes, held, announced = self.wakes, self.locks.held, len(self.announced)
        try:
            with self.connection.begin_nested():
                yield
                self.flush()
        except BaseException:
            self._batches, self.checked, self.wakes, self.locks.held = {}, set(), wakes, held
            self._queued, self._failure = [], None
            del self.announced[announced:]
            raise

    def _ask_for_lock(self, statement: Executable, row: Row, waits: bool) -> bool:
        if waits:
            self._queue_after_writes(Call(statement, [row], self.is_postgres), statement)
        return waits or bool(self.fetch(statement, row)[0][0])

    def _queue_after_writes(self, call: Call, statement: Executable) -> None:
        tables = tables_of(statement)
        if self.is_postgres:
            # Writes that are checked go now too, so that the commit need not wait for their answers.
            tables = tables.union(*(tables_of(write) for write, _, unless in self._batches if unless is not None))
        if self._batches:
            self._queue([batch for batch in self._batches if tables & tables_of(batch[0])])
        self._queued.append(call)

    def _queue(self, batches: Collection[_Batch]) -> None:
        for batch in batches:
            (statement, _, unless), rows = batch, self._batches[batch]
            check = None if unless is None else partial(_require_changed, len(rows), unless)
            self._queued.append(Call(statement, rows, self.is_postgres, check))
            del self._batches[batch]

    def _send(self, *, commit: bool = False) -> None:
        if self._failure is not None:
            raise self._failure
        if not (calls := self._queued):
            return
        self._queued = []
        try:
            send(self.connection, calls, commit=commit)
        except BaseException as error:
            # So that it refuses the commit too if a caller swallows the error.
            self._failure = error
            raise


def _require_changed(expected: int, unless: Refusal, changed: int, _rows: list[Any]) -> None:
    if changed != expected:
        raise unless()


def insert_new(table: Table, postgres: bool) -> Insert:
    return (postgresql.insert(table) if postgres else sqlite.insert(table)).on_conflict_do_nothing()


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # A container's user may have no name.
        return "unknown"
