"""QueueItems: list, read, change, review and delete."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, Literal

from fastapi import Request
from pydantic import Field, model_validator
from sqlalchemy import BigInteger, ColumnElement, Select, Text, cast, or_, select, type_coerce

from maestro_queues.api.caller import ApiCaller, Operator, Reader
from maestro_queues.api.orchestrator.bodies import ItemData, Wire, folded_key
from maestro_queues.api.orchestrator.definitions import by_queue_name
from maestro_queues.api.orchestrator.filters import Property, choices
from maestro_queues.api.orchestrator.probing import reference_as_seen, refuse_probing
from maestro_queues.api.orchestrator.protocol import CommitDeadline, existing, id_from, odata_router
from maestro_queues.api.orchestrator.query import Query
from maestro_queues.api.orchestrator.records import (
    ITEM_FIELDS,
    QUEUE_FIELDS,
    REVIEW_NAMES,
    ROBOT_FIELDS,
    item_record,
    queue_record,
    robot_id,
)
from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.operations.actions import (
    AnyAction,
    Change,
    Delete,
    Edit,
    Erase,
    MarkReviewed,
    Postpone,
    Retry,
    StepChoice,
)
from maestro_queues.operations.caller import Context
from maestro_queues.operations.commands.acting import ActOnItem
from maestro_queues.queues.erasure import FINISHED
from maestro_queues.queues.intervene import (
    Review,
)
from maestro_queues.queues.item import Item, NewItem, Priority, Status
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.queues.orchestrator_shape import PRIORITY_NAMES, STATUS_NAMES
from maestro_queues.queues.payloads import PAYLOAD
from maestro_queues.queues.queue import queue_by_id
from maestro_queues.queues.read_only import items
from maestro_queues.times import iso

router = odata_router()


def _as_mirrored(column: ColumnElement[Any]) -> Property:
    return Property('{"DynamicProperties":' + type_coerce(column, Text) + "}", "content")


_EXPANDABLE = {"Robot": ROBOT_FIELDS, "QueueDefinition": QUEUE_FIELDS, "ReviewerUser": ("Id", "Name", "UserName")}
_STATUSES_BY_NUMBER = ("new", "in_progress", "failed", "successful", "abandoned", "retried", "deleted")
_REVIEWS: dict[str, Review | None] = {"None": None, "InReview": "in_review", "Verified": "verified"}

STATUSES = {STATUS_NAMES[Status(status)]: [status] for status in _STATUSES_BY_NUMBER}
_PROPERTIES = {
    "Id": Property(items.c.id, "integer"),
    "Key": Property(items.c.key, "guid"),
    "QueueDefinitionId": Property(items.c.queue_id, "integer"),
    "AncestorId": Property(items.c.retry_of, "integer"),
    "RetryNumber": Property(cast(items.c.attempt, BigInteger) - 1, "integer"),
    "Reference": Property(items.c.reference, "text"),
    "Status": choices(items.c.status, STATUSES),
    "ReviewStatus": choices(items.c.review, {name: [stored] for stored, name in REVIEW_NAMES.items()}),
    "Priority": choices(items.c.priority, {"High": ["critical", "high"], "Normal": ["normal"], "Low": ["low"]}),
    "ProcessingExceptionType": choices(
        items.c.failure_type, {"ApplicationException": ["technical"], "BusinessException": ["business"]}
    ),
    "CreationTime": Property(items.c.created_at, "time"),
    "DeferDate": Property(items.c.postpone_until, "time"),
    "DueDate": Property(items.c.deadline, "time"),
    "RiskSlaDate": Property(items.c.risk_sla_date, "time"),
    "StartProcessing": Property(items.c.started_at, "time"),
    "EndProcessing": Property(items.c.ended_at, "time"),
    "SpecificData": _as_mirrored(PAYLOAD),
    "OutputData": _as_mirrored(items.c.output),
}


class ChangedItem(ItemData):
    content_is_null: bool = False

    @model_validator(mode="before")
    @classmethod
    def _notice_null_content(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        is_null = any(folded_key(key) == "specificcontent" and value is None for key, value in given.items())
        return given | {"ContentIsNull": is_null}


class Chosen(Wire):
    id: int


class Selection(Wire):
    queue_items: list[Chosen] = Field(max_length=1000)


class ReviewRequest(Selection):
    status: Literal["None", "InReview", "Verified", "Retried"]
    finished_steps: StepChoice = None
    """Our own addition to the protocol."""


@router.get("/QueueItems")
@router.get("/QueueItems/$count")
def list_queue_items(caller: Reader, request: Request) -> object:
    with caller.read() as context:
        return _page(context, request, select_items())


@router.get("/QueueItems({item_id})")
def get_queue_item(caller: Reader, request: Request, item_id: str) -> object:
    with caller.read() as context:
        query, record = Query(request, {}, context.project.zone, _EXPANDABLE), _record(context, item_id)
        if "QueueDefinition" in query.expanded:
            record["QueueDefinition"] = queue_record(queue_by_id(context.tx, record["QueueDefinitionId"]))
        return query.one(record)


@router.get("/QueueItems({item_id})/UiPathODataSvc.GetItemProcessingHistory")
@router.get("/QueueItems({item_id})/UiPathODataSvc.GetItemProcessingHistory()")
def get_item_processing_history(caller: Reader, request: Request, item_id: str) -> object:
    with caller.read() as context:
        first = known_item(context, item_id).first_attempt
        return _page(context, request, select_items().where(or_(items.c.id == first, items.c.first_attempt == first)))


@router.put("/QueueItems({item_id})")
def change_queue_item(caller: Operator, item_id: str, body: ChangedItem) -> object:
    content = {"specific_content": body.specific_content or {}}
    wanted = body.model_copy(update=content).as_item(caller.workspace.project.zone)

    def change(context: Context) -> object:
        item = context.viewer.show(known_item(context, item_id))
        _require_same_names(item, body)
        erases = _asks_for_erasure(item, body, wanted)
        for action in [Erase()] if erases else _differences(item, wanted, body.model_fields_set, context.tx.now):
            ActOnItem(item_id=item.id, do=action).run_in(context)
        return _record(context, item_id)

    return caller.commit(change)


@router.delete("/QueueItems({item_id})", status_code=204)
def delete_queue_item(caller: Operator, item_id: str) -> None:
    def delete(context: Context) -> None:
        ActOnItem(item_id=known_item(context, item_id).id, do=Delete()).run_in(context)

    caller.commit(delete)


@router.post("/QueueItems/UiPathODataSvc.DeleteBulk")
def delete_bulk(caller: Operator, body: Selection) -> object:
    return _each(caller, body.queue_items, Delete())


@router.post("/QueueItems/UiPathODataSvc.SetItemReviewStatus")
def set_item_review_status(caller: Operator, body: ReviewRequest) -> object:
    action = (
        Retry(finished_steps=body.finished_steps)
        if body.status == "Retried"
        else MarkReviewed(review=_REVIEWS[body.status])
    )
    return _each(caller, body.queue_items, action)


def known_item(context: Context, item_id: str) -> Item:
    with existing(f"Queue item {item_id}"):
        return context.item(id_from(item_id))


def _record(context: Context, item_id: str) -> dict[str, Any]:
    return item_record(context.viewer.show(known_item(context, item_id)))


def _require_same_names(shown: Item, body: ChangedItem) -> None:
    if body.name and body.name.casefold() != shown.queue.casefold():
        raise Invalid(f"Item {shown.id} cannot move to another queue. Add it there, and delete it here.")
    if body.reference and body.reference.strip() != shown.reference:
        raise Invalid(f"The Reference of item {shown.id} cannot be changed. Add a new item, and delete this one.")


def _asks_for_erasure(shown: Item, body: ChangedItem, wanted: NewItem) -> bool:
    """Typed clients send a null or {} for content that they do not mean to change, and an erasure is for good."""
    # The record of an item that never had a payload, sent back as it was read.
    is_as_read = not shown.specific_data and "id" in map(str.lower, body.model_extra or ())
    if shown.status not in FINISHED or is_as_read:
        return False
    if shown.status not in Change.statuses:
        return body.specific_content == {} or body.content_is_null
    if body.specific_content != {}:
        return False
    is_other_priority = body.priority is not None and PRIORITY_NAMES[wanted.priority] != PRIORITY_NAMES[shown.priority]
    if is_other_priority or (body.due_date is not None and wanted.deadline != shown.deadline):
        raise Invalid(
            "An empty SpecificContent erases the item, and a new Priority or DueDate is for retrying it. "
            "Leave out one or the other."
        )
    return True


def _differences(shown: Item, wanted: NewItem, given: set[str], now: datetime) -> Iterator[AnyAction]:
    """A client that sends back what it read must not turn critical into high, or a secret into its mask."""
    is_as_read = shown.priority is Priority.CRITICAL and wanted.priority is Priority.HIGH
    # Always a change, if only to the same priority, so that an item which cannot be changed is refused.
    change: dict[str, Any] = {"priority": wanted.priority if "priority" in given and not is_as_read else shown.priority}
    defers = "defer_date" in given and wanted.postpone_until != shown.postpone_until
    if defers and shown.postpone_until and wanted.deadline and wanted.deadline < shown.postpone_until:
        # The old postponement would stand in the way of the new deadline.
        yield Postpone(until=None)
    yield Change.parse(change | ({"deadline": wanted.deadline} if "due_date" in given else {}))
    if "specific_content" in given and wanted.specific_data != shown.specific_data:
        yield Edit(payload=wanted.specific_data)
    if defers:
        yield Postpone(until=iso(wanted.postpone_until) if (wanted.postpone_until or now) > now else None)


def _page(context: Context, request: Request, rows: Select[Any]) -> object:
    tx, viewer, known = context.tx, context.viewer, context.principal.queues(context.tx)
    named = by_queue_name(items.c.queue_id, known)
    properties = _PROPERTIES | dict.fromkeys(("QueueDefinitionName", "QueueDefinition/Name", "QueueName"), named)
    properties |= dict.fromkeys(("RobotId", "Robot/Id"), _by_robot_id(context, request))
    query = Query(request, properties, context.project.zone, _EXPANDABLE)
    if guarded := [queue.id for queue in known if viewer.hidden_names([queue.id])]:
        properties = properties | {"Reference": Property(reference_as_seen(tx, viewer, query, guarded), "text")}
        query = Query(request, properties, context.project.zone, _EXPANDABLE)
    rows = rows.where(items.c.queue_id.in_([queue.id for queue in known]))
    if not viewer.sees_everything:
        refuse_probing(tx, query, rows, guarded)
    definitions = {queue.id: queue_record(queue) for queue in known if "QueueDefinition" in query.expanded}

    def shown(found: Sequence[Any]) -> list[dict[str, Any]]:
        masked = viewer.show([item_from(row) for row in found])
        return [item_record(item) | {"QueueDefinition": definitions.get(item.queue_id)} for item in masked]

    return query.page(tx, rows, ITEM_FIELDS, shown)


def _by_robot_id(context: Context, request: Request) -> Property:
    agents: dict[str, list[str]] = {}
    # Finding the names reads every item, so only a query that speaks of them pays for it.
    if any("robotid" in value.lower().replace("/", "") for value in request.query_params.values()):
        for agent in context.tx.execute(select(items.c.agent).where(items.c.agent.is_not(None)).distinct()).scalars():
            agents.setdefault(str(robot_id(agent)), []).append(agent)
    return Property(items.c.agent, "id", agents)


def _each(caller: ApiCaller, chosen: Sequence[Chosen], action: AnyAction) -> object:
    def apply(context: Context) -> object:
        failed = {}
        # In one order, so that two of these cannot deadlock.
        ids = sorted({each.id for each in chosen})
        for item_id in ids:
            try:
                item = context.item(item_id)
                if len(ids) > 1:
                    action.require_fit_for_many(context.tx, item)
                ActOnItem(item_id=item.id, do=action).run_in(context)
            except (NotFound, Conflict, Invalid) as error:
                failed[item_id] = context.viewer.refusal(error)
        return {"Success": not failed, "Message": next(iter(failed.values()), None), "FailedItems": list(failed)}

    with CommitDeadline(caller, apply) as work:
        return caller.commit(work)
