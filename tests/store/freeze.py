"""Write a small database of the present format as SQL text: python -m tests.store.freeze

Run it once for each new format. A released format's files in tests/store/formats/ never change.
"""

import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from maestro_queues import TechnicalError
from maestro_queues.access.roles import Role
from maestro_queues.access.tokens import create_token
from maestro_queues.operations.comments import add_comment
from maestro_queues.queues.intervene import delete_item
from maestro_queues.runtime.admission import claim_next
from maestro_queues.runtime.cancel import abandon_item
from maestro_queues.runtime.start import start_dispatcher
from maestro_queues.store.migrate import known_formats
from maestro_queues.store.transaction import Actor
from maestro_queues.testing.maestro import Maestro
from tests import postgres
from tests.engine import diagrams as d

FORMATS = Path(__file__).parent / "formats"
KINDS = ("timer", "message", "person", "child", "backoff", "loop")
SETTINGS = """\
project = "frozen"
message_ttl = "36000d"

[queues.work]
performer = "performer.bpmn"
handlers = "handlers.py"
max_retries = 1
retry_delay = "1h"

[queues.payments]
performer = "payments.bpmn"
handlers = "handlers.py"

[queues.outside]

[dispatchers.load]
diagram = "dispatcher.bpmn"
queue = "outside"
source = "rows.csv"
"""
HANDLERS = """\
from maestro_queues import TechnicalError, defer, failure, handler, success


@handler("first", idempotent=True)
def first(task):
    return {"kind": task.item.reference, "carried": f"before {task.item.reference}"}


@handler("backoff", idempotent=True)
def backoff(task):
    pass


@handler("per_item_action", idempotent=True)
def last(task):
    if task.item.reference == "failed":
        return failure("Blocked")
    if task.item.reference == "retried" and task.item.attempt == 1:
        return failure("Timed out", technical=True)
    if task.item.reference == "postponed" and not task.item.postponements:
        return defer("1h")
    return success({"carried": task.vars["carried"], "payload": task.item.specific_data})


@handler("pay", once=True)
def pay(task):
    if task.item.reference == "in doubt":
        raise TechnicalError("The bank did not answer", code="OutcomeUnknown")
    return {"voucher": f"V {task.item.reference}"}


@handler("check_line", idempotent=True)
def check_line(task):
    return {"last_line": task.iterator["loopCounter"]}


@handler("confirm", idempotent=True)
def confirm(task):
    if task.item.reference == "paid" and not task.item.postponements:
        return defer("1h")
    return success({"voucher": task.vars["voucher"], "last_line": task.vars["last_line"]})
"""


def performer():
    child = d.typed(
        "Orchestrator.CreateAndWaitForQueueItem",
        context={"queueName": "outside"},
        inputs={"ItemData": {"Reference": "awaited", "SpecificContent": {"n": 1}}},
    )
    return d.process(
        d.variables(*map(d.variable, ("kind", "carried", "itemOutcome"))),
        "start > first > which > per_item_action > outcome_gate > set_successful > end_succeeded",
        d.gateway("exclusive", "which", default="per_item_action"),
        *(d.flow("which", kind, f'=vars.kind == "{kind}"') for kind in KINDS),
        *(f"{kind} > per_item_action" for kind in KINDS),
        d.catch("timer", d.timer("PT1H")),
        d.catch("message", d.message("paid")),
        d.node("userTask", "person"),
        d.node("serviceTask", "child", child),
        d.node("serviceTask", "backoff", d.retry(1, "PT1H", retryAllErrors=True)),
        d.subprocess(
            "loop",
            d.each(count=2),
            "start_loop > fork > join > end_loop",
            "fork > nap > join",
            d.gateway("parallel", "fork"),
            d.gateway("parallel", "join"),
            d.catch("nap", d.timer("PT1H")),
        ),
        *outcome_gate(),
    )


