"""An open database, and the transactions on it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection

from maestro_queues.store.clock import Clock
from maestro_queues.store.connect import (
    DatabaseUnavailable,
    LockBusy,
    begin_on_sqlite,
    display,
    is_lock_busy,
    is_outage,
    open_engine,
    parse_url,
)
from maestro_queues.store.locks import Lock, Locks
from maestro_queues.store.migrate import is_up_to_date, migrate
from maestro_queues.store.postgres_session import before_transaction, begin_on_postgres
from maestro_queues.store.transaction import Actor, Transaction

Listener = Callable[[Transaction, list[Any]], None]


class Database:
    """Opening one brings its schema up to date. Safe to share between threads."""

    def __init__(
        self, url: str, *, clock: Clock | None = None, listener: Listener | None = None, read_only: bool = False
    ) -> None:
        """`listener` hears what each transaction has announced, which is how a layer reaches those above it.

        With `read_only`, the schema stays as it is, and the database itself refuses every write.
        """
        self._listener = listener
        self._contended: dict[Lock, float] = {}
        self.url = parse_url(url)
        self.name = display(self.url)
        self.is_postgres = self.url.get_backend_name() == "postgresql"
        self.clock = clock or Clock()
        self.engine = open_engine(self.url, read_only=read_only)
        self._user = Actor.local()
        self._outages = _Outages(self.name)
        # Threads queue here rather than poll for SQLite's one write lock.
        self._writer: AbstractContextManager[Any] = nullcontext() if self.is_postgres else threading.Lock()
        self._kept: list[Connection] = []
        """SQLite's writers take turns, so they hand one connection on, which spares each commit the pool."""
        try:
            with self.read() as tx:
                up_to_date = is_up_to_date(tx)
            if not (up_to_date or read_only):
                with self.write() as tx:
                    migrate(tx, self.name)
                # After an ALTER or a DROP, psycopg drops every prepared statement of its session, ours too.
                self.close()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Its connections. A later transaction opens another."""
        with suppress(IndexError):
            self._kept.pop().close()
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._outages, self.engine.connect() as connection, connection.begin():
            if self.is_postgres:
                begin_on_postgres(connection)
            else:
                begin_on_sqlite(connection, writing=False)
            yield Transaction(connection, self.clock, self._user, Locks(connection, self._contended))

    @contextmanager
    def write(self, actor: Actor | None = None, *, stall_limit: timedelta | None = None) -> Iterator[Transaction]:
        """Commit at the end of the block, or roll back if it raises.

        PostgreSQL ends the transaction if this process falls silent for `stall_limit`,
        so that a frozen worker cannot hold its row locks for ever.
        """
        with self._outages, self._writer:
            connection = self._kept.pop() if self._kept else self.engine.connect()
            try:
                if self.is_postgres:
                    before_transaction(connection, stall_limit)
                with connection.begin():
                    if self.is_postgres:
                        begin_on_postgres(connection, stall_limit)
                    else:
                        begin_on_sqlite(connection, writing=True)
                    tx = Transaction(connection, self.clock, actor or self._user, Locks(connection, self._contended))
                    yield tx
                    if tx.announced and self._listener is not None:
                        self._listener(tx, tx.announced)
                    tx.finish()
            except BaseException:
                connection.close()
                raise
            if self.is_postgres:
                connection.close()
            else:
                self._kept.append(connection)


class _Outages:
    """Raises our own errors in place of the driver's, for a busy lock and for an outage."""

    def __init__(self, database_name: str) -> None:
        self._name = database_name

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if not isinstance(error, Exception):
            return
        if is_lock_busy(error):
            raise LockBusy from error
        if is_outage(error):
            reason = str(getattr(error, "orig", error)).strip().partition("\n")[0].rstrip(".")
            raise DatabaseUnavailable(f"The database {self._name} cannot be used: {reason}.") from error
