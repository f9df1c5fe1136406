"""When a timer will take a person's task away."""

from collections.abc import Iterator
from datetime import datetime

from maestro_queues.engine.requests import HumanTask, Timer
from maestro_queues.engine.tokens import Token
from maestro_queues.engine.workflow import MaestroWorkflow


def task_expiries(workflow: MaestroWorkflow) -> dict[str, datetime]:
    """By request id: the first interrupting timer on each open task, or on any loop or scope around it."""
    ends: dict[int, datetime] = {}
    for token in workflow.askers.values():
        if isinstance(timer := token.request, Timer) and token.task_spec.watching and token.task_spec.node.interrupting:
            ends[token.parent.id] = min(timer.due, ends.get(token.parent.id, timer.due))
    expiries = {}
    for token in workflow.askers.values():
        if isinstance(task := token.request, HumanTask):
            times = [ends[each.id] for each in _with_holders(token) if each.id in ends]
            if times:
                expiries[task.id] = min(times)
    return expiries


def _with_holders(start: Token) -> Iterator[Token]:
    token: Token | None = start
    while token is not None:
        yield token
        token = token.parent or token.workflow.host
