"""The handlers of the harness's project. An item's payload says what becomes of it."""

import asyncio
import time
from pathlib import Path

from maestro_queues import defer, failure, handler, success
from tests.faults.ledger import record

HERE = Path(__file__).parent


def act(task):
    """The effect lies in the middle of the step, so that a fault can fall on either side of it."""
    time.sleep(task.item.specific_data["seconds"])
    record(HERE, task)
    time.sleep(task.item.specific_data["seconds"])


@handler("check", idempotent=True)
def check(task):
    act(task)
    if task.item.attempt == 1 and task.item.postponements < task.item.specific_data["postponements"]:
        return defer("0.2s")
    return None


@handler("charge")
def charge(task):
    task.progress("charging")
    act(task)


@handler("notify", idempotent=True)
async def notify(task):
    await asyncio.sleep(task.item.specific_data["seconds"])
    record(HERE, task)


@handler("book")
def book(task):
    act(task)
    plan = task.item.specific_data
    if task.item.attempt <= plan["errors"]:
        raise ConnectionError("planned error")
    return failure("planned refusal") if plan["refused"] else success({"booked": task.item.reference})
