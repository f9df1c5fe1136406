"""A business rule task names one decision, which can run with what the task gives it."""

from collections.abc import Iterable

from maestro_queues.diagram.model import Problem
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import rule


@rule("error", suppressible=False, through_calls=True)
def check(case: Case) -> Iterable[Problem]:
    return case.diagram.bad_decisions
