"""What storage functions are given: a connection, the time, and who is acting. They never commit.

A statement is run now with `execute`, or with `fetch` if it runs for every item. A write whose result is not needed
may be left to `batch`. However it was written, a later statement of the transaction sees it.
"""

import getpass
import socket
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable, Insert, Table
from sqlalchemy.dialects import postgresql, sqlite

from maestro_queues.store.clock import Clock
from maestro_queues.store.locks import Lock, Locks, Rank
from maestro_queues.store.prepared import Row, send, tables_of

CHANNEL = "maestro_queues"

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
        self._deferred: tuple[Hashable, Callable[[], None]] | None = None

    @cached_property
    def now(self) -> datetime:
        return self._clock.now(self.connection)

    def execute(self, statement: Executable, parameters: Row | Sequence[Row] | None = None) -> CursorResult[Any]:
        self.flush()
        return self.connection.execute(statement, parameters)

    def fetch(self, statement: Executable, *rows: Row) -> list[Any]:
        """What a statement returns for each of these rows. See `prepared.send` for the terms."""
        if not rows:
            return []
        if any(row.keys() != rows[0].keys() for row in rows[1:]):
            raise TypeError(f"The rows of one statement must have the same keys: {statement}")
        tables = tables_of(statement)
        self._send([batch for batch in self._batches if tables & tables_of(batch[0])])
        return send(self.connection, statement, rows)[1]

    def batch(self, statement: Executable, row: Row, *, unless: Refusal | None = None, locks: Hashable = None) -> None:
        """A write that is sent with others like it, before anything could read it. See `prepared.send` for the terms.

        With `unless`, it must change exactly one row, or the transaction cannot commit. That is a last defence, since
        its error comes from whichever statement sends the batch: lock the row and check it first.
        `locks` then names the row that it changes, for `defer_lock`.
        """
        replaces_lock = self._deferred is not None and self._deferred[0] == locks and not self._batches
        self._batches.setdefault((statement, tuple(row), unless), []).append(row)
        if replaces_lock:
            self._deferred = None
            self.flush()

    def defer_lock(self, row: Hashable, take: Callable[[], None]) -> None:
        """Call `take` before any other statement or lock, unless the next is a write that `locks` this row itself."""
        self.flush()
        self._deferred = (row, take)

    def flush(self) -> None:
        self._send(list(self._batches))

    def insert_new(self, table: Table) -> Insert:
        """An insert that skips rows which a unique index already holds."""
        return insert_new(table, self.is_postgres)

    def lock(self, key: int | str, rank: Rank = Rank.JOB, *, shared: bool = False) -> None:
        """Exclude other writers that take this lock, until the commit. See `store/locks.py` for the order."""
        self._take_deferred()
        self.locks.take(Lock(rank, key, shared))

    def wake_workers(self) -> None:
        """Tell listeners, at the commit, that there may be work. On SQLite they notice any commit."""
        if self.is_postgres and not self.wakes:
            self.connection.exec_driver_sql(f"NOTIFY {CHANNEL}")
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
            del self.announced[announced:]
            raise

    def _take_deferred(self) -> None:
        if (deferred := self._deferred) is None:
            return
        # The writes that wait were made under this lock, so its own statement must not send them.
        batches, self._batches, self._deferred = self._batches, {}, None
        try:
            deferred[1]()
        except BaseException:
            # So that it refuses the commit too if a caller swallows the error.
            self._deferred = deferred
            raise
        finally:
            self._batches = batches

    def _send(self, batches: Collection[_Batch]) -> None:
        self._take_deferred()
        for batch in batches:
            (statement, _, unless), rows = batch, self._batches[batch]
            changed, _ = send(self.connection, statement, rows)
            if unless is not None and changed != len(rows):
                # Left where it is, so that it refuses the commit too if a caller swallows the error.
                raise unless()
            del self._batches[batch]


def insert_new(table: Table, postgres: bool) -> Insert:
    return (postgresql.insert(table) if postgres else sqlite.insert(table)).on_conflict_do_nothing()


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # A container's user may have no name.
        return "unknown"
