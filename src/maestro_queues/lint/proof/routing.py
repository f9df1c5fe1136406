"""Which flows a token takes out of a node, and when a join lets it through."""

from collections.abc import Sequence
from functools import reduce
from operator import and_

from maestro_queues.diagram.model import Behaviour, Flow, Node
from maestro_queues.lint.proof.bundles import Bundle
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.state import Frame

MAX_WAYS = 20_000
_FEW = 16


class TooManyWays(Exception):
    """One node can split in more ways than can be listed."""


def ways_out(
    net: Net, node: Node, facts: int, bundles: Sequence[Bundle] = (), *, fewest: bool = False
) -> list[tuple[tuple[Flow, ...] | None, int]]:
    """Each set of flows that can be taken, with the facts that then hold. None: there are flows, and none is open.

    With `fewest`, a wide split gives only its smallest sets.
    """
    flows = net.diagram.outgoing(node.id)
    if not flows or node.behaviour is Behaviour.PARALLEL:
        return [(flows, facts)]
    exclusive = node.behaviour is Behaviour.EXCLUSIVE
    apart = {node.default, *(flow.id for bundle in bundles for flow in bundle)}
    ways: list[tuple[tuple[Flow, ...], int]] = [((), facts)]
    for bundle in (*((flow,) for flow in flows if flow.id not in apart), *bundles):
        longer = []
        for taken, known in ways:
            if exclusive and taken:
                longer.append((taken, known))
                continue
            for more, learnt in _taken(net, bundle, known):
                longer.append(((*taken, *more), learnt))
                if len(longer) > MAX_WAYS:
                    raise TooManyWays(node.id)
        ways = sorted(longer, key=lambda way: len(way[0]))[: len(flows) + _FEW] if fewest else longer
    default = tuple(flow for flow in flows if flow.id == node.default) or None
    return [(taken or default, known) for taken, known in ways]


def _taken(net: Net, bundle: Bundle, facts: int) -> list[tuple[Bundle, int]]:
    """One flow is taken or not. Of several, it is none, or all that can be, with nothing learnt."""
    if len(bundle) == 1:
        (flow,) = bundle
        outcomes = net.conditions.split(flow, flow.condition, facts) if flow.condition else [(True, facts)]
        return [(bundle if holds else (), learnt) for holds, learnt in outcomes]
    possible = tuple(flow for flow in bundle if any(taken for taken, _ in _taken(net, (flow,), facts)))
    none = {facts}
    for flow in possible:
        none = {learnt for known in none for taken, learnt in _taken(net, (flow,), known) if not taken}
        if len(none) > _FEW:
            none = {reduce(and_, none)}
    return [*[(possible, facts)] * bool(possible), *(((), known) for known in sorted(none))]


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
