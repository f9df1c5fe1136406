"""OData's $filter, in the forms that real clients send, as a SQL condition. Any other form is refused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache
from typing import Any, Literal

from lark import Lark, Token, UnexpectedInput
from sqlalchemy import ColumnElement, and_, case, false, func, or_

from maestro_queues.api.orchestrator.bodies import GREATEST_DATE, LEAST_DATE
from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.jsondata import checked_text
from maestro_queues.times import parse_instant

Condition = ColumnElement[bool]

_GRAMMAR = r"""
?either: both ("or"i both)*
?both: test ("and"i test)*
?test: "(" either ")"
     | _NOT test -> negated
     | subject OPERATOR _value -> compare
     | subject "in"i "(" _value ("," _value)* ")" -> among
     | NAME "(" subject "," TEXT ")" (OPERATOR WORD)? -> search
subject: NAME | NAME "(" NAME ")"
_value: _TYPE? TEXT | WORD
_NOT.2: /not\b/i
_TYPE.2: /[A-Za-z][\w.]*(?=')/
OPERATOR: /(eq|ne|gt|ge|lt|le)\b/i
NAME: /[A-Za-z]+(\/[A-Za-z]+)?/
TEXT: /'[^']*(''[^']*)*'/
WORD: /[\w:.+-]+/
%ignore /\s+/
"""
_ORDERED = {"gt": "__gt__", "ge": "__ge__", "lt": "__lt__", "le": "__le__"}
_SEARCHES = {"contains": str.__contains__, "startswith": str.startswith, "endswith": str.endswith}
_EXTREMES = {LEAST_DATE: datetime(1, 1, 2, tzinfo=UTC), GREATEST_DATE: datetime(9999, 12, 30, tzinfo=UTC)}
_MOST_LETTERS = 25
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
    kind: Literal["integer", "text", "guid", "time", "choice", "name", "id", "content"]
    """A `choice` must be one of `values`. A `name` or an `id` that is not among them matches nothing."""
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
                    "and, or, not, parentheses, contains(), startswith(), endswith(), tolower() and date()."
                ) from error
            self._tree = _parser().parse("QueueDefinitionName eq '{}'".format(name[1].replace("'", "''")))
        if sum(each.data != "subject" for each in self._tree.iter_subtrees()) > _MOST_TESTS:
            raise BadQuery(f"$filter has more than {_MOST_TESTS} parts. For a list of values, use: Id in (1,2,3)")

    def condition(self, searches_give: Condition | None = None) -> Condition:
        """`searches_give` takes the place of each search through stored text, and its opposite does under a `not`.

        So true gives every row that could match, and false only those that match whatever their text.
        """
        return self._build(self._tree, searches_give, 0)

    def searches_text(self) -> bool:
        return any(find_property(self._properties, name, "$filter").kind != "name" for name in self._searched())

    def searches(self, name: str) -> bool:
        return any(each.lower() == name.lower() for each in self._searched())

    def _searched(self) -> list[str]:
        """A comparison through tolower() is a search too, since it finds text that it does not quote."""
        subjects = [_subject(each) for each in self._tree.find_data("subject")]
        lowered = [name for function, name in subjects if function == "tolower"]
        return lowered + [_subject(each.children[1])[1] for each in self._tree.find_data("search")]

    def texts(self) -> list[str]:
        """Everything that it quotes."""
        quoted = self._tree.scan_values(lambda token: isinstance(token, Token) and token.type == "TEXT")
        return [_unquoted(token) for token in quoted]

    def _build(self, tree: Any, searches_give: Condition | None, depth: int) -> Condition:
        if tree.data == "search":
            return self._search(tree, searches_give)
        if tree.data in ("compare", "among"):
            return self._compare(tree, searches_give)
        if depth == _DEEPEST:
            raise BadQuery(f"$filter is nested more than {_DEEPEST} levels deep.")
        if tree.data == "negated":
            return _not(self._build(tree.children[0], None if searches_give is None else ~searches_give, depth + 1))
        parts = [self._build(child, searches_give, depth + 1) for child in tree.children]
        return (or_ if tree.data == "either" else and_)(*parts)

    def _property(self, subject: Any, values: Sequence[Token]) -> tuple[str | None, str, Property]:
        function, name = _subject(subject)
        found = find_property(self._properties, name, "$filter")
        if function == "tolower" and found.kind in ("text", "content"):
            found = Property(_lowered(found.column, "".join(values)), found.kind)
        elif function is not None and (function, found.kind) not in (("tolower", "name"), ("date", "time")):
            raise BadQuery(f"$filter has no {function:.100}({name}). It has tolower() for text, and date() for times.")
        return function, name, found

    def _search(self, tree: Any, searches_give: Condition | None) -> Condition:
        function, subject, text, *compared = tree.children
        _, name, found = self._property(subject, [text])
        test = _search(function.lower(), name, found, _unquoted(text))
        wanted = " ".join(compared).lower() or "eq true"
        if wanted not in ("eq true", "ne false", "eq false", "ne true"):
            raise BadQuery(f"$filter: {function}() is either true or false.")
        if searches_give is not None and found.kind != "name":
            return searches_give
        return test if wanted in ("eq true", "ne false") else _not(test)

    def _compare(self, tree: Any, searches_give: Condition | None) -> Condition:
        subject, *values = tree.children
        operator = "eq" if tree.data == "among" else values.pop(0).lower()
        function, name, found = self._property(subject, values)
        if function == "date":
            if len(values) > 1:
                raise BadQuery("$filter: date() is compared with one date at a time.")
            return _on_day(found.column, operator, _unquoted(values[0]))
        stored = [each for token in values for each in self._stored(name, found, token)]
        if operator in ("eq", "ne"):
            if function == "tolower" and found.kind != "name" and searches_give is not None:
                return searches_give
            return _one_of(found.column, stored) if operator == "eq" else _not(_one_of(found.column, stored))
        if found.kind not in ("integer", "time") or stored == [None]:
            raise BadQuery(f"$filter: '{operator}' compares numbers and times, not {name} with {values[0]:.100}.")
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
            return [_instant(text, self._zone)]
        if found.kind == "guid":
            return [text.lower()]
        if found.kind == "text" and quoted:
            return [text]
        if found.kind == "id" and text.isdecimal():
            return (found.values or {}).get(text, [])
        if found.values is not None and (text.casefold() in found.values or (found.kind == "name" and quoted)):
            return found.values.get(text.casefold(), [])
        if found.kind == "choice":
            wanted = "one of " + ", ".join(each for each in found.values or () if not each.isdigit())
        else:
            wanted = "a whole number" if found.kind in ("integer", "id") else "text in single quotes"
        raise BadQuery(f"$filter: {name} takes {wanted}, not {token:.100}.")


def _search(function: str, name: str, found: Property, text: str) -> Condition:
    if function not in _SEARCHES:
        raise BadQuery(f"$filter has no function {function:.100}(). It has contains(), startswith() and endswith().")
    if found.kind == "name":
        has = _SEARCHES[function]
        named = (found.values or {}).items()
        return _one_of(found.column, [each for known, ids in named if has(known, text.casefold()) for each in ids])
    if found.kind not in ("text", "content"):
        raise BadQuery(f"$filter: {function}() searches text, which {name} is not.")
    # Not LIKE, which ignores letter case on one database and not on the other.
    if function == "startswith":
        return func.substr(found.column, 1, len(text)) == text
    if function == "endswith":
        return func.substr(found.column, func.length(found.column) - len(text) + 1) == text
    return func.replace(found.column, text, "") != found.column if text else found.column.is_not(None)


def _subject(tree: Any) -> tuple[str | None, str]:
    """The function around a property, if any, and the property's name."""
    *function, name = tree.children
    return function[0].lower() if function else None, str(name)


def _lowered(column: ColumnElement[Any], sought: str) -> ColumnElement[Any]:
    # SQLite lowers only ASCII, so the other letters that matter are replaced one by one.
    capitals = {each.upper() for each in sought if not each.isascii() and each.upper() != each.lower()}
    if len(capitals) > _MOST_LETTERS:
        raise BadQuery(f"$filter: tolower() takes text with at most {_MOST_LETTERS} different letters beyond ASCII.")
    for capital in sorted(each for each in capitals if len(each) == 1):
        column = func.replace(column, capital, capital.lower())
    return func.lower(column)


def _instant(text: str, zone: tzinfo) -> datetime:
    return _EXTREMES.get(text[: len(LEAST_DATE)]) or parse_instant(text, zone)


def _on_day(column: ColumnElement[Any], operator: str, text: str) -> Condition:
    """The day is UTC's, as in the times that the records show."""
    try:
        start = _instant(date.fromisoformat(text).isoformat(), UTC)
    except ValueError as error:
        raise BadQuery(f"$filter: date() is compared with a date such as 2026-07-10, not {text:.100}.") from error
    end = start + timedelta(days=1)
    within = and_(column >= start, column < end)
    ordered = {"gt": column >= end, "ge": column >= start, "lt": column < start, "le": column < end}
    return {"eq": within, "ne": _not(within), **ordered}[operator]


def _not(condition: Condition) -> Condition:
    """True also where a null leaves the condition unknown."""
    return ~func.coalesce(condition, false())


def _one_of(column: ColumnElement[Any], stored: Sequence[Any]) -> Condition:
    listed = column.in_([each for each in stored if each is not None])
    return or_(listed, column.is_(None)) if None in stored else listed


def _unquoted(token: Token) -> str:
    return token[1:-1].replace("''", "'") if token.type == "TEXT" else str(token)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="either", parser="lalr")
