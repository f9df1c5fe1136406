"""What a JavaScript script works out goes somewhere."""

from collections.abc import Iterator
from itertools import pairwise

from maestro_queues.diagram.model import Node
from maestro_queues.expressions.lexer import lexemes
from maestro_queues.expressions.python_text import PythonText
from maestro_queues.expressions.script_usage import assigns_a_variable
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule

_CURE = "Return the value, and give the task an output row that reads it."


@rule("error")
def check(case: Case) -> Iterator[Violation]:
    for site in case.sites:
        node = site.owner
        if site.kind != "script" or site.error or isinstance(site.text, PythonText) or not isinstance(node, Node):
            continue
        words = [each.text for each in lexemes(site.text)]
        is_mapped = any(row.var for row in node.outputs)
        subject = f"The script of '{node.label}'"
        if assigns_a_variable(site.text) and not (is_mapped and "return" in words):
            yield at(node, f"{subject} assigns to its own copy of vars, which sets no variable. {_CURE}")
        # A lone word is a sketch's label, and a script that may throw is a check.
        elif is_mapped or len(words) < 2 or ("throw" in words and not _returns_an_object(words)):
            continue
        elif node.script_format is None and "return" not in words and "=" in words:
            python = 'If it is Python, set language = "python".'
            yield at(
                node, f"{subject} has no scriptFormat, so it runs as JavaScript, and sets no variable. {python} {_CURE}"
            )
        else:
            # Maestro's own files use scripts that log or return a constant as placeholders.
            computes = "return" in words and bool(site.keys_read("vars") or (case.role and _returns_an_object(words)))
            yield at(
                node,
                f"{subject} has no output row, so it sets no variable. {_CURE}",
                severity=None if computes else "warning",
            )


def _returns_an_object(words: list[str]) -> bool:
    return ("return", "{") in pairwise(words)
