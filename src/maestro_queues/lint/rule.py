"""What a rule is. Each lives in a module of `rules`, which gives it its name and its summary."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from maestro_queues.diagram.model import DiagramRole, Flow, Node, Problem
from maestro_queues.lint.case import Case
from maestro_queues.lint.finding import RunStep, Severity


class Violation(NamedTuple):
    """A finding, before the rule's name and the file are added."""

    element: str | None
    line: int
    message: str
    run: tuple[RunStep, ...] = ()
    severity: Severity | None = None
    """Where it is not the rule's usual one."""
    file: str | None = None
    """Where it is not the one that holds the element."""


Check = Callable[[Case], Iterable[Violation | Problem]]


@dataclass(frozen=True, kw_only=True)
class Rule:
    name: str
    summary: str
    severity: Severity
    roles: tuple[DiagramRole, ...]
    """Empty when it applies to every diagram."""
    suppressible: bool
    through_calls: bool
    """It is about runs, so it sees a diagram with all that it calls. Any other rule sees each process by itself."""
    check: Check


def rule(
    severity: Severity, *roles: DiagramRole, suppressible: bool = True, through_calls: bool = False
) -> Callable[[Check], Rule]:
    def define(check: Check) -> Rule:
        name = check.__module__.rpartition(".")[2].replace("_", "-")
        summary = importlib.import_module(check.__module__).__doc__ or name
        return Rule(
            name=name,
            summary=summary,
            severity=severity,
            roles=roles,
            suppressible=suppressible,
            through_calls=through_calls,
            check=check,
        )

    return define


def at(
    element: Node | Flow, message: str, run: tuple[RunStep, ...] = (), severity: Severity | None = None
) -> Violation:
    return Violation(element.id, element.line, message, run, severity)


@cache
def all_rules() -> dict[str, Rule]:
    package = importlib.import_module("maestro_queues.lint.rules")
    modules = (
        importlib.import_module(f"{package.__name__}.{each.name}") for each in pkgutil.iter_modules(package.__path__)
    )
    return {module.check.name: module.check for module in modules}
