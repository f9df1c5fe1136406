"""Feed a queue: one item, a batch, or a file."""

import hashlib
from typing import Annotated, Any, Literal

from fastapi import Query, UploadFile
from pydantic import Field

from maestro_queues.api.bodies import accepting, check_batch
from maestro_queues.api.caller import Feeder
from maestro_queues.api.guard import api_router
from maestro_queues.api.item_shapes import ItemReply, ReportReply
from maestro_queues.api.shapes import Body
from maestro_queues.errors import Invalid
from maestro_queues.intake.batch import store, to_entries, to_item
from maestro_queues.intake.importing import import_file
from maestro_queues.intake.reading import intake_settings
from maestro_queues.intake.report import Report
from maestro_queues.queues import add as add_module
from maestro_queues.queues.item import Priority
from maestro_queues.queues.lookup import get_item
from maestro_queues.store.transaction import Transaction

router = api_router("Adding")

Commit = Literal["per-item", "all-or-nothing"]


class NewItem(Body):
    reference: str | None = Field(None, examples=["INV-1"])
    """Required, and unique, unless the queue says otherwise."""
    priority: Priority = Priority.NORMAL
    deadline: str | None = Field(None, max_length=100)
    """A time without a zone is in the project's. A bare date is that day's end."""
    postpone_until: str | None = Field(None, max_length=100)
    specific_data: dict[str, Any] = Field({}, examples=[{"amount": 120.5}])


class Batch(Body):
    items: list[Any] = Field(examples=[[{"reference": "INV-1", "specific_data": {"amount": 120.5}}]])
    """Up to 15,000. Each is as for a single add, or in Maestro's envelope, or a flat row."""
    commit: Commit = "per-item"
    """Per item, duplicates are skipped and bad rows rejected. Otherwise one of either stores nothing."""


class UploadOptions(Body):
    commit: Commit = "per-item"
    dry_run: bool = Field(False, description="Report what would happen, and store nothing.")
    column: list[str] = Field([], description="Where a control field is, as in `reference=Invoice No`.")
    sheet: str | None = None
    header_row: int | None = None
    day_order: Literal["dmy", "mdy"] | None = None
    decimal_mark: Literal[".", ","] | None = None
    encoding: str | None = None
    delimiter: str | None = None

    def for_intake(self) -> dict[str, Any]:
        if not all("=" in pair for pair in self.column):
            raise Invalid("column: write it as reference=NAME.")
        columns = dict(pair.split("=", 1) for pair in self.column)
        return self.model_dump(exclude={"commit", "dry_run", "column"}) | {"columns": columns}


class UploadReply(ReportReply):
    dispatch_id: int | None
    """The stored report. Null after a dry run."""


@router.post("/queues/{queue}/items", response_model=ItemReply, status_code=201)
def add_item(caller: Feeder, queue: str, body: NewItem) -> object:
    """A reference that is taken gives 409 `duplicate_reference`."""

    def add(tx: Transaction) -> object:
        found = caller.principal.queue(tx, queue)
        item = to_item(dict(body), found, caller.workspace.project.zone)
        stored = get_item(tx, add_module.add_item(tx, found, item))
        return caller.masking(tx).item(stored).as_json(tx.now)

    return caller.act(add)


@router.post("/queues/{queue}/items/bulk", response_model=ReportReply, openapi_extra=accepting())
def add_items(caller: Feeder, queue: str, body: Batch) -> object:
    """One transaction. The answer is 200 even if rows were rejected: read the report."""
    check_batch(body.items)
    project = caller.workspace.project
    with caller.read() as tx:
        found = caller.principal.queue(tx, queue)
    # Before the transaction, which on SQLite holds up every other writer.
    entries = to_entries(body.items, found, project.zone, intake_settings(project, found.name))
    return caller.act(lambda tx: _shown(store(tx, found, entries, all_or_nothing=body.commit == "all-or-nothing")))


@router.post("/queues/{queue}/uploads", response_model=UploadReply, openapi_extra=accepting())
def upload_file(caller: Feeder, queue: str, file: UploadFile, options: Annotated[UploadOptions, Query()]) -> object:
    """A CSV, spreadsheet, JSON or JSON Lines file, read as `maestro-queues add` reads it."""
    project = caller.workspace.project
    with caller.read() as tx:
        found = caller.principal.queue(tx, queue)
    settings = intake_settings(project, found.name, **options.for_intake())

    def read() -> object:
        file.file.seek(0)
        imported = import_file(
            caller.workspace.database,
            found,
            file.file,
            name=file.filename or "upload",
            settings=settings,
            zone=project.zone,
            all_or_nothing=options.commit == "all-or-nothing",
            dry_run=options.dry_run,
            actor=caller.actor,
            trigger="an upload",
        )
        return _shown(imported.report) | {"dispatch_id": imported.dispatch_id}

    return caller.act_in_steps(read, hashlib.file_digest(file.file, "sha256").digest())  # type: ignore[call-overload]


def _shown(report: Report) -> dict[str, Any]:
    return report.as_json() | {"warnings": list(report.warnings)}
