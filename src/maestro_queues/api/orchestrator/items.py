"""QueueItems: list, read, change, review and delete."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from fastapi import Request
from pydantic import Field
from sqlalchemy import BigInteger, Select, Text, cast, null, or_, type_coerce

from maestro_queues.api.caller import Caller, Operator, Reader
from maestro_queues.api.orchestrator.bodies import ItemData, Wire
from maestro_queues.api.orchestrator.definitions import by_queue_name
from maestro_queues.api.orchestrator.filters import Property, choices
from maestro_queues.api.orchestrator.probing import reference_as_seen, refuse_probing
from maestro_queues.api.orchestrator.protocol import Unrepeated, existing, id_from, odata_router
from maestro_queues.api.orchestrator.query import Query
from maestro_queues.api.orchestrator.records import ITEM_FIELDS, REVIEW_NAMES, item_record
from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.operations.corrections import unmasked
from maestro_queues.queues.intervene import (
    KEEP,
    Review,
    change_item,
    delete_item,
    postpone_item,
    retry_item,
    review_item,
)
from maestro_queues.queues.item import Item, Priority, Status
from maestro_queues.queues.lookup import get_item, item_from, select_items
from maestro_queues.queues.orchestrator_shape import STATUS_NAMES
from maestro_queues.queues.read_only import items
from maestro_queues.store.transaction import Transaction

router = odata_router()

_EXPANDABLE = ("Robot", "ReviewerUser")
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
    "RiskSlaDate": Property(cast(null(), items.c.deadline.type), "time"),
    "StartProcessing": Property(items.c.started_at, "time"),
    "EndProcessing": Property(items.c.ended_at, "time"),
    "SpecificData": Property(type_coerce(items.c.specific_data, Text), "content"),
    "OutputData": Property(type_coerce(items.c.output, Text), "content"),
}


class Chosen(Wire):
    id: int


class Selection(Wire):
    queue_items: list[Chosen] = Field(max_length=1000)


class ReviewRequest(Selection):
    status: Literal["None", "InReview", "Verified", "Retried"]


@router.get("/QueueItems")
def list_queue_items(caller: Reader, request: Request) -> object:
    with caller.read() as tx:
        return _page(tx, caller, request, select_items())


@router.get("/QueueItems({item_id})")
def get_queue_item(caller: Reader, request: Request, item_id: str) -> object:
    with caller.read() as tx:
        record = _record(tx, caller, known_item(tx, caller, item_id))
    return Query(request, {}, caller.workspace.project.zone, _EXPANDABLE).one(record)


@router.get("/QueueItems({item_id})/UiPathODataSvc.GetItemProcessingHistory")
@router.get("/QueueItems({item_id})/UiPathODataSvc.GetItemProcessingHistory()")
def get_item_processing_history(caller: Reader, request: Request, item_id: str) -> object:
    with caller.read() as tx:
        first = known_item(tx, caller, item_id).first_attempt
        chain = select_items().where(or_(items.c.id == first, items.c.first_attempt == first))
        return _page(tx, caller, request, chain)


@router.put("/QueueItems({item_id})")
def change_queue_item(caller: Operator, item_id: str, body: ItemData) -> object:
    given = body.model_fields_set
    wanted = body.model_copy(update={"specific_content": body.specific_content or {}}).as_item(
        caller.workspace.project.zone
    )

    def change(tx: Transaction) -> object:
        item = known_item(tx, caller, item_id)
        mask = caller.masking(tx).masks([item.id])[item.id]
        # A client that sends back what it read must not turn critical into high, or a secret into its mask.
        as_read = item.priority is Priority.CRITICAL and wanted.priority is Priority.HIGH
        payload = None if body.specific_content is None else unmasked(wanted.specific_data, item.specific_data, mask)
        change_item(
            tx,
            item.id,
            priority=wanted.priority if "priority" in given and not as_read else None,
            deadline=wanted.deadline if "due_date" in given else KEEP,
            payload=None if payload == item.specific_data else payload,
        )
        if "defer_date" in given and wanted.postpone_until != item.postpone_until:
            postpone_item(tx, item.id, wanted.postpone_until)
        return _record(tx, caller, get_item(tx, item.id))

    return caller.act(change)


@router.delete("/QueueItems({item_id})", status_code=204)
def delete_queue_item(caller: Operator, item_id: str) -> None:
    caller.act(lambda tx: delete_item(tx, known_item(tx, caller, item_id).id))


@router.post("/QueueItems/UiPathODataSvc.DeleteBulk")
def delete_bulk(caller: Operator, body: Selection) -> object:
    return _each(caller, body.queue_items, delete_item)


@router.post("/QueueItems/UiPathODataSvc.SetItemReviewStatus")
def set_item_review_status(caller: Operator, body: ReviewRequest) -> object:
    if body.status == "Retried":
        return _each(caller, body.queue_items, retry_item)
    return _each(caller, body.queue_items, lambda tx, item_id: review_item(tx, item_id, _REVIEWS[body.status]))


def known_item(tx: Transaction, caller: Caller, item_id: str) -> Item:
    with existing(f"Queue item {item_id}"):
        return caller.principal.item(tx, id_from(item_id))


def _record(tx: Transaction, caller: Caller, item: Item) -> dict[str, Any]:
    return item_record(caller.masking(tx).item(item))


def _page(tx: Transaction, caller: Caller, request: Request, rows: Select[Any]) -> object:
    known, masking = caller.principal.queues(tx), caller.masking(tx)
    named = by_queue_name(items.c.queue_id, known)
    properties = _PROPERTIES | dict.fromkeys(("QueueDefinitionName", "QueueDefinition/Name", "QueueName"), named)
    query = Query(request, properties, caller.workspace.project.zone, _EXPANDABLE)
    if guarded := [queue.id for queue in known if masking.names([queue.id])]:
        properties = properties | {"Reference": Property(reference_as_seen(tx, masking, query, guarded), "text")}
        query = Query(request, properties, caller.workspace.project.zone, _EXPANDABLE)
        refuse_probing(tx, query, rows, guarded)
    return query.page(
        tx,
        rows.where(items.c.queue_id.in_([queue.id for queue in known])),
        ITEM_FIELDS,
        lambda found: [item_record(item) for item in masking.items([item_from(row) for row in found])],
    )


def _each(caller: Caller, chosen: Sequence[Chosen], action: Callable[[Transaction, int], object]) -> object:
    def apply(tx: Transaction) -> object:
        failed = {}
        # In one order, so that two of these cannot deadlock.
        for item_id in sorted({each.id for each in chosen}):
            try:
                with tx.savepoint():
                    action(tx, caller.principal.item(tx, item_id).id)
            except (NotFound, Conflict, Invalid) as error:
                failed[item_id] = str(error)
        return {"Success": not failed, "Message": next(iter(failed.values()), None), "FailedItems": list(failed)}

    with Unrepeated(caller, apply) as work:
        return caller.act(work)
