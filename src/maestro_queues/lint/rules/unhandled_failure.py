"""A drawn handler catches the failure of each step before the mark."""

from collections.abc import Iterator

from maestro_queues.diagram.graph import Diagram, reachable
from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.lint.case import Case
from maestro_queues.lint.proof.net import may_throw
from maestro_queues.lint.rule import Violation, at, rule
from maestro_queues.lint.suppression import find_suppressions


@rule("warning", "performer", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    diagram = case.diagram
    exposed = [
        node
        for node in (_before_the_mark(diagram) if case.is_whole else ())
        if may_throw(diagram, node) and diagram.error_handler(node.id, None) is None
    ]
    # One finding speaks for all of them, so excusing one step must not silence the rest.
    for each in find_suppressions(diagram):
        if each.rule == check.name and each.reason:
            exposed = [node for node in exposed if not each.covers(diagram, node.id)]
    if exposed:
        others = f", or of {len(exposed) - 1} more" if exposed[1:] else ""
        yield at(
            exposed[0],
            f"No drawn handler catches a failure of '{exposed[0].label}'{others}. The runtime fails the item even so, "
            "but in Maestro it would stay in progress. Add an error event subprocess that leads to set_failed.",
        )


def _before_the_mark(diagram: Diagram) -> list[Node]:
    """The steps on the way to a mark, leaving out those that already handle an error."""
    stops = {node.id for node in diagram.having(Behaviour.MARK, Behaviour.CATCH_ERROR, Behaviour.CATCH_COMPENSATION)}
    starts = {start.id for start in diagram.starts()} - stops
    found = reachable(starts, lambda node: {each.id for each in diagram.leads_to(node)} - stops)
    return [node for node in diagram.nodes.values() if node.id in found]
