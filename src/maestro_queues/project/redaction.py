"""Take secrets' values out of text and JSON, also where they were escaped or encoded on the way."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from maestro_queues.project.secrets import WITHHELD

_DISTINCTIVE = 8
"""Anything shorter may be part of an innocent word or number, so it counts only where it stands alone."""
_LETTER_OR_DIGIT = "0-9A-Za-z"


class Redactor:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values = sorted(set(filter(None, values)))
        spellings = sorted({each for value in self._values for each in _spellings(value)}, key=len, reverse=True)
        # The replacement is matched too, so that text can pass through twice whatever the secrets are.
        self._pattern = re.compile("|".join([*map(_pattern, spellings), re.escape(WITHHELD)]))

    def __bool__(self) -> bool:
        return bool(self._values)

    def text(self, text: str) -> str:
        if not self._values:
            return text
        text = self._pattern.sub(WITHHELD, text)
        return self._without_cut_secret(text) if text.endswith("…") else text

    def json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._key(key): self.json(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.json(each) for each in value]
        return self.text(value) if isinstance(value, str) else value

    def _key(self, key: str) -> str:
        """A field keeps its name when a weak password happens to be the same word."""
        return key if key.isalpha() and len(key) <= _DISTINCTIVE else self.text(key)

    def _without_cut_secret(self, text: str) -> str:
        """Text that was shortened may end in the first part of one."""
        for value in self._values:
            for length in range(min(len(value), len(text)), 3, -1):
                if text.endswith(value[:length], 0, -1):
                    return f"{text[: -length - 1]}{WITHHELD}…"
        return text


def _spellings(value: str) -> Iterator[str]:
    raw = value.encode(errors="surrogateescape")
    yield from (value, value.strip() or value, repr(value)[1:-1], repr(raw)[2:-1], html.escape(value))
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
