"""A worker keeps nothing of the items that it has finished."""

import gc
import sys
from datetime import timedelta

import pytest

from maestro_queues import defer, failure
from maestro_queues.queues.add import add_items
from maestro_queues.queues.item import NewItem
from maestro_queues.testing.maestro import Maestro
from tests.engine import diagrams as d

SETTINGS = '[queues.work]\nperformer = "work.bpmn"\nhandlers = "handlers.py"\nconcurrency = 1\n'
HANDLERS = 'from maestro_queues import handler\n\nperform = handler("per_item_action")(lambda task: None)\n'
MEASURED = 800
EARLY = range(200, 400, 20)
LATE = range(EARLY.start + MEASURED, EARLY.stop + MEASURED, EARLY.step)


@pytest.fixture
def count_blocks():
    def count():
        gc.collect()
        # The interpreter keeps up to 4,096 names that C code has looked up, and each lookup makes a new string.
        sys._clear_type_cache()
        return sys.getallocatedblocks()

    # What earlier tests have left would make each collection slow.
    gc.collect()
    gc.freeze()
    yield count
    gc.unfreeze()


def test_memory_does_not_grow_with_the_items_whatever_becomes_of_them(tmp_path, database_url, count_blocks):
    blocks = {}

    def perform(task):
        number = task.item.specific_data["number"]
        if number in EARLY or number in LATE:
            blocks[number] = count_blocks()
        task.log(f"Item {number}")
        if number % 10 == 1:
            raise ConnectionError(f"No answer for {number}")
        return {2: failure(f"Refused {number}"), 3: defer(timedelta(days=1))}.get(number % 10)

    (tmp_path / "maestro.toml").write_text(SETTINGS)
    (tmp_path / "handlers.py").write_text(HANDLERS)
    (tmp_path / "work.bpmn").write_bytes(d.performer())
    with Maestro(tmp_path, database_url) as maestro:
        new = [NewItem(reference=f"R{n}", specific_data={"number": n}) for n in range(LATE.stop)]
        queue = maestro.workspace.queue("work")
        with maestro.workspace.database.write() as tx:
            add_items(tx, queue, new)
        calls = maestro.replace("per_item_action", lambda task: calls.clear() or perform(task))
        maestro.drain()

    # The least of several counts leaves out what the worker's other threads held just then.
    early, late = (min(blocks[number] for number in numbers) for numbers in (EARLY, LATE))
    # One object left of each item would be too many.
    assert late - early < MEASURED * 0.75
