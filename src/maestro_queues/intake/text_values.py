"""Text inside JSON objects, read as a table's cells are: a program's decimals and dates reach us as text too."""

import re
from collections.abc import Mapping
from typing import Any

from maestro_queues.intake.cells import CellReader
from maestro_queues.intake.problems import BadFile, BadValue
from maestro_queues.intake.reading import ImportContext

_KINDS = ("number", "integer", "boolean", "date", "date-time")
_WITH_OFFSET = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)")
_THREE_PLACES = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class TextValues:
    """The readers of some fields. As for a column, `observe` every object, `settle`, then `read`."""

    def __init__(self, kinds: Mapping[str, str], context: ImportContext, *, from_program: bool) -> None:
        self._kinds, self._context, self._from_program = kinds, context, from_program
        self._readers = {name: CellReader(kind, context.settings, context.zone) for name, kind in kinds.items()}

    @staticmethod
    def of_payload(context: ImportContext, *, from_program: bool) -> "TextValues":
        kinds = {field.name: field.kind for field in context.fields if field.kind in _KINDS}
        return TextValues(kinds, context, from_program=from_program)

    def observe(self, row: int, values: Mapping[str, Any]) -> None:
        for name, reader in self._readers.items():
            if reader.notation and isinstance(text := values.get(name), str):
                reader.notation.observe(row, text.strip())

    def settle(self) -> None:
        """A file can be refused whole. A program's list may be one batch of many, so only its doubtful rows are."""
        for name, reader in self._readers.items():
            try:
                if reader.notation:
                    reader.notation.settle(name, hidden=self._context.hides(name))
            except BadFile:
                if not self._from_program:
                    raise

    def read(self, name: str, text: str) -> Any:
        return self._readers[name].read(text)

    def convert(self, payload: dict[str, Any]) -> None:
        """What cannot be read stays as it is, for the schema to refuse."""
        for name, reader in self._readers.items():
            value, kind = payload.get(name), self._kinds[name]
            if kind == "boolean" and type(value) is int and value in (0, 1):
                # Many databases have no other boolean.
                payload[name] = bool(value)
            elif isinstance(value, str) and not (kind == "date-time" and _WITH_OFFSET.fullmatch(value)):
                try:
                    payload[name] = self._converted(reader, value.strip())
                except BadValue as error:
                    if reader.notation and reader.notation.is_doubtful(value.strip()):
                        raise error.about(name, value, hidden=self._context.hides(name)) from error

    def alone(self, payload: dict[str, Any]) -> dict[str, Any]:
        """A converted copy of a payload that has no others beside it."""
        copy = dict(payload)
        self.observe(1, copy)
        self.settle()
        self.convert(copy)
        return copy

    def _converted(self, reader: CellReader, text: str) -> Any:
        # A decimal comma set for the queue's files must not turn a database's 12.500 into 12500.
        if self._from_program and reader.notation and reader.notation.answer != "." and _THREE_PLACES.fullmatch(text):
            raise BadValue('could have a decimal point or a thousands mark. Give a number, or set decimal_mark = "."')
        return reader.read(text)
