"""A table's columns: what each one is for, and how a row of cells becomes an item."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.intake.cells import UNCALCULATED, Cell, CellReader, SheetNumber, as_code, as_reference
from maestro_queues.intake.contract import Field
from maestro_queues.intake.controls import find_controls, list_names
from maestro_queues.intake.names import Control, column_letter, payload_key
from maestro_queues.intake.problems import BadFile, BadValue, quoted
from maestro_queues.intake.reading import ImportContext
from maestro_queues.intake.source_item import new_item
from maestro_queues.project.field_names import fold
from maestro_queues.queues.item import NewItem
from maestro_queues.sentences import Sentence, public

# In English, Portuguese and German. Err:502 is LibreOffice's, and ##### is what a narrow column shows.
_SHEET_ERROR = re.compile(
    r"#(N/A|N/D|NV|(DIV/0|VALUE|VALOR|WERT|REF|BEZUG|NUM|NÚM|ZAHL|NULL|NULO|SPILL|DESPEJAR|ÜBERLAUF|CALC|KALK)!"
    r"|(NAME|NOME)\?|#{4,})|(Err|Erro|Fehler):[57]\d\d"
)
_CONTROL_KINDS = {"reference": "reference", "priority": "priority", "deadline": "moment", "postpone": "moment"}


@dataclass(frozen=True, kw_only=True, slots=True)
class Column:
    index: int
    name: str
    key: str
    """Its name in the payload."""
    reader: CellReader
    hidden: bool
    """Whether messages must leave its values out."""
    field: Field | None = None

    def read(self, cell: Cell) -> Any:
        try:
            if cell == UNCALCULATED:
                raise BadValue(
                    "is a formula that was never calculated. Open the file in a spreadsheet, recalculate and save it"
                )
            if type(cell) is str and _SHEET_ERROR.fullmatch(cell):
                raise BadValue("is a spreadsheet error. Mend the formula, or clear the cell")
            return self.reader.read(cell)
        except BadValue as error:
            raise error.about(self.name, cell, hidden=self.hidden) from error


class Columns:
    def __init__(self, header: list[str], context: ImportContext) -> None:
        self._zone = context.zone
        self._positions = {name: index for index, name in enumerate(header) if name}
        fields = _match_fields(header, context.fields)
        try:
            self.controls = find_controls(list(self._positions), context.settings.columns, context.today)
        except Invalid as error:
            raise BadFile(str(error)) from error

        def column(name: str, kind: str) -> Column:
            return Column(
                index=self._positions[name],
                name=name,
                key=fields[name].name if name in fields else payload_key(name),
                reader=CellReader(kind, context.settings, context.zone),
                hidden=context.hides(name),
                field=fields.get(name),
            )

        undeclared = "undeclared" if context.fields else "saved"
        self._control = {
            control: column(name, _CONTROL_KINDS[control]) for control, name in self.controls.names.items()
        }
        self.payload = [
            column(name, fields[name].kind if name in fields else undeclared)
            for name in self._positions
            if name in fields or name not in self.controls.names.values()
        ]
        self.all = [*self._control.values(), *self.payload]
        parts = self.controls.template[1::2] or [self.controls.names.get("reference", "")]
        self.reference_indexes = [self._positions[name] for name in parts if name]
        self.missing = [field.name for field in context.fields if field.required and field not in fields.values()]
        self._group = column(self._group_column(name), "reference") if (name := context.settings.group_by) else None
        self.naming_indexes = self.reference_indexes or ([self._group.index] if self._group else [])
        """The columns that the item's reference comes from, which without one of its own is its group's value."""
        # A column may be both the reference and a number field, and then the field needs the value.
        self._kinds = {column.index: column.reader.kind for column in self.all}

    def _group_column(self, wanted: str) -> str:
        names = list(self._positions)
        if found := [name for name in names if name == wanted] or [
            name for name in names if fold(name) == fold(wanted)
        ]:
            return found[0]
        problem = public(f"there is no column {quoted(wanted)} to group by.{did_you_mean(wanted, names)}")
        raise BadFile(Sentence("{problem} The columns are {names}.", problem=problem, names=list_names(names)))

    def as_shown(self, cells: list[Cell]) -> list[Cell]:
        """A workbook's row, with what the cell shows in place of each number that is read as text."""
        for index, cell in enumerate(cells):
            if type(cell) is SheetNumber and cell.shown:
                kind = self._kinds.get(index, "saved")
                if kind in ("string", "reference"):
                    cells[index] = cell.shown
                elif kind in ("saved", "undeclared"):
                    cells[index] = as_code(cell)
        return cells

    def reference(self, cells: list[Cell]) -> str | None:
        """Of a row that may be unreadable otherwise."""
        with suppress(Invalid, IndexError):
            if self.controls.template:
                return self.controls.build_reference(lambda name: self._reference_part(name, cells))
            if "reference" in self._control:
                return as_reference(cells[self._control["reference"].index])
        return None

    def group(self, cells: list[Cell]) -> str | None:
        with suppress(Invalid, IndexError):
            return str(self._group.read(cells[self._group.index])) if self._group else None
        return None

    def item(self, cells: list[Cell]) -> NewItem:
        payload: dict[str, Any] = {}
        for column in self.payload:
            cell, field = cells[column.index], column.field
            if field is None or cell != "":
                payload[column.key] = column.read(cell)
            elif field.nullable:
                payload[column.key] = None
        given: dict[Control, Any] = {
            control: column.read(cell)
            for control, column in self._control.items()
            if (cell := cells[column.index]) != ""
        }
        if self.controls.template:
            given["reference"] = self.controls.build_reference(lambda name: self._reference_part(name, cells))
        return new_item(given, payload, self._zone)

    def _reference_part(self, name: str, cells: list[Cell]) -> str:
        cell = cells[self._positions[name]]
        try:
            return as_reference(cell)
        except BadValue as error:
            raise error.about(name, cell) from error


def _match_fields(header: list[str], fields: list[Field]) -> dict[str, Field]:
    """The schema's field for each column that has one. No two columns may mean the same."""
    exact = {field.name: field for field in fields}
    loose = {fold(field.name): field for field in fields}
    matched: dict[str, Field] = {}
    first: dict[Field | str, int] = {}
    for index, name in enumerate(header):
        if not name:
            continue
        if field := exact.get(name) or loose.get(fold(name)):
            matched[name] = field
        if (earlier := first.setdefault(field or name.casefold(), index)) != index:
            raise BadFile(
                Sentence(
                    "duplicate header: columns {first} and {second} are both called {name}. Rename or remove one.",
                    first=public(column_letter(earlier)),
                    second=public(column_letter(index)),
                    name=quoted(name),
                )
            )
    return matched
