"""Handlers for the worker's tests. The payload says what each step does after its entry in the ledger."""

import asyncio
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from maestro_queues import handler
from tests.faults.ledger import record

HERE = Path(__file__).parent


def hold(task):
    while not ((HERE / "go").exists() or (HERE / f"go-{task.item.reference}").exists()):
        time.sleep(0.02)


def act(task):
    record(HERE, task)
    match task.item.specific_data.get(task.element):
        case "hold":
            hold(task)
            record(HERE, task, f"{task.element} returned")
        case "hold in a pool":
            ThreadPoolExecutor().submit(hold, task).result()
        case "hold until cancelled":
            while not task.cancelled:
                time.sleep(0.02)
            record(HERE, task, "cancelled")
        case "die":
            os.kill(os.getpid(), signal.SIGKILL)
        case "raise":
            raise ConnectionError("The ERP is down")
        case "return a set":
            return {"itemOutput": {1}}
    return None


for name in ("first", "pay", "last"):
    handler(name)(act)
handler("safe", idempotent=True)(act)
handler("timed", timeout=0.3)(act)
handler("apart", isolated=True)(act)
handler("apart_timed", isolated=True, timeout=1)(act)


@handler("async_timed", timeout=0.3)
async def sleep_for_ever(task):
    try:
        await asyncio.Event().wait()
    finally:
        record(HERE, task, "cancelled")
