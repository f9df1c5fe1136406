"""URLs built from expressions, in which data stays data.

The diagram's own text and its bindings give a URL its shape. Any other value spliced in is percent-encoded, so it can
add no path segment, parameter or host. Only a value that begins the URL is taken as it is, being the base address.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from maestro_queues.expressions.closures import Names, build
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.expression import Expression, compile_value
from maestro_queues.expressions.lexer import lexemes
from maestro_queues.expressions.outline import Either, Joined, Outline, Whole, outline_of
from maestro_queues.expressions.tree import Path
from maestro_queues.expressions.values import to_text

_ADDRESS = re.compile(r"https?://", re.IGNORECASE)
_INSIDE_HOST = re.compile(r"[^/?#]*//[^/?#]*[^/?#.:-]")
_EMPTY_OR_DOTS = re.compile(r"(?<=/)\.{0,2}(?=/|$)")
_ADDRESSES_TRIED = 20
_ENCODERS = ("encodeURIComponent", "encodeURI")
_ENCODE_ONCE = '(text => {}(text).replace(/%25(?=[0-9A-F][0-9A-F])/gi, "%"))'


class Url:
    def __init__(self, text: str) -> None:
        self.text = text
        self.usage = compile_value(text).usage
        self._outline = outline_of(compile_value(text))

    def evaluate(self, names: Names) -> str:
        url = ""
        spliced: list[int] = []
        for value in _values(self._outline, names):
            text = to_text(value.expression.evaluate(names))
            if not _is_data(value, names):
                url += text
            elif not url:
                url = self._base(value.expression, names, text)
            elif text and _INSIDE_HOST.fullmatch(url):
                raise self._refusal("would let a value change the host's name. Put a / before the value.")
            else:
                spliced.append(len(url))
                url += text if value.is_encoded else quote(text, safe="", errors="replace")
        for segment in _EMPTY_OR_DOTS.finditer(_before_query(url)):
            if any(segment.start() <= at <= segment.end() for at in spliced):
                raise self._refusal("was given an empty value or only dots for a path segment, which is another path.")
        url = url.strip()
        if not _ADDRESS.match(url) or re.search(r"[\x00-\x1f\x7f]", url):
            raise self._refusal("must begin with http:// or https://, and hold no line break.")
        return url

    def _base(self, expression: Expression, names: Names, text: str) -> str:
        """The value that begins the URL. If it was put together, as by join(), it is made again from encoded data."""
        read = {name: names[name] for name in expression.usage.names & names.keys()}
        if not _ADDRESS.match(text) or text in _texts(read):
            return text
        values = (build(Path(path))(names) for path in sorted(expression.reads, key=str))
        addresses = [each for each in _texts(list(values)) if _ADDRESS.match(each)][:_ADDRESSES_TRIED]
        again = _encoding_once(expression)
        # If the address is itself data, it is the one value without which the result is no address.
        for kept in ("", *addresses):
            data = {name: _encoded(value, kept) for name, value in read.items() if name != "bindings"}
            if _ADDRESS.match(rebuilt := to_text(again.evaluate({**names, **data}))):
                break
        # Encoded data can take another way through the expression, and that would be another URL.
        if not _ADDRESS.match(rebuilt) or _decoded(rebuilt) != _decoded(text):
            raise self._refusal("does not show which part is the address and which is data. Join the parts with +.")
        if any(_INSIDE_HOST.fullmatch(each) and re.match(re.escape(each) + "[^/?#:]", rebuilt) for each in addresses):
            raise self._refusal("would let a value change the host's name. Put a / before the value.")
        if {".", ".."} & set(_before_query(rebuilt).split("/")):
            raise self._refusal("was given only dots for a path segment, which is another path.")
        return rebuilt

    def _refusal(self, reason: str) -> EvaluationError:
        return EvaluationError(f"The URL '{self.text:.80}' {reason}", code="InvalidRequest")


def _values(outline: Outline, names: Names) -> Iterator[Whole]:
    match outline:
        case Joined(parts):
            yield from (value for part in parts for value in _values(part, names))
        case Either(test, then, otherwise):
            yield from _values(then if test.evaluate(names) else otherwise, names)
        case Whole():
            yield outline


def _is_data(value: Whole, names: Names) -> bool:
    return not value.is_text and value.expression.usage.names & names.keys() != {"bindings"}


def _before_query(url: str) -> str:
    return re.split(r"[?#]", url)[0]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _encoded(value: Any, kept: str) -> Any:
    if isinstance(value, dict):
        return {key: _encoded(each, kept) for key, each in value.items()}
    if isinstance(value, list):
        return [_encoded(each, kept) for each in value]
    return quote(value, safe="", errors="replace") if isinstance(value, str) and value != kept else value


def _decoded(text: str) -> str:
    """Several times, because data may hold escapes of its own."""
    for _ in range(4):
        text = unquote(text)
    return text


def _encoding_once(expression: Expression) -> Expression:
    """The same expression, for data that is encoded already."""
    if not expression.is_javascript:
        return expression
    text = expression.text
    for lexeme in reversed([each for each in lexemes(text) if each.text in _ENCODERS]):
        text = text[: lexeme.start] + _ENCODE_ONCE.format(lexeme.text) + text[lexeme.end :]
    return compile_value(text)
