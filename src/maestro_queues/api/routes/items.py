"""Find items, and read one."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from maestro_queues.api.caller import Reader
from maestro_queues.api.guard import api_router
from maestro_queues.api.item_shapes import CommentReply, EventReply, InstanceReply, ItemReply
from maestro_queues.api.shapes import LARGEST_ID, Id, Reply
from maestro_queues.operations.detail import item_detail
from maestro_queues.operations.filters import ItemConditions
from maestro_queues.operations.search import search_items

router = api_router("Items")


class ItemSearch(ItemConditions):
    newest_first: bool = False
    cursor: int | None = Field(None, ge=0, le=LARGEST_ID, description="The `next_cursor` of the page before.")
    limit: int = Field(100, ge=1, le=1000)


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
    with caller.read() as tx:
        wanted, reveal = search.within(caller.context(tx), queue), caller.principal.sees_sensitive
        page = search_items(
            tx, wanted, cursor=search.cursor, limit=search.limit, newest_first=search.newest_first, reveal=reveal
        )
        return {"items": [item.as_json(tx.now) for item in page.items], "next_cursor": page.next_cursor}


@router.get("/items/{item_id}", response_model=WholeItem)
def get_item(caller: Reader, item_id: Id) -> object:
    """With its attempts, history, logs, comments and instances."""
    with caller.read() as tx:
        caller.principal.item(tx, item_id)
        return item_detail(tx, item_id, reveal=caller.principal.sees_sensitive).as_json(tx.now)
