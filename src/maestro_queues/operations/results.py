"""A dispatch's result workbook, and its rejects: the input rows, with what became of each."""

import pickle
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from itertools import islice
from typing import Any, Literal

from maestro_queues.access.roles import Role
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.intake.accounts import Account, accounts_of, stored_rejects
from maestro_queues.intake.dispatch_files import files_of
from maestro_queues.intake.names import column_letter
from maestro_queues.intake.rejects import RejectedRow, Rejects, RejectsFormat, natural_format, rejects_file
from maestro_queues.intake.source_item import ORIGIN
from maestro_queues.intake.written import Layout, WrittenRow
from maestro_queues.jsondata import storable_text
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.export import MEDIA_TYPES, Export
from maestro_queues.operations.row_masks import hidden_in, masked_row, parsed
from maestro_queues.project.field_names import fold

_OURS = ("status", "reason", "attempts")
_MOST_NAMED_COLUMNS = 1000
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")

# A row's own cells by column, our cells, the output's fields, and the file's name.
_Line = tuple[dict[str, Any], list[Any], dict[str, Any], str | None]


def result_file(caller: Caller, dispatch_id: int, form: Literal["csv", "xlsx"], *, masked: bool = True) -> Export:
    """The result workbook. It is made to be passed on, so by default it is masked even for an admin."""
    return Export.of_table(f"dispatch-{dispatch_id}", form, result_rows(caller, dispatch_id, masked=masked))


def result_rows(caller: Caller, dispatch_id: int, *, masked: bool = True) -> Iterator[list[Any]]:
    """The header, and then every input row in its order."""
    if masked:
        caller = replace(caller, principal=replace(caller.principal, role=Role.VIEWER))
    return _table(_lines(caller, dispatch_id))


def rejects_export(caller: Caller, dispatch_id: int, form: RejectsFormat | None) -> Export:
    with caller.read() as context:
        dispatch = context.viewer.show(context.principal.dispatch(context.tx, dispatch_id))
        names = hidden_in(context, dispatch)
    files = [_masked_rejects(file, names) for file in stored_rejects(caller.workspace.database.read, dispatch)]
    if not any(file.rows for file in files) and dispatch.rejected:
        raise Conflict(f"Dispatch {dispatch_id} is from a release that kept only the numbers of its rejected rows.")
    form = form or natural_format(files)
    if form != "jsonl" and not any(file.layout.header for file in files):
        raise Invalid(f"Dispatch {dispatch_id} read no table, so its rejects are JSON Lines. Ask for jsonl.")
    pieces = iter(rejects_file(files, form))
    return Export(file_name=f"rejects-{dispatch_id}.{form}", media_type=MEDIA_TYPES[form], pieces=pieces)


def _masked_rejects(file: Rejects, names: frozenset[str]) -> Rejects:
    rows = []
    for row, reason, _ in file.rows:
        shown, mask = masked_row(row, file.layout, names, rejected=True)
        rows.append(RejectedRow(shown, mask.text(reason), masked=shown is not row))
    return replace(file, rows=rows)


def _lines(caller: Caller, dispatch_id: int) -> Iterator[_Line]:
    """Raises at once if the caller has no such dispatch."""
    with caller.read() as context:
        dispatch = context.viewer.show(context.principal.dispatch(context.tx, dispatch_id))
        names, files = hidden_in(context, dispatch), files_of(context.tx, dispatch_id)
    if not files and dispatch.read:
        raise Conflict(f"Dispatch {dispatch_id} is from a release that did not keep its rows.")

    def lines() -> Iterator[_Line]:
        for file in files:
            if file.layout is None:
                continue
            columns = _column_names(file.layout)
            for page in accounts_of(caller.workspace.database.read, dispatch, file):
                for account in _shown(caller, page):
                    row, mask = masked_row(account.row, file.layout, names, rejected=account.status == "rejected")
                    output = account.item.output if account.item else None
                    fields = output if isinstance(output, dict) else {} if output is None else {"output": output}
                    ours = [account.status, str.__str__(mask.text(account.reason)), account.attempts]
                    yield _own_cells(row, file.layout, columns), ours, mask.value(fields), file.name

    return lines()


