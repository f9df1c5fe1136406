"""Every run of a performer marks its item."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule


@rule("error", "performer", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    for flaw in case.flaws("unmarked"):
        node = case.diagram.nodes[flaw.element]
        if node.behaviour is Behaviour.THROW_ERROR:
            message = (
                f"Nothing catches the error that '{node.label}' throws, so the instance ends with its item unmarked. "
                "Catch it with a boundary event or an error event subprocess that leads to set_failed."
            )
        elif node.behaviour is Behaviour.TERMINATE:
            message = f"'{node.label}' can terminate the run before the item is marked. Put a mark before it."
        else:
            message = (
                f"A run can end at '{node.label}' without marking its item. "
                "Put set_successful, set_failed or postpone on this path."
            )
        yield at(node, message, flaw.run)
