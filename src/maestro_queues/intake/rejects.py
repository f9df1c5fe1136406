"""The rejects file: rejected rows as they were written, to be mended and fed again.

A table's rejects are CSV with a few columns of ours in front, so that a ragged row stays ragged. Those columns
also tell the reader to undo the apostrophe that keeps a spreadsheet from running or changing a cell.
"""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from maestro_queues.errors import Invalid
from maestro_queues.intake.cells import Cell, as_text
from maestro_queues.intake.grid import Grid, Row, filled
from maestro_queues.intake.json_file import JsonFile
from maestro_queues.intake.problems import BadValue
from maestro_queues.intake.report import Rejection
from maestro_queues.intake.table import Table

MARKER = "rejected_row"
_REASON = "rejected_because"
_TYPED = "rejected_typed_cells"
"""Which cells were a workbook's numbers and booleans. Without a schema, nothing else would say so."""

# What a spreadsheet would run as a formula, or damage as a number: 00123 loses its zeros, and a long one its digits.
_FRAGILE = re.compile(r"'*([=+\-@\t\r＝＋－＠]|0[0-9]+$|[0-9]{12,}$)")
_NEGATIVE = re.compile(r"-[0-9][0-9.,]*")

Rejected = tuple[Table | JsonFile, Mapping[int, Rejection]]


def check_rejects_path(path: Path, sources: Sequence[Path]) -> None:
    if not path.parent.is_dir() or path.is_dir():
        raise Invalid(f"The rejects cannot be written to {path}. Name a file in a folder that exists.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise Invalid(f"Rejects are written as CSV, which spreadsheets open. Name the file {path.stem}.csv.")
    if path.exists() and any(path.samefile(source) for source in sources):
        raise Invalid(f"The rejects would overwrite {path}, which is being read. Name another file.")


def write_rejects(path: Path, files: Sequence[Rejected]) -> None:
    """Written even when there are none, so that an earlier run's rejects are not fed again by mistake."""
    tables = [(file, rejections) for file, rejections in files if isinstance(file, Table)]
    documents = [(file, rejections) for file, rejections in files if isinstance(file, JsonFile)]
    try:
        if tables:
            _write_csv(path, tables)
        if documents:
            _write_lines(path.with_name(path.name + ".jsonl") if tables else path, documents)
    except OSError as error:
        raise Invalid(f"The rejects cannot be written to {path}: {error.strerror}.") from error


def _write_lines(path: Path, documents: list[tuple[JsonFile, Mapping[int, Rejection]]]) -> None:
    with path.open("w", encoding="utf-8") as out:
        for file, rejections in documents:
            out.writelines(re.sub(r"\n\s*", " ", text) + "\n" for number, text in file.rows() if number in rejections)


def _write_csv(path: Path, tables: list[tuple[Table, Mapping[int, Rejection]]]) -> None:
    tables = [entry for entry in tables if entry[1]] or tables[:1]
    same = all(table.header == tables[0][0].header for table, _ in tables)
    union = {name.casefold(): name for table, _ in tables for name in table.header if name}
    header = tables[0][0].header if same else list(union.values())
    ours = [MARKER, _REASON] + [_TYPED] * any(table.keeps_types for table, _ in tables)
    delimiter = tables[0][0].grid.delimiter
    mark = None if len(tables) == 1 else "," if delimiter == ";" else "."
    # The byte-order mark is what makes Excel read UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as out:
        writer = csv.writer(out, delimiter=delimiter)
        writer.writerow(map(_escape, ours + header))
        for table, rejections in tables:
            for number, cells in table.rows() if rejections else ():
                if rejection := rejections.get(number):
                    pairs = _spell(table, cells, mark)
                    if not same:
                        pairs = _arrange(table, pairs, list(union))
                    typed = "".join("t" if isinstance(cell, (int, float)) else "." for cell, _ in pairs)
                    place = f"{rejection.file} {number}" if rejection.file else str(number)
                    front = [place, rejection.reason, f"[{typed}]" if table.keeps_types else ""][: len(ours)]
                    writer.writerow(map(_escape, front + [text for _, text in pairs]))


def _arrange(table: Table, pairs: list[tuple[Cell, str]], order: list[str]) -> list[tuple[Cell, str]]:
    """A row under the columns of several files."""
    names = [name.casefold() for name in table.header] + [""] * len(pairs)
    named = dict(zip(names, pairs, strict=False))
    arranged = [named.get(name, ("", "")) for name in order]
    if table.lines_up([cell for cell, _ in pairs]):
        return arranged
    # Padding would make a ragged row look whole, so it keeps an extra cell until someone mends it.
    loose = [pair for name, pair in zip(names, pairs, strict=False) if not name and pair[1]]
    return arranged + (loose or [("", "check the columns, then clear this cell")])


def _spell(table: Table, cells: list[Cell], mark: str | None) -> list[tuple[Cell, str]]:
    """Each cell with the text to write for it."""
    readers = {}
    # The cells of a row that does not line up are not their columns' values, and stay as they were written.
    if table.lines_up(cells):
        readers = {column.index: column.reader for column in table.columns.all if column.reader.notation}
        cells = cells[: len(table.header)]
    texts = []
    for index, cell in enumerate(cells):
        try:
            texts.append(readers[index].spell(cell, mark) if index in readers else as_text(cell))
        except BadValue:
            # Spelled as a spreadsheet would, a reference that lost digits is refused again until it is mended.
            texts.append(f"{cell:.14E}" if isinstance(cell, float) else str(cell))
    return list(zip(cells, texts, strict=True))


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
