"""Feed a queue: one item, a batch, or a file."""

from collections.abc import Callable, Sized
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from maestro_queues.access.roles import Right
from maestro_queues.attachable import MOST_FILES
from maestro_queues.errors import Invalid
from maestro_queues.handlers.declaration import Handlers
from maestro_queues.intake.batch import store, to_entries, to_item
from maestro_queues.intake.importing import import_file
from maestro_queues.intake.named_files import Attaching
from maestro_queues.intake.names import control_named
from maestro_queues.intake.reading import intake_settings
from maestro_queues.intake.report import Skip
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.command import Command, Input, Update
from maestro_queues.operations.views import ItemView, ReportView
from maestro_queues.queues.add import MAX_BATCH, BatchTooLarge, add_item
from maestro_queues.queues.attachments import take_uploads
from maestro_queues.queues.item import Priority
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime.deployment import load_dispatcher
from maestro_queues.runtime.workspace import Workspace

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
    attachments: list[Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]] = Field(
        default=[], max_length=MOST_FILES, examples=[[]]
    )
    """Uploads, from POST /queues/{queue}/attachments."""

    right = Right.FEED

    def apply(self, context: Context) -> ItemView:
        queue = context.queue(self.queue)
        given, project = {name: value for name, value in self if name not in ("queue", "attachments")}, context.project
        item = to_item(given, queue, project.zone, intake_settings(project, queue.name))
        item = replace(item, attachments=take_uploads(context.tx, queue.id, self.attachments))
        return context.show(ItemView, context.item(add_item(context.tx, queue, item)))


class AddItems(Update[ReportView]):
    """Add a batch in one transaction. It succeeds even if rows were rejected: read the report."""

    queue: str
    items: list[Any] = Field(examples=[[{"reference": "INV-1", "specific_data": {"amount": 120.5}}]])
    """Up to 15,000. Each is as for a single add, or in Maestro's envelope, or a flat row."""
    commit: Commit = "per-item"
    """Per item, duplicates are skipped and bad rows rejected. Otherwise one of either stores nothing."""
    group_by: str | None = None
    """The rows that share a value in this field become one item."""
    changed_duplicates: Literal["reject", "skip"] | None = None
    """With skip, a row whose reference is taken is skipped even if it differs."""

    right = Right.FEED

    def prepare(self, caller: Caller) -> Callable[[Context], ReportView]:
        check_batch(self.items)
        with caller.read() as context:
            queue, project = context.queue(self.queue), context.project
        options = {"group_by": self.group_by, "changed_duplicates": self.changed_duplicates}
        entries = to_entries(self.items, queue, project.zone, intake_settings(project, queue.name, None, **options))
        whole = self.commit == "all-or-nothing"
        return lambda context: context.show(ReportView, store(context.tx, queue, entries, all_or_nothing=whole))


class UploadOptions(Input):
    commit: Commit = "per-item"
    """Whether one bad row keeps every row out."""
    dry_run: bool = False
    """Report what would happen, and store nothing."""
    column: list[str] = Field(default=[])
    """The column for reference, priority, deadline or postpone, as in reference=Invoice No.
    A reference may join several: {a}|{b}."""
    sheet: str | None = None
    """By default, the first with a known header."""
    header_row: int | None = None
    """The row of column names, from 1."""
    day_order: Literal["dmy", "mdy"] | None = None
    """Decides dates like 10/07/2026."""
    decimal_mark: Literal[".", ","] | None = None
    """Decides numbers like 1.520."""
    encoding: str | None = None
    """For text that is not UTF-8, UTF-16 or Windows-1252."""
    delimiter: str | None = None
    """One character, or the word tab."""
    hidden_rows: Literal["skip", "read"] | None = None
    """Decides the rows that a workbook hides."""
    totals: Literal["skip", "read"] | None = None
    """With read, rows that look like totals or footers are items too."""
    ignore_column: list[str] = Field(default=[])
    """A column to leave out, by its name, or by its letter if it has none."""
    group_by: str | None = None
    """The rows that share a value in this column become one item."""
    changed_duplicates: Literal["reject", "skip"] | None = None
    """With skip, a row whose reference is taken is skipped even if it differs."""

    def for_intake(self) -> dict[str, Any]:
        names = UploadOptions.model_fields.keys() - {"commit", "dry_run", "column", "ignore_column"}
        lists = {"columns": dict(map(_control_column, self.column)), "ignore_columns": self.ignore_column or None}
        return self.model_dump(include=names) | lists


def _control_column(pair: str) -> tuple[str, str]:
    field, equals, name = pair.partition("=")
    if (control := control_named(field)) is None or not equals:
        raise Invalid(
            f"Write the column '{pair:.80}' as FIELD=COLUMN, where FIELD is reference, priority, deadline or postpone."
        )
    return control, name.strip()


class UploadReport(ReportView):
    dispatch_id: int | None = None
    """The stored report. Null after a dry run."""
    skipped: list[Skip] = Field(exclude=True)
    withheld: int = Field(exclude=True)
    sample: Any = Field(default=(), exclude=True)
    """The first few rows, each with the item that it was read as."""


class UploadFile(UploadOptions, Command[UploadReport]):
    """A CSV, spreadsheet, JSON or JSON Lines file, read as `maestro-queues add` reads it."""

    queue: str
    file: Any
    """Open for reading bytes."""
    name: str
    rejects: Path | None = None
    """A new file for the rejected rows. It is a path on this machine, so no request may name it."""
    request_key: Annotated[str, Field(pattern=r"^[\w-]{1,64}$")] | None = None
    """The same file, sent again with the same key, is not added again."""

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
            rejects=self.rejects,
            actor=caller.actor,
            trigger="an upload",
            request_key=self.request_key,
            attaching=attaching_for(caller.workspace, queue),
        )
        with caller.read() as context:
            report = context.show(UploadReport, imported.report)
        return report.model_copy(update={"dispatch_id": imported.dispatch_id, "sample": imported.sample})


def attaching_for(workspace: Workspace, queue: Queue) -> Attaching | None:
    """The `attach` of the dispatchers that feed a queue. Their mended rejects may come back by hand."""
    project, columns = workspace.project, list[str]()
    for name, dispatcher in project.settings.dispatchers.items():
        if dispatcher.attach:
            fed = dispatcher.queue or load_dispatcher(project, name, Handlers()).source_queue or ""
            columns += dispatcher.attach if fed.casefold() == queue.name.casefold() else ()
    return Attaching(tuple(columns), partial(workspace.attachments.upload, queue)) if columns else None


def check_batch(rows: Sized) -> None:
    if len(rows) > MAX_BATCH:
        raise BatchTooLarge(f"A request adds at most {MAX_BATCH:,} items, and this one has {len(rows):,}. Split it.")
