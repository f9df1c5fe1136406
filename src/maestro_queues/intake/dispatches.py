"""The stored report of each feeding of a queue, by a dispatcher or straight from a file."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Row, insert, select, update

from maestro_queues.errors import NotFound
from maestro_queues.intake.finishing import FeedingEnded
from maestro_queues.intake.report import Rejection, Report, Skip
from maestro_queues.intake.tables import dispatch_rows, dispatches
from maestro_queues.jsondata import storable_text
from maestro_queues.queues.read_only import queues
from maestro_queues.store.columns import is_id
from maestro_queues.store.transaction import Transaction

_MOST_WARNINGS = 50
_SELECT = select(dispatches, queues.c.name.label("queue")).outerjoin(queues, queues.c.id == dispatches.c.queue_id)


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


@dataclass(frozen=True, kw_only=True)
class Dispatch(DispatchSummary):
    report: Report


def open_dispatch(
    tx: Transaction,
    *,
    dispatcher: str | None,
    queue_id: int | None,
    source: str | None,
    trigger: str,
    instance_id: str | None = None,
    cursor_id: int | None = None,
) -> int:
    row: dict[str, Any] = {
        "dispatcher": dispatcher,
        "queue_id": queue_id,
        "source": source and storable_text(source, 1000),
        "trigger": storable_text(trigger, 1000),
        "instance_id": instance_id,
        "cursor_id": cursor_id,
        "agent": tx.actor.agent,
        "machine": tx.actor.machine,
        "warnings": [],
        "started_at": tx.now,
    } | dict.fromkeys(("read", "added", "duplicates", "rejected"), 0)
    return int(tx.execute(insert(dispatches).returning(dispatches.c.id), row).scalar_one())


def record_dispatch(tx: Transaction, dispatch_id: int, report: Report) -> None:
    """Add one batch's report to the totals, in that batch's transaction."""
    this = update(dispatches).where(dispatches.c.id == dispatch_id)
    counts = {"read": report.read, "added": report.added, "duplicates": report.duplicates}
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
    closed = {"ended_at": tx.now, "error": error and storable_text(error)}
    tx.execute(update(dispatches).where(dispatches.c.id == dispatch_id).values(closed))
    tx.announced.append(FeedingEnded(dispatch_id))


def get_dispatch(tx: Transaction, dispatch_id: int) -> Dispatch:
    row = tx.execute(_SELECT.where(dispatches.c.id == dispatch_id)).first() if is_id(dispatch_id) else None
    if row is None:
        raise UnknownDispatch(f"There is no dispatch {dispatch_id}.")
    found = tx.execute(select(dispatch_rows).where(dispatch_rows.c.dispatch_id == dispatch_id)).all()
    findings = sorted(found, key=lambda finding: (finding.file or "", finding.first_row, finding.id))
    report = Report(
        read=row.read,
        added=row.added,
        duplicates=row.duplicates,
        rejected=tuple(Rejection(row=f.first_row, reason=f.reason, file=f.file) for f in findings if not f.last_row),
        skipped=tuple(
            Skip(row=f.first_row, last_row=f.last_row, reason=f.reason, file=f.file) for f in findings if f.last_row
        ),
        warnings=tuple(row.warnings),
    )
    return Dispatch(**_summary(row), report=report)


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
