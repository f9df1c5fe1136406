"""Notice that there may be work, without querying for it. A hint only: callers also poll."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, cast

from sqlalchemy.exc import SQLAlchemyError

from maestro_queues.store.database import Database
from maestro_queues.store.postgres_session import POOLED
from maestro_queues.store.transaction import CHANNEL

_SQLITE_POLL_SECONDS = 0.04
_POOLER_POLL_SECONDS = 0.25
_RECONNECT_SECONDS = 1.0


@contextmanager
def watching(database: Database, on_change: Callable[[], object]) -> Iterator[None]:
    """Call `on_change`, from another thread, soon after a commit that may have brought work."""
    stopped = threading.Event()
    listen = _listen if database.is_postgres else _poll_file

    def keep_listening() -> None:
        while not stopped.is_set():
            listen(database, on_change, stopped)
            stopped.wait(_RECONNECT_SECONDS)

    thread = threading.Thread(target=keep_listening, name="maestro-watch", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        if not database.is_postgres:
            # Windows cannot remove a database file that is still open.
            thread.join()


def _poll_file(database: Database, on_change: Callable[[], object], stopped: threading.Event) -> None:
    with suppress(sqlite3.Error), closing(sqlite3.connect(database.url.database or "")) as connection:
        seen = None
        while True:
            version = connection.execute("PRAGMA data_version").fetchone()
            if version != seen:
                seen = version
                on_change()
            if stopped.wait(_SQLITE_POLL_SECONDS):
                return


def _listen(database: Database, on_change: Callable[[], object], stopped: threading.Event) -> None:
    import psycopg

    # Made by the engine, for its time-outs and keepalives, and then kept out of its pool.
    with suppress(psycopg.Error, SQLAlchemyError):
        pooled = database.engine.raw_connection()
        if pooled.info[POOLED]:
            # LISTEN would stay on a session that other clients use, and they would get the notifications.
            pooled.close()
            while not stopped.wait(_POOLER_POLL_SECONDS):
                on_change()
            return
        connection = cast("psycopg.Connection[Any]", pooled.driver_connection)
        pooled.detach()
        try:
            connection.autocommit = True
            connection.execute(f"LISTEN {CHANNEL}")
            # Whatever was committed while nobody listened.
            on_change()
            while not stopped.is_set():
                for _ in connection.notifies(timeout=0.5):
                    if not stopped.is_set():
                        on_change()
        finally:
            # Closing it instead would try a rollback, and log a traceback if the server has gone.
            pooled.invalidate()
