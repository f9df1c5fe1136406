"""The Python scripts of a node, and what may become of each when its item reaches it again."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.expressions.errors import ExpressionSyntaxError
from maestro_queues.expressions.python_text import PythonText
from maestro_queues.expressions.python_usage import PythonCode, read_python

Position = Literal["pre-script", "script", "post-script"]

_EFFECTS = ("idempotent", "once")


class NodeScript(NamedTuple):
    position: Position
    text: PythonText
    code: PythonCode


def script_texts(node: Node) -> Iterator[tuple[Position, PythonText]]:
    if node.python is not None:
        if node.python.prescript:
            yield "pre-script", node.python.prescript
        if isinstance(node.script, PythonText):
            yield "script", node.script
        if node.python.postscript:
            yield "post-script", node.python.postscript


def scripts_of(node: Node) -> Iterator[NodeScript]:
    """Those that parse. The others are reported as bad expressions."""
    for position, text in script_texts(node):
        with suppress(ExpressionSyntaxError):
            yield NodeScript(position, text, read_python(text, script=True))


def why_not_runnable(node: Node) -> str | None:
    """It continues a sentence that names the node."""
    if node.python is not None and node.python.problems:
        return node.python.problems[0]
    for position, _, code in scripts_of(node):
        if code.effect not in (None, *_EFFECTS):
            return f"has '# effect: {code.effect:.80}' in its {position}. Write idempotent or once."
        if node.behaviour is Behaviour.MARK and (code.acts or code.effect):
            # The proof takes a mark to need no time, and never to fail.
            return f"is a mark, whose {position} may only compute. Move that work to a script task."
    return None
