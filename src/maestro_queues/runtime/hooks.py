"""The points at which a test or a trial may step in. A real worker uses these as they are."""

from typing import Any

from maestro_queues.engine.requests import Request
from maestro_queues.store.transaction import Transaction

_COPIES_OF_ITEMS = ("queueItem", "sourceItems", "itemOutput", "itemAnalytics")


def without_copies(variables: dict[str, Any]) -> dict[str, Any]:
    """Without those that the items hold already."""
    return {name: value for name, value in variables.items() if name not in _COPIES_OF_ITEMS}


class Hooks:
    tends_drop_folders = True
    """Whether to wait for files to hold still, and move them. Rows in a throw-away database are no reason to."""

    awaits_rate = True
    """Whether a drain waits for a queue's `rate_limit`."""

    retries_logins = True
    """Whether a resource that did not open is tried again."""
    reads_secrets = True

    def before_answer(self, request: Request) -> None:
        """The answer to this request is about to be applied."""

    def before_add(self, tx: Transaction, queue: str) -> None:
        """A step is about to add to the queue of this name."""

    def kept_variables(self, variables: dict[str, Any]) -> dict[str, Any]:
        """Those that an instance keeps when it ends."""
        return without_copies(variables)


DEFAULT_HOOKS = Hooks()
