"""What became of each row of a dispatch, from its stored rows, its report and its items."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from maestro_queues.intake.dispatch_files import DispatchFile, files_of, rows_after
from maestro_queues.intake.dispatches import Dispatch
from maestro_queues.intake.rejects import WITHHELD, RejectedRow, Rejects
from maestro_queues.intake.report import Report, Skip
from maestro_queues.intake.tables import dispatches, removed_items
from maestro_queues.intake.written import Layout, WrittenRow
from maestro_queues.queues.item import Item
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.queues.read_only import items
from maestro_queues.store.transaction import Transaction

Reading = Callable[[], AbstractContextManager[Transaction]]


@dataclass(frozen=True, kw_only=True, slots=True)
class Account:
    """A row has one for each item that was made from it, and otherwise one that says why there is none."""

    row: WrittenRow
    status: str
    reason: str = ""
    """Where there is no item to give one."""
    attempts: int | None = None
    item: Item | None = None
    """The last attempt."""


class Findings:
    """A report's rejections and skips in one file, by row."""

    def __init__(self, report: Report, label: str | None) -> None:
        self.rejected = {each.row: each.reason for each in report.rejected if (each.file or "") == (label or "")}
        self._skips = sorted((each for each in report.skipped if (each.file or "") == (label or "")), key=_first_row)

    def skip_of(self, row: int) -> Skip | None:
        place = bisect_right(self._skips, row, key=_first_row)
        return self._skips[place - 1] if place and row <= self._skips[place - 1].last_row else None


def accounts_of(read: Reading, dispatch: Dispatch, file: DispatchFile) -> Iterator[list[Account]]:
    """A page at a time, each from a transaction of its own."""
    findings, last = Findings(dispatch.report, file.label), 0
    why_not = _why_not_added(dispatch, file)
    while file.rows_id is not None:
        with read() as tx:
            if not (rows := list(rows_after(tx, file, last))):
                return
            made = _items_made(tx, dispatch, file, {row.item_row for row in rows})
        yield [account for row in rows for account in _accounts(row, made[row.item_row], findings, why_not)]
        last = rows[-1].number


def stored_rejects(read: Reading, dispatch: Dispatch) -> list[Rejects]:
    """The rejected rows, and the good ones that stayed out with them and will not be read again."""
    with read() as tx:
        files = files_of(tx, dispatch.id)
    found, spoiled = [], {each.file or "" for each in dispatch.report.rejected}
    for file in files:
        wanted = ("rejected", "not added") if _is_held_back(dispatch, file) else ("rejected",)
        pages = accounts_of(read, dispatch, file) if file.label in spoiled or file.refusal else ()
        rows = [RejectedRow(each.row, each.reason) for page in pages for each in page if each.status in wanted]
        if file.layout is not None:
            found.append(Rejects(label=file.label, layout=file.layout, rows=rows))
    return found


def rejects_of(
    label: str | None, layout: Layout, rows: Iterator[WrittenRow], report: Report, *, whole: bool
) -> Rejects:
    """From rows that are at hand, as in a dry run. `whole` is an all-or-nothing commit."""
    reasons = Findings(report, label).rejected
    otherwise = WITHHELD if whole and reasons else None
    found = (
        (row, reasons.get(row.number) or reasons.get(row.item_row) or otherwise) for row in rows if not row.left_out
    )
    return Rejects(label=label, layout=layout, rows=[RejectedRow(row, why) for row, why in found if why])


def _accounts(row: WrittenRow, made: Sequence[Any], findings: Findings, why_not: str) -> Iterator[Account]:
    for each in made:
        if isinstance(each, Item):
            yield Account(row=row, status=each.status.value, attempts=each.attempt, item=each)
        else:
            yield Account(row=row, status=each.status, reason="Retention has removed the item.", attempts=each.attempt)
    if rejection := findings.rejected.get(row.number) or findings.rejected.get(row.item_row):
        yield Account(row=row, status="rejected", reason=rejection)
    elif made:
        return
    elif row.left_out:
        yield Account(row=row, status="ignored", reason=f"left out as {row.left_out}.")
    elif skip := findings.skip_of(row.number) or findings.skip_of(row.item_row):
        yield Account(row=row, status="duplicate", reason=skip.reason)
    else:
        yield Account(row=row, status="not added", reason=why_not)


def _items_made(tx: Transaction, dispatch: Dispatch, file: DispatchFile, rows: set[int]) -> dict[int, list[Any]]:
    """By row: the last attempt of each item. An import that resumed another also answers for that one's items."""
    cursor = select(dispatches.c.cursor_id).where(dispatches.c.id == dispatch.id).scalar_subquery()
    ids = {dispatch.id, *tx.execute(select(dispatches.c.id).where(dispatches.c.cursor_id == cursor)).scalars()}

    def its(table: Any) -> list[Any]:
        named = [table.c.source_file.is_not_distinct_from(file.name)] if dispatch.dispatcher else []
        return [table.c.dispatch_id.in_(ids), table.c.source_row.in_(rows), *named]

    attempts = map(item_from, tx.execute(select_items().where(*its(items)).order_by(items.c.id)))
    made: dict[int, list[Any]] = defaultdict(list)
    for item in {item.first_attempt: item for item in attempts}.values():
        assert item.source is not None
        made[item.source.row].append(item)
    for removed in tx.execute(select(removed_items).where(*its(removed_items))):
        made[removed.source_row].append(removed)
    return made


def _is_held_back(dispatch: Dispatch, file: DispatchFile) -> bool:
    return dispatch.report.withheld > 0 if dispatch.dispatcher is None else bool(file.refusal and file.tried)


def _why_not_added(dispatch: Dispatch, file: DispatchFile) -> str:
    if dispatch.ended_at is None:
        return "the dispatch is still under way."
    if _is_held_back(dispatch, file):
        return WITHHELD
    return "the dispatch stopped before this row." if dispatch.error else "the diagram did not add this row as it was."


def _first_row(skip: Skip) -> int:
    return skip.row
