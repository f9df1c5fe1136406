"""A grid read as a table: a header, then one item per row.

The grid is read twice. The first pass settles each column's notation, finds the totals and raises whatever refuses
the file, so that nothing has been stored by then. The second makes the items. Neither holds the rows in memory.
"""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import dropwhile, islice

from maestro_queues.errors import Invalid
from maestro_queues.intake.cells import Cell
from maestro_queues.intake.columns import Columns
from maestro_queues.intake.combining import Candidate, combine
from maestro_queues.intake.controls import list_names, list_rows
from maestro_queues.intake.grid import Grid, Row
from maestro_queues.intake.header import HEAD_ROWS, HeaderFinder, check_names, column_name
from maestro_queues.intake.names import column_letter, control_named
from maestro_queues.intake.notation import DECIMAL_MARK
from maestro_queues.intake.numbers import currency_of
from maestro_queues.intake.problems import BadFile, quoted
from maestro_queues.intake.reading import Entry, ImportContext
from maestro_queues.intake.totals import Totals
from maestro_queues.project.field_names import fold
from maestro_queues.sentences import Sentence, joined, public

_POSITION = re.compile(r"0|[1-9][0-9]{0,6}")
_INDEX_NAMES = ("", "Unnamed: 0")
"""What pandas calls its column of row numbers, when it writes a table and when it has read that back."""


