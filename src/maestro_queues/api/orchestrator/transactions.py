"""Claim an item, report progress, and set its result."""

from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from pydantic import StrictBool, field_validator

from maestro_queues.access.principal import Principal
from maestro_queues.access.roles import Role
from maestro_queues.api.caller import ApiCaller, Performer
from maestro_queues.api.commits import SharedTransaction
from maestro_queues.api.holding import claim_once, held_claim, keeping_if_late
from maestro_queues.api.orchestrator.bodies import Content, ItemData, Moment, Wire, instant
from maestro_queues.api.orchestrator.protocol import CommitDeadline, existing, id_from, odata_router
from maestro_queues.api.orchestrator.records import item_record
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.intake.batch import typed_payloads
from maestro_queues.queues.add import add_item
from maestro_queues.queues.claim import Claim, StaleClaim
from maestro_queues.queues.intervene import change_item, postpone_item
from maestro_queues.queues.item import Failure, FailureType, Status
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.mark import fail, heartbeat, postpone, report_progress, succeed
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime.admission import claim_next
from maestro_queues.store.transaction import Transaction

router = odata_router()

_FAILURE_TYPES = {
    **dict.fromkeys(("applicationexception", "application", "0"), FailureType.TECHNICAL),
    **dict.fromkeys(("businessexception", "business", "1"), FailureType.BUSINESS),
}


class TransactionData(ItemData):
    robot_identifier: Any = None
    reference_filter_option: Literal["Equals", "StartsWith"] = "Equals"


class StartRequest(Wire):
    transaction_data: TransactionData


class ProcessingException(Wire):
    type: str = "ApplicationException"
    reason: str = ""
    details: str = ""

    @property
    def is_blank(self) -> bool:
        """Typed clients send one with nothing filled in, whatever the result."""
        return not (self.reason or self.details) and _FAILURE_TYPES.get(self.type.lower()) is FailureType.TECHNICAL

    def as_failure(self) -> Failure:
        if self.type.lower() not in _FAILURE_TYPES:
            raise Invalid("ProcessingException.Type is ApplicationException or BusinessException.")
        reason = self.reason or "No reason was given."
        return Failure(type=_FAILURE_TYPES[self.type.lower()], reason=reason, detail=self.details)


class Result(Wire):
    is_successful: StrictBool | None = None
    processing_exception: ProcessingException = ProcessingException()
    output: Content | None = None
    analytics: Content | None = None
    progress: str | None = None
    defer_date: Moment | None = None
    due_date: Moment | None = None

    @field_validator("processing_exception", mode="before")
    @classmethod
    def _take_text_as_the_reason(cls, given: Any) -> Any:
        return {"reason": given} if isinstance(given, str) else given

    def in_short(self) -> tuple[str, Any]:
        """The outcome, and what goes with it."""
        if self.defer_date and self.processing_exception.is_blank:
            return "postponed", None
        return ("successful", self.output) if self.is_successful else ("failed", self.processing_exception.reason)


class ResultRequest(Wire):
    transaction_result: Result


class ProgressRequest(Wire):
    progress: str


@router.post("/Queues/UiPathODataSvc.StartTransaction")
async def start_transaction(caller: Performer, request: Request, body: StartRequest) -> Response:
    data = body.transaction_data

    def start(shared: SharedTransaction) -> Claim | None:
        with existing(data.queue_name):
            queue = shared.queue(caller.principal, data.queue_name)
        return claim_once(shared, queue, caller.idempotency, lambda: _take(shared.tx, caller, queue, data))

    with CommitDeadline(caller, start) as work:
        claim = await caller.share(work)
    if claim is not None:
        return JSONResponse(item_record(claim.item))
    # The Python SDK parses every reply as JSON, so it raises on the 204 that other clients test for.
    from_python = request.headers.get("x-uipath-user-agent", "").startswith("UiPath.Python.Sdk")
    return JSONResponse(None) if from_python else Response(status_code=204)


