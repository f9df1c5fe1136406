"""Search and export what happened, and what handlers logged."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from maestro_queues.access.roles import Right
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.command import Command, Input, Query
from maestro_queues.operations.export import Export, ExportFormat, export_logs
from maestro_queues.operations.fields import MANY, ONE, Cursor, Id, PageSize, one_of, parse_past, parse_until
from maestro_queues.operations.filters import Since, Sought
from maestro_queues.operations.logs import LogFilter, LogLevel, search_logs, stream_logs
from maestro_queues.operations.search import ids_with_reference
from maestro_queues.operations.views import EventView, View
from maestro_queues.queues.lookup import attempts_of


class LogConditions(Input):
    queue: str | None = Field(default=None, title="Queue")
    """By default, every queue, and also what belongs to none."""
    item_id: Annotated[Id | None, ONE] = Field(default=None, title="Item")
    """Only this item, with its other attempts."""
    reference: Sought = Field(default=None, title="Reference")
    """Only the items with exactly this reference."""
    instance_id: Sought = Field(default=None, title="Instance")
    """Only this instance."""
    level: Annotated[tuple[Annotated[LogLevel, one_of(LogLevel, "level")], ...] | None, MANY] = Field(
        default=None, title="Level"
    )
    """Any of these. It repeats, or takes commas."""
    only: Annotated[Literal["log", "history"] | None, one_of(("log", "history"), "part of the log"), ONE] = Field(
        default=None, title="Only"
    )
    """What handlers logged, or the rest."""
    text: Sought = Field(default=None, title="Text")
    """Part of the message."""
    since: Since = Field(default=None, title="Since")
    until: Since = Field(default=None, title="Until", description="As since. A date includes its whole day.")

    def within(self, context: Context) -> LogFilter:
        tx, zone = context.tx, context.project.zone
        return LogFilter(
            queue_ids=context.queue_ids(self.queue),
            item_ids=self._item_ids(context),
            instance_id=None if self.instance_id is None else context.principal.instance(tx, self.instance_id).id,
            levels=self.level or (),
            only=self.only,
            text=self.text,
            since=parse_past(self.since, zone, tx.now) if self.since else None,
            until=parse_until(self.until, zone, tx.now) if self.until else None,
        )

    def _item_ids(self, context: Context) -> tuple[int, ...] | None:
        ids = None
        if self.reference is not None:
            ids = ids_with_reference(
                context.tx, self.reference, context.queue_ids(self.queue), reader=context.principal
            )
        if self.item_id is None:
            return ids
        attempts = attempts_of(context.tx, context.item(self.item_id).first_attempt)
        return tuple(attempt.id for attempt in attempts if ids is None or attempt.id in ids)


class LogPage(View):
    entries: list[EventView]
    next_cursor: int | None


class SearchLogs(LogConditions, Query[LogPage]):
    """What happened and what handlers logged, newest first."""

    newest_first: bool = True
    cursor: Cursor = None
    limit: PageSize = 100

    def answer(self, context: Context) -> LogPage:
        page = search_logs(
            context.tx,
            self.within(context),
            cursor=self.cursor,
            limit=self.limit,
            newest_first=self.newest_first,
            reader=context.principal,
        )
        return LogPage(entries=EventView.of_found(page.items, context.tx.now), next_cursor=page.next_cursor)


class StreamLogs(LogConditions, Command[Iterator[EventView]]):
    """Every match, read a few at a time."""

    newest_first: bool = False

    right = Right.READ

    def perform(self, caller: Caller) -> Iterator[EventView]:
        with caller.read() as context:
            wanted, now = self.within(context), context.tx.now
        shown = stream_logs(caller.workspace.database, wanted, newest_first=self.newest_first, reader=caller.principal)
        return (EventView.of(event, now) for event in shown)


class ExportLogs(LogConditions, Command[Export]):
    """Every match, oldest first."""

    format: ExportFormat = "csv"

    right = Right.READ

    def perform(self, caller: Caller) -> Export:
        return export_logs(StreamLogs.parse(self.given(but="format")).run(caller), self.format)
