"""From a URL to an engine whose commits are durable."""

import re
import sqlite3
import time
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.store.postgres_session import after_rollback, prepare_session

LOCK_PATIENCE_SECONDS = 60
_SHORT_WAIT_MILLISECONDS = 3
# The first with RETURNING.
_OLDEST_SQLITE = (3, 35)
# libpq's list of servers, which SQLAlchemy reads only from the query.
_SEVERAL_HOSTS = re.compile(r"(?P<start>postgres[^:]*://(?:[^@/]*@)?)(?P<hosts>[^@/?]*,[^@/?]*)(?P<rest>[/?].*)?")
_HOST = re.compile(r"\[?(?P<name>.*?)\]?(?::(?P<port>[0-9]+))?")
_POOL: dict[str, Any] = {"pool_size": 16, "max_overflow": 32, "pool_use_lifo": True, "hide_parameters": True}
# Without these, a server that vanishes from the network is noticed only after hours.
_POSTGRES_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}
_SQLITE_OUTAGES = {
    getattr(sqlite3, f"SQLITE_{name}")
    for name in ("BUSY", "CANTOPEN", "CORRUPT", "FULL", "IOERR", "NOMEM", "NOTADB", "PERM", "PROTOCOL", "READONLY")
}
# SQLSTATEs: the connection, a read-only standby, an idle transaction's time-out, the login, a missing database,
# a standby's conflict, missing rights, resources, an operator's intervention, the system, and damaged data.
_POSTGRES_OUTAGES = ("08", "25006", "25P03", "28", "3D", "40001", "42501", "53", "57", "58", "XX")


class DatabaseUnavailable(MaestroError):
    """The database cannot be reached or written. Trying again later may work."""


class LockBusy(DatabaseUnavailable):
    """A transaction gave way, since waiting would have been against the lock order. It may be run again at once."""

    def __init__(self) -> None:
        super().__init__("Another transaction is changing the same rows, so nothing was changed. Try again.")


def is_lock_busy(error: Exception) -> bool:
    return isinstance(error, LockBusy) or getattr(getattr(error, "orig", None), "sqlstate", None) == "55P03"


def is_outage(error: Exception) -> bool:
    """Whether the database failed. An error in a statement of ours is a bug, which no waiting would cure."""
    cause = error.orig if isinstance(error, exc.DBAPIError) else error
    if isinstance(cause, sqlite3.Error):
        return getattr(cause, "sqlite_errorcode", 0) & 0xFF in _SQLITE_OUTAGES
    if not isinstance(error, exc.DBAPIError):
        return isinstance(error, exc.TimeoutError)
    if error.connection_invalidated or (state := getattr(cause, "sqlstate", None)) is None:
        # Without a statement, it was connecting or committing that failed.
        return error.connection_invalidated or error.statement is None
    return bool(state.startswith(_POSTGRES_OUTAGES))


def parse_url(text: str) -> URL:
    try:
        url = _with_several_hosts(found) if (found := _SEVERAL_HOSTS.fullmatch(text)) else make_url(text)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unknown")
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite" or url.database in (None, "", ":memory:"):
        raise Invalid("The database URL must look like sqlite:///path/to/queues.db or postgresql://user@host/name.")
    return URL.create("sqlite", database=str(Path(url.database or "").resolve()))


def _with_several_hosts(found: re.Match[str]) -> URL:
    hosts = [host for each in found["hosts"].split(",") if (host := _HOST.fullmatch(each))]
    url = make_url(found["start"] + (found["rest"] or ""))
    servers = {
        "host": ",".join(host["name"] for host in hosts),
        "port": ",".join(host["port"] or "5432" for host in hosts),
    }
    # Otherwise the first server that answers is used, even if it is a standby.
    return url.set(query={"target_session_attrs": "read-write", **url.query, **servers})


def display(url: URL) -> str:
    """The URL without its secrets, which may also sit in the query."""
    servers = {name: url.query[name] for name in ("host", "port") if name in url.query}
    return unquote(url.set(drivername=url.get_backend_name(), query=servers).render_as_string(hide_password=True))


def open_engine(url: URL, *, read_only: bool = False) -> Engine:
    if url.get_backend_name() == "sqlite":
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise Invalid(
                f"This Python has SQLite {sqlite3.sqlite_version}, and 3.35 or later is needed. "
                "Use a newer Python, or PostgreSQL."
            )
        try:
            Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DatabaseUnavailable(f"The folder for {display(url)} cannot be made: {error}") from error
        engine = create_engine(url, connect_args={"timeout": LOCK_PATIENCE_SECONDS, "isolation_level": None}, **_POOL)
        event.listen(engine, "connect", _only_query if read_only else _prepare_sqlite)
        return engine
    settings = {name: value for name, value in _POSTGRES_DEFAULTS.items() if name not in url.query}
    try:
        # The claims rely on each statement seeing what was committed before it, whatever the server's default.
        engine = create_engine(
            url, connect_args={**settings, "client_encoding": "utf8"}, isolation_level="READ COMMITTED", **_POOL
        )
    except ImportError as error:
        raise Invalid("PostgreSQL needs its driver: install this package with the 'postgres' extra.") from error
    event.listen(engine, "connect", prepare_session)
    for name in ("rollback", "rollback_savepoint"):
        event.listen(engine, name, after_rollback)
    if read_only:
        return engine.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
    return engine


def begin_on_sqlite(connection: Connection, *, writing: bool) -> None:
    driver = cast(sqlite3.Connection, connection.connection.dbapi_connection)
    if connection.info.get("writing") != writing:
        # A writer does its own waiting, and once it has its lock it waits for nothing more.
        driver.execute(f"PRAGMA busy_timeout={_SHORT_WAIT_MILLISECONDS if writing else LOCK_PATIENCE_SECONDS * 1000}")
        connection.info["writing"] = writing
    if writing:
        _when_unlocked(driver, "BEGIN IMMEDIATE")
    else:
        driver.execute("BEGIN")


def _when_unlocked(connection: sqlite3.Connection, statement: str) -> None:
    """Run a statement that needs SQLite's write lock.

    SQLite's own waiting backs off to a tenth of a second, and a busy worker then starves every
    other process. Short waits in a loop catch the gaps between its commits.
    """
    give_up = time.monotonic() + LOCK_PATIENCE_SECONDS
    while True:
        try:
            connection.execute(statement)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.0005)


def _only_query(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA query_only=ON")


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    _when_unlocked(connection, "PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")
    # On macOS a plain fsync leaves the data in the drive's cache.
    connection.execute("PRAGMA fullfsync=ON")
