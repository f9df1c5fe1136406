"""When a worker may try to open a resource.

Each attempt may count against an account. So all slots, queues and workers share one count for a resource, and take
turns: a wrong password is sent `attempts` times in a row at most, however many of them there are. The exception is a
count that one machine has used up alone, which may be that machine's own fault: another then makes one more attempt.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Hashable
from contextlib import AbstractContextManager, suppress
from datetime import datetime

from maestro_queues.handlers.outcomes import BusinessError, StepFailure
from maestro_queues.handlers.resources import Resource
from maestro_queues.runtime import login_attempts
from maestro_queues.runtime.login_attempts import Account, State
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.transaction import Transaction

_LONGEST_DELAY_SECONDS = 300.0
# A busy worker must not ask for its turn after each of its commits.
_TURN_SECONDS = 0.05


class Login:
    def __init__(self, resource: Resource, account: Account, *, retries: bool) -> None:
        self.name, self.account = resource.name, account
        self.is_busy = False
        self.reason = ""
        self.unstored: State | None = None
        """How its last attempt ended, until the database has that. `opening` if it had no outcome of its own."""
        self._allowed = resource.attempts if retries else 1
        self._delay = resource.retry_delay.total_seconds()
        self._own_failures: Counter[Hashable] = Counter()
        self._shared_failures = 0
        self._is_used_up = self._has_stopped = False
        self._not_before = 0.0

    @property
    def failures(self) -> int:
        return max(self._own_failures.total(), self._shared_failures)

    @property
    def gave_up(self) -> bool:
        return self._has_stopped or self._is_used_up

    @property
    def may_try(self) -> bool:
        return not (self.is_busy or self.gave_up) and time.monotonic() >= self._not_before

    @property
    def depends_on_others(self) -> bool:
        """Whether another worker's attempt, or its leaving, would change what this one reports."""
        return self._shared_failures > 0 and not self._has_stopped

    def succeeded(self, slot: Hashable) -> None:
        """Another slot may have another account, so only its own failures are forgiven."""
        del self._own_failures[slot]
        self.unstored = "opened"

    def failed(self, slot: Hashable, error: StepFailure) -> None:
        self._own_failures[slot] += 1
        # Ahead of the database, for the log.
        self._shared_failures += 1
        self._is_used_up = self._shared_failures >= self._allowed
        self.reason = str(error).partition("\n")[0][:300]
        self.unstored = "refused" if isinstance(error, BusinessError) else "failed"
        self._has_stopped = self._own_failures.total() >= self._allowed or self.unstored == "refused"
        self._wait(self._pause_after(self._own_failures.total()))

    def start_over(self) -> None:
        self._own_failures.clear()
        self._shared_failures, self._not_before = 0, 0.0
        self._is_used_up = self._has_stopped = False

    def has_turn(self, tx: Transaction, since: datetime) -> bool:
        """Learn of every worker's attempts. This one started at `since`."""
        attempts = login_attempts.attempts_on(tx, self.account, since)
        failed, states = [each for each in attempts if each.has_failed], Counter(each.state for each in attempts)
        machines = {each.machine for each in failed}
        is_one_other_machine = len(machines) == 1 and tx.actor.machine not in machines
        self._shared_failures = len(failed)
        self._is_used_up = states["refused"] > 0 or (len(failed) >= self._allowed and not is_one_other_machine)
        if failed:
            self.reason = failed[-1].reason
            # A worker that started later may have a new password. It waits only until those that failed have left.
            self._has_stopped |= self._is_used_up and failed[-1].at >= since
            self._wait(self._pause_after(len(failed)) - (tx.now - failed[-1].at).total_seconds())
        # While logging in works, as many may try at once as are allowed to fail.
        if states["opening"] >= (self._allowed if states["opened"] and not failed else 1):
            self._wait(_TURN_SECONDS)
            return False
        return self.may_try

    def _pause_after(self, failures: int) -> float:
        return min(self._delay * 2.0 ** min(failures - 1, 30), _LONGEST_DELAY_SECONDS)

    def _wait(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)


class Logins:
    def __init__(
        self, write: Callable[[], AbstractContextManager[Transaction]], since: datetime, *, retries: bool
    ) -> None:
        """`write` begins a transaction, and `since` is when the worker started."""
        self._write, self._since, self._retries = write, since, retries
        self._known: dict[Hashable, Login] = {}

    def of(self, resource: Resource, account: Account, credentials: Hashable) -> Login:
        """Queues with different secrets use different accounts, and one must not stop the other."""
        return self._known.setdefault((resource.name, credentials), Login(resource, account, retries=self._retries))

    def begin(self, logins: Collection[Login], worker_id: str) -> bool:
        """Take a turn at each of these, or at none."""
        with suppress(DatabaseUnavailable):
            with self._write() as tx:
                if has_turn := self._exchange(tx, logins, worker_id):
                    for login in logins:
                        # In case the commit's answer is lost.
                        login.unstored = "opening"
                        login_attempts.begin_attempt(tx, login.account, worker_id)
            for login in logins:
                login.unstored, login.is_busy = None, has_turn
            return has_turn
        return False

    def keep_up(self, worker_id: str, *, polling: bool) -> None:
        """Store how attempts ended, and learn what has become of other workers' failures."""
        if logins := [each for each in self._known.values() if each.unstored or (polling and each.depends_on_others)]:
            with suppress(DatabaseUnavailable):
                with self._write() as tx:
                    self._exchange(tx, logins, worker_id)
                for login in logins:
                    login.unstored = None

    def _exchange(self, tx: Transaction, logins: Collection[Login], worker_id: str) -> bool:
        login_attempts.lock_attempts(tx)
        for login in logins:
            if login.unstored is not None:
                login_attempts.end_attempt(tx, login.account, worker_id, login.unstored, login.reason)
        turns = [login.has_turn(tx, self._since) for login in logins]
        return all(turns)
