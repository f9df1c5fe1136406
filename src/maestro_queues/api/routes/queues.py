"""Queues and their settings."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, ValidationError, create_model

from maestro_queues.api import queue_settings
from maestro_queues.api.caller import Admin, Reader
from maestro_queues.api.guard import api_router
from maestro_queues.api.shapes import Body, Reply
from maestro_queues.errors import Invalid
from maestro_queues.project.folder import describe_problem
from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.declare import Declaration
from maestro_queues.queues.queue import Queue
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import iso

router = api_router("Queues")


def _as_written(name: str) -> tuple[Any, Any]:
    """A key of maestro.toml as a field of JSON, where a duration is text such as 15m."""
    default = QueuePolicy().model_dump(mode="json")[name]
    declared = QueuePolicy.model_fields[name].rebuild_annotation()
    if "timedelta" in str(declared):
        return (str | None if default is None else str), Field(default, description="A duration, such as 30s or 2h.")
    return declared, QueuePolicy.model_fields[name].default


_FIELDS: dict[str, Any] = {name: _as_written(name) for name in QueuePolicy.model_fields}
Policy: Any = create_model("Policy", __base__=Body, __doc__="The same keys as in maestro.toml.", **_FIELDS)


class QueueRules(Body):
    settings: Policy = Policy()
    payload_schema: dict[str, Any] | None = Field(None, alias="schema")
    """A JSON Schema for `specific_data`."""
    output_schema: dict[str, Any] | None = None
    analytics_schema: dict[str, Any] | None = None

    def declaration(self, name: str) -> Declaration:
        try:
            policy = QueuePolicy.model_validate(self.settings.model_dump())
        except ValidationError as error:
            raise Invalid(f"settings.{describe_problem(error)}") from error
        schemas: dict[str, Any] = {"output_schema": self.output_schema, "analytics_schema": self.analytics_schema}
        return Declaration(name=name, policy=policy, schema=self.payload_schema, origin="api", **schemas)


class NewQueue(QueueRules):
    name: str = Field(min_length=1, max_length=100, examples=["invoices"])


class Pause(Reply):
    at: datetime
    by: str
    reason: str


class QueueReply(Reply):
    id: int
    name: str
    origin: Literal["project", "api"]
    """A queue declared in maestro.toml is changed only there."""
    has_performer: bool
    pause: Pause | None
    created_at: datetime
    settings: Policy
    payload_schema: dict[str, Any] | None = Field(alias="schema")
    output_schema: dict[str, Any] | None
    analytics_schema: dict[str, Any] | None


@router.get("/queues", response_model=list[QueueReply])
def list_queues(caller: Reader) -> object:
    """Every queue that this token may see."""
    with caller.read() as tx:
        return [_shown(queue) for queue in map(caller.masking(tx).queue, caller.principal.queues(tx))]


@router.post("/queues", response_model=QueueReply, status_code=201)
def create_queue(caller: Admin, body: NewQueue) -> object:
    """A queue for outside performers. It cannot have a diagram or handlers."""
    caller.principal.require_every_queue("create queues")
    return caller.act(lambda tx: _shown(queue_settings.create_queue(tx, body.declaration(body.name))))


@router.get("/queues/{queue}", response_model=QueueReply)
def get_queue(caller: Reader, queue: str) -> object:
    """A queue's settings and schemas. Names match whatever their letter case."""
    with caller.read() as tx:
        return _shown(caller.masking(tx).queue(caller.principal.queue(tx, queue)))


@router.put("/queues/{queue}", response_model=QueueReply)
def replace_queue_settings(caller: Admin, queue: str, body: QueueRules) -> object:
    """For a queue made over HTTP. What is left out returns to its default. Stored items are not checked again."""

    def change(tx: Transaction) -> object:
        found = caller.principal.queue(tx, queue)
        return _shown(queue_settings.change_queue(tx, found, body.declaration(found.name)))

    return caller.act(change)


def _shown(queue: Queue) -> dict[str, Any]:
    as_they_are = ("id", "name", "origin", "has_performer", "schema", "output_schema", "analytics_schema")
    return {name: getattr(queue, name) for name in as_they_are} | {
        "pause": queue.pause and {"at": iso(queue.pause.at), "by": queue.pause.by, "reason": queue.pause.reason},
        "created_at": iso(queue.created_at),
        "settings": queue.policy.model_dump(mode="json"),
    }
