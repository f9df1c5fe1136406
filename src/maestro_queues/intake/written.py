"""A source's rows as they were written, in a form that outlasts the file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from maestro_queues.intake.cells import Cell, CellReader, as_text
from maestro_queues.intake.files import SourceFile
from maestro_queues.intake.problems import BadValue
from maestro_queues.intake.reading import Entry
from maestro_queues.intake.table import Table


@dataclass(frozen=True, kw_only=True)
class Layout:
    header: list[str] | None = None
    """None where each row is a JSON text."""
    keys: list[str] | None = None
    """Each column's name in the payload."""
    references: Sequence[int] = ()
    """The columns that the reference is made of."""
    delimiter: str = ","
    keeps_types: bool = False
    has_encoding: bool = False
    """Whether a setting named the encoding, which a file that is sent back must then overrule."""

    @staticmethod
    def of(file: SourceFile, encoding: str | None) -> "Layout":
        if not isinstance(file, Table):
            return Layout(has_encoding=encoding is not None)
        keys = {column.index: column.key for column in file.columns.all}
        return Layout(
            header=file.header,
            references=file.columns.naming_indexes,
            keys=[keys.get(index, name) for index, name in enumerate(file.header)],
            # Any other would not be found again without its setting.
            delimiter=file.grid.delimiter if file.grid.delimiter in ";\t|" else ",",
            keeps_types=file.keeps_types,
        )


class WrittenRow(NamedTuple):
    number: int
    item_row: int
    """The row that its item's `source` names: itself, or the first of its group."""
    cells: list[str]
    kinds: str = ""
    """Of a workbook's cells, a letter each: n for a number, b for a boolean, d for a date, and a dot for text."""
    spelled: tuple[tuple[int, str], ...] = ()
    """By index: other text for a cell that would be in doubt without the rows that settled its column."""
    ragged: bool = False
    left_out: str | None = None
    """Why it is no item at all, as a total is not."""

    def content(self) -> list[Any]:
        parts = list(self[2:])
        while len(parts) > 1 and not parts[-1]:
            parts.pop()
        return parts


class RowCopier:
    """Gives a file's rows in step with its entries, which say what group each row is in."""

    def __init__(self, file: SourceFile, decimal_mark: str | None = None) -> None:
        """With a `decimal_mark`, the rows read the same beside those of files with other notations."""
        self._file, self._mark = file, decimal_mark
        self._rows: Iterator[tuple[int, Any]] = iter(file.rows())
        self._first_of: dict[int, int] = {}
        columns = file.columns.all if isinstance(file, Table) else []
        self._readers = {column.index: column.reader for column in columns if column.reader.notation}

    def up_to(self, entries: Iterable[Entry]) -> list[WrittenRow]:
        """The rows not yet given, as far as the last entry's first."""
        last = self._note_groups(entries)
        rows = []
        for number, cells in self._rows if last else ():
            rows.append(self._copy(number, cells))
            if number >= last:
                break
        return rows

    def rest(self, entries: Iterable[Entry] = ()) -> Iterator[WrittenRow]:
        self._note_groups(entries)
        return (self._copy(number, cells) for number, cells in self._rows)

    def _note_groups(self, entries: Iterable[Entry]) -> int:
        last = 0
        for entry in entries:
            last = entry.row
            if entry.more:
                self._first_of.update(dict.fromkeys(entry.more, entry.row))
        return last

    def _copy(self, number: int, cells: list[Cell] | str) -> WrittenRow:
        item_row, file = self._first_of.pop(number, number), self._file
        if isinstance(cells, str):
            return WrittenRow(number, item_row, [cells])
        assert isinstance(file, Table)
        if lines_up := file.lines_up(cells):
            cells = cells[: len(file.header)]
        texts = [cell if type(cell) is str else _text(cell) for cell in cells]
        # The cells of a row that does not line up are not their columns' values, and stay as they were written.
        spelled = []
        for index, reader in self._readers.items() if lines_up else ():
            if (text := self._spell(reader, cells[index], texts[index])) != texts[index]:
                spelled.append((index, text))
        return WrittenRow(
            number,
            item_row,
            texts,
            kinds="".join(map(_kind, cells)) if file.grid.typed else "",
            spelled=tuple(spelled),
            ragged=not lines_up,
            left_out=file.left_out.get(number),
        )

    def _spell(self, reader: CellReader, cell: Cell, text: str) -> str:
        try:
            return reader.spell(cell, self._mark)
        except BadValue:
            return text


def _text(cell: Cell) -> str:
    try:
        return as_text(cell)
    except BadValue:
        # Spelled as a spreadsheet would, a number that lost digits is refused again until it is mended.
        return f"{cell:.14E}" if isinstance(cell, float) else str(cell)


def _kind(cell: Cell) -> str:
    if isinstance(cell, int | float):
        return "b" if isinstance(cell, bool) else "n"
    return "d" if isinstance(cell, date) else "."
