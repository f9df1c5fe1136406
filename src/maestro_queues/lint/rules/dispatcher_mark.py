"""A dispatcher marks nothing."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule


@rule("error", "dispatcher")
def check(case: Case) -> Iterator[Violation]:
    for node in case.diagram.having(Behaviour.MARK, Behaviour.PROGRESS):
        yield at(node, f"'{node.label}' acts on an item, and a dispatcher has none. Move it to the performer.")
