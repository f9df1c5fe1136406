"""A database of every released format opens, whole, and its work can be finished."""

import re
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from maestro_queues.access.tokens import list_tokens
from maestro_queues.operations.comments import list_comments
from maestro_queues.queues.intervene import abandon_silent
from maestro_queues.queues.item import Status
from maestro_queues.queues.mark import succeed
from maestro_queues.queues.references import DuplicateReference
from maestro_queues.runtime.admission import claim_next
from maestro_queues.store.migrate import VERSION_TABLE, known_formats
from maestro_queues.testing.maestro import Maestro
from tests.schema import whole_schema
from tests.store.freeze import FORMATS, KINDS

FROZEN = sorted(folder.name for folder in FORMATS.iterdir())


def load(folder, url):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript((folder / "sqlite.sql").read_text("utf-8"))
        return
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute((folder / "postgresql.sql").read_text("utf-8"))


def upgraded(number, url, folder, declaration="idempotent=True"):
    """The stored project, after the changelog's upgrade step for a queue with automatic retries."""
    load(FORMATS / number, url)
    handlers = shutil.copytree(FORMATS / number, folder / "project") / "handlers.py"
    handlers.write_text(re.sub(r'@handler\(("\w+")\)', rf"@handler(\1, {declaration})", handlers.read_text()))
    return Maestro(handlers.parent, url)


@pytest.mark.parametrize("number", FROZEN)
@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_stored_work_is_finished(number, database_url, tmp_path):
    with upgraded(number, database_url, tmp_path) as maestro:
        database, stored = maestro.workspace.database, {item.reference: item for item in maestro.items("work")}
        assert {item.status for item in maestro.items("work")} == set(Status)
        assert {wait.kind for kind in KINDS for wait in maestro.instance(stored[kind]).waits} == {
            "timer",
            "message",
            "task",
            "item",
        }
        with database.read() as tx:
            context = MigrationContext.configure(tx.connection, opts={"version_table": VERSION_TABLE})
            assert compare_metadata(context, whole_schema()) == []
            assert [token.name for token in list_tokens(tx)] == ["robot"]
            assert [each.text for each in list_comments(tx, item_ids=[stored["abandoned"].id])] == ["Paid by hand"]

        # Whatever today's date, two days after the database was written.
        maestro.clock.advance(stored["new"].created_at + timedelta(days=2) - maestro.now)
        maestro.complete(stored["person"])
        assert maestro.send("paid").outcome == "delivered"
        outside = maestro.workspace.queue("outside")
        with database.write() as tx:
            succeed(tx, outside, claim_next(tx, outside, reference="awaited"))
            abandon_silent(tx, outside)
        first_step = maestro.replace("first", lambda task: {"carried": "afresh"})
        maestro.drain()

        ended = {reference: maestro.item(item) for reference, item in stored.items()}
        unsuccessful = {reference: item.status for reference, item in ended.items() if item.status != "successful"}
        assert unsuccessful == {"failed": "failed", "abandoned": "abandoned", "deleted": "deleted"}
        for reference in (*KINDS, "successful"):
            assert ended[reference].output == {
                "carried": f"before {reference}",
                "payload": {"text": "ação", "amount": 1520.75},
            }
        assert (ended["running"].output["carried"], maestro.instance(ended["running"]).recoveries) == (
            "before running",
            1,
        )
        assert sorted(task.item.reference for task in first_step) == ["new", "postponed", "retried"]
        assert [(item.reference, item.status) for item in maestro.items("outside")] == [
            ("claimed", "abandoned"),
            ("awaited", "successful"),
            ("dispatched", "new"),
        ]
        with pytest.raises(DuplicateReference):
            maestro.add("work", reference="successful")


@pytest.mark.parametrize("number", FROZEN[1:])
def test_stored_payments_are_not_made_again(number, database_url, tmp_path):
    with upgraded(number, database_url, tmp_path) as maestro:
        paid, doubtful, large = maestro.items("payments")
        payments = maestro.replace("pay", returns={"voucher": "again"})
        maestro.clock.advance(paid.created_at + timedelta(days=2) - maestro.now)
        maestro.act(doubtful, "resolve", done=True, result={"voucher": "V by hand"})
        maestro.complete(large)
        maestro.drain("payments")

        assert payments == []
        assert [maestro.item(item).output for item in (paid, doubtful, large)] == [
            {"voucher": "V paid", "last_line": 0},
            {"voucher": "V by hand", "last_line": 0},
            {"voucher": "V large", "last_line": 7},
        ]


def test_every_format_is_frozen():
    assert list(known_formats()) == FROZEN
