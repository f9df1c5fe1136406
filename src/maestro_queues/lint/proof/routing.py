"""Which flows a token takes out of a node, and when a join lets it through."""

from maestro_queues.diagram import Behaviour, Flow, Node
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.state import Frame

MAX_WAYS = 20_000


class TooManyWays(Exception):
    """One node can split in more ways than can be listed."""


def ways_out(net: Net, node: Node, facts: int) -> list[tuple[tuple[Flow, ...] | None, int]]:
    """Each set of flows that can be taken, with the facts that then hold. None: there are flows, and none is open."""
    flows = net.diagram.outgoing(node.id)
    if not flows or node.behaviour is Behaviour.PARALLEL:
        return [(flows, facts)]
    exclusive = node.behaviour is Behaviour.EXCLUSIVE
    ways: list[tuple[tuple[Flow, ...], int]] = [((), facts)]
    for flow in flows:
        if flow.id == node.default:
            continue
        longer = []
        for taken, known in ways:
            if exclusive and taken:
                longer.append((taken, known))
                continue
            for holds, learnt in net.conditions.split(flow.condition, known) if flow.condition else [(True, known)]:
                longer.append(((*taken, flow) if holds else taken, learnt))
                if len(longer) > MAX_WAYS:
                    raise TooManyWays(node.id)
        ways = longer
    default = tuple(flow for flow in flows if flow.id == node.default) or None
    return [(taken or default, known) for taken, known in ways]


def is_open(net: Net, frame: Frame, index: int) -> tuple[int, ...]:
    """The tokens that a join takes, if it can fire and this is the first token that waits at it."""
    join = frame.tokens[index].node
    if index and frame.tokens[index - 1].node == join:
        return ()
    filled = {token.via: position for position, token in enumerate(frame.tokens) if token.node == join}
    if len(filled) < len(net.diagram.incoming(join)):
        if net.diagram.nodes[join].behaviour is Behaviour.PARALLEL:
            return ()
        # An inclusive join waits for a token that can reach an empty flow, unless it can also reach a filled one.
        for token in frame.tokens:
            if (reachable := net.feeds(join, token.node)) and reachable.isdisjoint(filled):
                return ()
    return tuple(filled.values())
