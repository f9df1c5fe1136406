"""Read a live database as this release would find it, and change nothing in it.

One of an earlier format cannot be read as it is, and upgrading it would stop the workers that run on it. So its
unfinished work is copied to a temporary SQLite file, and that is upgraded.
"""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import MetaData, exists, insert, or_, select

from maestro_queues.errors import NotFound
from maestro_queues.store.clock import Clock
from maestro_queues.store.connect import open_engine, parse_url
from maestro_queues.store.database import Database
from maestro_queues.store.migrate import known_formats, stored_format, upgrade_to
from maestro_queues.store.transaction import Transaction

_COPIED = ("queues", "diagrams", "deployments", "dispatches", "items", "instances", "waits")
_ROWS_AT_ONCE = 500


class Reading(NamedTuple):
    name: str
    format: str | None
    """None if the database is empty."""
    tx: Transaction
    url: str
    """Of the database that `tx` reads."""

    @property
    def is_copy(self) -> bool:
        """If so, it lacks the history, and the items that succeeded at once."""
        return self.format != known_formats()[-1]


@contextmanager
def reading(url: str, clock: Clock | None = None) -> Iterator[Reading]:
    if (parsed := parse_url(url)).drivername == "sqlite" and not Path(parsed.database or "").is_file():
        raise NotFound(f"There is no database at {parsed.database}. Name the live one with --database.")
    with closing(Database(url, clock=clock, read_only=True)) as live, live.read() as tx:
        if not (found := Reading(live.name, stored_format(tx), tx, url)).is_copy:
            yield found
            return
        with tempfile.TemporaryDirectory(prefix="maestro-check-") as folder:
            copy_url = f"sqlite:///{folder}/copy.db"
            if found.format is not None:
                _copy(tx, found.format, copy_url)
            with closing(Database(copy_url, clock=clock)) as copy, copy.read() as upgraded:
                yield found._replace(tx=upgraded, url=copy_url)


def _copy(tx: Transaction, stored: str, url: str) -> None:
    engine, schema = open_engine(parse_url(url)), MetaData()
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql("BEGIN")
            upgrade_to(connection, stored)
            schema.reflect(connection, only=_COPIED)
            items, instances = schema.tables["items"], schema.tables["instances"]
            unfinished = instances.alias()
            goes_on = exists().where(unfinished.c.item_id == items.c.id, unfinished.c.ended_at.is_(None))
            matters = or_(items.c.status != "successful", items.c.attempt > 1, goes_on)
            wanted = {
                items: matters,
                instances: or_(
                    instances.c.ended_at.is_(None), exists().where(items.c.id == instances.c.item_id, matters)
                ),
            }
            for table in schema.tables.values():
                rows = select(table).where(wanted[table]) if table in wanted else select(table)
                for some in tx.execute(rows.execution_options(yield_per=_ROWS_AT_ONCE)).mappings().partitions():
                    connection.execute(insert(table), [dict(row) for row in some])
    finally:
        engine.dispose()
