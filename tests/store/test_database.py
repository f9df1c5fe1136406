from collections import Counter
from contextlib import suppress

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import bindparam, insert, select, text, update
from sqlalchemy.exc import DBAPIError

from maestro_queues.errors import Invalid
from maestro_queues.runtime.tables import messages
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.database import Database
from maestro_queues.store.keys import new_key
from maestro_queues.store.migrate import VERSION_TABLE
from tests.postgres import free_port
from tests.schema import whole_schema


def test_the_migrations_build_the_schema_that_the_code_expects(database):
    with database.read() as tx:
        context = MigrationContext.configure(tx.connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, whole_schema()) == []


def test_commits_are_durable(database):
    setting, expected = ("SHOW synchronous_commit", "on") if database.is_postgres else ("PRAGMA synchronous", 2)
    with database.write() as tx:
        assert tx.execute(text(setting)).scalar() == expected


def test_batches_and_announcements_share_the_fate_of_their_block(database_url):
    heard = []
    database = Database(database_url, listener=lambda tx, facts: heard.append(facts))
    statement = insert(messages)

    def write(tx, name):
        tx.batch(statement, {"name": name, "expires_at": tx.now})
        tx.announced.append(name)

    with pytest.raises(KeyError), database.write() as tx:
        write(tx, "lost")
        tx.flush()
        raise KeyError
    with database.write() as tx:
        write(tx, "kept")
        with pytest.raises(KeyError), tx.savepoint():
            write(tx, "undone")
            tx.execute(select(1))
            raise KeyError
    with database.read() as tx:
        assert set(tx.execute(select(messages.c.name)).scalars()) == {"kept"}
    assert heard == [["kept"]]
    database.close()


@pytest.mark.parametrize("each", [1, 4])
def test_a_batch_keeps_every_column_and_is_seen_by_the_next_statement(database, each):
    statement, names = insert(messages), select(messages.c.correlation).where(messages.c.name == bindparam("wanted"))
    with database.write() as tx:
        for more in ({}, {"correlation": "kept"}) * each:
            tx.batch(statement, {"name": "paid", "expires_at": tx.now} | more)
        assert Counter(row.correlation for row in tx.fetch(names, {"wanted": "paid"})) == {None: each, "kept": each}


def test_rows_that_do_not_fit_their_statement_are_refused(database):
    named = select(messages.c.id).where(messages.c.name == bindparam("wanted"))
    with database.write() as tx:
        row = {"name": "paid", "expires_at": tx.now}
        with pytest.raises(TypeError, match="same keys"):
            tx.fetch(insert(messages), row, row | {"correlation": "lost"})
        with pytest.raises(TypeError, match="No value is given for wanted"):
            tx.fetch(named, {})


def test_a_refused_write_cannot_be_swallowed(database):
    with pytest.raises(LookupError), database.write() as tx:
        tx.batch(insert(messages), {"name": "paid", "expires_at": tx.now})
        tx.batch(update(messages).where(messages.c.id == bindparam("one")), {"one": 0, "name": ""}, unless=LookupError)
        with suppress(LookupError):
            tx.execute(select(1))
    with database.read() as tx:
        assert tx.execute(select(messages)).all() == []


@pytest.mark.parametrize("sql", ["SELEC 1", "SELECT nothing FROM messages", "INSERT INTO messages (id) VALUES (1)"])
def test_an_error_in_a_statement_is_no_outage(database, sql):
    with pytest.raises(DBAPIError), database.write() as tx:
        tx.execute(text(sql))


@pytest.mark.parametrize("url", ["queues.db", "mysql://host/name", "sqlite://", "sqlite:///:memory:"])
def test_a_url_that_could_not_keep_items_is_refused(url):
    with pytest.raises(Invalid, match="must look like"):
        Database(url)


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "invoices.csv"
    path.write_text("reference,amount\n" * 100)
    with pytest.raises(DatabaseUnavailable, match=r"invoices\.csv cannot be used: file is not a database"):
        Database(f"sqlite:///{path}")
    assert path.read_text() == "reference,amount\n" * 100


def test_an_unreachable_server_is_reported_without_its_password():
    with pytest.raises(DatabaseUnavailable, match="cannot be used") as refusal:
        Database(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/queues?password=hunter2")
    assert "hunter2" not in str(refusal.value)


def test_keys_are_distinct_uuids():
    from uuid import UUID

    keys = {new_key() for _ in range(1000)}
    assert len(keys) == 1000
    assert {(UUID(key).version, str(UUID(key)) == key) for key in keys} == {(7, True)}


def test_closing_a_new_sqlite_database_leaves_no_connection_open(tmp_path):
    database = Database(f"sqlite:///{tmp_path / 'new.db'}")
    with database.write():
        assert (tmp_path / "new.db-wal").exists()
    database.close()
    assert [path.name for path in tmp_path.iterdir()] == ["new.db"]
