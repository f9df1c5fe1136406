"""A token can reach every node."""

from collections.abc import Iterator

from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule


@rule("error")
def check(case: Case) -> Iterator[Violation]:
    diagram = case.diagram
    if not case.is_whole:
        return
    reached = diagram.downstream(start.id for start in (*diagram.starts(), *diagram.event_starts(None)))
    lost = [node for node in diagram.nodes.values() if node.id not in reached and not node.triggered_by_event]
    # One finding for each stranded stretch, at its head.
    lost.sort(key=lambda node: bool(diagram.incoming(node.id) or node.attached_to or node.kind == "startEvent"))
    for node in lost:
        if node.id not in reached:
            behind = diagram.downstream([node.id]) - reached
            reached |= behind
            after = f", nor the {len(behind) - 1} after it" if len(behind) > 1 else ""
            yield at(node, f"No token can reach '{node.label}'{after}. Draw a flow to it, or delete it.")
