from textwrap import dedent

import pytest

from tests.engine import elements as e
from tests.runtime.projects import kept_databases, kind, own_imports, project  # noqa: F401

LEDGER = """
from pathlib import Path

def step(name, **declared):
    @handler(name, **declared)
    def work(task):
        with Path(__file__).with_name("ledger").open("a") as ledger:
            print(task.item.reference, name, task.idempotency_key, file=ledger)
        told = task.item.specific_data.get(name)
        if told == "defer" and task.item.postponements < task.item.specific_data.get("times", 1):
            return defer("1h")
        if told == "fail" and task.item.attempt == 1:
            return failure("Closed")
    globals()[name] = work
"""


class Site:
    """A project that is deployed again and again on one database. Each version has only its own steps' handlers."""

    def __init__(self, make, folder):
        self.make, self.folder = make, folder

    def deploy(self, *parts, source=None, idempotent=(), more="", **settings):
        source = source or e.process(*parts, *e.GATE)
        steps = {node.id for node in e.linked(source).handler_steps}
        declared = (f"step({each!r}, {'idempotent' if each in idempotent else 'once'}=True)" for each in sorted(steps))
        self.maestro = self.make(source, handlers="\n".join((LEDGER, *declared, dedent(more))), **settings)
        return self.maestro

    def begin(self, reference="A", **payload):
        item = self.maestro.add("work", payload, reference=reference)
        self.maestro.drain()
        return item

    def finish(self, item, **answers):
        for task in self.maestro.tasks(item):
            self.maestro.complete(task, **answers)
        self.maestro.drain()
        return self.maestro.item(item).status

    def check(self):
        return self.maestro.check_deploy(self.folder)

    def harm(self):
        return [(each.kind, each.count) for each in self.check().findings if each.harm]

    def ledger(self, reference="A"):
        """The steps that ran for an item, each with its idempotency key."""
        lines = (self.folder / "ledger").read_text().splitlines() if (self.folder / "ledger").exists() else ()
        return [(step, key) for who, step, key in map(str.split, lines) if who == reference]

    def steps(self, reference="A"):
        return [step for step, _ in self.ledger(reference)]


@pytest.fixture
def site(project, tmp_path):  # noqa: F811
    return Site(project, tmp_path)
