"""A step's `effect` is idempotent or once, on a step that can have one."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Problem
from maestro_queues.diagram.obstacles import bad_effects
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import rule


@rule("error", suppressible=False)
def check(case: Case) -> Iterator[Problem]:
    return bad_effects(case.diagram)
