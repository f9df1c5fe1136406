"""The engine can run every element."""

from collections.abc import Iterable

from maestro_queues.diagram import Problem, unsupported
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import rule


@rule("error", suppressible=False)
def check(case: Case) -> Iterable[Problem]:
    return unsupported(case.diagram)
