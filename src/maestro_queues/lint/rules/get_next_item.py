"""A performer handles the one item that started it, and fetches no other."""

import re
from collections.abc import Iterator

from maestro_queues.diagram.behaviour import plain_name
from maestro_queues.diagram.graph import reachable
from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule

_FETCH = re.compile(
    r"(get|fetch|take|claim|pull|read)(the)?next((queue|transaction|work)?item|transaction)"
    r"|(get|fetch|take|claim|pull)(the)?(queue|transaction)item|dequeue(item)?"
)
# These reach nothing outside the instance, so "Read queue item" on one of them unpacks the payload.
_LOCAL = (Behaviour.SCRIPT, Behaviour.ASSIGN)


@rule("error", "performer")
def check(case: Case) -> Iterator[Violation]:
    for node in case.diagram.nodes.values():
        names = (node.id, node.name, (node.type or "").rpartition(".")[2])
        # Inside a loop over an item's own rows, "get next item" is about those rows.
        if (
            node.is_activity
            and node.behaviour not in _LOCAL
            and any(_FETCH.fullmatch(plain_name(name)) for name in names)
            and not _walks_rows(case, node)
        ):
            yield at(
                node,
                f"'{node.label}' fetches an item, but the queue starts one instance for each. "
                "Remove the step and any loop back to it: the payload is already in queueItem.",
            )


def _walks_rows(case: Case, node: Node) -> bool:
    """Whether it is on a loop that passes no mark, and leaves the queue out of its name."""
    if re.search("queue|transaction", f"{node.id} {node.name} {node.type}", re.IGNORECASE):
        return False
    diagram = case.diagram

    def following(element: str) -> list[str]:
        targets = (flow.target for flow in diagram.outgoing(element))
        return [target for target in targets if diagram.nodes[target].behaviour is not Behaviour.MARK]

    return node.id in reachable(following(node.id), following)
