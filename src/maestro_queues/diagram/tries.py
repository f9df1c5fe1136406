"""Where one instance can come to a step again under the same key, so that it is another try and not new work."""

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, MultiInstance, Node, StandardLoop


def is_plain_holder(diagram: Diagram, node: Node) -> bool:
    """A subprocess whose visits are no part of the keys of a loop inside it."""
    has_keys = isinstance(node.loop, MultiInstance) or node.retry or node.id in diagram.compensation.handlers
    return node.behaviour is Behaviour.SUBPROCESS and not has_keys


def keeping_keys(diagram: Diagram) -> set[str]:
    """What keeps its keys if it does not get through: a loop over a list, and one around it that repeats or retries."""
    loops = (node for node in diagram.nodes.values() if isinstance(node.loop, MultiInstance) and node.loop.collection)
    around = (each for loop in loops for each in (loop, *diagram.ancestors(loop.id)))
    return {each.id for each in around if isinstance(each.loop, MultiInstance) or (each.retry and not each.loop)}


def tried_again_by_flow(diagram: Diagram) -> set[str]:
    """Those of them that a drawn flow, or a loop's condition, can lead back to."""

    def comes_round(node: Node) -> bool:
        following = (each.id for each in diagram.leads_to(node.id))
        return isinstance(node.loop, StandardLoop) or node.id in diagram.downstream(following)

    kept = keeping_keys(diagram)
    return {name for name in kept if any(map(comes_round, (diagram.nodes[name], *diagram.ancestors(name))))}


def steps_tried_again(diagram: Diagram) -> frozenset[str]:
    """Those that may be reached again after they have finished, since something around them is tried again."""
    undoable = diagram.compensation.handlers
    holders = {node.id for node in diagram.nodes.values() if node.retry} | tried_again_by_flow(diagram) | set(undoable)
    return frozenset(
        node.id
        for node in diagram.nodes.values()
        if (node.id in holders and node.loop)
        or diagram.compensation.handler_around(node)
        or any(outer.id in holders for outer in diagram.ancestors(node.id))
    )
