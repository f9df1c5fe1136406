"""Erase a dispatch's copy of the rows that an item was made from."""

from sqlalchemy import update

from maestro_queues.intake.dispatch_files import files_of
from maestro_queues.intake.tables import source_rows
from maestro_queues.queues.item import ItemSource
from maestro_queues.store.transaction import Transaction


def erase_rows(tx: Transaction, source: ItemSource) -> None:
    """They stay as empty rows, so that the result workbook still accounts for each."""
    for file in files_of(tx, source.dispatch):
        if file.name == source.file and file.layout is not None:
            cells = ["{}"] if file.layout.header is None else [""] * len(file.layout.header)
            its = (
                source_rows.c.rows_id == file.rows_id,
                source_rows.c.row >= source.row,
                source_rows.c.item_row == source.row,
            )
            tx.execute(update(source_rows).where(*its).values(content=[cells]))
