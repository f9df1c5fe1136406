"""Find where text quotes the values of sensitive fields."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from os.path import commonprefix
from typing import Any
from urllib.parse import quote

from maestro_queues.project.field_names import is_sensitive

WORD = 4
"""A value shorter than this is found only where it stands as a word."""

_PUNCTUATION = re.compile(r"[\W_]+")
# From this many letters and digits on, a value is recognised however it is spaced or punctuated.
_DISTINCTIVE = 6
# A message may cut a long value short. This much of its beginning gives it away.
_TELLTALE = 12


class Quotations:
    def __init__(self, names: frozenset[str]) -> None:
        self.names = names
        # Both by what a text that quotes the value must contain.
        self._long: dict[str, list[str]] = defaultdict(list)
        self._short: dict[str, set[str]] = defaultdict(set)

    def __bool__(self) -> bool:
        """Whether there is anything to look for."""
        return bool(self._long or self._short)

    def add_fields_of(self, source: Any) -> None:
        """`source` is JSON, such as a payload or an output."""
        if self.names:
            self.add(self._values(source))

    def add(self, values: Iterable[str]) -> None:
        for value in values:
            if len(letters := _squeeze(value)) >= _DISTINCTIVE:
                alike = self._long[letters[:_TELLTALE]]
                if letters not in alike[(place := bisect_left(alike, letters)) : place + 1]:
                    alike.insert(place, letters)
            elif letters:
                self._short[letters].add(value)

    def split(self, text: str) -> list[str]:
        """Stretches of other text and quotations, in turn. The first and the last are other text."""
        edges, letters = [0], _squeeze(text)
        for start, end in sorted([*self._long_spans(text, letters), *self._short_spans(text, letters)]):
            if start >= edges[-1]:
                edges += [start, end]
            else:
                edges[-1] = max(edges[-1], end)
        return [text[start:end] for start, end in pairwise([*edges, len(text)])]

    def found_in(self, value: Any) -> Iterator[str]:
        """The quotations in JSON, apart from its sensitive fields themselves."""
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from self.found_in(key) if len(key) >= WORD else ()
                yield from () if is_sensitive(key, self.names) else self.found_in(inner)
        elif isinstance(value, list):
            for inner in value:
                yield from self.found_in(inner)
        elif value is not None and not isinstance(value, bool):
            yield from self.split(str(value))[1::2]

    def _values(self, value: Any, inside: bool = False) -> Iterator[str]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from self._values(inner, inside or is_sensitive(key, self.names))
        elif isinstance(value, list):
            for inner in value:
                yield from self._values(inner, inside)
        elif isinstance(value, str):
            if inside:
                yield from _spellings(value)
            # Orchestrator's payloads are flat, so its clients send nested data as JSON text.
            if value.startswith(("{", "[")):
                with suppress(ValueError, RecursionError):
                    yield from self._values(json.loads(value), inside)
        elif inside and isinstance(value, int | float) and not isinstance(value, bool):
            yield from (str(value), f"{value:,}", str(value).removesuffix(".0"))
            if isinstance(value, float):
                yield from (f"{value:.2f}", f"{value:,.2f}")

    def _long_spans(self, text: str, letters: str) -> Iterator[tuple[int, int]]:
        # Most text quotes nothing, and that is much quicker to tell than where a quotation lies.
        if not (telltales := _contained(self._long, letters, range(_DISTINCTIVE, _TELLTALE + 1))):
            return
        places = [place for place, character in enumerate(text) for _ in _squeeze(character)]
        for telltale in telltales:
            start = letters.find(telltale)
            while start >= 0:
                length = _longest_match(self._long[telltale], letters, start)
                yield places[start], places[start + length - 1] + 1
                start = letters.find(telltale, start + length)

    def _short_spans(self, text: str, letters: str) -> Iterator[tuple[int, int]]:
        for squeezed in _contained(self._short, letters, range(1, _DISTINCTIVE)):
            for value in self._short[squeezed]:
                pattern = re.escape(value)
                if len(value) < WORD:
                    pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
                yield from (found.span() for found in re.finditer(pattern, text, re.IGNORECASE))


def _contained(wanted: Collection[str], letters: str, lengths: range) -> set[str]:
    """By the shorter way, so that many values and many texts do not cost their product."""
    if len(wanted) <= len(letters) * len(lengths):
        return {each for each in wanted if each in letters}
    parts = (letters[start : start + length] for length in lengths for start in range(len(letters) - length + 1))
    return {each for each in parts if each in wanted}


def _longest_match(values: list[str], letters: str, start: int) -> int:
    """How much of one of these sorted values the letters repeat from there on. Accounts at one bank begin alike."""
    place = bisect_left(values, True, key=lambda value: value > letters[start : start + len(value)])
    nearest = values[max(place - 1, 0) : place + 1]
    return max(len(commonprefix([value, letters[start : start + len(value)]])) for value in nearest)  # noqa: RUF071


def _spellings(text: str) -> tuple[str, ...]:
    """As it is, and as JSON, Python and a URL would escape it."""
    if text.isascii() and text.isalnum():
        return (text,)
    return text.strip(), json.dumps(text)[1:-1], repr(text)[1:-1], quote(text, errors="replace")


def _squeeze(text: str) -> str:
    folded = text.casefold()
    return folded if folded.isalnum() else _PUNCTUATION.sub("", folded)
