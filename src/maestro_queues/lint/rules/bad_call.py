"""A call names one process, and no process calls itself."""

from collections.abc import Iterable

from maestro_queues.diagram.model import Problem
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import rule


@rule("error", suppressible=False, through_calls=True)
def check(case: Case) -> Iterable[Problem]:
    return case.diagram.bad_calls
