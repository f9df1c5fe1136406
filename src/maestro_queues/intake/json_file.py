"""JSON and JSON Lines."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from maestro_queues.intake.combining import Candidate, combine
from maestro_queues.intake.json_list import LARGEST_ITEM, NotAWrapper, elements
from maestro_queues.intake.json_text import parse_json
from maestro_queues.intake.problems import BadValue
from maestro_queues.intake.reading import Entry, ImportContext
from maestro_queues.intake.secrets import masked
from maestro_queues.intake.source_item import ItemMaker
from maestro_queues.intake.text import read_lines, read_pieces

_PIECE = 64 * 1024


class JsonFile:
    def __init__(self, path: Path, encoding: str, context: ImportContext, *, by_line: bool) -> None:
        self._path, self._encoding, self._context = path, encoding, context
        self._maker = ItemMaker(context, from_program=False)
        self._by_line = by_line or self._starts_with_whole_lines()
        self._unwrap = True
        self.size = path.stat().st_size
        self.left_out: dict[int, str] = {}
        try:
            self.count = sum(1 for _ in self.rows())
        except NotAWrapper:
            self._unwrap = False
            self.count = sum(1 for _ in self.rows())
        self._maker.survey((number, _roughly(text)) for number, text in self.rows())
        self.warnings = [] if self.count else ["The file holds an empty list."]

    def rows(self) -> Iterator[tuple[int, str]]:
        """Each item's number and its JSON text."""
        if not self._by_line:
            return enumerate(elements(read_pieces(self._path, self._encoding, _PIECE), unwrap=self._unwrap), 1)
        lines = enumerate(read_lines(self._path, self._encoding), 1)
        return ((number, line.strip()) for number, line in lines if line.strip())

    def entries(self) -> Iterator[Entry]:
        references = (self._maker.reference_and_group(_roughly(text))[0] for _, text in self.rows())
        return combine(self._candidates(), references, self._context)

    def open_texts(self) -> Iterator[str]:
        """The text that a message may quote."""
        for _, text in self.rows():
            if not text.isascii():
                shown = json.dumps(masked(_roughly(text), self._context.sensitive), ensure_ascii=False)
                yield from (part for part in shown.split('"') if part.strip("•"))

    def _candidates(self) -> Iterator[Candidate]:
        for number, text in self.rows():
            try:
                if len(text) > LARGEST_ITEM:
                    raise BadValue("is larger than 4 MB, and the limit of a payload is 256 KB")
                yield self._maker.candidate(parse_json(text), number)
            except BadValue as error:
                names = self._maker.reference_and_group(_roughly(text))
                yield Candidate(Entry(number, f"the item {error}."), *names, strays=tuple(text[:_PIECE].split('"')))

    def _starts_with_whole_lines(self) -> bool:
        lines = (line for piece in read_pieces(self._path, self._encoding, LARGEST_ITEM) if (line := piece.strip()))
        first, second = (next(lines, "") for _ in range(2))
        return first.startswith("{") and first.endswith("}") and second.startswith("{")


def _roughly(text: str) -> object:
    """The value, if it has one, without a check for lost digits."""
    with suppress(ValueError, RecursionError):
        return json.loads(text) if len(text) <= LARGEST_ITEM else None
    return None
