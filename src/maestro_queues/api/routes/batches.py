"""Claims, heartbeats and marks of many items a request. Each entry has its own result, and spoils no other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Request
from pydantic import Field, SkipValidation

from maestro_queues.api.caller import ApiCaller, Performer
from maestro_queues.api.claiming import ClaimRequest, claim_for
from maestro_queues.api.commits import SharedTransaction
from maestro_queues.api.guard import api_router
from maestro_queues.api.holding import held_claim, keep_late_mark
from maestro_queues.api.marks import Failed, Holding, Mark, Postponement, Release, Success
from maestro_queues.api.problems import Problem, problem_of
from maestro_queues.errors import Invalid
from maestro_queues.operations.command import Input
from maestro_queues.operations.fields import LARGEST_ID
from maestro_queues.operations.views import ItemView, View
from maestro_queues.queues.claim import Claim, StaleClaim
from maestro_queues.queues.item import Failure, Status
from maestro_queues.queues.lookup import UnknownItem
from maestro_queues.queues.mark import heartbeat
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime.admission import LimitName
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import BadTime, iso

router = api_router("Performing")

LARGEST_BATCH = 100


class BatchClaimRequest(ClaimRequest):
    count: int = Field(ge=1, le=LARGEST_BATCH, examples=[20])
    """The most items to take. The answer comes as soon as there is one."""


class Claimed(View):
    item: ItemView
    """Sensitive fields are not masked here."""
    token: str
    """Name it in every request about this item."""


class BatchClaimReply(View):
    claims: list[Claimed]
    """In the queue's order."""
    abandon_after: float | None = None
    """Seconds of silence after which an item is abandoned, whether or not its work has begun."""
    next_due: datetime | None = None
    """In an empty answer: when the first postponed item is due, or a limit lifts."""
    paused: bool = False
    limit: LimitName | None = None
    """In an empty answer: the setting that holds ready items back."""


class HeldItem(Holding):
    item_id: int = Field(ge=1, le=LARGEST_ID, strict=True)


class SucceedEntry(Success, HeldItem):
    mark: Literal["succeed"]


class FailEntry(Failed, HeldItem):
    mark: Literal["fail"]


class PostponeEntry(Postponement, HeldItem):
    mark: Literal["postpone"]


class ReleaseEntry(Release, HeldItem):
    """Give back an item whose work has not begun. It keeps its place, and uses no postponement."""

    mark: Literal["release"]


MarkEntry = SucceedEntry | FailEntry | PostponeEntry | ReleaseEntry
_MARKS: Mapping[str, type[MarkEntry]] = {
    "succeed": SucceedEntry,
    "fail": FailEntry,
    "postpone": PostponeEntry,
    "release": ReleaseEntry,
}


# Entries are validated one by one in the route, so that a malformed one is refused alone.
class MarksRequest(Input):
    marks: list[Annotated[MarkEntry, SkipValidation]] = Field(max_length=LARGEST_BATCH)


class HeartbeatsRequest(Input):
    items: list[Annotated[HeldItem, SkipValidation]] = Field(max_length=LARGEST_BATCH)


class Result(View):
    item_id: int | None = None
    """Null if the entry could not be read."""
    error: Problem | None = None
    """Why this entry was refused. It has then changed nothing, and the other fields are null."""


class MarkResult(Result):
    status: Status | None = None
    failure: Failure | None = None
    retry_id: int | None = None


class HeartbeatResult(Result):
    abandon_at: datetime | None = None


class MarksReply(View):
    results: list[MarkResult]
    """One for each entry, in their order."""


class HeartbeatsReply(View):
    results: list[HeartbeatResult]
    """One for each entry, in their order."""


Entry = TypeVar("Entry", bound=HeldItem)


@router.post("/queues/{queue}/claims", response_model=BatchClaimReply)
async def claim_items(caller: Performer, request: Request, queue: str, body: BatchClaimRequest) -> object:
    """Take up to `count` ready items, as far as the queue's limits allow. Send an Idempotency-Key."""
    return await claim_for(caller, request, queue, body, body.count)


@router.post("/heartbeats", response_model=HeartbeatsReply)
async def send_heartbeats(caller: Performer, body: HeartbeatsRequest) -> object:
    """Keep several items, including those that wait for their turn."""

    def keep(tx: Transaction, queue: Queue, held: Claim, _entry: HeldItem) -> dict[str, Any]:
        return {"abandon_at": iso(heartbeat(tx, queue, held))}

    return await _for_each(caller, body.items, HeldItem.parse, keep)


@router.post("/marks", response_model=MarksReply)
async def mark_items(caller: Performer, body: MarksRequest) -> object:
    """Mark several items, of any queues, in one commit. Read each result: a refused mark does not stop the others."""

    def apply(tx: Transaction, queue: Queue, held: Claim, entry: MarkEntry) -> dict[str, Any]:
        return asdict(entry.apply(tx, queue, held, caller.workspace.project.zone))

    return await _for_each(caller, body.marks, _parse_mark, apply)


def _parse_mark(given: Mapping[str, Any]) -> MarkEntry:
    if not isinstance(kind := given.get("mark"), str) or kind not in _MARKS:
        raise Invalid(f"mark: Choose from: {', '.join(_MARKS)}.")
    return _MARKS[kind].parse(given)


async def _for_each(
    caller: ApiCaller,
    given: Sequence[object],
    parse: Callable[[Mapping[str, Any]], Entry],
    work: Callable[[Transaction, Queue, Claim, Entry], dict[str, Any]],
) -> object:
    def read(entry: object) -> Entry | Invalid:
        try:
            return parse(entry) if isinstance(entry, dict) else Invalid("Each entry must be a JSON object.")
        except Invalid as error:
            return error

    def result_of(shared: SharedTransaction, entry: Entry | Invalid) -> dict[str, Any]:
        if isinstance(entry, Invalid):
            return {"error": problem_of(entry).model_dump()}
        # Each of these refusals comes before any write, so none needs a savepoint.
        try:
            with caller.within(shared.tx):
                queue, held = held_claim(shared, caller.principal, entry.item_id, entry.token)
                return {"item_id": entry.item_id, **work(shared.tx, queue, held, entry)}
        except (UnknownItem, StaleClaim, BadTime) as error:
            if isinstance(error, StaleClaim) and isinstance(entry, Mark):
                keep_late_mark(shared, caller.principal, entry.item_id, *entry.in_short())
            return {"item_id": entry.item_id, "error": problem_of(error).model_dump()}

    entries = [read(each) for each in given]
    all_of_them = caller.once(lambda shared: {"results": [result_of(shared, each) for each in entries]})
    return await caller.share(all_of_them, *(each.item_id for each in entries if not isinstance(each, Invalid)))
