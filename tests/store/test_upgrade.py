"""Release 0.1.0, taken from git, leaves work of every kind unfinished and is killed. This release finishes it."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import pytest
from sqlalchemy import Engine, create_engine, event, inspect

from maestro_queues.store.connect import parse_url
from maestro_queues.testing.maestro import Maestro
from tests.api.server import ok, serving
from tests.faults.launcher import Program
from tests.store.released.project import DISPATCHERS, RUNNING, WAITING, write_project

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It kills with SIGKILL.")

RELEASE = "61e465f"
# Statements of the migration: its first, one that has dropped a table, some that must not run twice, and its last.
KILLED_AFTER = (
    "RENAME COLUMN line",
    "UPDATE waits SET description",
    "DROP TABLE held_references",
    "UPDATE instances SET steps",
    "UPDATE maestro_format",
)
# Besides `first` and `last`, through both releases. A step that failed or was cut off is there twice.
CALLS = {
    "expiring": ["escalate"],
    "called_off": ["escalate"],
    "reminded": ["remind"] * 3,
    "back_off": ["back_off"] * 2,
    "listening": ["noted"] * 2,
    "mending": ["broken", "mend"],
    "parallel": ["parallel_step"],
    "inclusive": ["inclusive_step"],
    "sequential_loop": ["pay_line a", "pay_line b", "pay_line c"],
    "parallel_loop": [f"{step} {line}" for step in ("before", "after") for line in "abc"],
    "standard_loop": ["again"] * 3,
    "cut_safe": ["cut_safe"] * 2,
    "cut_unsafe": ["cut_unsafe"],
    "cut_safe_line": [f"cut_safe_line {line}" for line in "abbc"],
}
GOT = dict.fromkeys(("answered", "delivered", "kept"), "before") | {"children": ["a", "b", "c"]}
GOT |= dict.fromkeys(("message", "approval", "race", "child", "called_off", "listening"), "after")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("MAESTRO_TEST_EVERYTHING") else pytest.skip)("git has no release 0.1.0 here")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def written_by(release, folder, url):
    """Returns the outside robot's token and claim."""
    write_project(folder)
    script = [sys.executable, Path(__file__).with_name("released") / "write.py", folder, url]
    done = subprocess.run(
        script, env=os.environ | {"PYTHONPATH": str(release / "src")}, capture_output=True, timeout=90
    )
    assert done.returncode == -signal.SIGKILL, done.stderr.decode()
    return json.loads(done.stdout)


def contents(url):
    """Each table's rows, read without migrating."""
    engine = create_engine(parse_url(url))
    with engine.connect() as connection:
        rows = {
            name: sorted(map(dict, connection.exec_driver_sql(f"SELECT * FROM {name}").mappings()), key=repr)
            for name in inspect(connection).get_table_names()
        }
    engine.dispose()
    return rows


def die_after(words):
    @event.listens_for(Engine, "before_cursor_execute")
    def spill(connection, cursor, *_):
        # So that uncommitted pages reach the disk, as those of a large database do.
        if connection.dialect.name == "sqlite":
            cursor.execute("PRAGMA cache_size = 1")

    @event.listens_for(Engine, "after_cursor_execute")
    def die(_connection, _cursor, statement, *_):
        if words in statement:
            os.kill(os.getpid(), signal.SIGKILL)


def answer_everything(maestro, robot):
    items = {item.reference: item for item in maestro.items("work")}
    maestro.complete(items["approval"], "Approve", got="after")
    assert maestro.send("paid", {"got": "another's"}, correlation="timer").outcome == "kept"
    assert maestro.send("paid", {"got": "after"}, correlation="message").outcome == "delivered"
    assert {maestro.send(name, {"got": "after"}).outcome for name in ("won", "off", "note")} == {"delivered"}
    with serving(maestro.workspace) as site:
        client = site.client(None)
        client.headers["Authorization"] = f"Bearer {robot['token']}"
        ok(client.post(f"/items/{robot['item']}/succeed", json={"token": robot["claim"]}))
        for reference, n in (("child", "after"), ("child-c", "c"), ("child-b", "b")):
            claim = ok(client.post("/queues/outside/claim", json={"reference": reference}))
            marking = {"token": claim["token"], "output": {"n": n}}
            ok(client.post(f"/items/{claim['item']['id']}/succeed", json=marking))
    maestro.advance(days=2)
    maestro.drain()
    # The new attempt starts at the top, and 0.1.0 kept no record that `first` had finished.
    for step, result in (("cut_unsafe", None), ("first", {"kind": "cut_unsafe", "carried": "before cut_unsafe"})):
        [doubt] = maestro.items("cut", state="in_doubt")
        assert (doubt.reference, doubt.in_doubt) == ("cut_unsafe", step)
        maestro.act(doubt, "resolve", done=True, result=result)
        maestro.drain("cut")
    for task in maestro.tasks():
        maestro.complete(task)
    for _ in range(2):
        maestro.advance(days=1)
        maestro.drain()


def test_every_kind_of_unfinished_work_outlasts_killed_migrations_and_is_finished(release, database_url, tmp_path):
    robot = written_by(release, tmp_path, database_url)
    stored = contents(database_url)
    assert Counter(row["status"] for row in stored["instances"]) == {
        "waiting": len(WAITING) + 2,
        "running": len(RUNNING) + 1,
        "ready": 1,
    }

    for words in KILLED_AFTER:
        status = ["status", "--project", tmp_path, "--database", database_url]
        killed = Program(status, tmp_path / "killed", partial(die_after, words))
        assert killed.wait() == -signal.SIGKILL, (words, killed.log)
        assert contents(database_url) == stored, words

    (tmp_path / "upgraded").touch()
    with Maestro(tmp_path, database_url) as maestro:
        migrated = contents(database_url)
        assert [name for name, rows in stored.items() if len(migrated[name]) < len(rows)] == []
        answer_everything(maestro, robot)

        latest = [item for queue in ("work", "cut") for item in maestro.items(queue) if item.status != "retried"]
        assert [
            (each.reference, each.failure, each.waiting_for) for each in latest if each.status != "successful"
        ] == []
        ended = {item.reference: item for item in latest}
        payload = {"text": "ação", "lines": ["a", "b", "c"]}
        assert {kind: item.output for kind, item in ended.items()} == {
            kind: {"carried": f"before {kind}", "got": GOT.get(kind), "queueItem": payload}
            for kind in (*WAITING, *RUNNING, "new")
        }
        assert [item.status for item in maestro.items("outside")] == ["successful"] * 5
        for name in DISPATCHERS:
            assert [item.reference for item in maestro.items(f"{name}_rows")] == ["R1", "R2", "R3"], name
        assert [(each.read, each.added, each.error) for each in maestro.dispatches()] == [(3, 3, None)] * 4
    assert all(row["ended_at"] for row in contents(database_url)["instances"])

    calls, keys = defaultdict(list), defaultdict(set)
    for who, element, line, key in map(json.loads, (tmp_path / "calls").read_text().splitlines()):
        calls[who].append(f"{element} {line}" if line else element)
        keys[who, element, line].add(key)
    assert calls.pop("dispatcher") == ["cut_safe_source"] * 2
    assert {kind: sorted(calls[kind]) for kind in ended} == {
        kind: sorted(["first", *CALLS.get(kind, ()), "last"]) for kind in ended
    }
    # A step that runs again under this release has the key that it had under 0.1.0.
    assert {step for (_, step, _), its in keys.items() if len(its) > 1} == {"remind", "noted", "again"}
