"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

from maestro_queues.intake.cells import Cell
from maestro_queues.intake.grid import MOST_COLUMNS, Grid, Row, filled
from maestro_queues.intake.header import HEAD_ROWS, HeaderFinder
from maestro_queues.intake.problems import BadFile, quoted
from maestro_queues.intake.text import read_lines, tidy

# In the order that wins a tie: a comma is the likeliest to be part of a value.
_DELIMITERS = "\t;,|"
_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "bar": "|"}
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n?', re.IGNORECASE)
# How exporters keep Excel from dropping the zeros of 00123.
_PROTECTED = re.compile(r'="([^"]*)"')
# The lines that a report draws between its rows.
_RULER = re.compile(r"[-=_+|: ]*")
_LONGEST_CELL = 16 * 1024 * 1024

# The limit is global to the process. At its default, one oversized cell would refuse the file instead of its row.
csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))


def read_delimited(path: Path, encoding: str, delimiter: str | None, finder: HeaderFinder) -> Grid:
    rows = partial(_rows, path, encoding)
    if delimiter is not None:
        delimiter = _NAMED.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise BadFile(f"{quoted(delimiter)} cannot be a delimiter. Give one character, or the word tab.")
    elif declared := _SEP_LINE.fullmatch(next(read_lines(path, encoding))):
        delimiter = declared[1]
    else:
        # csv.Sniffer is no help here: title rows and decimal commas mislead it.
        delimiter = max(_DELIMITERS, key=lambda candidate: _fit(rows(candidate, strict=False), finder))
    return Grid(rows=partial(rows, delimiter, strict=True), size=path.stat().st_size, delimiter=delimiter)


def _fit(rows: Iterator[Row], finder: HeaderFinder) -> tuple[int, bool, int, int]:
    """How much of a table the top of the file makes under one delimiter."""
    head: list[Row] = []
    with suppress(BadFile):
        head.extend(islice(rows, HEAD_ROWS + (finder.given or 0)))
    if (header := finder.find(head)) is None:
        return 0, False, 0, 0
    number, names = header
    matching = sum(len(cells) == len(names) for row, cells in head if row >= number)
    # A lone row that splits, further down, is a value with a comma in a file of one column.
    if matching == 1 and number != head[0][0] and not finder.familiar(names):
        return 0, False, 0, 0
    return finder.familiar(names), filled(names) > 1, matching, filled(names)


def _rows(path: Path, encoding: str, delimiter: str, *, strict: bool) -> Iterator[Row]:
    lines = read_lines(path, encoding)
    # Excel hides its sep= line, so that line has no row number.
    if not _SEP_LINE.fullmatch(first := next(lines)):
        lines = chain([first], lines)
    number = 0
    try:
        for number, record in enumerate(
            csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
        ):
            if len(record) > MOST_COLUMNS:
                raise BadFile(f"row {number} has {len(record):,} cells, and the limit is {MOST_COLUMNS:,}.")
            cells: list[Cell] = [cell.strip() if cell.isascii() and "=" not in cell else _text(cell) for cell in record]
            # Old exporters end a file with Ctrl-Z.
            if any(cells) and cells != ["\x1a"] and not _is_ruler(record):
                yield number, cells
    except csv.Error as error:
        if "field limit" in str(error):
            raise BadFile(f"row {number + 1} has a cell of more than 16 MB, or a quote that never closes.") from error
        raise BadFile(
            f"row {number + 1} has a quote that does not close at the end of its cell, so the rows after it cannot be "
            'told apart. Close it, and write a quote inside a quoted cell twice ("").'
        ) from error


def _is_ruler(record: list[str]) -> bool:
    if record[0][:1] not in "-=_+|:":
        return False
    line = "".join(record)
    return _RULER.fullmatch(line) is not None and any(stroke * 3 in line for stroke in "-=_")


def _text(cell: str) -> str:
    protected = "=" in cell and _PROTECTED.fullmatch(cell.strip())
    return tidy(protected[1] if protected else cell)
