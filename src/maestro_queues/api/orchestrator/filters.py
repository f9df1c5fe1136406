"""OData's $filter, in the forms that real clients send, as a SQL condition. Any other form is refused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cache
from typing import Any, Literal

from lark import Lark, Token, UnexpectedInput
from sqlalchemy import ColumnElement, and_, case, false, func, or_

from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.jsondata import checked_text
from maestro_queues.times import parse_instant

Condition = ColumnElement[bool]

_GRAMMAR = r"""
?either: both ("or"i both)*
?both: test ("and"i test)*
?test: "(" either ")"
     | NAME OPERATOR _value -> compare
     | NAME "in"i "(" _value ("," _value)* ")" -> among
     | NAME "(" NAME "," TEXT ")" ("eq"i "true"i)? -> search
_value: TEXT | WORD
OPERATOR: /(eq|ne|gt|ge|lt|le)\b/i
NAME: /[A-Za-z]+(\/[A-Za-z]+)?/
TEXT: /'[^']*(''[^']*)*'/
WORD: /[\w:.+-]+/
%ignore /\s+/
"""
_ORDERED = {"gt": "__gt__", "ge": "__ge__", "lt": "__lt__", "le": "__le__"}
_DEEPEST = 16
_LONGEST = 8000
_MOST_TESTS = 200
# The Python SDK puts a queue's name between quotes as it is, apostrophes and all.
_FROM_THE_SDK = re.compile(r"QueueDefinitionName eq '(.*)'", re.DOTALL)


class BadQuery(Invalid):
    pass


@dataclass(frozen=True, slots=True)
class Property:
    column: ColumnElement[Any]
    kind: Literal["integer", "text", "guid", "time", "choice", "name", "content"]
    """A `choice` must be one of `values`. A `name` is looked up there, and an unknown one matches nothing."""
    values: Mapping[str, Sequence[Any]] | None = None
    """By lower-case spelling: the stored values that it stands for."""
    order: ColumnElement[Any] | None = None


def choices(column: ColumnElement[Any], names: Mapping[str, Sequence[Any]]) -> Property:
    """An enumeration, in the order of its numbers, which clients send in place of the names."""
    numbered = {str(number): stored for number, stored in enumerate(names.values())}
    ranks = case(*((_one_of(column, stored), int(number)) for number, stored in numbered.items()))
    return Property(column, "choice", numbered | {name.lower(): stored for name, stored in names.items()}, ranks)


def find_property(properties: Mapping[str, Property], name: str, use: str) -> Property:
    for known, found in properties.items():
        if known.lower() == name.lower():
            return found
    cure = did_you_mean(name[:100], properties) or f" These can: {', '.join(properties)}."
    raise BadQuery(f"'{name:.100}' cannot be used in {use}.{cure}")


class Filter:
    def __init__(self, text: str, properties: Mapping[str, Property], zone: tzinfo) -> None:
        if len(checked_text(text, "$filter")) > _LONGEST:
            raise BadQuery(f"$filter is longer than {_LONGEST:,} characters.")
        self._properties, self._zone = properties, zone
        try:
            self._tree = _parser().parse(text)
        except UnexpectedInput as error:
            name = _FROM_THE_SDK.fullmatch(text)
            if name is None or "' and " in text or "' or " in text:
                raise BadQuery(
                    f"$filter is not understood at character {error.column}. It takes eq, ne, gt, ge, lt, le, in, "
                    "and, or, parentheses, contains() and startswith()."
                ) from error
            self._tree = _parser().parse("QueueDefinitionName eq '{}'".format(name[1].replace("'", "''")))
        if sum(1 for _ in self._tree.iter_subtrees()) > _MOST_TESTS:
            raise BadQuery(f"$filter has more than {_MOST_TESTS} parts. For a list of values, use: Id in (1,2,3)")

    def condition(self, searches_give: Condition | None = None) -> Condition:
        """`searches_give` takes the place of each search through stored text."""
        return self._build(self._tree, searches_give, 0)

    def searches_text(self) -> bool:
        searched = (each.children[1] for each in self._tree.find_data("search"))
        return any(find_property(self._properties, str(name), "$filter").kind != "name" for name in searched)

    def searches(self, name: str) -> bool:
        return any(str(each.children[1]).lower() == name.lower() for each in self._tree.find_data("search"))

    def texts(self) -> list[str]:
        """Everything that it quotes."""
        quoted = self._tree.scan_values(lambda token: isinstance(token, Token) and token.type == "TEXT")
        return [_unquoted(token) for token in quoted]

    def _build(self, tree: Any, searches_give: Condition | None, depth: int) -> Condition:
        if tree.data in ("either", "both"):
            if depth == _DEEPEST:
                raise BadQuery(f"$filter is nested more than {_DEEPEST} levels deep.")
            parts = [self._build(child, searches_give, depth + 1) for child in tree.children]
            return (or_ if tree.data == "either" else and_)(*parts)
        name, *rest = tree.children
        if tree.data == "search":
            found = find_property(self._properties, rest[0], "$filter")
            test = _search(name.lower(), rest[0], found, _unquoted(rest[1]))
            return test if searches_give is None or found.kind == "name" else searches_give
        found = find_property(self._properties, name, "$filter")
        operator = "eq" if tree.data == "among" else rest.pop(0).lower()
        stored = [each for token in rest for each in self._stored(name, found, token)]
        if operator == "eq":
            return _one_of(found.column, stored)
        if operator == "ne":
            return ~func.coalesce(_one_of(found.column, stored), false())
        if found.kind not in ("integer", "time") or stored == [None]:
            raise BadQuery(f"$filter: '{operator}' compares numbers and times, not {name} with {rest[0]:.100}.")
        compared: Condition = getattr(found.column, _ORDERED[operator])(stored[0])
        return compared

    def _stored(self, name: str, found: Property, token: Token) -> Sequence[Any]:
        quoted, text = token.type == "TEXT", _unquoted(token)
        if found.kind == "content":
            raise BadQuery(f"$filter: {name} can only be searched, as in contains({name},'text').")
        if text == "null" and not quoted:
            return [None]
        if found.kind == "integer" and not quoted and re.fullmatch(r"-?[0-9]{1,18}", text):
            return [int(text)]
        if found.kind == "time":
            return [parse_instant(text, self._zone)]
        if found.kind == "guid":
            return [text.lower()]
        if found.kind == "text" and quoted:
            return [text]
        if found.values is not None and (text.casefold() in found.values or (found.kind == "name" and quoted)):
            return found.values.get(text.casefold(), [])
        if found.kind == "choice":
            wanted = "one of " + ", ".join(each for each in found.values or () if not each.isdigit())
        else:
            wanted = "a whole number" if found.kind == "integer" else "text in single quotes"
        raise BadQuery(f"$filter: {name} takes {wanted}, not {token:.100}.")


def _search(function: str, name: str, found: Property, text: str) -> Condition:
    if function not in ("contains", "startswith"):
        raise BadQuery(f"$filter has no function {function:.100}(). It has contains() and startswith().")
    if found.kind == "name":
        has = str.__contains__ if function == "contains" else str.startswith
        named = (found.values or {}).items()
        return _one_of(found.column, [each for known, ids in named if has(known, text.casefold()) for each in ids])
    if found.kind not in ("text", "content"):
        raise BadQuery(f"$filter: {function}() searches text, which {name} is not.")
    # Not LIKE, which ignores letter case on one database and not on the other.
    if function == "startswith":
        return func.substr(found.column, 1, len(text)) == text
    return func.replace(found.column, text, "") != found.column if text else found.column.is_not(None)


def _one_of(column: ColumnElement[Any], stored: Sequence[Any]) -> Condition:
    listed = column.in_([each for each in stored if each is not None])
    return or_(listed, column.is_(None)) if None in stored else listed


def _unquoted(token: Token) -> str:
    return token[1:-1].replace("''", "'") if token.type == "TEXT" else str(token)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="either", parser="lalr")
