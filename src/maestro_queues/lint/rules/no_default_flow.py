"""Conditions that the proof cannot compare have a default flow beside them."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule


@rule("warning", "performer", "dispatcher", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    for flaw in case.flaws("undecided"):
        node = case.diagram.nodes[flaw.element]
        message = f"If no condition after '{node.label}' is true, the instance faults. Make one flow the default."
        if node.behaviour is not Behaviour.CATCH_EVENT:
            yield at(node, message, flaw.run)
