"""Flows and boundary events connect only what BPMN lets them."""

from collections.abc import Iterable

from maestro_queues.diagram.model import Problem
from maestro_queues.diagram.obstacles import bad_connections
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import rule


@rule("error", suppressible=False)
def check(case: Case) -> Iterable[Problem]:
    return bad_connections(case.diagram)
