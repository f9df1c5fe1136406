"""The stored report of each feeding of a queue, by a dispatcher or straight from a file."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Row, exists, func, insert, select, update

from maestro_queues.errors import NotFound
from maestro_queues.intake.dispatch_files import DispatchFile, files_of
from maestro_queues.intake.finishing import FeedingEnded
from maestro_queues.intake.moving import settle_files
from maestro_queues.intake.report import RefusedFile, Rejection, Report, Skip
from maestro_queues.intake.tables import dispatch_rows, dispatches, removed_items
from maestro_queues.jsondata import storable_text
from maestro_queues.queues.item import Status
from maestro_queues.queues.read_only import items, queues
from maestro_queues.sentences import Sentence, joined, public
from maestro_queues.store.columns import is_id
from maestro_queues.store.transaction import Transaction

_MOST_WARNINGS = 50
_UNFINISHED = select(func.count()).where(items.c.dispatch_id == dispatches.c.id, items.c.ended_at.is_(None))
_SELECT = select(dispatches, queues.c.name.label("queue"), _UNFINISHED.scalar_subquery().label("unfinished")).outerjoin(
    queues, queues.c.id == dispatches.c.queue_id
)


class UnknownDispatch(NotFound):
    pass


@dataclass(frozen=True, kw_only=True)
class DispatchSummary:
    id: int
    dispatcher: str | None
    """None when a file was added directly."""
    queue_id: int | None
    queue: str | None
    source: str | None
    trigger: str
    instance_id: str | None
    agent: str
    machine: str
    read: int
    added: int
    duplicates: int
    rejected: int
    error: str | None
    started_at: datetime
    ended_at: datetime | None
    """When the feeding ended."""
    finished_at: datetime | None
    """When its last item did, too."""
    unfinished: int
    """How many of its items are new or in progress."""


@dataclass(frozen=True, kw_only=True)
class Dispatch(DispatchSummary):
    report: Report
    files: tuple["FileOutcome", ...] = ()


@dataclass(frozen=True, kw_only=True)
class FileOutcome:
    file: str
    refusal: str | None
    moved_to: str | None
    move_problem: str | None


def open_dispatch(
    tx: Transaction,
    *,
    dispatcher: str | None,
    queue_id: int | None,
    source: str | None,
    trigger: str,
    instance_id: str | None = None,
    cursor_id: int | None = None,
    request_key: str | None = None,
    may_feed: Collection[str] | None = None,
) -> int:
    row: dict[str, Any] = {
        "dispatcher": dispatcher,
        "queue_id": queue_id,
        "source": source and storable_text(source, 1000),
        "trigger": storable_text(trigger, 1000),
        "instance_id": instance_id,
        "cursor_id": cursor_id,
        "request_key": request_key,
        "may_feed": None if may_feed is None else sorted({storable_text(name).casefold() for name in may_feed}),
        "agent": tx.actor.agent,
        "machine": tx.actor.machine,
        "warnings": [],
        "started_at": tx.now,
    } | dict.fromkeys(("read", "added", "duplicates", "rejected"), 0)
    return int(tx.execute(insert(dispatches).returning(dispatches.c.id), row).scalar_one())


def record_dispatch(tx: Transaction, dispatch_id: int, report: Report) -> None:
    """Add one batch's report to the totals, in that batch's transaction."""
    this = update(dispatches).where(dispatches.c.id == dispatch_id)
    counts = {"read": report.read, "added": report.added, "grouped": report.grouped, "duplicates": report.duplicates}
    totals = {name: dispatches.c[name] + count for name, count in (counts | {"rejected": len(report.rejected)}).items()}
    known = tx.execute(this.values(totals).returning(dispatches.c.warnings)).scalar_one()
    warnings = list(dict.fromkeys([*known, *map(storable_text, report.warnings)]))[:_MOST_WARNINGS]
    if warnings != known:
        tx.execute(this.values(warnings=warnings))
    findings: list[Rejection | Skip] = [*report.rejected, *report.skipped]
    rows = [
        {
            "dispatch_id": dispatch_id,
            "file": finding.file and storable_text(finding.file),
            "first_row": finding.row,
            "last_row": finding.last_row if isinstance(finding, Skip) else None,
            "reason": storable_text(finding.reason),
        }
        for finding in findings
    ]
    if rows:
        tx.execute(insert(dispatch_rows), rows)


def close_dispatch(tx: Transaction, dispatch_id: int, error: str | None = None) -> None:
    """A file that could not be read is the dispatch's error, if it has no other."""
    settle_files(tx, dispatch_id, faulted=error is not None)
    if error is None and (refused := _refused(files_of(tx, dispatch_id))):
        more = [Sentence("{count:,} more could not be read.", count=len(refused) - 1)] if refused[1:] else []
        error = joined(" ", [refused[0].reason, *more])
    closed = {"ended_at": tx.now, "error": error and storable_text(error)}
    tx.execute(update(dispatches).where(dispatches.c.id == dispatch_id).values(closed))
    tx.announced.append(FeedingEnded(dispatch_id))


