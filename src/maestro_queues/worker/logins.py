"""When a worker may try to open a resource.

Each attempt may count against an account. So all the slots and queues of a worker share one count for a resource, and
try one at a time: a wrong password is sent `attempts` times at most, however many slots there are.
"""

import time
from collections import Counter
from collections.abc import Hashable

from maestro_queues.handlers.outcomes import BusinessError, StepFailure
from maestro_queues.handlers.resources import Resource

_LONGEST_DELAY_SECONDS = 300.0


class Login:
    def __init__(self, resource: Resource, *, retries: bool) -> None:
        self.name = resource.name
        self.is_busy = False
        self.reason = ""
        self.gave_up = False
        self._allowed = resource.attempts if retries else 1
        self._delay = resource.retry_delay.total_seconds()
        self._failures: Counter[Hashable] = Counter()
        self._not_before = 0.0

    @property
    def failures(self) -> int:
        return self._failures.total()

    @property
    def may_try(self) -> bool:
        return not (self.is_busy or self.gave_up) and time.monotonic() >= self._not_before

    def succeeded(self, slot: Hashable) -> None:
        """Another slot may have another account, so only its own failures are forgiven."""
        del self._failures[slot]

    def failed(self, slot: Hashable, error: StepFailure) -> None:
        self._failures[slot] += 1
        self.reason = str(error).partition("\n")[0][:300]
        self.gave_up = self.failures >= self._allowed or isinstance(error, BusinessError)
        self._not_before = time.monotonic() + min(self._delay * 2 ** min(self.failures - 1, 30), _LONGEST_DELAY_SECONDS)

    def start_over(self) -> None:
        self._failures.clear()
        self.gave_up, self._not_before = False, 0.0


class Logins:
    def __init__(self, *, retries: bool) -> None:
        self._retries = retries
        self._known: dict[Hashable, Login] = {}

    def of(self, resource: Resource, credentials: Hashable) -> Login:
        """Queues with different secrets use different accounts, and one must not stop the other."""
        return self._known.setdefault((resource.name, credentials), Login(resource, retries=self._retries))
