"""No node has a queue type that does not exist."""

from collections.abc import Iterator

from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule
from maestro_queues.patterns.pattern import load_pattern


@rule("error", "performer", "dispatcher")
def check(case: Case) -> Iterator[Violation]:
    cures = {name.rpartition(".")[2].casefold(): cure for name, cure in load_pattern().invented_types.items()}
    for node in case.diagram.nodes.values():
        if node.type and (cure := cures.get(node.type.rpartition(".")[2].casefold())):
            yield at(node, f"'{node.label}' has the type {node.type}, which does not exist. {cure}")
        elif "uipath:taskType" in node.attributes:
            yield at(
                node,
                f"'{node.label}' has the attribute uipath:taskType, which means nothing to Maestro or to this engine. "
                "Remove it. A mark is a bare service task named set_successful, set_failed or postpone.",
            )
