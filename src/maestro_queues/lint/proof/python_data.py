"""Which variables a node of a Python diagram may change, as its token sees them.

The proof keeps one set of facts for all tokens, but here each token has data of its own. So where tokens may differ,
a node that reads a variable is taken to change it first: it then learns nothing from what another token has seen.
"""

from typing import NamedTuple

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, MultiInstance, Node
from maestro_queues.diagram.python_scripts import scripts_of
from maestro_queues.diagram.vocabulary import OUTCOME


class Changed(NamedTuple):
    names: frozenset[str]
    own_data: bool
    """Every variable may be another, except for the item and its verdict."""
    anything: bool


def changes_in(diagram: Diagram) -> dict[str, Changed]:
    if diagram.language != "python":
        return {}
    apart = _where_tokens_differ(diagram)
    return {node.id: _changed(diagram, node, node.id in apart) for node in diagram.nodes.values()}


def may_set_outcome(node: Node) -> bool:
    return any(OUTCOME in code.writes or code.sees_all for *_, code in scripts_of(node))


def _changed(diagram: Diagram, node: Node, is_apart: bool) -> Changed:
    parts, codes = node.python, [each.code for each in scripts_of(node)]
    assert parts is not None
    # A list or a dict can be changed without an assignment. The outcome is text, which cannot.
    names = {name for code in codes for name in (*code.writes, *code.names - {OUTCOME})}
    names |= {each.id for each in (*parts.objects_read, *parts.objects_written)}
    names |= {event.python.variable for event in node.events if event.python and event.python.variable}
    names |= {name for name in (parts.input_item, parts.loop_output) if name}
    reads = any(flow.condition for flow in diagram.outgoing(node.id)) or node.loop or node.skip_condition
    narrows = parts.inputs or parts.outputs or parts.process_inputs or node.id in diagram.called
    # These go on with the data from before the work that they follow.
    goes_back = node.kind == "boundaryEvent" or node.triggered_by_event or isinstance(node.loop, MultiInstance)
    is_started = node.behaviour is Behaviour.START and bool(node.events)
    own_data = bool(narrows or goes_back or is_started or (is_apart and reads))
    return Changed(frozenset(names), own_data, any(code.sees_all for code in codes))


def _where_tokens_differ(diagram: Diagram) -> set[str]:
    starts = []
    for node in diagram.nodes.values():
        chooses = node.behaviour in (Behaviour.EXCLUSIVE, Behaviour.EVENT_GATEWAY)
        if len(flows := diagram.outgoing(node.id)) > 1 and not chooses:
            starts += [flow.target for flow in flows]
        if isinstance(node.loop, MultiInstance) and not node.loop.sequential:
            starts += [each.id for each in diagram.starts(node.id)]
        if not node.interrupting:
            starts += [node.attached_to] if node.attached_to else diagram.nodes
    return diagram.downstream(starts)