class Table:
    def __init__(self, grid: Grid, finder: HeaderFinder, context: ImportContext) -> None:
        self.grid, self._context = grid, context
        self.size = grid.size
        self.keeps_types = grid.typed and not context.fields
        self.count = 0
        self.warnings = list(grid.warnings)
        self.left_out: dict[int, str] = {}
        """The rows that are neither items nor mistakes, and what each is."""
        self._doubtful: dict[int, str] = {}
        self._header_row, self._header_cells = self._find_header(finder)
        self.header = [column_name(cell) for cell in self._header_cells]
        self._ignored = self._ignored_columns()
        self._has_index = self._starts_with_index()
        unread = self._ignored | ({0} if self._has_index else set())
        names = ["" if index in unread else name for index, name in enumerate(self.header)]
        if not any(names):
            raise BadFile("ignore_columns leaves no column to read.")
        self.columns = Columns(names, context)
        self._width = max(index for index, name in enumerate(self.header) if name) + 1
        self._unnamed = [index for index in range(self._width) if not names[index] and index not in self._ignored]
        self._longest = len(self.header) if grid.exact else None
        self._survey()

    def rows(self) -> Iterator[Row]:
        """Every row below the header."""
        if not self.grid.typed:
            return self._below_header()
        return ((number, self.columns.as_shown(cells)) for number, cells in self._below_header())

    def entries(self) -> Iterator[Entry]:
        references = (self.columns.reference(cells) for _, cells in self.rows())
        return combine(self._candidates(), references, self._context)

    def open_texts(self) -> Iterator[str]:
        """The text that a message may quote: values first, since a header's words are seldom the telling ones."""
        hidden = {column.index for column in self.columns.all if column.hidden}
        shown = sorted({column.index for column in self.columns.all} - hidden)
        yield from (str(cells[index]) for _, cells in self.rows() if self.lines_up(cells) for index in shown)
        yield from self.header

    def _candidates(self) -> Iterator[Candidate]:
        columns = self.columns
        for number, cells in self.rows():
            if number in self.left_out:
                continue
            if number in self._doubtful:
                entry = Entry(number, self._doubtful[number])
                yield Candidate(entry, columns.reference(cells), columns.group(cells), may_continue=False)
                continue
            flaw = self._flaw(cells)
            try:
                item = flaw or columns.item(cells)
            except Invalid as error:
                item = str(error)
            reference = columns.reference(cells) if isinstance(item, str) else item.reference
            # Where cells have shifted, any of them may be the one that names the group.
            strays = tuple(cell for cell in cells if isinstance(cell, str)) if flaw else ()
            yield Candidate(Entry(number, item), reference, columns.group(cells), strays)

    def _below_header(self) -> Iterator[Row]:
        return dropwhile(lambda row: row[0] <= self._header_row, self.grid.rows())

    def _ignored_columns(self) -> set[int]:
        """By name, or by letter where a column has none."""
        ignored: set[int] = set()
        names = [fold(name or column_letter(index)) for index, name in enumerate(self.header)]
        for wanted in self._context.settings.ignore_columns or ():
            found = {index for index, name in enumerate(names) if name == fold(wanted)}
            if not found:
                self.warnings.append(f"There is no column {quoted(wanted)} to ignore.")
            ignored |= found
        return ignored

    def _starts_with_index(self) -> bool:
        if self.header[0] not in _INDEX_NAMES or 0 in self._ignored:
            return False
        firsts = [cells[0] for _, cells in islice(self._below_header(), HEAD_ROWS)]
        if not firsts or not all(map(_is_position, firsts)):
            return False
        self.warnings.append("Column A has no name and holds row numbers, so it was left out.")
        return True

    def lines_up(self, cells: list[Cell]) -> bool:
        return self._flaw(cells) is None

    def check_columns(self, *, needs_reference: bool) -> None:
        """Refuse the file once, where every row would be rejected for the same missing column."""
        names = list_names([name for name in self.header if name])
        found = Sentence("Row {row} was read as the header: {names}.", row=self._header_row, names=names)
        if needs_reference and not (self.columns.controls.has_reference or self._context.settings.group_by):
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
        totals = Totals(self._below_header, self._width, self.columns.reference_indexes, self.grid.sums)
        finds_totals = self._context.settings.totals != "read"
        self._leave_out_hidden()
        for number, cells in self._below_header():
            if finds_totals:
                totals.observe(number, cells)
            if number in self.left_out or number in totals.left_out:
                continue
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
        surveyed = len(totals.left_out)
        totals.finish()
        self.count = lengths.total() - (len(totals.left_out) - surveyed)
        self._leave_out(totals)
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

    def _leave_out_hidden(self) -> None:
        hidden = sorted(number for number in self.grid.hidden if number > self._header_row)
        choice = self._context.settings.hidden_rows
        if hidden and choice is None:
            raise BadFile(
                public(
                    f"it hides {list_rows(hidden)}, as a filter does. Say whether hidden rows are work, with "
                    "--hidden-rows skip or --hidden-rows read (hidden_rows in maestro.toml)."
                )
            )
        if hidden and choice == "skip":
            self.left_out = dict.fromkeys(hidden, "hidden")
            self.warnings.append(f"Left out as hidden: {list_rows(hidden)}.")

    def _leave_out(self, totals: Totals) -> None:
        self._doubtful = totals.rejected
        found = {number: what for number, what in sorted(totals.left_out.items()) if number not in self.left_out}
        for kind in dict.fromkeys(found.values()):
            self.warnings.append(f"Left out as {kind}: {list_rows([row for row in found if found[row] == kind], 200)}.")
        self.left_out |= found

    def _flaw(self, cells: list[Cell]) -> str | None:
        """Why the cells cannot be trusted to line up with the header as one item."""
        width, length = self._width, len(cells)
        if length < width:
            return f"the row has {length} of the header's {width} cells, so its values may be in the wrong columns."
        if length > width and (
            any(cells[index] != "" and index not in self._ignored for index in range(width, length))
            or length > (self._longest or length)
        ):
            return (
                f"the row has extra cells beyond the header's {width} columns. "
                "Quote any value that holds the delimiter, or give the extra column a header."
            )
        for index in self._unnamed:
            if cells[index] != "" and not (index == 0 and self._has_index and _is_position(cells[0])):
                letter = column_letter(index)
                return f"column {letter} has a value but no header. Name it, or use --ignore-column {letter}."
        if cells[0] == self._header_cells[0] and cells[:width] == self._header_cells[:width]:
            return "the row repeats the header."
        return None


def _is_position(cell: Cell) -> bool:
    if isinstance(cell, float):
        return cell.is_integer() and 0 <= cell < 10_000_000
    return isinstance(cell, str) and _POSITION.fullmatch(cell) is not None
