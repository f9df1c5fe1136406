"""How many rounds a multi-instance or looping activity may run."""

import json
from collections.abc import Iterator

from maestro_queues.diagram.model import MultiInstance, Node, StandardLoop
from maestro_queues.expressions.errors import ExpressionSyntaxError
from maestro_queues.expressions.expression import compile_value
from maestro_queues.expressions.tree import Constant, ListOf
from maestro_queues.lint.proof.conditions import Conditions

ANY_NUMBER = -1
_COUNTED_ROUNDS = 3


def element_counts(loop: MultiInstance, *, may_be_empty: bool) -> tuple[int, ...]:
    """The counts worth trying. In a sequence 3 stands for any larger count, and side by side 2 does."""
    if (count := _literal_count(loop)) is not None:
        return (count,)
    return tuple(range(0 if may_be_empty else 1, 4 if loop.sequential else 3))


def _literal_count(loop: MultiInstance) -> int | None:
    text = loop.collection or loop.cardinality or ""
    try:
        if not text.startswith("="):
            value = json.loads(text)
        elif isinstance(tree := compile_value(text).tree, ListOf):
            value = list(tree.elements)
        else:
            value = tree.value if isinstance(tree, Constant) else None
    except (ValueError, RecursionError, ExpressionSyntaxError):
        return None
    if loop.collection:
        return len(value) if isinstance(value, list) else None
    return value if type(value) is int and value >= 0 else None


def counted_rounds(loop: StandardLoop, started: int) -> int:
    return min(started, _COUNTED_ROUNDS) if loop.maximum else 1


def another_round(
    conditions: Conditions, node: Node, loop: StandardLoop, done: int, facts: int
) -> Iterator[tuple[int | None, int]]:
    """The count to go on with, or None to stop. Counting ends where the count no longer matters."""
    maximum = int(loop.maximum) if loop.maximum else None
    counted = maximum is not None and maximum <= _COUNTED_ROUNDS
    if maximum is not None and (done == maximum or (not counted and done == _COUNTED_ROUNDS)):
        yield None, facts
        if counted:
            return
    following = counted_rounds(loop, done + 1)
    if not loop.condition or not (done or loop.test_before):
        yield following, facts
    else:
        for holds, learnt in conditions.split(node, loop.condition, facts):
            yield following if holds else None, learnt
