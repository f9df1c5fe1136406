"""What an expression or a script does with its data, as far as its text shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from maestro_queues.expressions.tree import (
    Binary,
    Conditional,
    Constant,
    Function,
    ListOf,
    Method,
    Parts,
    Path,
    Tree,
    walk,
)

COMPARING_METHODS = frozenset({"equals", "contains", "includes", "startswith", "endswith", "indexof"})
"""In lower case, so that they cover C#'s names and JavaScript's."""


class Comparison(NamedTuple):
    path: Parts
    word: str
    """Where the value is put in capitals first, the word is given in lower case."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Usage:
    """Words inside other strings and in comments are no part of it."""

    reads: frozenset[Parts] = frozenset()
    """The fixed paths that it reads. One may end in `Count`, `Length` or `length`."""
    names: frozenset[str] = frozenset()
    """The names that paths start from. For JavaScript, these include its own variables and keywords."""
    compares: frozenset[Comparison] = frozenset()
    """Each path that it compares with a word that is written out."""


def usage_of(tree: Tree) -> Usage:
    reads = frozenset(node.parts for node in walk(tree) if isinstance(node, Path))
    compares = frozenset(each for node in walk(tree) for each in _comparisons(node))
    return Usage(reads=reads, names=frozenset(str(path[0]) for path in reads), compares=compares)


def _comparisons(node: Tree) -> Iterator[Comparison]:
    match node:
        case Binary("==" | "!=", left, right):
            sides = [left, right]
        case Method(target, name, arguments) if name.lower() in COMPARING_METHODS:
            sides = [target, *arguments[:1]]
        case Function(name, arguments) if name.endswith(".Equals"):
            sides = list(arguments[:2])
        case _:
            return
    for side in sides:
        for literal in side.elements if isinstance(side, ListOf) else (side,):
            if isinstance(literal, Constant) and isinstance(literal.value, str):
                yield from (each for other in sides for each in _compared(other, literal.value))


def _compared(side: Tree, word: str) -> Iterator[Comparison]:
    """The paths whose value one side of a comparison stands for, trimmed, converted or given a default."""
    match side:
        case Path(parts):
            yield Comparison(parts, word)
        case Method(target, name):
            yield from _compared(target, word.lower() if "upper" in name.lower() else word)
        case Function(_, (argument,)):
            yield from _compared(argument, word)
        case Binary("??" | "||", first, second) | Conditional(_, first, second):
            yield from (*_compared(first, word), *_compared(second, word))
