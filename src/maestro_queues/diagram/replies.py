"""Which steps a wait for a message takes the reply to. When they are not run again, no second reply will come."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from maestro_queues.diagram.effects import READING_METHODS, RepeatPolicy, awaits_reply, declared_policy
from maestro_queues.diagram.graph import Diagram, reachable
from maestro_queues.diagram.http import http_fields
from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.expressions.values import to_text


def kept_replies(diagram: Diagram) -> dict[str, frozenset[str]]:
    """The waits whose message a later delivery may need, each with the steps that ask for it."""
    waits = ((node, declared_policy(node)) for node in diagram.nodes.values() if awaits_reply(node))
    return {
        node.id: requests
        for node, declared in waits
        if declared is not RepeatPolicy.IDEMPOTENT and ((requests := requests_before(diagram, node)) or declared)
    }


def requests_before(diagram: Diagram, wait: Node) -> frozenset[str]:
    """The last step that acts, on each way to the wait. Handlers that come after a sent message do not count."""

    def acts(node: Node) -> bool:
        if node.behaviour is Behaviour.HTTP:
            method = diagram.fixed_text(to_text(http_fields(node).method), {})
            if method is None or method.upper() not in ("", *READING_METHODS):
                return True
        is_once = declared_policy(node) is RepeatPolicy.ONCE and not awaits_reply(node)
        return is_once or sends_message(node) or node.behaviour in (Behaviour.HANDLER, Behaviour.ADD)

    found = _last_before(diagram, wait, lambda node: acts(node) and node.behaviour is not Behaviour.HANDLER)
    if not (found and all(map(sends_message, found))):
        found = _last_before(diagram, wait, acts)
    if wait.id in diagram.downstream(each.id for each in diagram.leads_to(wait.id)):
        # In a cycle, the reply to one visit may be to a request that has been undone since.
        found = [each for each in found if not _is_undoable(diagram, each)]
    return frozenset(each.id for each in found)


def sends_message(node: Node) -> bool:
    throws = node.behaviour is Behaviour.THROW_EVENT and any(each.kind == "message" for each in node.events)
    return throws or node.behaviour is Behaviour.SEND_MESSAGE


def _last_before(diagram: Diagram, wait: Node, is_wanted: Callable[[Node], bool]) -> list[Node]:
    sources: dict[str, list[Node]] = defaultdict(list)
    for node in diagram.nodes.values():
        for target in diagram.leads_to(node.id):
            sources[target.id].append(node)

    def before(name: str) -> Iterator[str]:
        node = diagram.nodes[name]
        for source in () if is_wanted(node) else sources[name]:
            inside = () if node.scope == source.id else diagram.children(source.id)
            yield from [each.id for each in inside if not diagram.outgoing(each.id)] or [source.id]

    return [node for name in reachable([wait.id], before) if is_wanted(node := diagram.nodes[name])]


def _is_undoable(diagram: Diagram, node: Node) -> bool:
    return any(each.id in diagram.compensation.handlers for each in (node, *diagram.ancestors(node.id)))
