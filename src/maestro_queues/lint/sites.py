"""Every place in a diagram that holds an expression or a script."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, Flow, MultiInstance, Node, StandardLoop
from maestro_queues.expressions.errors import ExpressionSyntaxError
from maestro_queues.expressions.expression import compile_value
from maestro_queues.expressions.javascript import compile_script, script_reads
from maestro_queues.expressions.tree import Parts, Tree

Kind = Literal["condition", "value", "script"]


@dataclass(frozen=True, kw_only=True)
class Site:
    owner: Node | Flow
    line: int
    kind: Kind
    text: str
    reads: frozenset[Parts] = frozenset()
    tree: Tree | None = None
    error: ExpressionSyntaxError | None = None

    @property
    def label(self) -> str:
        return self.owner.name or self.owner.id

    def names(self, root: str) -> list[str]:
        """What it reads directly under `vars` or `bindings`."""
        return sorted({str(path[1]) for path in self.reads if path[0] == root and len(path) > 1})


def find_sites(diagram: Diagram) -> Iterator[Site]:
    for node in diagram.nodes.values():
        for line, kind, text in _texts(node):
            if text and (kind != "value" or text.startswith("=")):
                yield _site(node, line, kind, text)
        for flow in diagram.outgoing(node.id):
            # These conditions are never evaluated.
            ignored = flow.id == node.default or node.behaviour in (Behaviour.PARALLEL, Behaviour.EVENT_GATEWAY)
            if flow.condition and not ignored:
                yield _site(flow, flow.line, "condition", flow.condition)


def _texts(node: Node) -> Iterator[tuple[int, Kind, str | None]]:
    yield node.line, "condition", node.skip_condition
    for row in (*node.context, *node.inputs, *node.outputs):
        if row.name != "inputSchema":
            yield from ((row.line, "value", leaf) for leaf in _leaves(row.data))
    for event in node.events:
        yield event.line, "value", event.timer_text
    for mapping in node.error_mappings:
        yield mapping.line, "condition", mapping.condition
        yield mapping.line, "value", mapping.detail
    if isinstance(node.loop, MultiInstance):
        yield node.loop.line, "value", node.loop.collection or node.loop.cardinality
        yield node.loop.line, "condition", node.loop.completion_condition
    if isinstance(node.loop, StandardLoop):
        yield node.loop.line, "condition", node.loop.condition
    if node.behaviour is Behaviour.SCRIPT and (node.script_format or "js").lower().endswith(("js", "script")):
        yield node.line, "script", node.script


def _leaves(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            yield part
        elif isinstance(part, (list, dict)):
            pending += reversed(part.values() if isinstance(part, dict) else part)


def _site(owner: Node | Flow, line: int, kind: Kind, text: str) -> Site:
    try:
        if kind == "script":
            compile_script(text)
            return Site(owner=owner, line=line, kind=kind, text=text, reads=script_reads(text))
        expression = compile_value(text)
        if kind == "condition" and expression.is_literal and text.lower() not in ("true", "false"):
            raise ExpressionSyntaxError(
                f"The condition '{text:.80}' is plain text. Start it with =, as in =vars.x > 5."
            )
    except ExpressionSyntaxError as error:
        return Site(owner=owner, line=line, kind=kind, text=text, error=error)
    return Site(owner=owner, line=line, kind=kind, text=text, reads=expression.reads, tree=expression.tree)
