"""The syntax tree of a plain expression. The validator reasons about it, and the compiler turns it into closures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

Parts: TypeAlias = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Constant:
    """A string, a number (with its sign), a boolean or null."""

    value: Any


@dataclass(frozen=True, slots=True)
class Path:
    """A name and the fixed steps after it: `vars.rows[0]["due date"]` is `("vars", "rows", 0, "due date")`."""

    parts: Parts


@dataclass(frozen=True, slots=True)
class Index:
    """A step that is no part of a `Path`, because its target or its key is computed."""

    target: "Tree"
    key: "Tree"


@dataclass(frozen=True, slots=True)
class Method:
    target: "Tree"
    name: str
    arguments: tuple["Tree", ...]
    optional: bool = False
    """Written with `?.`: a null target gives null."""


@dataclass(frozen=True, slots=True)
class Function:
    """A call such as `Math.Round(...)`, named with its class."""

    name: str
    arguments: tuple["Tree", ...]


@dataclass(frozen=True, slots=True)
class Unary:
    operator: str
    """`!` or `-`."""
    operand: "Tree"


@dataclass(frozen=True, slots=True)
class Binary:
    operator: str
    """One of `== != < <= > >= && || ?? + - * / %`. `===` and `!==` appear as `==` and `!=`."""
    left: "Tree"
    right: "Tree"


@dataclass(frozen=True, slots=True)
class Conditional:
    test: "Tree"
    then: "Tree"
    otherwise: "Tree"


@dataclass(frozen=True, slots=True)
class ListOf:
    elements: tuple["Tree", ...]


@dataclass(frozen=True, slots=True)
class ObjectOf:
    keys: tuple[str, ...]
    values: tuple["Tree", ...]


Tree: TypeAlias = Constant | Path | Index | Method | Function | Unary | Binary | Conditional | ListOf | ObjectOf


def children(tree: Tree) -> tuple[Tree, ...]:
    match tree:
        case Index(first, second) | Binary(_, first, second):
            return (first, second)
        case Method(target, _, arguments):
            return (target, *arguments)
        case Function(_, operands) | ListOf(operands) | ObjectOf(_, operands):
            return operands
        case Unary(_, operand):
            return (operand,)
        case Conditional(test, then, otherwise):
            return (test, then, otherwise)
    return ()


def levels(tree: Tree) -> Iterator[list[Tree]]:
    """The nodes at each depth, from the root down."""
    level = [tree]
    while level:
        yield level
        level = [child for node in level for child in children(node)]


def walk(tree: Tree) -> Iterator[Tree]:
    for level in levels(tree):
        yield from level


def with_paths(tree: Tree, rename: Callable[[Parts], Parts]) -> Tree:
    """The same expression, reading other paths."""

    def rebuilt(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(rebuilt, part))
        return with_paths(part, rename) if isinstance(part, Tree) else part

    if isinstance(tree, Path):
        return Path(rename(tree.parts))
    return replace(tree, **{field.name: rebuilt(getattr(tree, field.name)) for field in fields(tree)})
