"""Invoices that two people approve: someone in finance, and then a director who did not, nor asked for it."""

import json
from contextlib import contextmanager

from maestro_queues.api.app import create_app
from maestro_queues.console.mount import mount_console
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.commands.tokens import CreateToken
from maestro_queues.testing import Maestro
from tests.api.server import serving
from tests.console.visitor import sign_in
from tests.engine import diagrams as d

FORM = {
    "type": "object",
    "additionalProperties": False,
    "required": ["centre", "amount"],
    "properties": {
        "centre": {"title": "Cost centre", "enum": ["4100", "4200"], "description": "Whose budget pays."},
        "amount": {"type": "number", "title": "Amount", "minimum": 0, "multipleOf": 0.01},
        "payOn": {"type": "string", "format": "date", "title": "Pay on"},
        "urgent": {"type": "boolean", "title": "Urgent"},
        "Comment": {"type": "string", "format": "textarea"},
    },
    "if": {"properties": {"Action": {"const": "Reject"}}},
    "then": {"required": ["Comment"]},
}
ANSWERS = {"centre": "4100", "amount": 19.99}
SETTINGS = (
    '[queues.work]\nperformer = "performer.bpmn"\nhandlers = "handlers.py"\nsensitive = ["iban"]\n[queues.other]\n'
)
_ACTION = {"source": "=Action", "options": json.dumps([{"value": "Approve"}, {"value": "Reject"}])}


def task(id, *children, outputs=None, **context):
    context = {"taskTitle": f'="{id.capitalize()} " + metadata.QueueItem.Reference', **context}
    inputs = {"HitlTaskArguments": "=vars.queueItem"}
    rows = d.typed("Actions.HITL", context=context, inputs=inputs, outputs={"choice": _ACTION, **(outputs or {})})
    return d.node("userTask", id, rows, *children)


def two_approvals(*, check=None, release=None, then="report > set_successful > end"):
    results = {"first": "=CompletedBy", "at": "=CompletedAt", "answers": "=result"}
    report = json.dumps({name: f"=vars.{name}" for name in (*results, "second")})
    return d.process(
        d.tag("documentation", "lint-ignore missing-mark: errors fail the item"),
        f"start > check > release > {then}",
        task(
            "check",
            outputs=results,
            **{"assignee": "finance", "exclude": "=vars.queueItem.requester", "form": FORM, **(check or {})},
        ),
        task(
            "release",
            outputs={"second": "=CompletedBy"},
            **{"exclude": ["=vars.queueItem.requester", "=vars.first"], **(release or {})},
        ),
        d.boundary("late", "check", d.timer("PT48H")),
        "late > set_failed > end_late",
        d.assign("report", itemOutput={"source": report, "type": "json"}),
    )


class Office:
    def __init__(self, maestro, served):
        self.maestro, self.served, self.url = maestro, served, served.url

    def invoice(self, reference="A", **payload):
        """Its first task."""
        item = self.maestro.add("work", {"requester": "rita@example.com", **payload}, reference=reference)
        self.maestro.drain()
        return self.maestro.tasks(item)[0]

    def token(self, name, role="approver", groups=(), **more):
        command = CreateToken(name=name, role=role, groups=list(groups), **more)
        return command.run(Caller.local(self.maestro.workspace)).token

    def api(self, *holder, **more):
        client = self.served.client(None)
        client.headers["Authorization"] = f"Bearer {self.token(*holder, **more)}"
        return client

    def console(self, *holder, **more):
        client = self.served.client(None, prefix="")
        client.follow_redirects = True
        sign_in(client, self.token(*holder, **more))
        return client


@contextmanager
def office_served(folder, database_url, settings=""):
    (folder / "maestro.toml").write_text(SETTINGS + settings)
    (folder / "performer.bpmn").write_bytes(two_approvals())
    (folder / "handlers.py").write_text("")
    with Maestro(folder, database_url) as maestro:
        app = create_app(maestro.workspace)
        mount_console(app, maestro.workspace)
        with serving(maestro.workspace, app) as served:
            yield Office(maestro, served)
