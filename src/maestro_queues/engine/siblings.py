"""Steps that run beside others, and so share `itemOutcome` with them before any gateway has looked at it."""

import re
from collections.abc import Collection, Iterable

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, Flow, MultiInstance, Node

_CHOOSING = (Behaviour.EXCLUSIVE, Behaviour.EVENT_GATEWAY)
_ALL_IS_WELL = re.compile(r"""(?<!!)(?<!!=)==\s*["']success|!==?\s*["']failure""")


def steps_with_siblings(diagram: Diagram, outcome_ids: Collection[str]) -> frozenset[str]:
    """Those in a multi-instance activity or on a parallel branch, unless they are there to mend a failure."""

    def tests(condition: str | None) -> bool:
        return any(variable in (condition or "") for variable in outcome_ids)

    def follows_failure(flow: Flow) -> bool:
        if tests(flow.condition):
            return not _ALL_IS_WELL.search(flow.condition or "")
        return any(tests(other.condition) and not follows_failure(other) for other in diagram.outgoing(flow.source))

    beside = {node.id for node in diagram.nodes.values() if isinstance(node.loop, MultiInstance)}
    for node in diagram.nodes.values():
        if len(flows := diagram.outgoing(node.id)) > 1 and node.behaviour not in _CHOOSING:
            branches = [_reach(diagram, [flow.target]) for flow in flows]
            beside |= set.union(*branches) - set.intersection(*branches)
    informed = _reach(diagram, (flow.target for flow in diagram.flows.values() if follows_failure(flow)))
    informed |= {node.id for node in diagram.nodes.values() if tests(node.skip_condition)}

    def has_siblings(node: Node) -> bool:
        for each in (node, *diagram.ancestors(node.id)):
            if each.id in informed or each.id in beside:
                return each.id not in informed
        return False

    return frozenset(node.id for node in diagram.having(Behaviour.HANDLER) if has_siblings(node))


def _reach(diagram: Diagram, starts: Iterable[str]) -> set[str]:
    pending, reached = list(starts), set()
    while pending:
        if (node := pending.pop()) not in reached:
            reached.add(node)
            pending += [flow.target for flow in diagram.outgoing(node)]
            pending += [boundary.id for boundary in diagram.boundaries(node)]
    return reached
