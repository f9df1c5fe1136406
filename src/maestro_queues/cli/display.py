"""Tables and blocks for people. Every cell passes through `printable`, and nothing is read as markup."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from maestro_queues.errors import Conflict, Invalid

_FORMATS = {".csv": "csv", ".xlsx": "xlsx", ".jsonl": "jsonl", ".ndjson": "jsonl"}


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def say(text: str) -> None:
    print(printable(text))


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr)


def local(moment: datetime | None, zone: tzinfo) -> str:
    return "" if moment is None else f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S}"


def shortened(text: str, width: int = 80) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Never wrapped or cut, so that an id can be copied and a line can be searched."""
    lines = [["" if cell is None else printable(str(cell)) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        print(f"{indent}{'  '.join(cells)}".rstrip())


def print_named(title: str, ids: Sequence[object], count: int) -> None:
    """The first few of `count`."""
    if ids:
        say(f"  {title}: {', '.join(map(str, ids))}{f' and {count - len(ids):,} more' * (count > len(ids))}")


def print_facts(facts: Mapping[str, object]) -> None:
    print_table((), [(name, value) for name, value in facts.items() if value not in (None, "")], "  ")


def print_block(title: str, value: Any) -> None:
    """Text line by line, and anything else as JSON."""
    if value not in (None, "", {}):
        print(f"\n{title}")
        for line in (value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)).splitlines():
            say(f"  {line}")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=_view_as_json))


def print_json_list(values: Iterable[object]) -> None:
    """One element a line, each written as it comes."""
    before = "[\n"
    for value in values:
        sys.stdout.write(before + json.dumps(value, default=_view_as_json))
        before = ",\n"
    print("[]" if before == "[\n" else "\n]")


def _view_as_json(view: Any) -> Any:
    return view.model_dump(mode="json")


def export_format(given: str | None, output: Path | None, choices: Sequence[str] = ("csv", "xlsx", "jsonl")) -> str:
    if given is None and output is not None and _FORMATS.get(output.suffix.lower()) not in choices:
        raise Invalid(f"Name the file {' or '.join(f'{output.stem}.{each}' for each in choices)}, or pass --format.")
    if given == "xlsx" and output is None and sys.stdout.isatty():
        raise Invalid("A workbook cannot be shown in a terminal. Name a file with --output.")
    return given or (_FORMATS[output.suffix.lower()] if output else "csv")


def write_export(pieces: Iterable[bytes], output: Path | None) -> None:
    if output is not None:
        _write_file(pieces, output)
        remark(f"Wrote {output}.")
    elif sys.stdout.isatty():
        for line in (line for piece in pieces for line in piece.decode("utf-8-sig").splitlines()):
            say(line)
    else:
        sys.stdout.buffer.writelines(pieces)


def _write_file(pieces: Iterable[bytes], output: Path) -> None:
    try:
        # An export of the queue `invoices` is all too easily named like its source, invoices.csv.
        out = output.open("xb")
        try:
            with out:
                out.writelines(pieces)
        except BaseException:
            output.unlink()
            raise
    except FileExistsError as error:
        raise Conflict(f"{output} exists already. Remove it, or name another file.") from error
    except OSError as error:
        raise Invalid(f"{output} cannot be written: {error.strerror}.") from error
