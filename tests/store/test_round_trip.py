"""Statements that share a round trip to PostgreSQL stand or fall together, and a frozen client keeps no lock."""

from contextlib import closing, suppress
from datetime import timedelta

import psycopg
import pytest
from sqlalchemy import bindparam, func, insert, select, update
from sqlalchemy.exc import DBAPIError

from maestro_queues.runtime.tables import messages
from maestro_queues.store import round_trip
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.database import Database
from tests.faults.launcher import until

INSERT = insert(messages)
RENAME = update(messages).where(messages.c.id == bindparam("one"))
NAMES = select(messages.c.name).where(messages.c.id > bindparam("after"))


@pytest.fixture(scope="module")
def url(cluster):
    return cluster.create_database()


@pytest.fixture
def database(url):
    with closing(Database(url)) as database:
        with database.write() as tx:
            tx.execute(messages.delete())
        yield database


def write(tx, name, **more):
    tx.batch(INSERT, {"name": name, "expires_at": tx.now} | more)


def names(database):
    with database.read() as tx:
        return sorted(row.name for row in tx.fetch(NAMES, {"after": 0}))


@pytest.mark.parametrize("length", [1, 1000, 20_000])
def test_a_failed_statement_undoes_those_before_and_after_it_and_the_commit(database, length):
    with pytest.raises(DBAPIError, match="not-null"), database.write() as tx:
        write(tx, "before" * length)
        write(tx, None, correlation="bad")
        write(tx, "after" * length, payload=1)
    assert names(database) == []


@pytest.mark.parametrize("length", [1, 1500])
def test_nothing_is_stored_if_begin_itself_fails(database, monkeypatch, length):
    with database.write() as tx:
        write(tx, "first")
        tx.fetch(NAMES, {"after": 0})
        now = tx.now
    failing = round_trip._Query("SELECT 1 / (pg_backend_pid() - pg_backend_pid())")
    with monkeypatch.context() as patch, pytest.raises(DBAPIError, match="by zero"), database.write() as tx:
        patch.setattr(round_trip, "_BEGIN", failing)
        tx.now = now
        write(tx, "second", correlation="", payload="long" * length)
        write(tx, "third", payload="long" * length)
    assert len(names(database)) == 1


def test_statements_are_prepared_again_after_the_driver_has_dropped_them(database):
    for undo in ("transaction", "savepoint"):
        with suppress(KeyError), database.write() as tx:
            write(tx, undo)
            # Enough for the driver to prepare one of its own, and so to drop them all at a rollback.
            for _ in range(7):
                tx.execute(select(func.count()).select_from(messages))
            if undo == "transaction":
                raise KeyError
            with suppress(KeyError), tx.savepoint():
                raise KeyError
            write(tx, "again")
    assert names(database) == ["again", "savepoint"]


@pytest.mark.parametrize("freezes_at", range(1, 6))
def test_a_client_that_freezes_in_a_pipeline_loses_its_locks(database, url, monkeypatch, freezes_at):
    with database.write() as tx:
        write(tx, "as it was", id=1)
    sync, calls = round_trip._Pipeline._sync, []

    def is_free():
        with psycopg.connect(url) as other:
            return other.execute("SELECT 1 FROM messages FOR UPDATE SKIP LOCKED").fetchone()

    def freezing(pipeline):
        calls.append(pipeline)
        if len(calls) == freezes_at:
            until(is_free, "the server to end the transaction")
        sync(pipeline)

    with pytest.raises(DatabaseUnavailable), database.write(stall_limit=timedelta(milliseconds=100)) as tx:
        tx.execute(RENAME, {"one": 1, "name": "locked"})
        monkeypatch.setattr(round_trip._Pipeline, "_sync", freezing)
        tx.batch(RENAME, {"one": 1, "name": "short"})
        for _ in range(20):
            write(tx, "many", payload="long" * 200)
        for one in (2, 3, 4):
            tx.batch(RENAME, {"one": one, "payload": "long" * 1000})
    monkeypatch.undo()
    assert names(database) == ["as it was"]
