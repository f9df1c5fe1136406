"""A grid read as a table: a header, then one item per row.

The grid is read twice. The first pass settles each column's notation and raises whatever refuses the file, so
that nothing has been stored by then. The second makes the items. Neither holds more than a row in memory.
"""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import islice

from maestro_queues.errors import Invalid
from maestro_queues.intake.cells import Cell
from maestro_queues.intake.columns import Columns
from maestro_queues.intake.controls import list_names
from maestro_queues.intake.grid import Grid, Row
from maestro_queues.intake.header import HEAD_ROWS, HeaderFinder, check_names, column_name
from maestro_queues.intake.names import column_letter, control_named
from maestro_queues.intake.notation import DECIMAL_MARK
from maestro_queues.intake.numbers import currency_of, number_readings
from maestro_queues.intake.problems import BadFile, quoted
from maestro_queues.intake.reading import Entry, ImportContext
from maestro_queues.sentences import Sentence, joined, public

_TOTAL = re.compile(
    r"(grand |sub-?|valor |zwischen|gesamt|end)?(totals?|totais|sum|soma|summe|gesamt|ergebnis)( geral| general)?:?",
    re.IGNORECASE,
)


class Table:
    def __init__(self, grid: Grid, finder: HeaderFinder, context: ImportContext) -> None:
        self.grid = grid
        self.keeps_types = grid.typed and not context.fields
        self.count = 0
        self.warnings = list(grid.warnings)
        self._header_row, self._header_cells = self._find_header(finder)
        self.header = [column_name(cell) for cell in self._header_cells]
        self.columns = Columns(self.header, context)
        self._width = max(index for index, name in enumerate(self.header) if name) + 1
        self._unnamed = [index for index, name in enumerate(self.header[: self._width]) if not name]
        self._last_row = 0
        self._longest = len(self.header) if grid.exact else None
        self._survey()

    def rows(self) -> Iterator[Row]:
        return (row for row in self.grid.rows() if row[0] > self._header_row)

    def entries(self) -> Iterator[Entry]:
        for number, cells in self.rows():
            try:
                yield Entry(number, self._flaw(cells) or self._total(number, cells) or self.columns.item(cells))
            except Invalid as error:
                yield Entry(number, str(error))

    def lines_up(self, cells: list[Cell]) -> bool:
        return self._flaw(cells) is None

    def check_columns(self, *, needs_reference: bool) -> None:
        """Refuse the file once, where every row would be rejected for the same missing column."""
        names = list_names([name for name in self.header if name])
        found = Sentence("Row {row} was read as the header: {names}.", row=self._header_row, names=names)
        if needs_reference and not self.columns.controls.has_reference:
            problem = (
                "there is no reference column, and the queue needs a reference for each item. "
                "Name the column with --column reference=NAME (columns in maestro.toml)."
            )
        elif self.columns.missing:
            problem = f"the queue's schema requires a column for {list_names(self.columns.missing)}."
        else:
            return
        raise BadFile(joined(" ", map(public, (problem, found, *self.grid.warnings))))

    def _find_header(self, finder: HeaderFinder) -> Row:
        head = list(islice(self.grid.rows(), HEAD_ROWS + (finder.given or 0)))
        if not head:
            raise BadFile("it is empty.")
        if (header := finder.find(head)) is None:
            raise BadFile(f"row {finder.given}, given as the header row, is empty.")
        number, cells = header
        if any("\x00" in str(cell) for cell in cells):
            raise BadFile("its header holds NUL characters. If it is text at all, try --encoding utf-16-le.")
        if finder.given is None:
            if not finder.familiar(cells) and not any(control_named(str(cell)) for cell in cells):
                check_names(number, cells)
            if number != head[0][0]:
                self.warnings.append(
                    f"Read row {number} as the header, and the rows above it as a title. Choose with --header-row."
                )
        return header

    def _survey(self) -> None:
        watched = [(column, column.reader.notation) for column in self.columns.all if column.reader.notation]
        currencies: dict[str, set[str]] = {column.name: set() for column, _ in watched}
        days: dict[str, set[int]] = {column.name: set() for column, _ in watched}
        lengths: Counter[int] = Counter()
        ends_blank = False
        for number, cells in self.rows():
            self._last_row = number
            lengths[len(cells)] += 1
            if not self.lines_up(cells):
                continue
            ends_blank = ends_blank or cells[self._width - 1] == ""
            for column, notation in watched:
                if (cell := cells[column.index]) and isinstance(cell, str):
                    notation.observe(number, cell)
                    if notation.ambiguity is DECIMAL_MARK and (currency := currency_of(cell)):
                        currencies[column.name].add(currency)
                elif isinstance(cell, date) and cell.day != cell.month:
                    days[column.name].add(cell.day)
        self.count = lengths.total()
        for column, notation in watched:
            notation.settle(column.name, hidden=column.hidden)
            if len(currencies[column.name]) > 1:
                mixed = list_names(sorted(currencies[column.name]))
                self.warnings.append(f"Column {quoted(column.name)} mixes {mixed}. Only the amounts are kept.")
            if notation.is_only_proven and 0 < max(days[column.name], default=0) <= 12:
                self.warnings.append(
                    f"Column {quoted(column.name)} has dates after the 12th only as text. A spreadsheet set to another "
                    "region does that, and swaps the day and month of the others. Check them, or use the original CSV."
                )
        # Where the last column may be blank, a stray delimiter pushes only that blank over the edge.
        if ends_blank and self._longest is None:
            self._longest = max(len(self.header), min(lengths, key=lambda length: (-lengths[length], length)))
        if not self.count:
            self.warnings.append("The file has a header and no rows.")

    def _flaw(self, cells: list[Cell]) -> str | None:
        """Why the cells cannot be trusted to line up with the header as one item."""
        width, length = self._width, len(cells)
        if length < width:
            return f"the row has {length} of the header's {width} cells, so its values may be in the wrong columns."
        if length > width and (any(cell != "" for cell in cells[width:]) or length > (self._longest or length)):
            return (
                f"the row has extra cells beyond the header's {width} columns. "
                "Quote any value that holds the delimiter, or give the extra column a header."
            )
        for index in self._unnamed:
            if cells[index] != "":
                return f"column {column_letter(index)} has a value but no header."
        if cells[0] == self._header_cells[0] and cells[:width] == self._header_cells[:width]:
            return "the row repeats the header."
        return None

    def _total(self, number: int, cells: list[Cell]) -> str | None:
        """Queued, a total would pay everything above it a second time."""
        # Further up the table, "Total" in an ordinary column is more likely a customer's name.
        suspects = cells if number == self._last_row else [cells[index] for index in self.columns.reference_indexes]
        if any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in suspects):
            words = [cell for cell in cells if isinstance(cell, str) and cell and not number_readings(cell)]
            if len(words) == 1:
                return "the row is a total, not an item."
        return None
