"""When a timer will take a person's task away."""

from collections.abc import Iterator
from datetime import datetime

from maestro_queues.engine.requests import Timer
from maestro_queues.engine.tokens import Token


def task_expiry(task: Token) -> datetime | None:
    """The first interrupting timer on the task, or on any loop or scope around it."""
    watchers = (watcher for holder in _with_holders(task) for watcher in holder.watchers)
    interrupting = (watcher.request for watcher in watchers if watcher.task_spec.node.interrupting)
    return min((request.due for request in interrupting if isinstance(request, Timer)), default=None)


def _with_holders(start: Token) -> Iterator[Token]:
    token: Token | None = start
    while token is not None:
        yield token
        token = token.parent or token.workflow.host
