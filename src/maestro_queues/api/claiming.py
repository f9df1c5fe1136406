"""An outside performer's claim of one item or many, which may wait for them."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import Request
from pydantic import Field

from maestro_queues.api.caller import ApiCaller
from maestro_queues.api.commits import SharedTransaction
from maestro_queues.api.holding import claims_once
from maestro_queues.api.long_poll import LongPoll
from maestro_queues.operations.command import Input
from maestro_queues.operations.fields import Text
from maestro_queues.operations.views import ItemView
from maestro_queues.queues.claim import any_ready
from maestro_queues.runtime.admission import claim_many, holding_back, next_start
from maestro_queues.times import iso

_POLL_SECONDS = 1.0
_SHORTEST_PAUSE_SECONDS = 0.05


class ClaimRequest(Input):
    wait: float = Field(default=0, ge=0, le=60)
    """Seconds to wait for an item if none is ready."""
    reference: Text | None = Field(default=None, max_length=128)
    """Only an item with this reference."""
    reference_prefix: Text | None = Field(default=None, max_length=128)
    """Only an item whose reference starts with this. Ignored beside `reference`."""


async def claim_for(
    caller: ApiCaller, request: Request, queue: str, wanted: ClaimRequest, count: int
) -> dict[str, Any]:
    """Returns `claims`, with `abandon_after` or, if there are none, with `next_due`, `paused` and `limit`."""
    long_poll: LongPoll = request.app.state.long_poll
    give_up = time.monotonic() + wanted.wait

    async def look() -> dict[str, Any]:
        reply: dict[str, Any] = await caller.share(partial(_look, caller, queue, wanted, count), claims=count)
        return reply

    reply = await look()
    if reply["claims"] or not wanted.wait:
        return reply
    async with long_poll.first_in_line((reply["queue_id"], wanted.reference, wanted.reference_prefix), wanted.wait):
        # An item claimed for a client that has hung up would be stranded until it is abandoned.
        while not long_poll.closed and not await request.is_disconnected():
            change = long_poll.next_change
            reply = await look()
            if reply["claims"] or (left := give_up - time.monotonic()) <= 0:
                break
            with suppress(TimeoutError):
                await asyncio.wait_for(change.wait(), min(left, reply["pause"]))
    return reply


def _look(caller: ApiCaller, name: str, wanted: ClaimRequest, count: int, shared: SharedTransaction) -> dict[str, Any]:
    tx, queue = shared.tx, shared.queue(caller.principal, name)
    take = partial(claim_many, tx, queue, count, reference=wanted.reference, prefix=wanted.reference_prefix)
    if claims := claims_once(shared, queue, caller.idempotency, take):
        taken = [{"item": ItemView.of(each.item, tx.now), "token": each.token} for each in claims]
        return {"claims": taken, "abandon_after": queue.policy.abandon_after.total_seconds()}
    due = next_start(tx, queue)
    pause = _POLL_SECONDS if due is None else min(_POLL_SECONDS, (due - tx.now).total_seconds())
    waiting = {"queue_id": queue.id, "pause": max(pause, _SHORTEST_PAUSE_SECONDS)}
    held = None if queue.pause else holding_back(tx, queue)
    limit = held.limit if held and any_ready(tx, queue) else None
    return {"claims": [], "next_due": iso(due), "paused": queue.pause is not None, "limit": limit, **waiting}
