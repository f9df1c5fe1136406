"""Every normal run of a dispatcher reaches its add."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule
from maestro_queues.patterns.pattern import load_pattern


@rule("error", "dispatcher", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    diagram = case.diagram
    if not diagram.having(Behaviour.ADD):
        (add,) = (node for node in load_pattern().roles["dispatcher"].nodes if node.type)
        message = f"No step adds to a queue. Draw a bare service task named {add.id}, or one of the type {add.type}."
        yield Violation(diagram.process_id, diagram.line, message)
        return
    for flaw in case.flaws("unmarked"):
        node = diagram.nodes[flaw.element]
        yield at(
            node,
            f"A run can end at '{node.label}' without adding anything. Lead this path to the add, which accepts an "
            "empty list, or end it with an error.",
            flaw.run,
        )
