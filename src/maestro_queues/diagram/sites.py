"""Every place in a diagram that holds an expression or a script."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from maestro_queues.diagram.http import http_fields
from maestro_queues.diagram.literals import typed
from maestro_queues.diagram.model import Behaviour, Flow, MultiInstance, Node, StandardLoop
from maestro_queues.diagram.python_scripts import script_texts
from maestro_queues.expressions.errors import ExpressionSyntaxError
from maestro_queues.expressions.expression import compile_condition, compile_value
from maestro_queues.expressions.javascript import compile_script
from maestro_queues.expressions.python_text import PythonText, is_expression
from maestro_queues.expressions.python_usage import read_python
from maestro_queues.expressions.tree import Constant, Tree
from maestro_queues.expressions.usage import Usage

if TYPE_CHECKING:
    from maestro_queues.diagram.graph import Diagram

SiteKind = Literal["flow", "skip", "loop", "event", "error_mapping", "value", "script"]
"""The first five are conditions. A `loop` is a standard loop's, or a multi-instance activity's completion."""


@dataclass(frozen=True, kw_only=True)
class Site:
    owner: Node | Flow
    line: int
    kind: SiteKind
    text: str
    usage: Usage = field(default_factory=Usage)
    tree: Tree | None = None
    error: ExpressionSyntaxError | None = None

    @property
    def label(self) -> str:
        return self.owner.name or self.owner.id

    @property
    def steers(self) -> bool:
        """Whether it is a condition that decides where a token goes."""
        return self.kind in ("flow", "skip", "loop", "event")

    def keys_read(self, root: str) -> list[str]:
        """What it reads directly under `vars` or `bindings`."""
        return sorted({str(path[1]) for path in self.usage.reads if path[0] == root and len(path) > 1})


def find_sites(diagram: Diagram) -> Iterator[Site]:
    for node in diagram.nodes.values():
        for line, kind, text in _texts(node):
            if text and (kind != "value" or is_expression(text)):
                yield _site(node, line, kind, text)
        for flow in diagram.outgoing(node.id):
            # These conditions are never evaluated.
            ignored = flow.id == node.default or node.behaviour in (Behaviour.PARALLEL, Behaviour.EVENT_GATEWAY)
            if flow.condition and not ignored:
                yield _site(flow, flow.line, "flow", flow.condition)


def literal_text(written: str) -> str | None:
    """The text that a value is, if that is written out: `late` or `="late"`."""
    try:
        tree = compile_value(written).tree
    except ExpressionSyntaxError:
        return None
    # As an output row's source, a dot is the whole result.
    return tree.value if isinstance(tree, Constant) and isinstance(tree.value, str) and written != "." else None


def _texts(node: Node) -> Iterator[tuple[int, SiteKind, str | None]]:
    yield node.line, "skip", node.skip_condition
    rows = [row for row in (*node.context, *node.inputs, *node.outputs) if row.name != "inputSchema"]
    values = [(row.line, leaf) for row in rows for leaf in leaves(row.data)]
    if node.behaviour is Behaviour.HTTP:
        # These hold JSON whatever type their rows declare.
        known = {leaf for _, leaf in values}
        values += [(node.line, leaf) for leaf in leaves(list(http_fields(node))) if leaf not in known]
    yield from ((line, "value", leaf) for line, leaf in values)
    for event in node.events:
        yield event.line, "value", event.timer_text
        yield event.line, "event", event.condition
        if event.python is not None:
            sent = event.python.payload if node.kind in ("endEvent", "intermediateThrowEvent", "sendTask") else None
            yield from ((event.line, "value", text) for text in (sent, *dict(event.python.expected).values()))
    if node.behaviour in (Behaviour.SEND_MESSAGE, Behaviour.AWAIT_MESSAGE) and not node.setting("name"):
        yield node.line, "value", node.message_name
    for mapping in node.error_mappings:
        yield mapping.line, "error_mapping", mapping.condition
        yield mapping.line, "value", mapping.detail
    if isinstance(loop := node.loop, MultiInstance):
        yield from ((loop.line, "value", leaf) for leaf in leaves(typed(loop.collection or loop.cardinality, "json")))
        yield loop.line, "loop", loop.completion_condition
    if isinstance(loop, StandardLoop):
        yield loop.line, "loop", loop.condition
    yield from ((node.line, "script", text) for _, text in script_texts(node))
    if isinstance(node.script, PythonText):
        return
    if node.behaviour is Behaviour.SCRIPT and (node.script_format or "js").lower().endswith(("js", "script")):
        yield node.line, "script", node.script


def leaves(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            yield part
        elif isinstance(part, (list, dict)):
            pending += reversed(part.values() if isinstance(part, dict) else part)


def _site(owner: Node | Flow, line: int, kind: SiteKind, text: str) -> Site:
    try:
        if kind == "script":
            script = read_python(text, script=True) if isinstance(text, PythonText) else compile_script(text)
            return Site(owner=owner, line=line, kind=kind, text=text, usage=script.usage)
        expression = compile_value(text) if kind == "value" else compile_condition(text)
    except ExpressionSyntaxError as error:
        return Site(owner=owner, line=line, kind=kind, text=text, error=error)
    return Site(owner=owner, line=line, kind=kind, text=text, usage=expression.usage, tree=expression.tree)
