"""JSON Schema's regular expressions, which are JavaScript's, for the two engines that run them here."""

import re
import sys
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import groupby

_PART = re.compile(r"\\[pP]\{[^}]*\}|\\k<\w+>|\\.|\(\?<(?![=!])|.", re.DOTALL)
_ASCII = {
    r"\d": "0-9",
    r"\w": "0-9A-Za-z_",
    r"\D": "\\x00-/:-\U0010ffff",
    r"\W": "\\x00-/:-@\\[-\\^`{-\U0010ffff",
}
_CATEGORIES = {"Letter": "L", "Number": "N", "Mark": "M", "Punctuation": "P", "Symbol": "S", "digit": "Nd"}


@lru_cache(maxsize=1024)
def linear_matcher(pattern: str) -> Callable[[str], bool] | None:
    """A search that cannot backtrack, so no value can hang it. None if the pattern needs look-arounds or the like."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        schema = core_schema.str_schema(pattern=_translated(pattern, for_python=False), regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except SchemaError:
        return None


def matcher(pattern: str) -> Callable[[str], object]:
    """Raises re.error."""
    return linear_matcher(pattern) or re.compile(in_python(pattern)).search


@lru_cache(maxsize=1024)
def in_python(pattern: str) -> str:
    """As the `re` module must be given it. Raises re.error."""
    return _translated(pattern, for_python=True)


def _translated(pattern: str, *, for_python: bool) -> str:
    parts, in_class = [], False
    for part in _PART.findall(pattern):
        members = _ASCII.get(part)
        if for_python and part[:3] in (r"\p{", r"\P{"):
            members = _category(part[3:-1], part[1] == "p")
        if members is not None:
            parts.append(members if in_class else f"[{members}]")
        elif in_class:
            parts.append(r"\[" if part == "[" else part)
        elif part in (r"\b", r"\B"):
            parts.append(f"(?a:{part})" if for_python else f"(?-u:{part})")
        elif for_python and part.startswith(r"\k<"):
            parts.append(f"(?P={part[3:-1]})")
        else:
            # Python's $ also matches before a last line break.
            parts.append({"(?<": "(?P<", "$": r"\Z" if for_python else "$"}.get(part, part))
        in_class = part != "]" if in_class else part == "["
    return "".join(parts)


@cache
def _category(name: str, wanted: bool) -> str:
    """The members of a Unicode category, or all the rest, as the inside of a class."""
    prefix = _CATEGORIES.get(name, name)
    if not re.fullmatch("[LMNPSZC][a-z]?", prefix):
        raise re.error(rf"\p{{{name}}} is not supported here")
    runs = groupby(range(sys.maxunicode + 1), lambda code: unicodedata.category(chr(code)).startswith(prefix))
    spans = (list(codes) for is_member, codes in runs if is_member == wanted)
    return "".join(f"\\U{span[0]:08x}-\\U{span[-1]:08x}" for span in spans)
