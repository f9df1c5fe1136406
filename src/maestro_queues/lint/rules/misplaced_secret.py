"""A secret is read only by an HTTP task's request, or by the inputs of a step that has a handler."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Problem
from maestro_queues.diagram.secret_uses import misplaced_secrets
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import rule


@rule("error", suppressible=False)
def check(case: Case) -> Iterator[Problem]:
    return misplaced_secrets(case.diagram, case.use.bindings if case.use else {})
