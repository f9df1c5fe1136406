"""The log, and exports of it and of items."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from maestro_queues.api.caller import Caller, Reader
from maestro_queues.api.guard import api_router
from maestro_queues.api.item_shapes import EventReply
from maestro_queues.api.shapes import LARGEST_ID, Body, Reply
from maestro_queues.operations import export, logs
from maestro_queues.operations.export import MEDIA_TYPES, ExportFormat
from maestro_queues.operations.fields import parse_past
from maestro_queues.operations.filters import ItemConditions
from maestro_queues.operations.logs import LogFilter, LogLevel
from maestro_queues.queues.lookup import attempts_of
from maestro_queues.store.transaction import Transaction

router = api_router("Logs and exports")

_FILES: dict[int | str, dict[str, Any]] = {200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}}


class LogConditions(Body):
    queue: str | None = None
    item_id: int | None = Field(None, ge=1, le=LARGEST_ID, description="With its other attempts.")
    instance_id: str | None = None
    level: list[LogLevel] = Field([], description="Any of these.")
    only: Literal["log", "history"] | None = Field(None, description="What handlers logged, or the rest.")
    text: str | None = Field(None, description="Part of the message.")
    since: str | None = Field(None, description="A time, or how long ago.")
    until: str | None = None

    def visible_to(self, caller: Caller, tx: Transaction) -> LogFilter:
        who, zone = caller.principal, caller.workspace.project.zone
        queue_ids = who.queue_ids if self.queue is None else [who.queue(tx, self.queue).id]
        attempts = None if self.item_id is None else attempts_of(tx, who.item(tx, self.item_id).first_attempt)
        return LogFilter(
            queue_ids=None if queue_ids is None else tuple(queue_ids),
            item_ids=None if attempts is None else tuple(attempt.id for attempt in attempts),
            instance_id=None if self.instance_id is None else who.instance(tx, self.instance_id).id,
            levels=tuple(self.level),
            only=self.only,
            text=self.text,
            since=parse_past(self.since, zone, tx.now) if self.since else None,
            until=parse_past(self.until, zone, tx.now) if self.until else None,
        )


class LogSearch(LogConditions):
    newest_first: bool = True
    cursor: int | None = Field(None, ge=0, le=LARGEST_ID, description="The `next_cursor` of the page before.")
    limit: int = Field(100, ge=1, le=1000)


class LogExport(LogConditions):
    format: ExportFormat = "csv"


class ItemExport(ItemConditions):
    format: ExportFormat = "csv"


class LogPage(Reply):
    entries: list[EventReply]
    next_cursor: int | None


@router.get("/logs", response_model=LogPage)
def search_logs(caller: Reader, search: Annotated[LogSearch, Query()]) -> object:
    """What happened and what handlers logged, newest first."""
    paging = search.model_dump(include={"cursor", "limit", "newest_first"})
    with caller.read() as tx:
        page = logs.search_logs(tx, search.visible_to(caller, tx), **paging, reveal=caller.principal.sees_sensitive)
    return {"entries": [event.as_json() for event in page.items], "next_cursor": page.next_cursor}


@router.get("/logs/export", response_class=StreamingResponse, responses=_FILES)
def export_logs(caller: Reader, search: Annotated[LogExport, Query()]) -> StreamingResponse:
    """Every match, oldest first."""
    with caller.read() as tx:
        wanted = search.visible_to(caller, tx)
    database, reveal = caller.workspace.database, caller.principal.sees_sensitive
    return _file("logs", search.format, export.export_logs(database, wanted, search.format, reveal=reveal))


@router.get("/queues/{queue}/export", response_class=StreamingResponse, responses=_FILES)
def export_items(caller: Reader, queue: str, search: Annotated[ItemExport, Query()]) -> StreamingResponse:
    """Every matching item, oldest first. In CSV, a cell that a spreadsheet would run as a formula stays text."""
    with caller.read() as tx:
        wanted = search.within(caller.context(tx), queue)
    database, reveal = caller.workspace.database, caller.principal.sees_sensitive
    return _file("items", search.format, export.export_items(database, wanted, search.format, reveal=reveal))


def _file(name: str, form: ExportFormat, pieces: Iterator[str]) -> StreamingResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}.{form}"'}
    return StreamingResponse(pieces, media_type=MEDIA_TYPES[form], headers=headers)
