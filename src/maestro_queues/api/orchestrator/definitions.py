"""QueueDefinitions."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from fastapi import Request
from pydantic import Field
from sqlalchemy import select

from maestro_queues.api.caller import Admin, Reader
from maestro_queues.api.orchestrator.bodies import Wire
from maestro_queues.api.orchestrator.filters import Property
from maestro_queues.api.orchestrator.protocol import existing, id_from, odata_router
from maestro_queues.api.orchestrator.query import Query
from maestro_queues.api.orchestrator.records import QUEUE_FIELDS, queue_record
from maestro_queues.errors import Invalid
from maestro_queues.intake.json_text import parse_json
from maestro_queues.intake.problems import BadValue
from maestro_queues.operations.caller import Context
from maestro_queues.operations.commands.queues import CreateQueue, DeleteQueue, ReplaceQueueSettings
from maestro_queues.operations.fields import Text
from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import queues

router = odata_router()

_AS_IN_ORCHESTRATOR = QueuePolicy(order="deadline", unique_reference="off", retry_delay=timedelta())
_SCHEMAS = {
    "schema": "specific_data_json_schema",
    "output_schema": "output_data_json_schema",
    "analytics_schema": "analytics_data_json_schema",
}


class Definition(Wire):
    name: Text
    description: Text = ""
    enforce_unique_reference: bool | None = None
    accept_automatically_retry: bool | None = None
    retry_abandoned_items: bool = False
    max_number_of_retries: int = Field(0, ge=0, le=50)
    encrypted: bool = False
    specific_data_json_schema: str = ""
    output_data_json_schema: str = ""
    analytics_data_json_schema: str = ""

    def rules(self, before: QueuePolicy) -> dict[str, Any]:
        """Settings that Orchestrator has no word for stay as they were."""
        if self.encrypted:
            raise Invalid("Encrypted queues are not supported. Encrypt the database's storage instead.")
        unique = before.unique_reference
        if self.enforce_unique_reference not in (None, unique != "off"):
            unique = "always" if self.enforce_unique_reference else "off"
        changes = {
            "description": self.description,
            "unique_reference": unique,
            "max_retries": 0 if self.accept_automatically_retry is False else self.max_number_of_retries,
            "retry_abandoned": self.retry_abandoned_items,
        }
        schemas: dict[str, Any] = {ours: _schema(getattr(self, theirs)) for ours, theirs in _SCHEMAS.items()}
        return {"settings": before.model_dump(mode="json") | changes, **schemas}


def by_queue_name(column: Any, known: Sequence[Queue]) -> Property:
    """A column of queue ids, which a filter speaks of by name."""
    name = select(queues.c.folded_name).where(queues.c.id == column).scalar_subquery()
    order = queues.c.folded_name if column is queues.c.id else name
    return Property(column, "name", {queue.name.casefold(): [queue.id] for queue in known}, order)


@router.get("/QueueDefinitions")
@router.get("/QueueDefinitions/$count")
@router.get("/QueueDefinitions/UiPath.Server.Configuration.OData.GetQueuesAcrossFolders")
def list_queue_definitions(caller: Reader, request: Request) -> object:
    with caller.read() as context:
        known = {queue.id: queue for queue in caller.principal.queues(context.tx)}
        properties = {
            "Id": Property(queues.c.id, "integer"),
            "Key": Property(queues.c.key, "guid"),
            "Name": by_queue_name(queues.c.id, list(known.values())),
            "CreationTime": Property(queues.c.created_at, "time"),
        }
        rows = select(queues.c.id).where(queues.c.id.in_(known))
        query = Query(request, properties, caller.workspace.project.zone)
        return query.page(context.tx, rows, QUEUE_FIELDS, lambda found: [queue_record(known[row.id]) for row in found])


@router.post("/QueueDefinitions", status_code=201)
@router.post("/QueueDefinitions/UiPath.Server.Configuration.OData.CreateQueue", status_code=201)
def create_queue_definition(caller: Admin, body: Definition) -> object:
    command = CreateQueue.parse({"name": body.name} | body.rules(_AS_IN_ORCHESTRATOR))
    return caller.commit(lambda context: queue_record(context.queue(command.run_in(context).name)))


@router.get("/QueueDefinitions({queue_id})")
def get_queue_definition(caller: Reader, request: Request, queue_id: str) -> object:
    with caller.read() as context:
        return Query(request, {}, context.project.zone).one(queue_record(_queue(context, queue_id)))


@router.put("/QueueDefinitions({queue_id})")
def change_queue_definition(caller: Admin, queue_id: str, body: Definition) -> object:
    def change(context: Context) -> object:
        queue = _queue(context, queue_id)
        if body.name.casefold() != queue.name.casefold():
            raise Invalid(f"The queue '{queue.name}' cannot be renamed.")
        ReplaceQueueSettings.parse({"queue": queue.name} | body.rules(queue.policy)).run_in(context)
        return queue_record(context.queue(queue.name))

    return caller.commit(change)


@router.delete("/QueueDefinitions({queue_id})", status_code=204)
def delete_queue_definition(caller: Admin, queue_id: str) -> None:
    caller.commit(lambda context: DeleteQueue(queue=_queue(context, queue_id).name).run_in(context))


def _queue(context: Context, queue_id: str) -> Queue:
    with existing(f"Queue {queue_id}"):
        return context.principal.queue_by_id(context.tx, id_from(queue_id))


def _schema(text: str) -> dict[str, Any] | None:
    try:
        schema = parse_json(text) if text.strip() else None
    except BadValue as error:
        raise Invalid(f"A schema {error}.") from error
    if not isinstance(schema, dict | None):
        raise Invalid("A schema is a JSON object, written as a string.")
    return schema
