"""Small projects on the real runtime. One database of each kind is emptied and reused, for speed."""

import sys
import threading
from textwrap import dedent

import pytest

from maestro_queues.store.clock import Clock
from maestro_queues.store.columns import metadata
from maestro_queues.store.database import Database
from maestro_queues.testing import Maestro
from tests.engine import diagrams as d

PATIENCE = 30
"""Seconds after which a test gives up on a signal that should come at once."""


@pytest.fixture(scope="session")
def kept_databases(request, tmp_path_factory):
    opened = {}

    def empty(kind):
        if kind not in opened:
            url = f"sqlite:///{tmp_path_factory.mktemp('kept') / 'queues.db'}"
            if kind == "postgresql":
                url = request.getfixturevalue("cluster").create_database(request.getfixturevalue("migrated_url"))
            opened[kind] = (url, Database(url))
        url, database = opened[kind]
        with database.write() as tx:
            for table in reversed(metadata.sorted_tables):
                tx.execute(table.delete())
        return url

    yield empty
    for _, database in opened.values():
        database.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def kind(request):
    return request.param


sqlite_only = pytest.mark.parametrize("kind", ["sqlite"])


@pytest.fixture
def own_imports(monkeypatch, tmp_path):
    """Projects in different tests use the same module names."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if hasattr(module, "__dict__") else "").startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def project(kind, kept_databases, tmp_path, monkeypatch, own_imports):
    """`project(performer, settings)` is a Maestro with the queue `work`. A second call is a restart after an edit.

    The validator is left out, since the runtime must keep its promises for diagrams that were never proved.
    """
    monkeypatch.setattr("maestro_queues.lint.checking.lint_performer", lambda diagram, project, queue: [])
    url, clock, opened = kept_databases(kind), Clock(), []

    def make(performer=None, settings="", *, top="", handlers="", dispatcher=None, feeding="", files=None):
        toml = f'{top}\n[queues.work]\nperformer = "performer.bpmn"\nhandlers = "handlers.py"\n{settings}\n'
        if dispatcher is not None:
            toml += (
                f'[dispatchers.load]\ndiagram = "dispatcher.bpmn"\nhandlers = "handlers.py"\nqueue = "work"\n{feeding}'
            )
        written = {
            "maestro.toml": toml,
            "performer.bpmn": performer or d.performer(),
            "dispatcher.bpmn": dispatcher or b"",
            "handlers.py": "from maestro_queues import *\n" + dedent(handlers),
            **(files or {}),
        }
        for name, content in written.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        opened.append(Maestro(tmp_path, url, clock=clock))
        return opened[-1]

    yield make
    for maestro in opened:
        maestro.workspace.close()


def perform(maestro, payload=None, reference="A", **controls):
    """Add an item, drain, and return it as it is then."""
    item = maestro.add("work", payload, reference=reference, **controls)
    maestro.drain()
    return maestro.item(item)


def kinds(maestro, item):
    return [event.kind for event in maestro.history(item)]


def output_from(expression):
    return d.assign("report", itemOutput=expression)


def receive(name, reference=None, **outputs):
    inputs = {"Reference": reference} if reference else {}
    return d.typed(
        "Maestro.ReceiveMessageEvent", context={"name": name}, inputs=inputs, outputs=outputs, wrapper="event"
    )


def net():
    return d.event_subprocess("net", d.error(), "start_net > set_failed_9 > end_net")


class Signal(threading.Event):
    def must_come(self):
        assert self.wait(PATIENCE)
