"""URLs built from expressions, in which data stays data.

The diagram's own text and its bindings give a URL its shape. Any other value spliced in is percent-encoded, so it can
add no path segment, parameter or host. Only a value that begins the URL is taken as it is, being the base address.
The expression's text is split here, not its tree, so that one rule covers plain expressions and JavaScript.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from maestro_queues.engine.evaluation import Condition, Names
from maestro_queues.expressions import EvaluationError, ExpressionSyntaxError, compile_value, to_text


class _Piece(NamedTuple):
    text: str
    is_data: bool = False
    is_encoded: bool = False


_Pieces = Callable[[Names], list[_Piece]]

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(rf"{_STRING}|`(?:[^`\\]|\\.)*`|\?\?|\?\.|\|\||.", re.DOTALL)
_CALL = re.compile(
    r"(encodeURIComponent|Uri\.EscapeDataString|[sS]tring\.Format|[sS]tring\.Concat|)\s*(\(.*\))", re.DOTALL
)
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
        for text, is_data, is_encoded in self._pieces(names):
            if is_data and url:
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
        if not re.search("[\"'`]|bindings", source):
            return self._whole(source)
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
        if call[1].endswith(("Component", "DataString")):
            return self._whole(source, is_encoded=True)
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
        # A whole address put together in some other way, by join() or replace(), is given values already encoded.
        has_shape = is_data and not is_encoded and re.search(r"""https?://[^"'`]|["'`][/?&]|["'`]\{|bindings""", source)

        def pieces(names: Names) -> list[_Piece]:
            text = to_text(expression.evaluate(names))
            if has_shape and _ADDRESS.match(text):
                safe = {name: value if name == "bindings" else _encoded(value) for name, value in names.items()}
                if _ADDRESS.match(rebuilt := to_text(expression.evaluate(safe))):
                    return [_Piece(rebuilt, is_data=True)]
            return [_Piece(text, is_data, is_encoded)]

        return pieces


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
    return [source[start + 1 : end] for start, end in zip(cuts, cuts[1:], strict=False)]


def _encoded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _encoded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_encoded(each) for each in value]
    return quote(value, safe="", errors="replace") if isinstance(value, str) else value