def get_dispatch(tx: Transaction, dispatch_id: int) -> Dispatch:
    row = tx.execute(_SELECT.where(dispatches.c.id == dispatch_id)).first() if is_id(dispatch_id) else None
    if row is None:
        raise UnknownDispatch(f"There is no dispatch {dispatch_id}.")
    found = tx.execute(select(dispatch_rows).where(dispatch_rows.c.dispatch_id == dispatch_id)).all()
    findings = sorted(found, key=lambda finding: (finding.file or "", finding.first_row, finding.id))
    files = files_of(tx, dispatch_id)
    report = Report(
        read=row.read,
        added=row.added,
        grouped=row.grouped,
        duplicates=row.duplicates,
        rejected=tuple(Rejection(row=f.first_row, reason=f.reason, file=f.file) for f in findings if not f.last_row),
        skipped=tuple(
            Skip(row=f.first_row, last_row=f.last_row, reason=f.reason, file=f.file) for f in findings if f.last_row
        ),
        warnings=tuple(row.warnings),
        refused=_refused(files),
    )
    outcomes = (
        FileOutcome(
            file=each.name,
            refusal=each.refusal,
            moved_to=each.moved_to and public(each.moved_to),
            move_problem=each.move_problem and public(each.move_problem),
        )
        for each in files
        if each.name is not None
    )
    return Dispatch(**_summary(row), report=report, files=tuple(outcomes))


def rejected_labels(tx: Transaction, dispatch_id: int) -> set[str]:
    """Of the files in which a row has been rejected so far."""
    c = dispatch_rows.c
    found = select(c.file).where(c.dispatch_id == dispatch_id, c.last_row.is_(None)).distinct()
    return {label or "" for label in tx.execute(found).scalars()}


def answered_already(tx: Transaction, request_key: str) -> int | None:
    """The dispatch that carried out this very request."""
    ended = (dispatches.c.ended_at.is_not(None), dispatches.c.error.is_(None))
    return tx.execute(select(dispatches.c.id).where(dispatches.c.request_key == request_key, *ended)).scalar()


def item_counts(tx: Transaction, dispatch_id: int) -> dict[str, int]:
    """How many of its items have each status, by their last attempts."""
    later = items.alias()
    last = ~exists().where(later.c.retry_of.is_not(None), later.c.retry_of == items.c.id)
    counts = {status.value: 0 for status in Status if status is not Status.RETRIED}
    for c, only in ((items.c, [last]), (removed_items.c, [])):
        found = (
            select(c.status, func.count().label("number")).where(c.dispatch_id == dispatch_id, *only).group_by(c.status)
        )
        for row in tx.execute(found):
            counts[row.status] += row.number
    return counts


def latest_fault(tx: Transaction, dispatcher: str) -> DispatchSummary | None:
    faulted = _SELECT.where(dispatches.c.dispatcher == dispatcher, dispatches.c.error.is_not(None))
    row = tx.execute(faulted.order_by(dispatches.c.ended_at.desc()).limit(1)).first()
    return None if row is None else DispatchSummary(**_summary(row))


def hold_firing(tx: Transaction, dispatch_id: int, due_at: datetime) -> None:
    tx.execute(update(dispatches).where(dispatches.c.id == dispatch_id).values(holds_firing_since=due_at))


def list_dispatches(
    tx: Transaction,
    *,
    queue_id: int | None = None,
    dispatcher: str | None = None,
    before: int | None = None,
    limit: int = 50,
) -> list[DispatchSummary]:
    """Newest first. For the next page, pass the last id as `before`."""
    query = _SELECT.order_by(dispatches.c.id.desc()).limit(limit)
    if queue_id is not None:
        query = query.where(dispatches.c.queue_id == queue_id)
    if dispatcher is not None:
        query = query.where(dispatches.c.dispatcher == storable_text(dispatcher))
    if before is not None and is_id(before):
        query = query.where(dispatches.c.id < before)
    return [DispatchSummary(**_summary(row)) for row in tx.execute(query)]


def _summary(row: Row[Any]) -> dict[str, Any]:
    return {name: getattr(row, name) for name in DispatchSummary.__dataclass_fields__}


def _refused(files: list[DispatchFile]) -> tuple[RefusedFile, ...]:
    return tuple(RefusedFile(file=f.name, reason=f.refusal) for f in files if f.name and f.refusal and not f.layout)
