"""Resuming the import of a long file, so that each row becomes one item even where references are not unique.

The cursor is the last row dealt with, and it moves in the same transaction as that row's batch. An import of the
same bytes into the same queue shares it, whether the first was killed or is still running. It is forgotten only once
the report is out, since whoever saw no report will run the import again. After that, feeding the file is a new
request, and only references can make that harmless.
"""

from collections.abc import Sequence

from sqlalchemy import select, update

from maestro_queues.intake.dispatches import close_dispatch
from maestro_queues.intake.reading import Entry
from maestro_queues.intake.report import Rejection, Report, Skip
from maestro_queues.intake.tables import dispatch_rows, dispatches, import_cursors
from maestro_queues.sentences import Sentence
from maestro_queues.store.transaction import Transaction


def find_cursor(tx: Transaction, fingerprint: str) -> int | None:
    return tx.execute(select(import_cursors.c.id).where(import_cursors.c.fingerprint == fingerprint)).scalar()


def open_cursor(tx: Transaction, fingerprint: str) -> int:
    while (cursor := find_cursor(tx, fingerprint)) is None:
        tx.execute(tx.insert_new(import_cursors), {"fingerprint": fingerprint, "last_row": 0})
    return cursor


def pass_over(
    tx: Transaction, cursor: int | None, entries: Sequence[Entry], *, lock: bool
) -> tuple[Report, Sequence[Entry]]:
    """The report on the entries that another run has dealt with, and the entries that remain."""
    if cursor is None:
        return Report(), entries
    position = select(import_cursors.c.last_row).where(import_cursors.c.id == cursor)
    last_row = tx.execute(position.with_for_update() if lock else position).scalar_one()
    done = [entry for entry in entries if entry.row <= last_row]
    rows = sorted(row for entry in done for row in entry.rows)
    return (_earlier_report(tx, cursor, rows) if done else Report()), entries[len(done) :]


def advance_cursor(tx: Transaction, cursor: int, last_row: int) -> None:
    tx.execute(update(import_cursors).where(import_cursors.c.id == cursor).values(last_row=last_row))


def finish_cursor(tx: Transaction, cursor: int, *, but: int | None = None) -> None:
    tx.execute(update(import_cursors).where(import_cursors.c.id == cursor).values(fingerprint=None))
    killed = select(dispatches.c.id).where(dispatches.c.cursor_id == cursor, dispatches.c.ended_at.is_(None))
    for dispatch_id in tx.execute(killed.with_for_update()).scalars().all():
        if dispatch_id != but:
            close_dispatch(tx, dispatch_id, Sentence("Interrupted. Another run of the same file finished the import."))


def _earlier_report(tx: Transaction, cursor: int, rows: list[int]) -> Report:
    # The stored verdicts, not fresh ones: a row rejected then is not in the queue, even if it would pass today.
    stored = select(dispatch_rows.c.first_row, dispatch_rows.c.reason).where(
        dispatch_rows.c.dispatch_id.in_(select(dispatches.c.id).where(dispatches.c.cursor_id == cursor)),
        dispatch_rows.c.first_row.between(rows[0], rows[-1]),
        dispatch_rows.c.last_row.is_(None),
    )
    wanted = set(rows)
    reasons = {row.first_row: row.reason for row in tx.execute(stored) if row.first_row in wanted}
    runs: list[list[int]] = []
    for row in rows:
        if row in reasons:
            continue
        if runs and runs[-1][1] == row - 1:
            runs[-1][1] = row
        else:
            runs.append([row, row])
    why = Sentence("already queued by an earlier run of this import.")
    return Report(
        read=len(rows),
        duplicates=len(rows) - len(reasons),
        rejected=tuple(Rejection(row=row, reason=reasons[row]) for row in sorted(reasons)),
        skipped=tuple(Skip(row=first, last_row=last, reason=why) for first, last in runs),
    )
