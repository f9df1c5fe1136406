"""Hide the fields that a queue lists as sensitive, and their values wherever else they are quoted."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any
from urllib.parse import quote

from maestro_queues.project.field_names import is_sensitive
from maestro_queues.sentences import Sentence, change_quoted

HIDDEN = "•••"
WITHHELD = f"{HIDDEN} (shown to admins only, since it may quote a sensitive field)"

_PUNCTUATION = re.compile(r"[\W_]+")
# From this many letters and digits on, a value is recognised however it is spaced or punctuated.
_DISTINCTIVE = 6
# A message may cut a long value short. This much of its beginning gives it away.
_TELLTALE = 12
# A value shorter than this is hidden only where it stands as a word.
_WORD = 4


class Mask:
    def __init__(
        self,
        names: frozenset[str] = frozenset(),
        sources: Iterable[Any] = (),
        *,
        words: Iterable[str] = (),
        own: "Mask | None" = None,
    ) -> None:
        """`sources` hold the values to look for in text, such as a payload or an output. `words` are hidden too."""
        self.names = names
        self.own = own or self
        """Without what came from other queues."""
        spellings = {text for source in sources if source for text in self._secrets(source)} if names else ()
        squeezed = {text: _squeeze(text) for text in (*spellings, *words)}
        self._long = {letters for letters in squeezed.values() if len(letters) >= _DISTINCTIVE}
        self._short = {text for text, letters in squeezed.items() if 0 < len(letters) < _DISTINCTIVE}

    def text(self, text: str) -> str:
        return change_quoted(text, self._hide) if self._long or self._short else text

    def split(self, text: str) -> list[str]:
        """Stretches that are shown and stretches that are hidden, in turn. The first and the last are shown."""
        edges = [0]
        for start, end in sorted([*self._long_spans(text), *self._short_spans(text)]):
            if start >= edges[-1]:
                edges += [start, end]
            else:
                edges[-1] = max(edges[-1], end)
        return [text[start:end] for start, end in pairwise([*edges, len(text)])]

    def _hide(self, text: str) -> str:
        # Most text quotes nothing, and that is much quicker to tell than where a quotation lies.
        if not self._short and not self._quoted(_squeeze(text)):
            return text
        return HIDDEN.join(self.split(text)[::2])

    def optional(self, text: str | None) -> str | None:
        return text and self.text(text)

    def value(self, value: Any) -> Any:
        if not (self.names or self._long or self._short) or value is None or isinstance(value, bool):
            return value
        if isinstance(value, dict):
            return {self.key(key): self.field(key, inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.value(inner) for inner in value]
        if isinstance(value, str):
            return self.text(value)
        return value if self.text(str(value)) == str(value) else HIDDEN

    def key(self, key: str) -> str:
        return key if len(key) < _WORD else self.text(key)

    def field(self, key: str, value: Any) -> Any:
        return HIDDEN if self.hides(key) else self.value(value)

    def hides(self, key: str) -> bool:
        return is_sensitive(key, self.names)

    def _secrets(self, value: Any, inside: bool = False) -> Iterator[str]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from self._secrets(inner, inside or self.hides(key))
        elif isinstance(value, list):
            for inner in value:
                yield from self._secrets(inner, inside)
        elif isinstance(value, str):
            if inside:
                yield from _spellings(value)
            # Orchestrator's payloads are flat, so its clients send nested data as JSON text.
            if value.startswith(("{", "[")):
                with suppress(ValueError, RecursionError):
                    yield from self._secrets(json.loads(value), inside)
        elif inside and isinstance(value, int | float) and not isinstance(value, bool):
            yield from (str(value), f"{value:,}", str(value).removesuffix(".0"))
            if isinstance(value, float):
                yield from (f"{value:.2f}", f"{value:,.2f}")

    def _quoted(self, letters: str) -> list[str]:
        return [secret for secret in self._long if secret[:_TELLTALE] in letters]

    def _long_spans(self, text: str) -> Iterator[tuple[int, int]]:
        letters = _squeeze(text) if self._long else ""
        quoted = self._quoted(letters)
        places = [place for place, character in enumerate(text) for _ in _squeeze(character)] if quoted else []
        for secret in quoted:
            start = letters.find(secret[:_TELLTALE])
            while start >= 0:
                pairs = enumerate(zip(secret, letters[start : start + len(secret)], strict=False))
                length = next((n for n, (a, b) in pairs if a != b), min(len(secret), len(letters) - start))
                yield places[start], places[start + length - 1] + 1
                start = letters.find(secret[:_TELLTALE], start + length)

    def _short_spans(self, text: str) -> Iterator[tuple[int, int]]:
        lowered = text.lower()
        for secret in self._short:
            if secret.lower() in lowered:
                pattern = re.escape(secret)
                if len(secret) < _WORD:
                    pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
                yield from (found.span() for found in re.finditer(pattern, text, re.IGNORECASE))


class _Withholding(Mask):
    """For when nothing says which values to look for. Only our own wording, and the names of fields, remain."""

    def text(self, text: str) -> str:
        if isinstance(text, Sentence):
            return change_quoted(text, lambda _: HIDDEN)
        return text and WITHHELD

    def value(self, value: Any) -> Any:
        if value is None:
            return None
        return dict.fromkeys(value, HIDDEN) if isinstance(value, dict) else HIDDEN


NO_MASK = Mask()
WITHHOLD = _Withholding()


def _spellings(text: str) -> tuple[str, ...]:
    """As it is, and as JSON, Python and a URL would escape it."""
    if text.isascii() and text.isalnum():
        return (text,)
    return text.strip(), json.dumps(text)[1:-1], repr(text)[1:-1], quote(text, errors="replace")


def _squeeze(text: str) -> str:
    folded = text.casefold()
    return folded if folded.isalnum() else _PUNCTUATION.sub("", folded)
