"""A condition as tests joined by logic, and the ways it can come out. `conditions` says what the bits mean."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from maestro_queues.expressions.tree import Parts, Path, Tree
from maestro_queues.expressions.values import is_number, same

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(eq=False)
class Subject:
    """A path that conditions compare with literals, or a computed value, whose range is not known."""

    tree: Tree
    variables: frozenset[str]
    """The variables that it depends on, in folded case."""
    operands: tuple[Parts, ...]
    """The paths that leave it with no value when one of them has none."""
    tests: list["Test"] = field(default_factory=list)
    assigned: list[Any] = field(default_factory=list)
    samples: dict[int, Any] = field(default_factory=dict)
    bits: int = 0

    @property
    def path(self) -> Parts | None:
        return self.tree.parts if isinstance(self.tree, Path) else None


@dataclass(eq=False)
class Test:
    subject: Subject
    operator: str
    """`==`, an ordering, or `truthy`."""
    literal: Any = None
    javascript: bool = False
    true_bits: int = 0

    def holds(self, value: Any) -> bool:
        if self.operator == "truthy":
            return bool(value)
        if self.operator == "==":
            return same(value, self.literal)
        value = 0 if value is None and self.javascript else value
        return is_number(value) and bool(ORDERINGS[self.operator](value, self.literal))


@dataclass(frozen=True)
class Logic:
    operator: str
    operands: tuple["Formula", ...]


Formula = Test | Logic | bool | None
"""None may come out either way, each time it is asked."""


def tests_in(formula: Formula) -> Iterator[Test | None]:
    if isinstance(formula, Logic):
        for operand in formula.operands:
            yield from tests_in(operand)
    elif not isinstance(formula, bool):
        yield formula


def outcomes(formula: Formula, facts: int) -> Iterator[tuple[bool, int]]:
    if formula is None:
        yield from ((True, facts), (False, facts))
    elif isinstance(formula, bool):
        yield formula, facts
    elif isinstance(formula, Test):
        false_bits = formula.subject.bits & ~formula.true_bits
        if formula.true_bits & ~facts:
            yield True, facts | false_bits
        if false_bits & ~facts:
            yield False, facts | formula.true_bits
    else:
        for value, learnt in outcomes(formula.operands[0], facts):
            if formula.operator == "!":
                yield not value, learnt
            elif value == (formula.operator == "||"):
                yield value, learnt
            else:
                yield from outcomes(formula.operands[1], learnt)
