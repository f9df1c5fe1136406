"""An outside performer's hold on an item."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from maestro_queues.access.principal import Principal
from maestro_queues.api.caller import ApiCaller
from maestro_queues.api.commits import SharedTransaction
from maestro_queues.errors import Invalid
from maestro_queues.jsondata import bounded
from maestro_queues.operations.idempotency import IdempotencyRecord
from maestro_queues.queues.claim import Claim, StaleClaim, outside_claim, outside_claims
from maestro_queues.queues.doubt import keep_late_report
from maestro_queues.queues.mark import heartbeat
from maestro_queues.queues.queue import Queue
from maestro_queues.sentences import Sentence, joined, public


def claims_once(
    shared: SharedTransaction, queue: Queue, record: IdempotencyRecord | None, take: Callable[[], list[Claim]]
) -> list[Claim]:
    """An empty answer writes nothing, not even its reply: any write would wake everyone who waits."""
    if (earlier := shared.replies.earlier(record)) is not None:
        # A claim that has ended since is left out, as its item may be with someone else. If all have, it raises.
        live = outside_claims(shared.tx, [item_id for item_id, _ in earlier])
        held = [live[item_id] for item_id, token in earlier if item_id in live and live[item_id].token == token]
        for claim in held:
            heartbeat(shared.tx, queue, claim)
        return held or [outside_claim(shared.tx, *earlier[0])]
    shared.promote_due(queue.id)
    if claims := take():
        shared.replies.keep(record, [[claim.item.id, claim.token] for claim in claims])
    return claims


def claim_once(
    shared: SharedTransaction, queue: Queue, record: IdempotencyRecord | None, take: Callable[[], Claim | None]
) -> Claim | None:
    return next(iter(claims_once(shared, queue, record, lambda: [claim] if (claim := take()) else [])), None)


def held_claim(shared: SharedTransaction, principal: Principal, item_id: int, token: str | None) -> tuple[Queue, Claim]:
    """Locks the item. Raises unless it is in one of the principal's queues, and held by an outside performer."""
    try:
        claim = (shared.claims.pop(item_id, None) or outside_claim(shared.tx, item_id, None)).named_by(token)
    except StaleClaim:
        # This refusal tells the item's status, so for another queue's item the look-up must raise instead.
        principal.item(shared.tx, item_id)
        raise
    principal.require_sight_of(claim.item)
    return shared.queue_by_id(claim.item.queue_id), claim


@asynccontextmanager
async def keeping_if_late(caller: ApiCaller, item_id: int, outcome: str, said: Any = None) -> AsyncIterator[None]:
    """Around a mark. One that comes too late is still refused, but whoever resolves the item will see it."""
    try:
        yield
    except StaleClaim:
        await caller.share(lambda shared: keep_late_mark(shared, caller.principal, item_id, outcome, said))
        raise


def keep_late_mark(shared: SharedTransaction, principal: Principal, item_id: int, outcome: str, said: Any) -> None:
    try:
        data = bounded(said, "the output")
    except Invalid as error:
        data = str(error)
    report = public(outcome) if data is None else joined(": ", [public(outcome), Sentence("{said}", said=data)])
    keep_late_report(shared.tx, principal.item(shared.tx, item_id), report, data)
