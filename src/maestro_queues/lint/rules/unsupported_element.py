"""The engine can run every element."""

from collections.abc import Iterable

from maestro_queues.diagram.model import Problem
from maestro_queues.diagram.obstacles import unsupported
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import rule


@rule("error", suppressible=False)
def check(case: Case) -> Iterable[Problem]:
    return [*unsupported(case.diagram), *case.diagram.unknown]
