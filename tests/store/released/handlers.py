"""Both releases run these. Each call is a line of `calls`, and the steps named `cut_*` never return under 0.1.0."""

import json
import threading
from pathlib import Path

from maestro_queues import TechnicalError, handler, success

HERE = Path(__file__).parent


def step(task):
    who = task.item.reference if "queueItem" in task.vars else "dispatcher"
    line = task.iterator["item"] if task.iterator else None
    with (HERE / "calls").open("a") as calls:
        calls.write(json.dumps([who, task.element, line, task.idempotency_key]) + "\n")
    if not (HERE / "upgraded").exists():
        if task.element.startswith("cut_") and line != "a":
            threading.Event().wait()
        if task.element == "back_off":
            raise TechnicalError("Busy")
    match task.element:
        case "first":
            return {"kind": who, "carried": f"before {who}"}
        case "last":
            return success({name: task.vars.get(name) for name in ("carried", "got", "queueItem")})
        case "broken":
            raise TechnicalError("Broken", code="Broken")
        case "pay_line":
            return {"voucher": f"V-{line}"}


for name in json.loads((HERE / "steps.json").read_text()):
    globals()[f"step_{name}"] = handler(name, idempotent=name.startswith("cut_safe"))(lambda task: step(task))
