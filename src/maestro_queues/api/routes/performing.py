"""What an outside performer does: claim an item, show signs of life, and mark it."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime

from fastapi import Request
from pydantic import Field

from maestro_queues.api.caller import ApiCaller, PathId, Performer
from maestro_queues.api.claiming import ClaimRequest, claim_for
from maestro_queues.api.commits import SharedTransaction
from maestro_queues.api.guard import api_router
from maestro_queues.api.holding import held_claim, keeping_if_late
from maestro_queues.api.marks import Failed, Holding, Mark, Postponement, Success
from maestro_queues.operations.views import ItemView, View
from maestro_queues.queues import mark
from maestro_queues.queues.claim import Claim
from maestro_queues.queues.item import Failure, Status
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime.admission import LimitName
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import iso

router = api_router("Performing")


class ClaimReply(View):
    item: ItemView | None = None
    """Null if nothing is ready. Sensitive fields are not masked here."""
    token: str | None = None
    """Name it in every request about this item."""
    abandon_after: float | None = None
    """Seconds of silence after which the item is abandoned."""
    next_due: datetime | None = None
    """In an empty answer: when the first postponed item is due, or a limit lifts."""
    paused: bool = False
    limit: LimitName | None = None
    """In an empty answer: the setting that holds ready items back."""


class Progress(Holding):
    progress: str = Field(examples=["2/3 posting"])


class Alive(View):
    abandon_at: datetime
    """When the item will be abandoned without another sign."""


class MarkReply(View):
    """What became of the item. An output that breaks its schema, or a postponement past the deadline, fails it."""

    status: Status
    failure: Failure | None
    retry_id: int | None
    """The new attempt, if the item was retried."""


@router.post("/queues/{queue}/claim", response_model=ClaimReply)
async def claim_item(caller: Performer, request: Request, queue: str, body: ClaimRequest | None = None) -> object:
    """Take the next ready item. Send an Idempotency-Key, so that a lost answer does not strand it."""
    reply = await claim_for(caller, request, queue, body or ClaimRequest(), 1)
    return reply | next(iter(reply["claims"]), {})


@router.post("/items/{item_id}/heartbeat", response_model=Alive)
async def heartbeat(caller: Performer, item_id: PathId, body: Holding) -> object:
    """Say that the work goes on."""
    return await _holding(caller, item_id, body, _alive)


@router.post("/items/{item_id}/progress", response_model=Alive)
async def report_progress(caller: Performer, item_id: PathId, body: Progress) -> object:
    """Show operators how far the work is. It counts as a heartbeat."""

    def report(tx: Transaction, queue: Queue, claim: Claim) -> object:
        mark.report_progress(tx, claim, body.progress)
        return _alive(tx, queue, claim)

    return await _holding(caller, item_id, body, report)


@router.post("/items/{item_id}/succeed", response_model=MarkReply)
async def succeed(caller: Performer, item_id: PathId, body: Success) -> object:
    """Mark the item as successful."""
    return await _mark(caller, item_id, body)


@router.post("/items/{item_id}/fail", response_model=MarkReply)
async def fail(caller: Performer, item_id: PathId, body: Failed) -> object:
    """Mark the item as failed."""
    return await _mark(caller, item_id, body)


@router.post("/items/{item_id}/postpone", response_model=MarkReply)
async def postpone(caller: Performer, item_id: PathId, body: Postponement) -> object:
    """Give the item back, to be offered again later. It uses no retry."""
    return await _mark(caller, item_id, body)


async def _mark(caller: ApiCaller, item_id: int, body: Mark) -> object:
    def apply(tx: Transaction, queue: Queue, claim: Claim) -> object:
        return asdict(body.apply(tx, queue, claim, caller.workspace.project.zone))

    async with keeping_if_late(caller, item_id, *body.in_short()):
        return await _holding(caller, item_id, body, apply)


async def _holding(
    caller: ApiCaller, item_id: int, body: Holding, work: Callable[[Transaction, Queue, Claim], object]
) -> object:
    def as_holder(shared: SharedTransaction) -> object:
        return work(shared.tx, *held_claim(shared, caller.principal, item_id, body.token))

    return await caller.share(caller.once(as_holder), item_id)


def _alive(tx: Transaction, queue: Queue, claim: Claim) -> object:
    return {"abandon_at": iso(mark.heartbeat(tx, queue, claim))}
