"""Failure nets: the parts of a diagram that only report a failure, and cannot mend it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from maestro_queues.diagram.events import thrown_by
from maestro_queues.diagram.graph import Diagram, reachable
from maestro_queues.diagram.model import Behaviour, Node


def elements_in_nets(diagram: Diagram) -> frozenset[str]:
    """Those in one of the process's error event subprocesses, and those that lead to a failure and never a success."""
    before = defaultdict(list)
    for node in diagram.nodes.values():
        for following in _following(diagram, node):
            before[following].append(node.id)

    def leading_to(ends: Iterable[Node]) -> set[str]:
        return reachable((end.id for end in ends), before.__getitem__)

    marks = diagram.having(Behaviour.MARK)
    # Where there is no item to mark, as in a dispatcher, to end is to succeed.
    successes = [mark for mark in marks if mark.mark in ("successful", None)] if marks else _plain_ends(diagram)
    doomed = leading_to((*marks, *diagram.having(Behaviour.THROW_ERROR))) - leading_to(successes)
    nets = {start.scope for start in diagram.having(Behaviour.CATCH_ERROR) if start.kind == "startEvent"}
    for node in diagram.nodes.values():
        if any(each.id in nets and each.scope is None for each in (node, *diagram.ancestors(node.id))):
            doomed.add(node.id)
    # A step that could not be undone must be seen, whatever failure led to the undoing.
    return frozenset(each for each in doomed if not diagram.compensation.handler_around(diagram.nodes[each]))


def _plain_ends(diagram: Diagram) -> list[Node]:
    last = (node for node in diagram.nodes.values() if not any(_following(diagram, node)))
    never_last = (Behaviour.THROW_ERROR, Behaviour.CATCH_COMPENSATION)
    return [node for node in last if node.behaviour not in never_last]


def _following(diagram: Diagram, node: Node) -> Iterator[str]:
    """Where a token may be next, if nothing goes wrong. What comes after a mark no longer decides the item's fate."""
    if node.behaviour in (Behaviour.MARK, Behaviour.THROW_ERROR):
        return
    yield from (child.id for child in diagram.children(node.id) if child.kind == "startEvent")
    if node.behaviour is Behaviour.CANCEL and (boundary := diagram.events.cancel_boundary(node)):
        yield boundary.id
        return
    for event in thrown_by(node):
        if event.kind == "escalation" and (handler := diagram.events.escalation_handler(node.id, event.code)):
            yield handler[0].id
            if handler[0].interrupting:
                return
    if node.behaviour is Behaviour.LINK_THROW:
        yield from (link.id for link in diagram.link_targets(node.id))
        return
    for each in (node, *diagram.ancestors(node.id)):
        if flows := diagram.outgoing(each.id):
            yield from (flow.target for flow in flows)
            return