def _shown(caller: Caller, page: list[Account]) -> Iterator[Account]:
    """Of an item in a queue that the caller does not see, only the status."""
    with caller.read() as context:
        seen = [each.item for each in page if each.item and context.principal.sees(each.item.queue_id)]
        items = {item.id: item for item in context.viewer.show(seen)}
    for account in page:
        if account.item is None:
            yield account
        elif (item := items.get(account.item.id)) is None:
            yield replace(account, item=None)
        else:
            yield replace(account, item=item, reason=item.failure.reason if item.failure else item.waiting_for or "")


def _table(lines: Iterator[_Line]) -> Iterator[list[Any]]:
    """The columns are known only after the last row, so the rows wait in a file of this process's own."""
    own: dict[str, None] = {}
    outputs: dict[str, None] = {}
    files: set[str | None] = set()
    with tempfile.TemporaryFile() as spool:
        batches = 0
        while batch := list(islice(lines, 1000)):
            for cells, _, fields, file in batch:
                for known, names in ((own, cells), (outputs, fields)):
                    known.update(
                        dict.fromkeys(islice((n for n in names if n not in known), _MOST_NAMED_COLUMNS - len(known)))
                    )
                files.add(file)
            pickle.dump(batch, spool)
            batches += 1
        several = len(files) > 1
        header = list(own)
        for prefix, added in (("result", _OURS), ("output", outputs), ("source", ["file"] * several)):
            taken = {name.casefold() for name in header}
            header += [f"{prefix}.{name}" if name.casefold() in taken else name for name in added]
        yield [*map(storable_text, header), *["other"] * (_MOST_NAMED_COLUMNS in (len(own), len(outputs)))]
        spool.seek(0)
        for _ in range(batches):
            for cells, ours, fields, file in pickle.load(spool):
                others = {
                    name: value for name, value in (cells | fields).items() if name not in own and name not in outputs
                }
                yield [
                    *map(cells.get, own),
                    *ours,
                    *map(fields.get, outputs),
                    *[file] * several,
                    *[others] * bool(others),
                ]


def _column_names(layout: Layout) -> list[str | None]:
    """None for a column without a name. Columns that are ignored may share one."""
    seen: Counter[str] = Counter()
    names: list[str | None] = []
    for name in layout.header or ():
        seen[name] += 1
        names.append(None if not name else name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _own_cells(row: WrittenRow, layout: Layout, columns: list[str | None]) -> dict[str, Any]:
    if layout.header is None:
        if not isinstance(value := parsed(row), dict):
            return {"item": value}
        payload = next((key for key in value if fold(key) in ("specificdata", "specificcontent")), None)
        inner = value.pop(payload) if isinstance(value.get(payload), dict) else {}
        value.pop(ORIGIN, None)
        return value | {f"data.{key}" if key in value else key: each for key, each in inner.items()}
    cells: dict[str, Any] = {}
    for index in range(max(len(columns), len(row.cells))):
        text = row.cells[index] if index < len(row.cells) else ""
        if (name := columns[index] if index < len(columns) else None) or text:
            cells[name or f"column {column_letter(index)}"] = _typed(text, row.kinds[index : index + 1])
    return cells


def _typed(text: str, kind: str) -> Any:
    """A workbook's number or date is one again, unless its format or a mask has made it something else."""
    if kind == "n" and _NUMBER.fullmatch(text):
        return float(text) if "." in text else int(text)
    if kind == "b" and text in ("true", "false"):
        return text == "true"
    if kind == "d":
        with suppress(ValueError):
            return datetime.fromisoformat(text) if "T" in text else date.fromisoformat(text)
    return text
