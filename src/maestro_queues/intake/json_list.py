"""The items of a JSON document, one at a time, without the document in memory."""

import json
import re
from collections.abc import Iterator

from maestro_queues.intake.problems import BadFile

LARGEST_ITEM = 4 * 1024 * 1024
"""Far above a payload's limit. Parsed, JSON can take thirty times its size."""
_MOST_ITEMS = 1_000_000

_SPACE = re.compile(r"[ \t\r\n]*")
_WRAPPER = re.compile(r'\{\s*"(?:items|value|data|rows|queueItems|sourceItems)"\s*:\s*(?=\[)')
_DECODER = json.JSONDecoder(parse_constant=str)


class NotAWrapper(Exception):
    """The object has other keys after its list, so it is one item."""


def elements(pieces: Iterator[str], *, unwrap: bool) -> Iterator[str]:
    """The text of each item: of a list, of an object that holds only a list, or of one object."""
    window = _Window(pieces)
    is_wrapped = unwrap and window.take(_WRAPPER)
    if window.take_mark("["):
        yield from _listed(window)
    else:
        yield window.value()
    if is_wrapped and not window.take_mark("}"):
        raise NotAWrapper
    if window.next_character():
        raise window.invalid("Extra data")


def _listed(window: "_Window") -> Iterator[str]:
    if window.take_mark("]"):
        return
    for _ in range(_MOST_ITEMS):
        yield window.value()
        if window.take_mark("]"):
            return
        if not window.take_mark(","):
            raise window.invalid("Expecting ',' delimiter")
    raise BadFile(f"its list has more than {_MOST_ITEMS:,} items. Split it, or write it as JSON Lines.")


class _Window:
    """The part of the text that is being read. It always reaches an item's greatest size ahead, or to the end."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._text, self._at = pieces, "", 0
        self._has_more = True
        self._lines = self._columns = 0

    def next_character(self) -> str:
        while True:
            if self._has_more and len(self._text) - self._at <= LARGEST_ITEM:
                self._slide()
            if (character := self._text[self._at : self._at + 1]) not in (" ", "\t", "\r", "\n"):
                return character
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]

    def take_mark(self, mark: str) -> bool:
        if found := self.next_character() == mark:
            self._at += 1
        return found

    def take(self, pattern: re.Pattern[str]) -> bool:
        self.next_character()
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found is not None

    def value(self) -> str:
        self.next_character()
        start = self._at
        try:
            _, self._at = _DECODER.raw_decode(self._text, start)
        except json.JSONDecodeError as error:
            if self._has_more and (error.pos - start > LARGEST_ITEM // 2 or error.msg.startswith("Unterminated")):
                raise BadFile("it has an item of more than 4 MB. Give a list of items, each up to 256 KB.") from error
            self._at = error.pos
            raise self.invalid(error.msg) from error
        except (RecursionError, ValueError) as error:
            raise BadFile("its JSON is nested too deeply, or holds a number with thousands of digits.") from error
        return self._text[start : self._at]

    def invalid(self, problem: str) -> BadFile:
        lines, columns = self._place()
        return BadFile(f"it is not valid JSON ({problem}: line {lines + 1}, column {columns + 1}).")

    def _place(self) -> tuple[int, int]:
        """The whole lines before the position, and the characters after the last of them."""
        last = self._text.rfind("\n", 0, self._at)
        columns = self._columns + self._at if last < 0 else self._at - last - 1
        return self._lines + self._text.count("\n", 0, self._at), columns

    def _slide(self) -> None:
        self._lines, self._columns = self._place()
        parts = [self._text[self._at :]]
        size = len(parts[0])
        for piece in self._pieces:
            parts.append(piece)
            if (size := size + len(piece)) > LARGEST_ITEM * 5 // 4:
                break
        else:
            self._has_more = False
        self._text, self._at = "".join(parts), 0
