"""How tests and trials differ from a real worker."""

from collections.abc import Callable
from typing import Any

from maestro_queues.engine.requests import Request
from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.declare import Declaration, declare_queue
from maestro_queues.queues.queue import find_queue
from maestro_queues.runtime.hooks import Hooks
from maestro_queues.store.transaction import Transaction


class KeepAllVariables(Hooks):
    """A test may look at any variable of an instance that has ended. It moves the clock, and waits for nothing."""

    awaits_rate = False

    retries_logins = False
    tends_drop_folders = False

    def kept_variables(self, variables: dict[str, Any]) -> dict[str, Any]:
        return variables


class TrialHooks(KeepAllVariables):
    """A diagram that stands alone may add to queues that no project declares, and may never end."""

    def __init__(self, on_answer: Callable[[Request], None], *, reads_secrets: bool) -> None:
        self._on_answer, self.reads_secrets = on_answer, reads_secrets

    def before_answer(self, request: Request) -> None:
        self._on_answer(request)

    def before_add(self, tx: Transaction, queue: str) -> None:
        if find_queue(tx, queue) is None:
            declare_queue(tx, Declaration(name=queue, policy=QueuePolicy(unique_reference="off")))
