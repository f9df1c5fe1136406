"""URLs built from expressions, in which data stays data.

The diagram's own text and its bindings give a URL its shape. Any other value spliced in is percent-encoded, so it can
add no path segment, parameter or host. Only a value that begins the URL is taken as it is, being the base address.
The expression's text is split here, not its tree, so that one rule covers plain expressions and JavaScript.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import quote

from maestro_queues.engine.evaluation import Condition, Names
from maestro_queues.expressions.errors import EvaluationError, ExpressionSyntaxError
from maestro_queues.expressions.expression import Expression, compile_value
from maestro_queues.expressions.tree import Path
from maestro_queues.expressions.values import to_text


class _Piece(NamedTuple):
    text: str
    is_data: bool = False
    is_encoded: bool = False
    as_base: Callable[[], str] | None = None
    """What to use instead if the piece begins the URL."""


_Pieces = Callable[[Names], list[_Piece]]

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(rf"{_STRING}|`(?:[^`\\]|\\.)*`|\?\?|\?\.|\|\||.", re.DOTALL)
_ENCODERS = r"encodeURIComponent|Uri\.EscapeDataString"
_CALL = re.compile(rf"({_ENCODERS}|[sS]tring\.Format|[sS]tring\.Concat|)\s*(\(.*\))", re.DOTALL)
_FIRST_SOURCE = re.compile(r"://|bindings|((?:vars|iterator|metadata)(?:\.[A-Za-z_]\w*(?![\w(])|\[\d+\])*)")
_ADDRESS = re.compile(r"https?://", re.IGNORECASE)
_INSIDE_HOST = re.compile(r"[^/?#]*//[^/?#]*[^/?#.:-]")


class Url:
    def __init__(self, text: str) -> None:
        self._text = text
        self._prefix = "=js:" if compile_value(text).is_javascript else "="
        if compile_value(text).is_literal:
            self._pieces = _fixed(text)
            return
        source = text[1:].strip().removeprefix("js:").strip().rstrip(";")
        try:
            self._pieces = self._split(source)
        except (ExpressionSyntaxError, RecursionError):
            self._pieces = self._whole(source)

    def evaluate(self, names: Names) -> str:
        url = ""
        spliced: list[int] = []
        for text, is_data, is_encoded, as_base in self._pieces(names):
            if not url:
                url = as_base() if as_base and text else text
            elif is_data:
                if text and _INSIDE_HOST.fullmatch(url):
                    raise self._refusal("would let a value change the host's name. Put a / before the value.")
                spliced.append(len(url))
                url += text if is_encoded else quote(text, safe="", errors="replace")
            else:
                url += text
        path = re.split(r"[?#]", url)[0]
        for segment in re.finditer(r"(?<=/)\.{0,2}(?=/|$)", path):
            if any(segment.start() <= at <= segment.end() for at in spliced):
                raise self._refusal("was given an empty value or only dots for a path segment, which is another path.")
        url = url.strip()
        if not _ADDRESS.match(url) or re.search(r"[\x00-\x1f\x7f]", url):
            raise self._refusal("must begin with http:// or https://, and hold no line break.")
        return url

    def _refusal(self, reason: str) -> EvaluationError:
        return EvaluationError(f"The URL '{self._text:.80}' {reason}", code="InvalidRequest")

    def _split(self, source: str) -> _Pieces:
        source = source.strip()
        if marks := list(_outermost(source, "?")):
            return self._choice(source, marks[0])
        if any(_outermost(source, "??", "||")):
            return self._whole(source)
        if len(terms := _separated(source, "+")) > 1:
            return _joined([self._split(term) for term in terms])
        if _TOKEN.fullmatch(source) and source.startswith("`"):
            return self._interpolated(source[1:-1], r"\$\{([^{}]*)\}", lambda text: f"`{text}`")
        if re.fullmatch(rf"\$(?:{_STRING})", source):
            return self._interpolated(source[2:-1], r"\{([^{}]+)\}", lambda text: f'"{text}"')
        call = _CALL.fullmatch(source)
        if call is None or len(list(_outermost(call[2], ")"))) != 1:
            return self._whole(source)
        if re.fullmatch(_ENCODERS, call[1]):
            return self._whole(source, is_encoded=True)
        if not call[1] and not re.search(r"[\"'`]|bindings", source):
            # With no text in it, this may be a sum.
            return self._whole(source)
        arguments = _separated(call[2][1:-1], ",")
        if not call[1].endswith("Format"):
            return _joined([self._split(argument) for argument in arguments])
        if not re.fullmatch(_STRING, pattern := arguments[0].strip()):
            return self._whole(source)

        def slot(inner: str) -> str:
            return f'{call[1]}("{{{inner}}}", {",".join(arguments[1:])})'

        return self._interpolated(pattern[1:-1], r"\{(\d[^{}]*)\}", lambda text: pattern[0] + text + pattern[0], slot)

    def _choice(self, source: str, question: int) -> _Pieces:
        depth = 0
        for at in _outermost(source, "?", ":"):
            depth += 1 if source[at] == "?" else -1
            if depth == 0:
                test = Condition(self._prefix + source[:question])
                then, otherwise = self._split(source[question + 1 : at]), self._split(source[at + 1 :])
                return lambda names: then(names) if test.holds(names) else otherwise(names)
        return self._whole(source)

    def _interpolated(
        self, text: str, slot: str, quoted: Callable[[str], str], filled: Callable[[str], str] = str
    ) -> _Pieces:
        parts = re.split(slot, text)
        return _joined(
            [self._split(filled(part)) if at % 2 else self._whole(quoted(part)) for at, part in enumerate(parts)]
        )

    def _whole(self, source: str, *, is_encoded: bool = False) -> _Pieces:
        expression = compile_value(self._prefix + source)
        is_text = re.fullmatch(rf"{_STRING}|`[^`$]*`", source, re.DOTALL)
        is_data = not is_text and not (expression.reads and all(path[0] == "bindings" for path in expression.reads))
        is_opaque = is_data and not isinstance(expression.tree, Path) and not re.search(_ENCODERS, source)

        def pieces(names: Names) -> list[_Piece]:
            text = to_text(expression.evaluate(names))
            as_base = partial(self._rebuilt, expression, names, text) if is_opaque else None
            return [_Piece(text, is_data, is_encoded, as_base)]

        return pieces

    def _rebuilt(self, expression: Expression, names: Names, text: str) -> str:
        """An address put together in some other way, such as by join(), is built again from encoded values."""
        data = {name: value for name, value in names.items() if name != "bindings"}
        if _holds(data, text) or _holds(dict(names["bindings"]), text):
            return text
        first = _FIRST_SOURCE.search(expression.text)
        base = compile_value(f"={first[1]}").evaluate(names) if first and first[1] else None
        kept = base if isinstance(base, str) and _ADDRESS.match(base) else None
        rebuilt = to_text(expression.evaluate({**names, **_encoded(data, kept)}))
        if _ADDRESS.match(text) and not _ADDRESS.match(rebuilt):
            raise self._refusal("does not show which part is the address and which is data. Join the parts with +.")
        return rebuilt


def _fixed(text: str) -> _Pieces:
    return lambda names: [_Piece(text)]


def _joined(parts: list[_Pieces]) -> _Pieces:
    return lambda names: [piece for part in parts for piece in part(names)]


def _outermost(source: str, *wanted: str) -> Iterator[int]:
    """Where these operators stand outside every string and bracket."""
    depth = 0
    for token in _TOKEN.finditer(source):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0 and token[0] in wanted:
            yield token.start()


def _separated(source: str, separator: str) -> list[str]:
    cuts = [-1, *_outermost(source, separator), len(source)]
    return [source[start + 1 : end] for start, end in pairwise(cuts)]


def _holds(value: Any, text: str) -> bool:
    if isinstance(value, (dict, list)):
        return any(_holds(each, text) for each in (value.values() if isinstance(value, dict) else value))
    return bool(value == text)


def _encoded(value: Any, kept: str | None) -> Any:
    if isinstance(value, dict):
        return {key: _encoded(each, kept) for key, each in value.items()}
    if isinstance(value, list):
        return [_encoded(each, kept) for each in value]
    return quote(value, safe="", errors="replace") if isinstance(value, str) and value != kept else value
