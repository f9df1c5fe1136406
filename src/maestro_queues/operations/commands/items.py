"""Find items, read one, and group the failed ones."""

from collections.abc import Iterator

from pydantic import Field

from maestro_queues.access.roles import Right
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.causes import cause_keys
from maestro_queues.operations.command import Command, Query
from maestro_queues.operations.commands.attachments import AttachmentView, attachment_views
from maestro_queues.operations.comments import Comment, list_comments
from maestro_queues.operations.export import Export, ExportFormat, export_items
from maestro_queues.operations.failures import MOST_CAUSES, FailureGroups, failure_groups
from maestro_queues.operations.fields import Cursor, Id, PageSize
from maestro_queues.operations.filters import ItemConditions
from maestro_queues.operations.logs import LogFilter, search_logs
from maestro_queues.operations.search import count_items, search_items, stream_items
from maestro_queues.operations.views import EventView, InstanceView, ItemView, View
from maestro_queues.queues.item import Status
from maestro_queues.queues.lookup import attempts_of
from maestro_queues.runtime.admission import next_items
from maestro_queues.runtime.records import InstanceSummary, get_instance, list_instances
from maestro_queues.runtime.roster import live_workers
from maestro_queues.store.transaction import Transaction

_LATEST_EVENTS = 500
_LATEST_INSTANCES = 10


class ItemSearch(ItemConditions):
    queue: str | None = None
    """By default, every queue."""


class ItemPage(View):
    items: list[ItemView]
    next_cursor: int | None
    """Null on the last page."""


class ListItems(ItemSearch, Query[ItemPage]):
    """Oldest first. Every condition must hold."""

    newest_first: bool = False
    cursor: Cursor = None
    limit: PageSize = 100

    def answer(self, context: Context) -> ItemPage:
        page = search_items(
            context.tx,
            self.within(context, self.queue),
            cursor=self.cursor,
            limit=self.limit,
            newest_first=self.newest_first,
            reader=context.principal,
        )
        return ItemPage(items=ItemView.of_found(page.items, context.tx.now), next_cursor=page.next_cursor)


class ListNextItems(Query[list[ItemView]]):
    """What would be claimed next, in order, once the queue has room. Under `exclusive_by`, one for each free key."""

    queue: str
    limit: PageSize = 50

    def answer(self, context: Context) -> list[ItemView]:
        return context.show_all(ItemView, next_items(context.tx, context.queue(self.queue), self.limit))


class CountItems(ItemSearch, Query[int]):
    """How many items match."""

    def answer(self, context: Context) -> int:
        return count_items(context.tx, self.within(context, self.queue), reader=context.principal)


class StreamItems(ItemSearch, Command[Iterator[ItemView]]):
    """Every match, read a few at a time."""

    newest_first: bool = False

    right = Right.READ

    def perform(self, caller: Caller) -> Iterator[ItemView]:
        with caller.read() as context:
            wanted, now = self.within(context, self.queue), context.tx.now
        shown = stream_items(caller.workspace.database, wanted, newest_first=self.newest_first, reader=caller.principal)
        return (ItemView.of(item, now) for item in shown)


class ExportItems(ItemSearch, Command[Export]):
    """Every matching item, oldest first. In CSV, a cell that a spreadsheet would run as a formula stays text."""

    format: ExportFormat = "csv"

    right = Right.READ

    def perform(self, caller: Caller) -> Export:
        return export_items(StreamItems.parse(self.given(but="format")).run(caller), self.format)


class ListFailureGroups(ItemSearch, Query[FailureGroups]):
    """The failed items by cause, largest group first."""

    newest: int | None = Field(default=None, ge=1, le=1_000_000)
    """Count only this many of the newest failures. By default, all are counted."""
    largest: int = Field(default=MOST_CAUSES, ge=1, le=MOST_CAUSES)
    """How many groups to give."""
    all: bool = False
    """Give every group, and not only the largest."""

    def answer(self, context: Context) -> FailureGroups:
        wanted, limit = self.within(context, self.queue), None if self.all else self.newest
        most = None if self.all else self.largest
        return failure_groups(context.tx, wanted, limit=limit, most_causes=most, reader=context.principal)


def _is_unattended(tx: Transaction, instance: InstanceSummary) -> bool:
    return instance.status in ("ready", "running") and all(each.id != instance.worker_id for each in live_workers(tx))


class ItemDetail(ItemView):
    attempts: list[ItemView]
    """Its retry chain, oldest first, with itself."""
    history: list[EventView]
    """Of every attempt, oldest first."""
    logs: list[EventView]
    """What handlers logged in this attempt, oldest first."""
    truncated: bool
    """There is more history or log than the latest entries given here."""
    comments: list[Comment]
    """On every attempt."""
    attachments: list[AttachmentView]
    """Of every attempt, oldest first."""
    instances: list[InstanceView]
    """This attempt's latest few, newest first. An item that was postponed has several."""
    cause: str | None = Field(exclude=True)
    """The key of a failed item's failure group."""
    unattended: bool = Field(exclude=True)
    """Its instance has work to do, and is in no live worker's hands."""


class GetItem(Query[ItemDetail]):
    """With its attempts, history, logs, comments and instances."""

    item_id: Id

    def answer(self, context: Context) -> ItemDetail:
        tx, item = context.tx, context.item(self.item_id)
        attempts = attempts_of(tx, item.first_attempt)
        ids = tuple(attempt.id for attempt in attempts)
        history, logs = (
            search_logs(tx, wanted, limit=_LATEST_EVENTS, reader=context.principal)
            for wanted in (LogFilter(item_ids=ids, only="history"), LogFilter(item_ids=(item.id,), only="log"))
        )
        latest = list_instances(tx, item_id=item.id, limit=_LATEST_INSTANCES)
        shown = context.show_all(ItemView, attempts)
        return ItemDetail(
            **dict(shown[ids.index(item.id)]),
            attempts=shown,
            history=EventView.of_found(reversed(history.items), tx.now),
            logs=EventView.of_found(reversed(logs.items), tx.now),
            truncated=history.next_cursor is not None or logs.next_cursor is not None,
            comments=context.viewer.show(list_comments(tx, item_ids=ids)),
            attachments=attachment_views(context, item),
            instances=context.show_all(InstanceView, [get_instance(tx, each.id) for each in latest]),
            unattended=item.status is Status.IN_PROGRESS and any(_is_unattended(tx, each) for each in latest[:1]),
            cause=cause_keys(tx, [item.id]).get(item.id) if item.status is Status.FAILED else None,
        )