def payments():
    """For the record of steps, a doubt, and a state that is large enough to be stored as its changes."""
    return d.process(
        d.variables(*map(d.variable, ("voucher", "last_line", "itemOutcome"))),
        "start > pay > check_line > size > confirm > outcome_gate > set_successful > end_succeeded",
        d.node("serviceTask", "check_line", d.each("=vars.queueItem.lines", sequential=True)),
        d.gateway("exclusive", "size", default="confirm"),
        d.flow("size", "approve", "=vars.last_line > 0"),
        d.node("userTask", "approve"),
        "approve > confirm",
        *outcome_gate(),
    )


def outcome_gate():
    return (
        d.gateway("exclusive", "outcome_gate", default="set_successful"),
        d.flow("outcome_gate", "set_failed", '=vars.itemOutcome == "failure"'),
        d.flow("outcome_gate", "postpone", '=vars.itemOutcome == "defer"'),
        "set_failed > end_failed",
        "postpone > end_postponed",
    )


def populate(maestro, dump):
    """Returns the dump, which is taken inside a handler so that it holds a running instance too."""
    database, outside = maestro.workspace.database, maestro.workspace.queue("outside")
    maestro.replace("backoff", raises=TechnicalError("Busy", detail="Try later"))
    maestro.add("outside", reference="claimed")
    for reference in (*KINDS, "successful", "failed", "retried", "postponed"):
        maestro.add("work", {"text": "ação", "amount": 1520.75}, reference=reference)
    for reference, lines in (("paid", 1), ("in doubt", 1), ("large", 8)):
        maestro.add("payments", {"lines": [f"line {n} " * 100 for n in range(lines)]}, reference=reference)
    maestro.drain()
    abandoned, deleted = (maestro.add("work", reference=reference) for reference in ("abandoned", "deleted"))
    with database.write() as tx:
        abandon_item(tx, abandoned.id)
        delete_item(tx, deleted.id)
        add_comment(tx, abandoned.id, "Paid by hand")
        create_token(tx, "robot", Role.ROBOT)
        claim_next(tx, outside, reference="claimed")
        start_dispatcher(tx, maestro.deployments[-1], trigger="schedule")
    maestro.send("early", {"n": 1})
    for reference in ("running", "new"):
        maestro.add("work", reference=reference)
    dumps = []
    maestro.replace("per_item_action", lambda task: dumps.append(dump()))
    maestro.drain("work")
    return dumps[0]


def dump_sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        return "\n".join(connection.iterdump()) + "\n"


def dump_postgres(url):
    options = ("--column-inserts", "--no-owner", "--no-privileges")
    text = subprocess.check_output([postgres.programs() / "pg_dump", *options, url], encoding="utf-8")
    return "".join(line for line in text.splitlines(True) if line.strip() and not line.startswith(("--", "\\", "SET ")))


def save(path, dump):
    # A failure's traceback names the files of this checkout.
    path.write_text(dump.replace(f"{FORMATS.parents[2]}/", ""), "utf-8")


if __name__ == "__main__":
    folder = FORMATS / known_formats()[-1]
    folder.mkdir()
    (folder / "maestro.toml").write_text(SETTINGS)
    (folder / "handlers.py").write_text(HANDLERS)
    (folder / "rows.csv").write_text("reference,amount\ndispatched,1\nclaimed,2\n")
    (folder / "performer.bpmn").write_bytes(performer())
    (folder / "payments.bpmn").write_bytes(payments())
    (folder / "dispatcher.bpmn").write_bytes(d.process("start > fetch_source > bulk_add > end_queued"))
    anybody = patch.object(Actor, "local", lambda agent=None: Actor(agent="worker" if agent else "ana", machine="vm-1"))
    with anybody, tempfile.TemporaryDirectory() as scratch, postgres.Cluster() as cluster:
        file, url = Path(scratch, "queues.db"), cluster.create_database()
        with Maestro(folder, f"sqlite:///{file}") as maestro:
            save(folder / "sqlite.sql", populate(maestro, lambda: dump_sqlite(file)))
        with Maestro(folder, url) as maestro:
            save(folder / "postgresql.sql", populate(maestro, lambda: dump_postgres(url)))
