"""pattern.toml as records."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from maestro_queues.bundled import bundled


@dataclass(frozen=True, kw_only=True)
class PatternNode:
    id: str
    element: str
    part: Literal["entry", "mechanism", "placeholder"]
    type: str | None = None
    """The registry type that it carries. None means that it is bare."""
    mark: Literal["successful", "failed", "postponed"] | None = None
    required: bool = True


@dataclass(frozen=True, kw_only=True)
class PatternFlow:
    source: str
    target: str
    condition: str | None = None


@dataclass(frozen=True, kw_only=True)
class PatternVariable:
    id: str
    type: str
    holds: str


@dataclass(frozen=True, kw_only=True)
class PatternRole:
    nodes: tuple[PatternNode, ...]
    flows: tuple[PatternFlow, ...]
    variables: tuple[PatternVariable, ...]


@dataclass(frozen=True, kw_only=True)
class Variant:
    summary: str
    roles: tuple[str, ...]
    """The sides that it writes. Empty when it adapts one."""
    adapts: str | None


@dataclass(frozen=True, kw_only=True)
class Pattern:
    name: str
    summary: str
    folder: Path
    roles: dict[str, PatternRole]
    outcomes: tuple[str, ...]
    invented_types: dict[str, str]
    """Each with what to draw instead."""
    variants: dict[str, Variant]


@cache
def load_pattern() -> Pattern:
    folder = bundled("patterns") / "queue-distribution"
    data = tomllib.loads((folder / "pattern.toml").read_text(encoding="utf-8"))
    return Pattern(
        name=data["name"],
        summary=data["summary"],
        folder=folder,
        roles={
            name: PatternRole(
                nodes=tuple(PatternNode(**node) for node in role["nodes"]),
                flows=tuple(PatternFlow(**flow) for flow in role["flows"]),
                variables=tuple(PatternVariable(**variable) for variable in role["variables"]),
            )
            for name, role in data["roles"].items()
        },
        outcomes=tuple(data["outcomes"]),
        invented_types=data["invented_types"],
        variants={
            name: Variant(summary=each["summary"], roles=tuple(each.get("roles", ())), adapts=each.get("adapts"))
            for name, each in data["variants"].items()
        },
    )
