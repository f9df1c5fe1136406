"""The files of a dispatch, and the stored copy of their rows."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

from sqlalchemy import Executable, insert, select, update

from maestro_queues.intake.reading import Entry
from maestro_queues.intake.tables import dispatch_files, source_rows
from maestro_queues.intake.written import Layout, WrittenRow
from maestro_queues.queues.item import ItemSource
from maestro_queues.store.transaction import Transaction, insert_new

_PAGE = 1000


@dataclass(frozen=True, kw_only=True)
class DispatchFile:
    id: int
    label: str
    name: str | None
    """None for the rows that a dispatcher's handlers gave."""
    layout: Layout | None
    """None if it could not be read."""
    rows_id: int | None
    rows_digest: str | None
    refusal: str | None
    """Why none of it, or only a part, was added."""
    tried: int
    moved_to: str | None
    move_problem: str | None

    @property
    def is_read(self) -> bool:
        """Whether `fetch_source` has stored all its rows."""
        return self.rows_digest is not None


def add_file(
    tx: Transaction, dispatch_id: int, label: str | None, name: str | None, layout: Layout | None, **more: Any
) -> int | None:
    """Returns its id, or None if another dispatch has the same `claim`."""
    row = {"dispatch_id": dispatch_id, "label": label or "", "name": name, "layout": layout and asdict(layout)}
    new = tx.insert_new(dispatch_files) if more.get("claim") else insert(dispatch_files)
    file_id: int | None = tx.execute(
        new.returning(dispatch_files.c.id), row | {"offered": 0, "tried": 0} | more
    ).scalar()
    if file_id is not None and layout is not None and more.get("rows_id") is None:
        tx.execute(update(dispatch_files).where(dispatch_files.c.id == file_id).values(rows_id=file_id))
    return file_id


def with_source(entry: Entry, dispatch_id: int, file: str | None) -> Entry:
    if isinstance(entry.item, str):
        return entry
    return entry._replace(item=replace(entry.item, source=ItemSource(dispatch=dispatch_id, file=file, row=entry.row)))


def same_rows(tx: Transaction, digest: str) -> int | None:
    """A copy that is stored already. A file that stays in place is read at every firing, and stored once."""
    latest = select(dispatch_files.c.rows_id).where(dispatch_files.c.rows_digest == digest).limit(1)
    # The lock keeps retention from removing the copy before this transaction has committed its use of it.
    return tx.execute(latest.with_for_update(read=True, skip_locked=True)).scalar()


def keep_rows(tx: Transaction, rows_id: int, rows: Iterable[WrittenRow]) -> None:
    statement = _insert_rows(tx.is_postgres)
    for row in rows:
        tx.batch(statement, {"rows_id": rows_id, "row": row.number, "item_row": row.item_row, "content": row.content()})


def files_of(tx: Transaction, dispatch_id: int) -> list[DispatchFile]:
    found = select(dispatch_files).where(dispatch_files.c.dispatch_id == dispatch_id).order_by(dispatch_files.c.id)
    names = DispatchFile.__dataclass_fields__.keys() - {"layout"}
    return [
        DispatchFile(**{name: row[name] for name in names}, layout=row["layout"] and Layout(**row["layout"]))
        for row in tx.execute(found).mappings()
    ]


def rows_after(tx: Transaction, file: DispatchFile, number: int) -> Iterator[WrittenRow]:
    """One page."""
    c = source_rows.c
    page = select(c.row, c.item_row, c.content).where(c.rows_id == file.rows_id, c.row > number)
    for each in tx.execute(page.order_by(c.row).limit(_PAGE)):
        yield WrittenRow(each.row, each.item_row, *each.content)


@cache
def _insert_rows(postgres: bool) -> Executable:
    return insert_new(source_rows, postgres)
