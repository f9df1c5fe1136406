"""Timers and retries are valid ISO 8601."""

import re
from collections.abc import Iterator

from maestro_queues.diagram.model import Problem
from maestro_queues.diagram.obstacles import bad_timers
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule


@rule("error", suppressible=False)
def check(case: Case) -> Iterator[Problem | Violation]:
    yield from bad_timers(case.diagram)
    for node in case.diagram.nodes.values():
        if node.event and re.fullmatch(r"(R.*/)?P[0-9.]+W", node.event.timer_text or ""):
            yield at(
                node,
                f"'{node.label}' counts weeks, which run here but fail in Maestro. Write days.",
                severity="warning",
            )
