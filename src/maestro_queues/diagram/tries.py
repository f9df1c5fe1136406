"""Where one instance can come to a step again under the same key, so that it is another try and not new work."""

from maestro_queues.diagram.changes import acts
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
    """Those of them that a flow or a loop's condition can lead back to, and subprocesses that only a catch can."""
    loops = {name for name in keeping_keys(diagram) if _is_in_a_cycle(diagram, diagram.nodes[name])}
    return loops | {
        node.id
        for node in diagram.having(Behaviour.SUBPROCESS)
        if not node.loop
        and node.id in diagram.downstream(each.id for each in diagram.boundaries(node.id))
        and node.id not in diagram.downstream(flow.target for flow in diagram.outgoing(node.id))
    }


def _is_in_a_cycle(diagram: Diagram, node: Node) -> bool:
    def comes_round(each: Node) -> bool:
        following = (other.id for other in diagram.leads_to(each.id))
        return isinstance(each.loop, StandardLoop) or each.id in diagram.downstream(following)

    return any(map(comes_round, (node, *diagram.ancestors(node.id))))


def steps_that_come_round(diagram: Diagram) -> frozenset[str]:
    """Those in a loop or a cycle. Only a run can tell whether their rounds are new work."""
    steps = (node for node in diagram.nodes.values() if acts(node) or diagram.language == "python")
    return frozenset(
        node.id
        for node in steps
        if any(each.loop for each in (node, *diagram.ancestors(node.id))) or _is_in_a_cycle(diagram, node)
    )


def steps_tried_again(diagram: Diagram) -> frozenset[str]:
    """Those that may be reached again after they have finished, since something around them is tried again."""
    undoable = diagram.compensation.handlers
    holders = {node.id for node in diagram.nodes.values() if node.retry} | tried_again_by_flow(diagram) | set(undoable)
    # Whether a refusal or only a success leads back to one is not known until it runs.
    holders |= {node.id for node in diagram.having(Behaviour.SUBPROCESS) if _is_in_a_cycle(diagram, node)}
    return frozenset(
        node.id
        for node in diagram.nodes.values()
        if (node.id in holders and node.loop)
        or diagram.compensation.handler_around(node)
        or any(outer.id in holders for outer in diagram.ancestors(node.id))
    )
