"""What an outside performer does: claim an item, show signs of life, and mark it."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from functools import partial
from typing import Any

from fastapi import Request
from pydantic import Field

from maestro_queues import jsondata
from maestro_queues.api.caller import ApiCaller, PathId, Performer
from maestro_queues.api.commits import SharedTransaction
from maestro_queues.api.guard import api_router
from maestro_queues.api.holding import claim_once, held_claim, keeping_if_late
from maestro_queues.api.long_poll import LongPoll
from maestro_queues.operations.command import Input
from maestro_queues.operations.fields import Text, Until, When
from maestro_queues.operations.views import ItemView, View
from maestro_queues.project.working_calendar import parse_until
from maestro_queues.queues import mark
from maestro_queues.queues.claim import Claim
from maestro_queues.queues.item import Failure, FailureType, Status
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime.admission import claim_next, next_start
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import iso, parse_when

router = api_router("Performing")

_POLL_SECONDS = 1.0
_SHORTEST_PAUSE_SECONDS = 0.05


class ClaimRequest(Input):
    wait: float = Field(default=0, ge=0, le=60)
    """Seconds to wait for an item if none is ready."""
    reference: Text | None = Field(default=None, max_length=128)
    """Only an item with this reference."""
    reference_prefix: Text | None = Field(default=None, max_length=128)
    """Only an item whose reference starts with this. Ignored beside `reference`."""


class ClaimReply(View):
    item: ItemView | None = None
    """Null if nothing is ready. Sensitive fields are not masked here."""
    token: str | None = None
    """Name it in every request about this item."""
    abandon_after: float | None = None
    """Seconds of silence after which the item is abandoned."""
    next_due: datetime | None = None
    """In an empty answer: when the first postponed item is due."""
    paused: bool = False


class Holding(Input):
    token: str = Field(min_length=1, max_length=100)
    """From the claim."""


class Progress(Holding):
    progress: str = Field(examples=["2/3 posting"])


class Success(Holding):
    output: Any = None
    analytics: Any = None


class Failed(Holding):
    type: FailureType = FailureType.BUSINESS
    """Only a technical failure is retried."""
    reason: str = Field(min_length=1, examples=["Customer is blocked"])
    detail: str = ""
    retry: bool = True
    """False rules out an automatic retry, for a technical failure whose work may have been done."""


class Postponement(Holding):
    until: Until | None = Field(default=None, examples=["2h"])
    """An ISO 8601 time, a duration from now, or "next working day". The default is the queue's `postpone_for`."""
    deadline: When | None = None
    """A new deadline. By default it stays."""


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
    wanted = body or ClaimRequest()
    long_poll: LongPoll = request.app.state.long_poll
    give_up = time.monotonic() + wanted.wait

    async def look() -> dict[str, Any]:
        reply: dict[str, Any] = await caller.share(lambda shared: _claim(shared, caller, queue, wanted))
        return reply

    reply = await look()
    if "item" in reply or not wanted.wait:
        return reply
    async with long_poll.first_in_line((reply["queue_id"], wanted.reference, wanted.reference_prefix), wanted.wait):
        # An item claimed for a client that has hung up would be stranded until it is abandoned.
        while not long_poll.closed and not await request.is_disconnected():
            change = long_poll.next_change
            reply = await look()
            if "item" in reply or (left := give_up - time.monotonic()) <= 0:
                break
            with suppress(TimeoutError):
                await asyncio.wait_for(change.wait(), min(left, reply["pause"]))
    return reply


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

    def mark_successful(tx: Transaction, queue: Queue, claim: Claim) -> object:
        return asdict(mark.succeed(tx, queue, claim, body.output, body.analytics))

    async with keeping_if_late(caller, item_id, "successful", body.output):
        return await _holding(caller, item_id, body, mark_successful)


@router.post("/items/{item_id}/fail", response_model=MarkReply)
async def fail(caller: Performer, item_id: PathId, body: Failed) -> object:
    """Mark the item as failed."""
    reason, detail = jsondata.storable_text(body.reason), jsondata.storable_text(body.detail, 100_000)
    failure = Failure(type=body.type, reason=reason, detail=detail)

    def mark_failed(tx: Transaction, queue: Queue, claim: Claim) -> object:
        return asdict(mark.fail(tx, queue, claim, failure, retry=body.retry))

    async with keeping_if_late(caller, item_id, "failed", reason):
        return await _holding(caller, item_id, body, mark_failed)


@router.post("/items/{item_id}/postpone", response_model=MarkReply)
async def postpone(caller: Performer, item_id: PathId, body: Postponement) -> object:
    """Give the item back, to be offered again later. It uses no retry."""
    zone = caller.workspace.project.zone

    def give_back(tx: Transaction, queue: Queue, claim: Claim) -> object:
        until = None if body.until is None else parse_until(body.until, zone, tx.now, queue.policy.calendar_in(zone))
        deadline = None if body.deadline is None else parse_when(body.deadline, zone, tx.now, end_of_day=True)
        return asdict(mark.postpone(tx, queue, claim, until, deadline))

    async with keeping_if_late(caller, item_id, "postponed"):
        return await _holding(caller, item_id, body, give_back)


def _claim(shared: SharedTransaction, caller: ApiCaller, name: str, wanted: ClaimRequest) -> dict[str, Any]:
    tx, queue = shared.tx, shared.queue(caller.principal, name)
    take = partial(claim_next, tx, queue, reference=wanted.reference, prefix=wanted.reference_prefix, promote=False)
    claim = claim_once(shared, queue, caller.idempotency, take)
    if claim is not None:
        silence = queue.policy.abandon_after.total_seconds()
        return {"item": ItemView.of(claim.item, tx.now), "token": claim.token, "abandon_after": silence}
    due = next_start(tx, queue)
    pause = _POLL_SECONDS if due is None else min(_POLL_SECONDS, (due - tx.now).total_seconds())
    waiting = {"queue_id": queue.id, "pause": max(pause, _SHORTEST_PAUSE_SECONDS)}
    return {"next_due": iso(due), "paused": queue.pause is not None, **waiting}


async def _holding(
    caller: ApiCaller, item_id: int, body: Holding, work: Callable[[Transaction, Queue, Claim], object]
) -> object:
    def as_holder(shared: SharedTransaction) -> object:
        return work(shared.tx, *held_claim(shared, caller.principal, item_id, body.token))

    return await caller.share(caller.once(as_holder), item_id)


def _alive(tx: Transaction, queue: Queue, claim: Claim) -> object:
    return {"abandon_at": iso(mark.heartbeat(tx, queue, claim))}
