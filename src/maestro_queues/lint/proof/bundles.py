"""Branches of an inclusive split that the rest of a run cannot tell apart.

A plain branch carries one token to an inclusive join, and on the way can only take time, fail and write. A run that
takes some of them is matched by one that takes them all and finishes the others first. So the plain branches into
one join are a bundle with two cases, none and all, where their subsets would double with each. That only adds runs.
"""

from maestro_queues.diagram.model import Behaviour, Flow
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.state import Frame

Bundle = tuple[Flow, ...]

_INSTANT = (Behaviour.PASS, Behaviour.ASSIGN, Behaviour.EXCLUSIVE, Behaviour.CATCH_ERROR)


def bundles_at(net: Net, frame: Frame, index: int) -> list[Bundle]:
    """Those of the split that a token stands on."""
    split = net.diagram.nodes[frame.tokens[index].node]
    flows = net.diagram.outgoing(split.id)
    into: dict[str, list[Flow]] = {}
    for flow in flows:
        # What a condition says about a loop's way out must not be forgotten.
        free = (
            flow.condition
            and flow.id != split.default
            and not net.conditions.bits(flow, flow.condition) & net.read_in_loops
        )
        if free and (join := _join_of(net, flow)):
            into.setdefault(join, []).append(flow)
    others = [token.node for position, token in enumerate(frame.tokens) if position != index]
    return [
        tuple(bundle)
        for join, bundle in into.items()
        # Which branches two passes share decides how often the join fires, so no second token may be on its way.
        if not any(node == join or net.feeds(join, node) for node in others)
        and split.id not in net.walk((flow.target for flow in flows), join.__ne__)
    ]


def _join_of(net: Net, flow: Flow) -> str | None:
    """The inclusive join in which a branch ends, if the branch is plain."""
    inside = net.walk([flow.target], lambda node: _is_plain(net, node))
    beyond = {flow.target, *(each for node in inside for each in net.infos[node].successors)} - inside
    entries = {each.id for node in inside for each in net.diagram.incoming(node) if each.source not in inside}
    loops = any(node in net.walk(net.infos[node].successors, inside.__contains__) for node in inside)
    if len(beyond) == 1 and beyond <= net.inclusive_joins and entries <= {flow.id} and not loops:
        return beyond.pop()
    return None


def _is_plain(net: Net, name: str) -> bool:
    info, flows = net.infos[name], net.diagram.outgoing(name)
    node = info.node
    always_leaves = node.default or any(not flow.condition for flow in flows)
    return bool(
        (info.slow or node.behaviour in _INSTANT)
        and node.behaviour is not net.goal
        and node.interrupting
        and always_leaves
        and (len(flows) == 1 or node.behaviour is Behaviour.EXCLUSIVE)
        and not (info.assigns or info.reads & net.read_in_loops or node.loop)
    )
