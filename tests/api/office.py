"""The project that the API's tests serve."""

import json
from contextlib import contextmanager

from maestro_queues.api.app import create_app
from maestro_queues.runtime.workspace import Workspace
from tests.api.server import serving
from tests.engine import diagrams as d

SETTINGS = """
timezone = "America/Sao_Paulo"

[queues.orders]
max_retries = 1
retry_delay = "0s"
abandon_after = "10m"
retry_abandoned = true

[queues.loose]
unique_reference = "off"

[queues.brief]
abandon_after = "1s"

[queues.typed]
schema = "amount.json"
output_schema = "amount.json"

[queues."Ann's & co"]

[queues.payroll]
performer = "review.bpmn"
handlers = "handlers.py"
sensitive = ["iban"]

[queues.cards]
sensitive = ["iban"]

[dispatchers.load-orders]
diagram = "restock.bpmn"
queue = "orders"

[dispatchers.load-payroll]
diagram = "dispatcher.bpmn"
queue = "payroll"
"""

HANDLERS = """
from maestro_queues import handler

@handler("prepare")
def prepare(task):
    return {"copied": task.item.specific_data.get("iban")}
"""

REVIEW = d.process(
    d.tag("documentation", "lint-ignore missing-mark: nothing fails here"),
    "start > prepare > review > set_successful > end",
    d.node(
        "userTask",
        "review",
        d.typed(
            "Actions.HITL",
            inputs={"HitlTaskArguments": {"account": "=vars.queueItem.iban", "whole": "=vars.queueItem"}},
            outputs={"decision": "=Action"},
        ),
    ),
)
DISPATCHER = d.process("start > bulk_add > end")


def write_office(folder):
    schema = {"type": "object", "required": ["amount"], "properties": {"amount": {"type": "number"}}}
    files = {
        "maestro.toml": SETTINGS,
        "handlers.py": HANDLERS,
        "review.bpmn": REVIEW,
        "dispatcher.bpmn": DISPATCHER,
        "restock.bpmn": d.process("start > bulk_add > end", d.node("startEvent", "start", d.message("restock"))),
        "amount.json": json.dumps(schema),
    }
    for name, text in files.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


@contextmanager
def office_served(folder, database_url=None, extend=lambda app, workspace: None):
    with Workspace.open(write_office(folder), database_url, keep_stored_settings=False) as workspace:
        app = create_app(workspace)
        extend(app, workspace)
        with serving(workspace, app) as served:
            yield served
