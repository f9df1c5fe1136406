"""A worker keeps nothing of the items that it has finished."""

import gc
import sys
from datetime import timedelta

from maestro_queues import defer, failure
from maestro_queues.queues.add import add_items
from maestro_queues.queues.item import NewItem
from maestro_queues.testing.maestro import Maestro
from tests.engine import diagrams as d

SETTINGS = '[queues.work]\nperformer = "work.bpmn"\nhandlers = "handlers.py"\nconcurrency = 1\n'
HANDLERS = 'from maestro_queues import handler\n\nperform = handler("per_item_action")(lambda task: None)\n'
WARM, MEASURED = 200, 600


def test_memory_does_not_grow_with_the_items_whatever_becomes_of_them(tmp_path, database_url):
    blocks = []

    def perform(task):
        number = task.item.specific_data["number"]
        if number in (WARM, WARM + MEASURED):
            gc.collect()
            blocks.append(sys.getallocatedblocks())
        task.log(f"Item {number}")
        if number % 10 == 1:
            raise ConnectionError(f"No answer for {number}")
        return {2: failure(f"Refused {number}"), 3: defer(timedelta(days=1))}.get(number % 10)

    (tmp_path / "maestro.toml").write_text(SETTINGS)
    (tmp_path / "handlers.py").write_text(HANDLERS)
    (tmp_path / "work.bpmn").write_bytes(d.performer())
    with Maestro(tmp_path, database_url) as maestro:
        new = [NewItem(reference=f"R{n}", specific_data={"number": n}) for n in range(WARM + MEASURED + 1)]
        queue = maestro.workspace.queue("work")
        with maestro.workspace.database.write() as tx:
            add_items(tx, queue, new)
        calls = maestro.replace("per_item_action", lambda task: calls.clear() or perform(task))
        maestro.drain()

    # One object left of each item would be too many.
    assert blocks[1] - blocks[0] < MEASURED
