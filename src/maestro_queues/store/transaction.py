"""What storage functions are given: a connection, the time, and who is acting. They never commit."""

import getpass
import hashlib
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable, Insert, Table, func, select
from sqlalchemy.dialects import postgresql, sqlite

from maestro_queues.store.clock import Clock
from maestro_queues.store.prepared import Row, send

CHANNEL = "maestro_queues"

Refusal = Callable[[], Exception]


@dataclass(frozen=True, kw_only=True, slots=True)
class Actor:
    """Who history names for a change."""

    agent: str
    machine: str

    @staticmethod
    def local(agent: str | None = None) -> "Actor":
        return Actor(agent=agent or _user(), machine=socket.gethostname())


class Transaction:
    def __init__(self, connection: Connection, clock: Clock, actor: Actor) -> None:
        self.connection = connection
        self.actor = actor
        self.is_postgres = connection.dialect.name == "postgresql"
        self._clock = clock
        self._batches: dict[Executable, tuple[list[Row], Refusal | None, bool]] = {}
        self._appended: dict[Executable, list[Row]] = {}
        self.wakes = False

    @cached_property
    def now(self) -> datetime:
        return self._clock.now(self.connection)

    def execute(self, statement: Executable, parameters: Row | Sequence[Row] | None = None) -> CursorResult[Any]:
        self._send_batches()
        return self.connection.execute(statement, parameters)

    def fetch(self, statement: Executable, *rows: Row) -> list[Any]:
        """What a statement returns for these rows. For those that run per item: see `prepared.send` for the terms."""
        self._send_batches()
        return send(self.connection, statement, rows)[1] if rows else []

    def batch(self, statement: Executable, row: Row, *, unless: Refusal | None = None, wakes: bool = False) -> None:
        """A write sent together with others of the same statement, before the next `execute` or the commit.

        With `unless`, it must change exactly one row, or that error is raised when it is sent.
        With `wakes`, workers are woken if it changes any.
        """
        self._batches.setdefault(statement, ([], unless, wakes))[0].append(row)

    def append(self, statement: Executable, row: Row) -> None:
        """An insert that nothing in this transaction reads, so it waits for the commit."""
        self._appended.setdefault(statement, []).append(row)

    def flush(self) -> None:
        self._send_batches()
        appended, self._appended = self._appended, {}
        for statement, rows in appended.items():
            send(self.connection, statement, rows)

    def insert_new(self, table: Table) -> Insert:
        """An insert that skips rows which a unique index already holds."""
        return insert_new(table, self.is_postgres)

    def lock(self, name: str) -> None:
        """Exclude other writers that lock this name, until the commit. SQLite has one writer anyway."""
        if self.is_postgres:
            number = int.from_bytes(hashlib.sha256(f"{CHANNEL}/{name}".encode()).digest()[:8], signed=True)
            self.execute(select(func.pg_advisory_xact_lock(number)))

    def wake_workers(self) -> None:
        """Tell listeners, at the commit, that there may be work. On SQLite they notice any commit."""
        if self.is_postgres and not self.wakes:
            self.connection.exec_driver_sql(f"NOTIFY {CHANNEL}")
        self.wakes = True

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo the block's writes, and only those, if it raises."""
        self.flush()
        wakes = self.wakes
        try:
            with self.connection.begin_nested():
                yield
                self.flush()
        except BaseException:
            self._batches, self._appended, self.wakes = {}, {}, wakes
            raise

    def _send_batches(self) -> None:
        batches, self._batches = self._batches, {}
        # Those that wake go last: they must see the waits of whoever held the rows that the others lock.
        for statement, (rows, unless, wakes) in sorted(batches.items(), key=lambda entry: entry[1][2]):
            changed, _ = send(self.connection, statement, rows)
            if unless is not None and changed != len(rows):
                raise unless()
            if wakes and changed:
                self.wake_workers()


def insert_new(table: Table, postgres: bool) -> Insert:
    return (postgresql.insert(table) if postgres else sqlite.insert(table)).on_conflict_do_nothing()


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # A container's user may have no name.
        return "unknown"
