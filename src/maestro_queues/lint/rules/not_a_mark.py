"""A step that is named like a mark is one."""

from collections.abc import Iterator
from difflib import get_close_matches

from maestro_queues.diagram.behaviour import named_marks, plain_name
from maestro_queues.diagram.model import TASKS, Behaviour
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule
from maestro_queues.patterns.pattern import load_pattern


@rule("warning", "performer")
def check(case: Case) -> Iterator[Violation]:
    names = {plain_name(node.id): node.id for node in load_pattern().roles["performer"].nodes if node.mark}
    for node in case.diagram.nodes.values():
        if node.kind not in TASKS or not node.is_bare or node.behaviour in (Behaviour.MARK, Behaviour.UNSUPPORTED):
            continue
        if named_marks(node):
            yield at(node, f"'{node.label}' is a {node.kind}, so it marks nothing. Make it a service task.")
        elif node.behaviour is Behaviour.HANDLER:
            near = get_close_matches(plain_name(node.label), names, 1, 0.8) or get_close_matches(
                plain_name(node.id), names, 1, 0.8
            )
            if near:
                yield at(node, f"'{node.label}' marks nothing. If it should, name it {names[near[0]]}.")
