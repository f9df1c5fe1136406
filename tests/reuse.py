"""Work that a real process does once, and that thousands of tests would each do again."""

import sqlite3
from contextlib import closing
from functools import cache, partial

from sqlalchemy import create_engine
from sqlalchemy.util import LRUCache

from maestro_queues.store import connect, migrate
from maestro_queues.store.migrate import upgrade_to


class _CompiledStatements(LRUCache):
    """SQLAlchemy keys a statement by the engine's own dialect object. Here, its name is enough."""

    def get(self, key, default=None):
        return super().get((key[0].name, *key[1:]), default)

    def __setitem__(self, key, value):
        super().__setitem__((key[0].name, *key[1:]), value)


def share_compiled_statements():
    connect.create_engine = partial(create_engine, execution_options={"compiled_cache": _CompiledStatements(3000)})


def copy_new_sqlite_schemas():
    """An empty file gets what the migrations made of another. The tests in store/ undo this, as they are about them."""
    migrate.upgrade_to = _copy_or_upgrade


def _copy_or_upgrade(connection, revision):
    if connection.dialect.name != "sqlite" or connection.exec_driver_sql("SELECT 1 FROM sqlite_master").first():
        upgrade_to(connection, revision)
        return
    for statement in sqlite_schema(revision):
        connection.exec_driver_sql(statement)


@cache
def sqlite_schema(revision):
    """In the order of their making, which decides the planner's ties."""
    with closing(sqlite3.connect(":memory:")) as made:
        with create_engine("sqlite://", creator=lambda: made).begin() as connection:
            upgrade_to(connection, revision)
        definitions = made.execute("SELECT sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*' ORDER BY rowid")
        return [sql for (sql,) in definitions] + [line for line in made.iterdump() if line.startswith("INSERT")]
