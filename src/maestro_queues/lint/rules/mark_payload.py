"""A bare mark carries no payload."""

from collections.abc import Iterator

from maestro_queues.diagram.behaviour import named_marks
from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule
from maestro_queues.patterns.pattern import load_pattern


@rule("error", "performer")
def check(case: Case) -> Iterator[Violation]:
    for node in case.diagram.nodes.values():
        if node.kind != "serviceTask" or not named_marks(node) or node.type in load_pattern().invented_types:
            continue
        if node.is_bare and (node.context or node.inputs or node.outputs):
            yield at(
                node,
                f"The mark '{node.label}' has a uipath: payload, which is no part of the mark. Remove it, and set "
                "itemOutput, failureReason or postponeUntil in an earlier step.",
            )
        elif not node.is_bare and node.behaviour is not Behaviour.MARK:
            yield at(
                node,
                f"'{node.label}' has the type {node.type}, so it marks nothing. "
                "Remove its uipath: payload, or give it a name that is not a mark's.",
            )
