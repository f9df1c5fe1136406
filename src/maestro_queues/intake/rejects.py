"""The rejects file: rejected rows as they were written, to be mended and fed again.

A table's rejects are CSV or xlsx, with a few columns of ours in front, so that a ragged row stays ragged. Those columns
also tell the reader to undo the apostrophe that keeps a spreadsheet from running or changing a cell.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from maestro_queues.errors import Invalid
from maestro_queues.intake.cells import Cell
from maestro_queues.intake.grid import Grid, Row, filled
from maestro_queues.spreadsheets import LONGEST_TEXT, xlsx_table

if TYPE_CHECKING:
    from maestro_queues.intake.written import Layout, WrittenRow

MARKER = "rejected_row"
WITHHELD = "nothing is wrong with this row. It stayed out with the others, since the commit is all-or-nothing."
_REASON = "rejected_because"
_TYPED = "rejected_typed_cells"
"""Which cells were a workbook's numbers and booleans. Without a schema, nothing else would say so."""
_CHECK_COLUMNS = "check the columns, then clear this cell"
_FILL_IN = "fill in the hidden values, then delete this note"

# What a spreadsheet would run as a formula, or damage as a number: 00123 loses its zeros, and a long one its digits.
_FRAGILE = re.compile(r"'*([=+\-@\t\r＝＋－＠]|0[0-9]+$|[0-9]{12,}$)")
_NEGATIVE = re.compile(r"-[0-9][0-9.,]*")

RejectsFormat = Literal["csv", "xlsx", "jsonl"]


class RejectedRow(NamedTuple):
    row: "WrittenRow"
    reason: str
    masked: bool = False


@dataclass(frozen=True, kw_only=True)
class Rejects:
    """Those of one file."""

    label: str | None
    layout: "Layout"
    rows: Sequence[RejectedRow]


def check_rejects_path(path: Path, sources: Sequence[Path]) -> None:
    if not path.parent.is_dir() or path.is_dir():
        raise Invalid(f"The rejects cannot be written to {path}. Name a file in a folder that exists.")
    if path.suffix.lower() in (".xls", ".ods"):
        raise Invalid(f"Rejects are written as CSV or xlsx. Name the file {path.stem}.csv or {path.stem}.xlsx.")
    if path.exists() and any(path.samefile(source) for source in sources):
        raise Invalid(f"The rejects would overwrite {path}, which is being read. Name another file.")


def write_rejects(path: Path, files: Sequence[Rejects]) -> None:
    """Written even when there are none, so that an earlier run's rejects are not fed again by mistake."""
    has_tables = any(file.layout.header for file in files)
    forms: dict[Path, RejectsFormat] = {}
    if has_tables:
        forms[path] = "xlsx" if path.suffix.lower() == ".xlsx" else "csv"
    if not has_tables or any(not file.layout.header for file in files):
        forms[path.with_name(path.name + ".jsonl") if has_tables or path.suffix.lower() == ".xlsx" else path] = "jsonl"
    try:
        for target, form in forms.items():
            target.write_bytes(b"".join(rejects_file(files, form)))
    except OSError as error:
        raise Invalid(f"The rejects cannot be written to {path}: {error.strerror}.") from error


def natural_format(files: Sequence[Rejects]) -> RejectsFormat:
    return "csv" if any(file.layout.header for file in [each for each in files if each.rows] or files) else "jsonl"


def rejects_file(files: Sequence[Rejects], form: RejectsFormat) -> Iterable[bytes]:
    """Of the JSON files as JSON Lines, or else of the tables."""
    files = [file for file in files if (file.layout.header is None) == (form == "jsonl")]
    if form == "jsonl":
        return _lines(files)
    tables = [file for file in files if file.rows] or files[:1]
    if form == "xlsx":
        rows = [[_escape(text) if text.startswith("'") else text for text in row] for row in _table(tables)]
        if any(len(text) > LONGEST_TEXT for row in rows for text in row):
            raise Invalid("A rejected row has a cell that is longer than xlsx allows. Save the rejects as CSV.")
        return xlsx_table(iter(rows), "Rejects")
    out = io.StringIO()
    csv.writer(out, delimiter=tables[0].layout.delimiter).writerows(map(_escape, row) for row in _table(tables))
    # The byte-order mark is what makes Excel read UTF-8.
    return [out.getvalue().encode("utf-8-sig")]


def _lines(files: Sequence[Rejects]) -> Iterator[bytes]:
    if any(file.layout.has_encoding and file.rows for file in files):
        yield "\ufeff".encode()
    for row, _, masked in (each for file in files for each in file.rows):
        yield (re.sub(r"\n\s*", " ", row.cells[0]) + f" <- {_FILL_IN}" * masked + "\n").encode()


def _table(tables: Sequence[Rejects]) -> Iterator[list[str]]:
    headers = [table.layout.header or [] for table in tables]
    same = all(header == headers[0] for header in headers)
    union = {name.casefold(): name for header in headers for name in header if name}
    ours = [MARKER, _REASON] + [_TYPED] * any(table.layout.keeps_types for table in tables)
    yield ours + (headers[0] if same else list(union.values()))
    for table, header in zip(tables, headers, strict=True):
        places = {name.casefold(): index for index, name in enumerate(header) if name}
        order = range(len(header)) if same else [places.get(name, -1) for name in union]
        for row, reason, masked in table.rows:
            texts = dict(enumerate(row.cells)) | dict(row.spelled)
            kinds = dict(enumerate(row.kinds))
            typed = "".join("t" if kinds.get(index) in ("n", "b") else "." for index in order)
            # A spreadsheet pads or trims a ragged row, so a cell beyond the header keeps it out until it is mended.
            extra = [text for index, text in texts.items() if text and index not in order] if row.ragged else []
            extra = (extra or [_CHECK_COLUMNS] * row.ragged) + [_FILL_IN] * masked
            place = f"{table.label} {row.number}" if table.label else str(row.number)
            front = [place, reason, f"[{typed}]" if table.layout.keeps_types else ""][: len(ours)]
            yield front + [texts.get(index, "") for index in order] + extra


def _escape(text: str) -> str:
    return f"'{text}" if _FRAGILE.match(text) and not _NEGATIVE.fullmatch(text) else text


def restore_rejects(grid: Grid) -> Grid:
    """The grid without our columns and apostrophes, if it is a rejects file."""
    _, first = next(grid.rows(), (0, []))
    if first[:2] != [MARKER, _REASON]:
        return grid
    ours = 3 if first[2:3] == [_TYPED] else 2

    def rows() -> Iterator[Row]:
        for number, cells in grid.rows():
            typed = str(cells[2]).strip("[]") if ours == 3 and len(cells) > 2 else ""
            kept = [_restore(cell, typed[index : index + 1] == "t") for index, cell in enumerate(cells[ours:])]
            if filled(kept):
                yield number, kept

    return replace(grid, rows=rows, exact=True, typed=grid.typed or ours == 3)


def _restore(cell: Cell, typed: bool) -> Cell:
    if not isinstance(cell, str):
        return cell
    if cell.startswith("'") and _FRAGILE.match(cell):
        cell = cell[1:]
    if typed and cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    # Mended to 00123, or to more digits than a spreadsheet's number holds, the cell is text.
    if typed and re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?(E\+[0-9]+)?", cell):
        return float(cell)
    return cell
