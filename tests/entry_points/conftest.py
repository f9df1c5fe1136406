"""One project with items in every state, and each entry point to it."""

import json
import sqlite3
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest

from maestro_queues.operations.commands.acting import ActOnMatches
from maestro_queues.operations.corrections import TypedText
from tests.console.shop import claim, shop_served
from tests.entry_points.drivers import QUEUE, Api, CommandLine, Console, Refused

STORED = [
    "SELECT id, status, reference, priority, deadline, postpone_until, specific_data, output, review FROM items",
    "SELECT item_id, content FROM payloads",
    "SELECT item_id, queue_id, kind, level FROM events",
    "SELECT item_id, text FROM comments",
    "SELECT item_id, status FROM instances",
    "SELECT name, paused_reason FROM queues",
    "SELECT queue_id, reference FROM held_references",
]


class World:
    """Items in every state. Each entry point starts from the same copy of the database."""

    def __init__(self, shop, file):
        self.file, self.drivers = file, [CommandLine(shop), Api(shop), Console(shop)]
        self.maestro = maestro = shop.maestro
        maestro.clock.advance(timedelta(hours=-3))
        shop.add("paid")
        shop.add("waits", "Flight", 900)
        reviewed, retried, deleted, _ = shop.failed(4)
        maestro.clock.advance(timedelta(hours=3))
        maestro.replace("per_item_action", raises=ConnectionError("The bank timed out"))
        shop.add("INV-1042")
        maestro.drain()
        cut_off = shop.add("cut off")
        maestro.replace("per_item_action", lambda task: maestro.act(cut_off, "abandon") and None)
        maestro.drain()
        maestro.add(QUEUE, claim(), reference="late", priority="high", deadline="2020-01-01")
        uploaded = {"reference": "uploaded", "specific_data": claim()}
        maestro.add(QUEUE, claim(), reference="later", postpone_until="2998-01-01")
        self.drivers[1].call(
            "POST", f"/queues/{QUEUE}/uploads", files={"file": ("claims.json", json.dumps([uploaded]))}
        )
        for action, item in {
            "review": reviewed,
            "retry": retried,
            "delete": deleted,
            "abandon": shop.add("shut"),
        }.items():
            maestro.act(item, action)
        for name in ("emptied", "busy"):
            self.drivers[1].call("POST", "/queues", json={"name": name})
            item = maestro.add(name, {}, reference="one")
            if name == "emptied":
                maestro.act(item, "abandon")
        self.items = maestro.items(QUEUE)
        self.cause = self.drivers[0].run("items", "failures", QUEUE, "--json")[0]["key"]
        self.start = sqlite3.connect(":memory:")
        with closing(sqlite3.connect(file)) as live:
            live.backup(self.start)

    def restore(self):
        with closing(sqlite3.connect(self.file)) as live:
            self.start.backup(live)

    def one_answer(self, ask):
        """What every entry point answers, and whether that changed anything."""
        answers = {}
        for driver in self.drivers:
            self.restore()
            with closing(sqlite3.connect(self.file)) as live, _actions_taken() as taken:
                try:
                    answer = ask(driver)
                except Refused as refusal:
                    answer = " ".join(str(refusal).split())
                answers[type(driver).__name__] = answer, [*_stored(live), taken]
        answer, stored = answers["Api"]
        assert {name: each for name, (each, _) in answers.items()} == dict.fromkeys(answers, answer), "Answers differ."
        assert {name: each for name, (_, each) in answers.items()} == dict.fromkeys(answers, stored), "Data differs."
        changed = stored[:-1] != _stored(self.start)
        assert not (changed and isinstance(answer, str)), "A refusal changed something."
        return answer, changed


@contextmanager
def _actions_taken():
    """With their fields, since a field that is read wrongly may leave no trace on these items."""
    taken, perform = [], ActOnMatches.perform

    def noting(command, caller):
        fields = command.do.model_dump()
        for path, value in getattr(command.do, "set", {}).items():
            # A form's value stays text until it meets the field that it replaces.
            fields["set"][path] = json.loads(value.text) if isinstance(value, TypedText) else value
        taken.append(fields)
        return perform(command, caller)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ActOnMatches, "perform", noting)
        yield taken


def _stored(connection):
    return [sorted(connection.execute(query), key=repr) for query in STORED]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    with shop_served(folder / "shop", f"sqlite:///{folder / 'queues.db'}") as shop:
        world = World(shop, folder / "queues.db")
        with closing(world.start):
            yield world
