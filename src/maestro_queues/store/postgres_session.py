"""What each PostgreSQL connection is checked for and set to.

A pooler such as PgBouncer may run each transaction on another of the server's sessions, which other clients use too.
Behind one, nothing is left on a session: settings last for a transaction, and no statement stays prepared.
"""

from datetime import timedelta
from typing import Any

from sqlalchemy import Connection

from maestro_queues.errors import Invalid

POOLED = "pooled"
"""The key in a connection's `info` that says whether a pooler stands before the server."""
PREPARED = "prepared"
"""The key for the names of the statements that `round_trip` has prepared on its session, while they are known."""
GROUP_BYTES = 7600
"""libpq sends what it holds once that is 8 KB. This leaves `round_trip` room for statements of its own."""

# SQL_ASCII stores whatever bytes it is given.
_ENCODINGS = ("UTF8", "SQL_ASCII")
# A command that is suspended in the middle of a transaction must not keep its locks for ever.
_DEFAULT_STALL_LIMIT = timedelta(minutes=5)
# Our longest queries count index entries, and compiling them takes longer than it saves.
_NO_JIT = "jit = off"


def prepare_session(connection: Any, record: Any) -> None:
    """For each new connection of the driver's."""
    backend, encoding = connection.execute("SELECT pg_backend_pid(), current_setting('server_encoding')").fetchone()
    if encoding not in _ENCODINGS:
        connection.close()
        raise Invalid(
            f"The database's encoding is {encoding}, which cannot hold every name. Make one with "
            "`createdb --encoding=UTF8 --template=template0`, and copy any data over with pg_dump."
        )
    # A pooler gives its clients process ids of its own making.
    record.info[POOLED] = backend != connection.info.backend_pid
    if record.info[POOLED]:
        connection.prepare_threshold = None
    else:
        connection.execute(f"SET {_NO_JIT}")
        if connection.info.server_version >= 140000:
            # The pool's connections stand idle by design, and the next request would fail on a closed one.
            connection.execute("SET idle_session_timeout = 0")
    connection.commit()


def after_rollback(connection: Connection, *_savepoint: object) -> None:
    """psycopg may now drop every prepared statement of the session, whoever made it."""
    if not connection.invalidated:
        connection.info.pop(PREPARED, None)


def before_transaction(connection: Connection, stall_limit: timedelta | None) -> None:
    """Set up a writer's own session, unless it is set up so already."""
    if not connection.info[POOLED] and connection.info.get("stall_limit", False) != stall_limit:
        connection.exec_driver_sql("; ".join(f"SET {each}" for each in _settings(stall_limit)))
        connection.commit()
        connection.info["stall_limit"] = stall_limit


def begin_on_postgres(connection: Connection, stall_limit: timedelta | None = None) -> None:
    if connection.info[POOLED]:
        connection.exec_driver_sql("; ".join(f"SET LOCAL {each}" for each in (_NO_JIT, *_settings(stall_limit))))


def _settings(stall_limit: timedelta | None) -> tuple[str, str]:
    milliseconds = min(round((stall_limit or _DEFAULT_STALL_LIMIT).total_seconds() * 1000), 2**31 - 1)
    # Those that set a limit claim and mark, with statements that stay prepared. One planned while its table was
    # nearly empty would otherwise keep scanning it through the next burst of items.
    scans = "off" if stall_limit else "DEFAULT"
    return f"idle_in_transaction_session_timeout = {milliseconds}", f"enable_seqscan = {scans}"
