"""What JavaScript reads and compares. Paths that are computed, or reached through another name, cannot be seen."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeAlias

from maestro_queues.expressions.lexer import Lexeme, lexemes
from maestro_queues.expressions.tree import Parts, Path
from maestro_queues.expressions.usage import COMPARING_METHODS, Comparison, Usage

_ROOTS = frozenset({"vars", "bindings", "metadata", "iterator", "result"})
_EQUALITY = frozenset({"==", "===", "!=", "!=="})
_START = Lexeme("mark", ";", 0)
_DOTS = (".", "?.")
_WRITES = frozenset({"=", "+=", "-=", "*=", "/=", "%=", "??=", "||=", "&&=", "++", "--"})


@dataclass(slots=True)
class _Operand:
    """A value with the members and calls after it, such as `(vars.a ?? "").trim()`."""

    path: Parts | None = None
    """The one whose value it stands for."""
    words: list[str] = field(default_factory=list)
    """The string that it is, or those that it lists."""
    in_capitals: bool = False
    name: str = ""
    """The name that it ends in."""


_Term: TypeAlias = Lexeme | Path


@dataclass(slots=True)
class _Bracket:
    """What has been read since a bracket opened."""

    opener: str = ""
    operands: list[_Operand] = field(default_factory=list)
    left: _Operand | None = None
    """What the last operand is being compared with."""
    switched: _Operand | None = None
    in_operand: bool = False


def script_usage(source: str) -> Usage:
    terms = list(_terms(list(lexemes(source))))
    reads = frozenset(term.parts for term in terms if isinstance(term, Path))
    names = {
        term.text
        for before, term in pairwise([_START, *terms])
        if isinstance(term, Lexeme) and term.kind == "name" and _text(before) not in _DOTS
    }
    names |= {str(path[0]) for path in reads}
    return Usage(reads=reads, names=frozenset(names), compares=frozenset(_comparisons(terms)))


def script_classes(source: str) -> frozenset[str]:
    """The names that are used as classes, as in `new Error(...)`."""
    words = [lexeme.text for lexeme in lexemes(source)]
    return frozenset(
        name
        for before, name, after in zip(words, words[1:], [*words[2:], ""], strict=False)
        if before in ("new", "instanceof", "extends") or (before, name, after) == ("throw", "Error", "(")
    )


def assigns_a_variable(source: str) -> bool:
    terms = list(_terms(list(lexemes(source))))
    return any(
        isinstance(term, Path) and term.parts[0] == "vars" and len(term.parts) > 1 and _text(after) in _WRITES
        for term, after in pairwise(terms)
    )


def _text(term: _Term) -> str:
    return term.text if isinstance(term, Lexeme) else ""


def _word(lexeme: Lexeme) -> str | None:
    is_text = lexeme.kind == "string" or (lexeme.kind == "template" and not (lexeme.opens or lexeme.closes))
    return lexeme.text[1:-1] if is_text and "\\" not in lexeme.text else None


def _terms(found: list[Lexeme]) -> Iterator[_Term]:
    """The lexemes, with each fixed path as one."""
    at = 0
    while at < len(found):
        lexeme = found[at]
        is_root = lexeme.text in _ROOTS and not (at and found[at - 1].text in _DOTS)
        at += 1
        if not is_root:
            yield lexeme
            continue
        parts: list[str | int] = [lexeme.text]
        while step := _step(found[at : at + 4]):
            parts.append(step[0])
            at += step[1]
        yield Path(tuple(parts))


def _step(ahead: list[Lexeme]) -> tuple[str | int, int] | None:
    """The next key of a path, and how many lexemes it takes. A method's name is no key."""
    match [lexeme.text for lexeme in ahead]:
        case ["." | "?.", name, *rest] if ahead[1].kind == "name":
            return None if rest[:1] == ["("] else (name, 2)
        case ["[", _, "]", *_] | ["?.", "[", _, "]"]:
            length = 3 if ahead[0].text == "[" else 4
            key = ahead[length - 2]
            if key.text.isdecimal() and len(key.text) < 10:
                return int(key.text), length
            return None if (word := _word(key)) is None else (word, length)
    return None


def _comparisons(terms: list[_Term]) -> Iterator[Comparison]:
    """Those made by `===` and its kin, by a method such as `includes`, and by the cases of a `switch`."""
    brackets = [_Bracket()]
    for before, term in pairwise([_START, *terms]):
        inner = brackets[-1]
        if isinstance(term, Path):
            yield from _end(inner)
            _begin(inner, _Operand(path=None if _text(before) == "typeof" else term.parts))
        elif term.opens or term.closes:
            if term.closes and len(brackets) > 1:
                yield from _end(inner)
                yield from _close(brackets.pop(), brackets[-1])
            if term.opens:
                last = brackets[-1].operands[-1:]
                brackets.append(_Bracket(term.text, switched=last[0] if last and last[0].name == "switch" else None))
        elif _text(before) in _DOTS and inner.in_operand:
            inner.operands[-1].name = term.text
            inner.operands[-1].in_capitals |= "upper" in term.text.lower()
        elif term.text not in _DOTS:
            yield from _end(inner)
            if term.text == "case":
                inner.left = inner.switched
            elif term.kind != "mark" and term.ends_a_value:
                word = _word(term)
                _begin(inner, _Operand(words=[] if word is None else [word], name=term.text))
            elif term.text in _EQUALITY and inner.operands:
                inner.left = inner.operands[-1]
    yield from _end(brackets[-1])


def _begin(bracket: _Bracket, operand: _Operand) -> None:
    bracket.operands.append(operand)
    bracket.in_operand = True


def _end(bracket: _Bracket) -> Iterator[Comparison]:
    if bracket.in_operand and bracket.left is not None:
        yield from _between(bracket.left, bracket.operands[-1])
        bracket.left = None
    bracket.in_operand = False


def _close(inner: _Bracket, outer: _Bracket) -> Iterator[Comparison]:
    first = inner.operands[0] if inner.operands else _Operand()
    if inner.opener not in ("(", "["):
        yield from _end(outer)
    elif not outer.in_operand:
        listed = _Operand(words=[word for each in inner.operands for word in each.words])
        _begin(outer, listed if inner.opener == "[" else _Operand(first.path, in_capitals=first.in_capitals))
    elif inner.opener == "[":
        outer.operands[-1] = _Operand()
    elif (called := outer.operands[-1]).name.lower() in COMPARING_METHODS:
        yield from _between(called, first)
        outer.operands[-1] = _Operand()
    elif called.name in ("String", "switch"):
        called.path, called.in_capitals = first.path, first.in_capitals


def _between(left: _Operand, right: _Operand) -> Iterator[Comparison]:
    for subject, other in ((left, right), (right, left)):
        if subject.path is not None:
            yield from (Comparison(subject.path, word.lower() if subject.in_capitals else word) for word in other.words)
