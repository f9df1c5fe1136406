"""A performer can mark both a success and a failure."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, rule
from maestro_queues.patterns.pattern import load_pattern


@rule("error", "performer", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    drawn = {node.mark for node in case.diagram.having(Behaviour.MARK)}
    # A SetTransactionStatus whose status is an expression can give either.
    if None in drawn:
        drawn |= {"successful", "failed"}
    for expected in load_pattern().roles["performer"].nodes:
        if expected.mark and expected.required and expected.mark not in drawn:
            yield Violation(
                case.diagram.process_id,
                case.diagram.line,
                f"No step marks the item {expected.mark}. Draw a bare service task whose id or name is {expected.id}.",
            )
