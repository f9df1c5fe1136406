"""Find items, and read one."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from maestro_queues import operations
from maestro_queues.api.caller import Reader
from maestro_queues.api.guard import api_router
from maestro_queues.api.item_shapes import CommentReply, EventReply, InstanceReply, ItemReply
from maestro_queues.api.shapes import LARGEST_ID, Body, Id, Reply
from maestro_queues.operations import ReviewState, State
from maestro_queues.queues import FailureType

router = api_router("Items")

_PAST = "An ISO 8601 time, or a duration such as `2h`, meaning that long ago."


class ItemSearch(Body):
    status: list[str] = Field([], description="Any of these. It repeats, or takes commas: `failed,abandoned`.")
    priority: list[str] = Field([], description="Any of these.")
    id: list[str] = Field([], description="Any of these.")
    state: State | None = None
    failure_type: FailureType | None = None
    cause: str | None = Field(None, description="A failure group's key.")
    reference: str | None = Field(None, description="Exact.")
    text: str | None = Field(None, description="Part of the reference, the failure's reason or a payload value.")
    field: list[str] = Field([], description="A payload field, as in `customer.city=Recife`. It repeats.")
    review: ReviewState | None = None
    added_after: str | None = Field(None, description=_PAST)
    added_before: str | None = None
    ended_after: str | None = None
    ended_before: str | None = None
    newest_first: bool = False
    cursor: int | None = Field(None, ge=0, le=LARGEST_ID, description="The `next_cursor` of the page before.")
    limit: int = Field(100, ge=1, le=1000)

    def conditions(self) -> list[tuple[str, str | None]]:
        given = self.model_dump(exclude={"newest_first", "cursor", "limit"})
        return [(key, each) for key, value in given.items() for each in (value if isinstance(value, list) else [value])]


class ItemPage(Reply):
    items: list[ItemReply]
    next_cursor: int | None
    """Null on the last page."""


class WholeItem(ItemReply):
    attempts: list[ItemReply]
    """Its retry chain, oldest first, with itself."""
    history: list[EventReply]
    """Of every attempt, oldest first."""
    logs: list[EventReply]
    truncated: bool
    """There is more history or log than the latest entries given here."""
    comments: list[CommentReply]
    instances: list[InstanceReply]


@router.get("/queues/{queue}/items", response_model=ItemPage)
def list_items(caller: Reader, queue: str, search: Annotated[ItemSearch, Query()]) -> object:
    """Oldest first. Every condition must hold."""
    zone, reveal = caller.workspace.project.zone, caller.principal.sees_sensitive
    with caller.read() as tx:
        queue_ids = [caller.principal.queue(tx, queue).id]
        wanted = operations.parse_filter(search.conditions(), queue_ids=queue_ids, zone=zone, now=tx.now)
        page = operations.search_items(
            tx, wanted, cursor=search.cursor, limit=search.limit, newest_first=search.newest_first, reveal=reveal
        )
        return {"items": [item.as_json(tx.now) for item in page.items], "next_cursor": page.next_cursor}


@router.get("/items/{item_id}", response_model=WholeItem)
def get_item(caller: Reader, item_id: Id) -> object:
    """With its attempts, history, logs, comments and instances."""
    with caller.read() as tx:
        caller.principal.item(tx, item_id)
        return operations.item_detail(tx, item_id, reveal=caller.principal.sees_sensitive).as_json(tx.now)