@router.post("/QueueItems({item_id})/UiPathODataSvc.SetTransactionProgress")
async def set_transaction_progress(caller: Performer, item_id: str, body: ProgressRequest) -> object:
    def report(shared: SharedTransaction) -> object:
        tx, (queue, claim) = shared.tx, _held(shared, caller.principal, item_id)
        report_progress(tx, claim, body.progress)
        heartbeat(tx, queue, claim)
        return {}

    return await caller.share(caller.once(report), id_from(item_id))


@router.post("/Queues({item_id})/UiPathODataSvc.SetTransactionResult")
async def set_transaction_result(caller: Performer, item_id: str, body: ResultRequest) -> object:
    result, zone = body.transaction_result, caller.workspace.project.zone
    until, deadline = instant(result.defer_date, zone), instant(result.due_date, zone, end_of_day=True)
    has_exception = not result.processing_exception.is_blank
    if result.is_successful and (has_exception or (until and result.output)):
        raise Invalid("The result is ambiguous: a success has no ProcessingException, and a postponement no Output.")
    if result.is_successful is None and not has_exception and until is None:
        raise Invalid("A result needs IsSuccessful, or a DeferDate to postpone the item.")

    def mark(shared: SharedTransaction) -> object:
        tx, (queue, claim) = shared.tx, _held(shared, caller.principal, item_id)
        if result.progress is not None:
            report_progress(tx, claim, result.progress)
        if until is not None and not has_exception:
            postpone(tx, queue, claim, until, deadline)
        elif result.is_successful:
            succeed(tx, queue, claim, result.output, result.analytics)
        else:
            failure = result.processing_exception.as_failure()
            marked = fail(tx, queue, claim, failure, output=result.output, analytics=result.analytics)
            if marked.retry_id is not None and (until or deadline):
                _schedule_retry(tx, marked.retry_id, until, deadline)
            elif deadline is not None:
                # A retry by hand copies it.
                change_item(tx, claim.item.id, deadline=deadline)
        return {}

    async with keeping_if_late(caller, id_from(item_id), *result.in_short()):
        with CommitDeadline(caller, mark) as work:
            return await caller.share(caller.once(work), id_from(item_id))


def _schedule_retry(tx: Transaction, retry_id: int, until: datetime | None, deadline: datetime | None) -> None:
    """The retry waits at most until its deadline, so that no pair of dates can get the failure refused."""
    retry = get_item(tx, retry_id)
    until, deadline = until or retry.postpone_until, deadline or retry.deadline
    if deadline != retry.deadline:
        if retry.postpone_until is not None:
            postpone_item(tx, retry_id, None)
        change_item(tx, retry_id, deadline=deadline)
    if until is not None:
        postpone_item(tx, retry_id, min(until, deadline or until))


def _take(tx: Transaction, caller: ApiCaller, queue: Queue, data: TransactionData) -> Claim | None:
    if data.specific_content is None:
        narrowing = "prefix" if data.reference_filter_option == "StartsWith" else "reference"
        wanted: dict[str, Any] = {narrowing: data.reference or None}
        return claim_next(tx, queue, promote=False, **wanted)
    project = caller.workspace.project
    item = data.as_item(project.zone)
    item = replace(item, postpone_until=None, specific_data=typed_payloads(project, queue)(item.specific_data))
    claim = claim_next(tx, queue, item_id=add_item(tx, queue, item))
    if claim is None:
        raise Conflict(f"The queue '{queue.name}' is paused or held by one of its limits, so the item was not added.")
    return claim


def _held(shared: SharedTransaction, principal: Principal, item_id: str) -> tuple[Queue, Claim]:
    with existing(f"Queue item {item_id}"):
        try:
            queue, claim = held_claim(shared, principal, id_from(item_id), None)
        except StaleClaim as error:
            if get_item(shared.tx, id_from(item_id)).status is not Status.NEW:
                raise
            raise StaleClaim(f"Item {item_id} is new. It must be claimed first, with StartTransaction.") from error
    # This protocol has no claim token, so the API token is all that tells the holder from a late predecessor.
    if claim.item.agent != principal.name and principal.role is not Role.ADMIN:
        raise StaleClaim(f"Item {item_id} is held by '{claim.item.agent}', not by '{principal.name}'.")
    return queue, claim
