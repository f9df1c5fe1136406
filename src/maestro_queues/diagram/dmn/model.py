"""A DMN file's decisions as typed records, with their FEEL parsed."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from maestro_queues.expressions.feel.parser import Feel

SINGLE_HIT = ("UNIQUE", "FIRST", "PRIORITY", "ANY")
MULTIPLE_HIT = ("COLLECT", "RULE ORDER", "OUTPUT ORDER")
AGGREGATIONS = ("SUM", "MIN", "MAX", "COUNT")


@dataclass(frozen=True, kw_only=True, slots=True)
class DataType:
    """What a `typeRef` says of a value. The default says nothing."""

    kind: type | None = None
    is_whole: bool = False
    is_list: bool = False
    fields: "dict[str, DataType]" = field(default_factory=dict)
    allowed: Feel | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class InputColumn:
    label: str
    expression: Feel
    type: DataType


@dataclass(frozen=True, kw_only=True, slots=True)
class OutputColumn:
    name: str
    type: DataType
    """Its allowed values are in order of priority."""
    default: Feel | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Rule:
    number: int
    """Counted from 1, as modelers show it."""
    tests: tuple[Feel, ...]
    outputs: tuple[Feel, ...]
    description: str
    line: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Table:
    hit_policy: str
    aggregation: str | None
    inputs: tuple[InputColumn, ...]
    outputs: tuple[OutputColumn, ...]
    rules: tuple[Rule, ...]
    line: int

    @property
    def gives_list(self) -> bool:
        return self.hit_policy in MULTIPLE_HIT and self.aggregation is None


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Decision:
    id: str
    name: str
    logic: Table | Feel
    type: DataType
    inputs: dict[str, DataType]
    """What it reads from outside, by name."""
    requires: "dict[str, tuple[Decision, str | None]]"
    """Each name by which it reads another decision: all of it, or one output column."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.logic.outputs if each.name) if isinstance(self.logic, Table) else ()

    def column(self, name: str | None, value: Any) -> Any:
        """One output column's part of this decision's value."""
        if name is None or value is None or not isinstance(self.logic, Table) or len(self.logic.outputs) == 1:
            return value
        return [each[name] for each in value] if isinstance(value, list) else value[name]


class Fired(NamedTuple):
    """The rules that gave a table its value, each with its description."""

    decision: str
    rules: tuple[tuple[int, str], ...]
    by_default: bool = False

    def __str__(self) -> str:
        if not self.rules:
            return "no rule fired" + ", so the default applies" * self.by_default
        listed = ", ".join(f"{number} ({text})" if text else str(number) for number, text in self.rules)
        return f"{'rules' if len(self.rules) > 1 else 'rule'} {listed} fired"
