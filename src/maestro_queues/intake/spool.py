"""A list on disk, so that looking back over a whole file does not need the file in memory."""

import pickle
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from maestro_queues.intake.problems import BadFile

Value = TypeVar("Value")


class Spool(Generic[Value]):
    """Values in the order given, each under a key or none. The file has no name, and goes with the spool."""

    def __init__(self, keyed: Iterable[tuple[str | None, Value]]) -> None:
        # SQLite keeps a database with an empty name in memory until it outgrows a small cache.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        with _needing_room():
            self._database.execute("CREATE TABLE spool (key BLOB, value BLOB)")
            rows = ((_encoded(key) if key else None, pickle.dumps(value)) for key, value in keyed)
            self._database.executemany("INSERT INTO spool VALUES (?, ?)", rows)
            self._database.execute("CREATE INDEX by_key ON spool (key) WHERE key IS NOT NULL")

    def __iter__(self) -> Iterator[Value]:
        return self._values("ORDER BY rowid")

    def __getitem__(self, position: int) -> Value:
        for value in self._values("WHERE rowid = ?", position + 1):
            return value
        raise IndexError(position)

    def under(self, key: str) -> Iterator[Value]:
        return self._values("WHERE key = ? ORDER BY rowid", _encoded(key))

    def shared_keys(self) -> Iterator[str]:
        """The keys that have more than one value."""
        shared = self._database.execute("SELECT key FROM spool WHERE key IS NOT NULL GROUP BY key HAVING count(*) > 1")
        for (key,) in shared:
            yield key.decode(errors="surrogatepass")

    def with_firsts(self) -> Iterator[tuple[Value, bool]]:
        """Each value, and whether it is the first under its key."""
        first = "rowid = (SELECT min(rowid) FROM spool other WHERE other.key = spool.key)"
        rows = self._database.execute(f"SELECT value, {first} FROM spool ORDER BY rowid")
        for value, is_first in rows:
            yield pickle.loads(value), bool(is_first)

    def _values(self, clause: str, *parameters: Any) -> Iterator[Value]:
        for (value,) in self._database.execute(f"SELECT value FROM spool {clause}", parameters):
            yield pickle.loads(value)


def _encoded(key: str) -> bytes:
    return key.encode(errors="surrogatepass")


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise BadFile(f"it cannot be read, since the temporary folder has no room for it ({error}).") from error
