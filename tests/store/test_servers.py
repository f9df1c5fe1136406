"""Databases as they are really set up: old, in another encoding, replicated, impatient, or behind a pooler."""

import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text

from maestro_queues.errors import Invalid
from maestro_queues.store.connect import display, parse_url
from maestro_queues.store.database import Database
from tests.postgres import free_port


def administer(cluster, statement):
    with psycopg.connect(cluster.url(), autocommit=True) as connection:
        connection.execute(statement)


def answers(database):
    with database.read() as tx:
        return tx.execute(text("SELECT 1")).scalar() == 1


def test_an_old_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Invalid, match=r"3\.35 or later"):
        Database(f"sqlite:///{tmp_path / 'queues.db'}")
    assert list(tmp_path.iterdir()) == []


def test_an_encoding_that_cannot_hold_every_name_is_refused(cluster):
    administer(cluster, "CREATE DATABASE western ENCODING 'WIN1252' TEMPLATE template0")
    with pytest.raises(Invalid, match=r"WIN1252.*UTF8"):
        Database(cluster.url("western"))


def test_a_url_may_list_several_servers(cluster):
    url = cluster.create_database().replace("@", f"@127.0.0.1:{free_port()},")
    with closing(Database(url)) as database:
        assert answers(database)


def test_a_list_of_servers_is_shown_without_its_password():
    url = parse_url("postgres://ana:s3,cret@db1,[::1]:5433/maestro?sslmode=require")
    assert url.password == "s3,cret"
    assert (url.query["sslmode"], url.query["target_session_attrs"]) == ("require", "read-write")
    assert display(url) == "postgresql://ana:***@/maestro?host=db1,::1&port=5432,5433"


def test_a_server_that_closes_idle_sessions_fails_no_request(cluster):
    url = cluster.create_database()
    Database(url).close()
    administer(cluster, f"ALTER DATABASE {url.rpartition('/')[2]} SET idle_session_timeout = '1s'")
    with closing(Database(url)) as database:
        time.sleep(1.2)
        assert answers(database)


@pytest.fixture
def pooled_url(cluster):
    """PgBouncer in transaction mode, with so few sessions that its clients must share them."""
    if (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")) is None:
        (pytest.fail if os.environ.get("MAESTRO_TEST_EVERYTHING") else pytest.skip)("PgBouncer is not installed")
    port, url, settings = free_port(), cluster.create_database(), cluster.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={cluster.port} user=maestro\n"
        f"[pgbouncer]\nlisten_addr=127.0.0.1\nlisten_port={port}\nunix_socket_dir=\n"
        "auth_type=any\npool_mode=transaction\ndefault_pool_size=2\nserver_round_robin=1\n"
    )
    user = "postgres" if os.geteuid() == 0 else None
    with subprocess.Popen([program, settings], user=user, stderr=subprocess.PIPE, text=True) as pooler:
        assert any("process up" in line for line in pooler.stderr)
        yield url.replace(str(cluster.port), str(port))
        pooler.kill()


def test_a_project_runs_behind_a_pooler_and_leaves_nothing_on_its_sessions(cli, tmp_path, pooled_url):
    cli("init", tmp_path / "orders")
    done = cli("run", "--project", tmp_path / "orders", "--database", pooled_url)
    assert "3 succeeded" in done.stdout
    assert "Traceback" not in done.stderr
    left = """
        SELECT (SELECT count(*) FROM pg_settings WHERE source = 'session' AND category NOT LIKE '%Locale%')
            + (SELECT count(*) FROM pg_prepared_statements) + (SELECT count(*) FROM pg_listening_channels())
    """
    with psycopg.connect(pooled_url) as one, psycopg.connect(pooled_url) as other:
        assert [session.execute(left).fetchone()[0] for session in (one, other)] == [0, 0]
