"""The handlers of the harness's project. The ledger is their target system.

They are declared from a file, so the validator cannot see what may repeat, and the runtime alone must guard it.
"""

import asyncio
import json
import time
from pathlib import Path
from random import Random

from maestro_queues import defer, failure, handler, success
from maestro_queues.store.files import FilesUnavailable
from tests.faults.attachments import ATTACHED, INVOICE, MISREAD, RECEIPT, content_of
from tests.faults.ledger import record, take_effect
from tests.faults.performers import result_of

HERE = Path(__file__).parent
TIMEOUT_SECONDS = 1


@handler("list_lines", idempotent=True)
async def list_lines(task):
    """In another order for each instance, as a query without ORDER BY may."""
    lines = task.item.specific_data["lines"]
    await asyncio.sleep(task.item.specific_data["seconds"])
    record(HERE, task)
    # A large state is stored in another way.
    notes = "n" * 5000 if task.item.specific_data["is_large"] else ""
    return {"lines": Random(task.instance_id).sample(lines, len(lines)), "notes": notes}


@handler("report", idempotent=True)
def report(task):
    """The output says which instance did each step, as the step's result had it."""
    task.progress("reporting")
    if task.item.specific_data["has_invoice"]:
        _exchange_files(task)
    record(HERE, task)
    return success({name.removeprefix("by_"): each for name, each in task.vars.items() if name.startswith("by_")})


def _exchange_files(task):
    reference = task.item.reference
    if task.attachments[INVOICE].read_bytes() != content_of(reference, INVOICE):
        record(HERE, task, kind=MISREAD)
    try:
        task.attach(RECEIPT, content_of(reference, RECEIPT))
    except (OSError, FilesUnavailable) as error:
        if "File too large" not in str(error):
            raise
        record(HERE, task, kind="no room")
    else:
        record(HERE, task, kind=ATTACHED)


def act(task):
    """The effect lies in the middle of the step, so that a fault can fall on either side of it."""
    plan, trouble = task.item.specific_data, _trouble(task)
    if plan["abandoned_at"] == task.element and task.item.attempt == 1:
        record(HERE, task, kind="began")
    _pause(plan)
    if trouble is not None:
        record(HERE, task, kind=trouble)
    match trouble:
        case "refuse":
            return failure("planned refusal")
        case "defer":
            return defer("0.2s")
        case "raise":
            raise ConnectionError("planned error")
        case "hang":
            time.sleep(TIMEOUT_SECONDS * 1.2)
        case "stall":
            while not (HERE / "go").exists():
                time.sleep(0.02)
    take_effect(HERE, task)
    _pause(plan)
    return None if task.iterator else result_of(task.element, task.instance_id)


def _pause(plan):
    if plan["seconds"]:
        time.sleep(plan["seconds"])


def _trouble(task):
    item, line = task.item, task.iterator and task.iterator["item"]
    for trouble in item.specific_data["troubles"]:
        if trouble["does"] == "defer":
            goes_on = item.attempt == 1 and item.postponements < trouble["times"]
        else:
            goes_on = item.attempt <= trouble["times"]
        if goes_on and (trouble["step"], trouble["line"]) == (task.element, line):
            return trouble["does"]
    return None


for step in json.loads((HERE / "steps.json").read_text()):
    # A module's handlers are found among its names.
    globals()[step["id"]] = handler(
        step["id"],
        idempotent=step["declared"] == "idempotent",
        once=step["declared"] == "once",
        always=step["always"],
        timeout=f"{TIMEOUT_SECONDS}s" if step["has_timeout"] else None,
    )(lambda task: act(task))
