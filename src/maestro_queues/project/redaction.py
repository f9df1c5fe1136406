"""Take secrets' values out of text and JSON, also where they were escaped or encoded on the way."""

import base64
import codecs
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any
from urllib.parse import quote

from maestro_queues.project.secrets import WITHHELD

_DISTINCTIVE = 8
"""Anything shorter may be part of an innocent word or number, so it counts only where it stands alone."""
_LETTER_OR_DIGIT = "0-9A-Za-z"
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Redactor:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values = sorted(set(filter(None, values)))
        spellings = sorted({each for value in self._values for each in _spellings(value)}, key=len, reverse=True)
        self._spellings = [*spellings, WITHHELD]
        # The replacement is matched too, so that text can pass through twice whatever the secrets are.
        self._pattern = re.compile("|".join([*map(_pattern, spellings), re.escape(WITHHELD)]))

    def __bool__(self) -> bool:
        return bool(self._values)

    def text(self, text: str) -> str:
        if not self._values:
            return text
        text = self._pattern.sub(WITHHELD, text)
        return self._without_cut_secret(text) if text.endswith("…") else text

    def json(self, value: Any, is_known_name: Callable[[str], bool] = lambda _: False) -> Any:
        """A field that is known by its name anyway keeps it, even if a weak password is the same word."""
        if isinstance(value, dict):
            names = (key if (safe := self.text(key)) == key or is_known_name(key) else safe for key in value)
            return {name: self.json(each, is_known_name) for name, each in zip(names, value.values(), strict=True)}
        if isinstance(value, list):
            return [self.json(each, is_known_name) for each in value]
        if isinstance(value, int) and len(digits := str(value)) >= _DISTINCTIVE and digits in self._values:
            return WITHHELD
        return self.text(value) if isinstance(value, str) else value

    def stream(self, pieces: Iterable[bytes], on_found: Callable[[], object] = lambda: None) -> Iterator[bytes]:
        """Text as it arrives, in UTF-16 with its mark or any encoding that extends ASCII. No other byte changes."""
        pieces = iter(pieces)
        first = next(pieces, b"")
        encoding, errors = (_WIDE[first[:2]], "surrogatepass") if first[:2] in _WIDE else ("utf-8", "surrogateescape")
        decoder = codecs.getincrementaldecoder(encoding)(errors)
        # The character before a short secret decides whether it stands alone.
        before, pending = "", ""
        for piece in chain([first], pieces, [None]):
            text = before + pending + decoder.decode(piece or b"")
            start, safe = len(before), []
            end = len(text) if piece is None else max(start, self._undecided_from(text))
            for found in self._pattern.finditer(text, start) if any(each in text for each in self._spellings) else ():
                if found.start() >= end:
                    break
                if found[0] != WITHHELD:
                    on_found()
                safe += [text[start : found.start()], WITHHELD]
                start, end = found.end(), max(end, found.end())
            before, pending = text[:end][-1:], text[end:]
            yield "".join([*safe, text[start:end]]).encode(encoding, errors)
        yield decoder.getstate()[0]

    def _undecided_from(self, text: str) -> int:
        """Where the end of the text may be a secret, or the beginning of one."""
        earliest = len(text)
        for spelling in self._spellings:
            start = text.find(spelling[0], max(0, len(text) - len(spelling)), earliest)
            while start >= 0 and not spelling.startswith(text[start:]):
                start = text.find(spelling[0], start + 1, earliest)
            earliest = earliest if start < 0 else start
        return earliest

    def _without_cut_secret(self, text: str) -> str:
        """Text that was shortened may end in the first part of one."""
        for value in self._values:
            for length in range(min(len(value), len(text)), 3, -1):
                if text.endswith(value[:length], 0, -1):
                    return f"{text[: -length - 1]}{WITHHELD}…"
        return text


def is_text(beginning: bytes) -> bool:
    """Whether a file may be changed. Any other would be damaged, as would a PDF, which counts its own bytes."""
    return beginning[:2] in _WIDE or not (b"\0" in beginning or beginning.startswith(b"%PDF"))


def _spellings(value: str) -> Iterator[str]:
    raw = value.encode(errors="surrogateescape")
    yield from (value, value.strip() or value, repr(value)[1:-1], repr(raw)[2:-1], html.escape(value))
    yield from (html.escape(value, quote=False), value.replace('"', '""'), value.replace("\n", "\r\n"))
    yield from (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
    # A key's lines may be logged one at a time.
    yield from (line.strip() for line in value.splitlines() if len(line.strip()) >= 2 * _DISTINCTIVE)
    for safe in ("", "/", "!*'()", "!$&'()*+,;=:@/?"):
        yield from (quote(raw, safe), quote(raw, safe + " ").replace(" ", "+"))
    # In Basic authentication it follows a name of any length, which shifts its Base64 in one of three ways.
    for before in range(3):
        encoded = base64.b64encode(b"\0" * before + raw).decode()
        inner = encoded[(before * 4 + 2) // 3 : (before + len(raw)) * 4 // 3]
        if len(inner) >= _DISTINCTIVE:
            yield from (inner, inner.replace("+", "-").replace("/", "_"))


def _pattern(spelling: str) -> str:
    if len(spelling) >= _DISTINCTIVE:
        return re.escape(spelling)
    return f"(?<![{_LETTER_OR_DIGIT}]){re.escape(spelling)}(?![{_LETTER_OR_DIGIT}])"
