"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from maestro_queues.errors import Invalid
from maestro_queues.intake.json_text import CarefulDecoder, parse_json
from maestro_queues.intake.problems import BadFile, BadValue
from maestro_queues.intake.reading import Entry, ImportContext
from maestro_queues.intake.source_item import ItemMaker
from maestro_queues.intake.text import read_lines

_SPACE = re.compile(r"[ \t\r\n]*")
_WRAPPER = re.compile(r'\s*\{\s*"(?:items|value|data|rows|queueItems|sourceItems)"\s*:\s*(?=\[)')


class JsonFile:
    def __init__(self, path: Path, encoding: str, context: ImportContext, *, by_line: bool) -> None:
        self._path, self._encoding = path, encoding
        self._maker = ItemMaker(context, from_program=False)
        self._elements: list[str] | None = None
        if not (by_line or self._starts_with_whole_lines()):
            self._elements = _split("".join(read_lines(path, encoding)))
        self.count = 0
        self._maker.survey(self._parsed())
        self.warnings = [] if self.count else ["The file holds an empty list."]

    def rows(self) -> Iterator[tuple[int, str]]:
        """Each item's number and its JSON text."""
        return self._lines() if self._elements is None else enumerate(self._elements, 1)

    def entries(self) -> Iterator[Entry]:
        for number, text in self.rows():
            try:
                yield Entry(number, self._maker.make(parse_json(text)))
            except BadValue as error:
                yield Entry(number, f"the item {error}.")
            except Invalid as error:
                yield Entry(number, str(error))

    def _parsed(self) -> Iterator[tuple[int, object]]:
        for number, text in self.rows():
            self.count += 1
            with suppress(ValueError, RecursionError):
                yield number, json.loads(text)

    def _lines(self) -> Iterator[tuple[int, str]]:
        lines = enumerate(read_lines(self._path, self._encoding), 1)
        return ((number, line.strip()) for number, line in lines if line.strip())

    def _starts_with_whole_lines(self) -> bool:
        lines = self._lines()
        first, second = (next(lines, (0, ""))[1] for _ in range(2))
        return first.startswith("{") and first.endswith("}") and second.startswith("{")


def _split(text: str) -> list[str]:
    """The text of each item: of a list, of an object that holds only a list, or of one object."""
    decoder = CarefulDecoder()
    try:
        document = json.loads(text, parse_constant=str)
        start = _skip(text, 0)
        if not isinstance(document, list):
            wrapper = _WRAPPER.match(text)
            if not (wrapper and len(document) == 1):
                return [text.strip()]
            start = wrapper.end()
        del document
        elements = []
        while text[start] != "]" and text[start := _skip(text, start + 1)] != "]":
            _, end = decoder.raw_decode(text, start)
            elements.append(text[start:end])
            start = _skip(text, end)
    except json.JSONDecodeError as error:
        raise BadFile(f"it is not valid JSON ({error.msg}: line {error.lineno}, column {error.colno}).") from error
    except (RecursionError, ValueError) as error:
        raise BadFile("its JSON is nested too deeply, or holds a number with thousands of digits.") from error
    return elements


def _skip(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start
