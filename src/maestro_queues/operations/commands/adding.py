"""Feed a queue: one item, a batch, or a file."""

from collections.abc import Callable, Sized
from typing import Any, Literal

from pydantic import Field

from maestro_queues.access.roles import Right
from maestro_queues.errors import Invalid
from maestro_queues.intake.batch import store, to_entries, to_item
from maestro_queues.intake.importing import import_file
from maestro_queues.intake.reading import intake_settings
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.command import Command, Input, Update
from maestro_queues.operations.views import ItemView, ReportView
from maestro_queues.queues.add import MAX_BATCH, BatchTooLarge, add_item
from maestro_queues.queues.item import Priority

Commit = Literal["per-item", "all-or-nothing"]


class AddItem(Update[ItemView]):
    """Add one item. A reference that is taken is refused, with the code `duplicate_reference`."""

    queue: str
    reference: str | None = Field(default=None, examples=["INV-1"])
    """Required, and unique, unless the queue says otherwise."""
    priority: Priority = Priority.NORMAL
    deadline: str | None = Field(default=None, max_length=100)
    """A time without a zone is in the project's. A bare date is that day's end."""
    postpone_until: str | None = Field(default=None, max_length=100)
    specific_data: dict[str, Any] = Field(default={}, examples=[{"amount": 120.5}])

    right = Right.FEED

    def apply(self, context: Context) -> ItemView:
        queue = context.queue(self.queue)
        item = to_item({name: value for name, value in self if name != "queue"}, queue, context.project.zone)
        return context.show(ItemView, context.item(add_item(context.tx, queue, item)))


class AddItems(Update[ReportView]):
    """Add a batch in one transaction. It succeeds even if rows were rejected: read the report."""

    queue: str
    items: list[Any] = Field(examples=[[{"reference": "INV-1", "specific_data": {"amount": 120.5}}]])
    """Up to 15,000. Each is as for a single add, or in Maestro's envelope, or a flat row."""
    commit: Commit = "per-item"
    """Per item, duplicates are skipped and bad rows rejected. Otherwise one of either stores nothing."""

    right = Right.FEED

    def prepare(self, caller: Caller) -> Callable[[Context], ReportView]:
        check_batch(self.items)
        with caller.read() as context:
            queue, project = context.queue(self.queue), context.project
        entries = to_entries(self.items, queue, project.zone, intake_settings(project, queue.name))
        whole = self.commit == "all-or-nothing"
        return lambda context: context.show(ReportView, store(context.tx, queue, entries, all_or_nothing=whole))


class UploadOptions(Input):
    commit: Commit = "per-item"
    dry_run: bool = False
    """Report what would happen, and store nothing."""
    column: list[str] = Field(default=[])
    """Where a control field is, as in `reference=Invoice No`."""
    sheet: str | None = None
    header_row: int | None = None
    day_order: Literal["dmy", "mdy"] | None = None
    decimal_mark: Literal[".", ","] | None = None
    encoding: str | None = None
    delimiter: str | None = None

    def for_intake(self) -> dict[str, Any]:
        if not all("=" in pair for pair in self.column):
            raise Invalid("column: write it as reference=NAME.")
        names = UploadOptions.model_fields.keys() - {"commit", "dry_run", "column"}
        return self.model_dump(include=names) | {"columns": dict(pair.split("=", 1) for pair in self.column)}


class UploadReport(ReportView):
    dispatch_id: int | None = None
    """The stored report. Null after a dry run."""


class UploadFile(UploadOptions, Command[UploadReport]):
    """A CSV, spreadsheet, JSON or JSON Lines file, read as `maestro-queues add` reads it."""

    queue: str
    file: Any
    """Open for reading bytes."""
    name: str

    right = Right.FEED

    def perform(self, caller: Caller) -> UploadReport:
        with caller.read() as context:
            queue, project = context.queue(self.queue), context.project
        imported = import_file(
            caller.workspace.database,
            queue,
            self.file,
            name=self.name,
            settings=intake_settings(project, queue.name, **self.for_intake()),
            zone=project.zone,
            all_or_nothing=self.commit == "all-or-nothing",
            dry_run=self.dry_run,
            actor=caller.actor,
            trigger="an upload",
        )
        with caller.read() as context:
            return context.show(UploadReport, imported.report).model_copy(update={"dispatch_id": imported.dispatch_id})


def check_batch(rows: Sized) -> None:
    if len(rows) > MAX_BATCH:
        raise BatchTooLarge(f"A request adds at most {MAX_BATCH:,} items, and this one has {len(rows):,}. Split it.")
