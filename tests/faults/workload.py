"""The project that the harness runs, and its items."""

import shutil
from pathlib import Path

from maestro_queues.queues.item import NewItem
from tests.engine.diagrams import catch, flow, gateway, process, timer

IDEMPOTENT = ("check", "notify")
NOT_IDEMPOTENT = ("charge", "book")
MAX_RETRIES = 2

_QUEUE = """
[queues.{name}]
performer = "{name}.bpmn"
handlers = "handlers.py"
concurrency = 12
max_retries = {retries}
retry_delay = "0.1s"
"""


def write_project(folder, lease):
    """Two queues. The second has `max_running`, and JavaScript, which is run outside the transaction."""
    orders, refunds = (_QUEUE.format(name=name, retries=MAX_RETRIES) for name in ("orders", "refunds"))
    settings = f'lease = "{lease}s"\nshutdown_grace = "0.1s"\n{orders}{refunds}max_running = 8\n'
    (folder / "maestro.toml").write_text(settings)
    (folder / "orders.bpmn").write_bytes(_performer("=vars.queueItem.waits == true"))
    (folder / "refunds.bpmn").write_bytes(_performer("=js:[true].includes(vars.queueItem.waits)"))
    shutil.copy(Path(__file__).with_name("handlers.py"), folder)


def plan_items(count, random, slowness):
    """Each item, with the name of its queue."""
    items = [
        NewItem(
            reference=f"R{number}",
            specific_data={
                "seconds": slowness + random.choices([0, 0.005, 0.1], [50, 48, 2])[0],
                "postponements": random.choices([0, 1, 2], [94, 5, 1])[0],
                "errors": random.choices([0, 1, MAX_RETRIES + 1], [94, 5, 1])[0],
                "waits": random.random() < 0.05,
                "refused": random.random() < 0.05,
            },
        )
        for number in range(count)
    ]
    return [("orders" if number % 20 else "refunds", item) for number, item in enumerate(items)]


def _performer(waits):
    # An item is postponed before any step that is not idempotent, so each of those may run once per attempt.
    return process(
        "start > check > due > slow > merge > fork > charge > join > book > outcome > set_successful > end",
        "fork > notify > join",
        "pause > merge",
        "postpone > end_postponed",
        "set_failed > end_failed",
        gateway("exclusive", "due", default="slow"),
        flow("due", "postpone", '=vars.itemOutcome == "defer"'),
        gateway("exclusive", "slow", default="merge"),
        flow("slow", "pause", waits),
        catch("pause", timer("PT1S")),
        gateway("exclusive", "merge"),
        gateway("parallel", "fork"),
        gateway("parallel", "join"),
        gateway("exclusive", "outcome", default="set_successful"),
        flow("outcome", "set_failed", '=vars.itemOutcome == "failure"'),
    )
