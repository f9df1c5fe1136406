"""When a worker may try to open a resource.

Each attempt may count against an account. So all slots, queues and workers share one count for a resource, and take
turns: a wrong password is sent `attempts` times in a row at most, however many of them there are. The exception is a
count that one machine has used up alone, which may be that machine's own fault: another then makes one more attempt.

Each slot may have an account of its own. So its failures in a row are counted too, and only its own login ends those.

The count outlasts the workers, until a login succeeds, a person resumes or the secrets change. A system that was not
reached has seen no password, so such a failure stays out of the count, and is tried again now and then.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple

from maestro_queues.handlers.outcomes import BusinessError, StepFailure
from maestro_queues.handlers.resources import Resource
from maestro_queues.handlers.unreachable import UNREACHABLE
from maestro_queues.runtime import login_attempts
from maestro_queues.runtime.login_attempts import Account, Attempt, State
from maestro_queues.runtime.session_faults import NOT_REACHED
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.transaction import Transaction
from maestro_queues.worker.credentials import Credentials

_LONGEST_DELAY_SECONDS = 300.0
# A busy worker must not ask for its turn after each of its commits.
_TURN_SECONDS = 0.05


class SlotId(NamedTuple):
    lane: str
    number: int


class Login:
    def __init__(self, resource: Resource, account: Account, credentials: Credentials, *, retries: bool) -> None:
        self.name, self.account, self.credentials = resource.name, account, credentials
        self.is_busy = False
        self.reason = ""
        self.slot = ""
        """That of its last attempt."""
        self.unstored: State | None = None
        """How its last attempt ended, until the database has that. `opening` if it had no outcome of its own."""
        self.unknown_digests: set[str] = set()
        """Those of stored failures that have yet to be compared with its secrets."""
        self._allowed = resource.attempts if retries else 1
        self._delay = resource.retry_delay.total_seconds()
        self._own_failures: Counter[SlotId] = Counter()
        self._shared_failures = self._unreached = 0
        self._is_used_up = self._has_stopped = False
        self._not_before = 0.0

    @property
    def failures(self) -> int:
        return max(self._own_failures.total(), self._shared_failures, self._unreached)

    @property
    def gave_up(self) -> bool:
        return self._has_stopped or self._is_used_up or self._unreached >= self._allowed

    @property
    def may_try(self) -> bool:
        return not (self.is_busy or self._has_stopped or self._is_used_up) and time.monotonic() >= self._not_before

    @property
    def depends_on_others(self) -> bool:
        """Whether another worker's attempt, or a person's word, would change what this one reports."""
        return self._shared_failures > 0 and not self._has_stopped

    def succeeded(self, slot: SlotId) -> None:
        """Another slot may have another account, so only its own failures are forgiven."""
        del self._own_failures[slot]
        self.unstored, self.slot, self._unreached = "opened", _as_stored(slot), 0

    def failed(self, slot: SlotId, error: StepFailure) -> None:
        reason = str(error).partition("\n")[0][:300]
        if error.code == UNREACHABLE and not isinstance(error, BusinessError):
            self._not_reached(reason)
            return
        self.credentials.make_digest()
        self._unreached = 0
        self._own_failures[slot] += 1
        # Ahead of the database, for the log.
        self._shared_failures += 1
        self._is_used_up = self._shared_failures >= self._allowed
        self.reason = reason if slot.number == 1 else f"{reason.rstrip('.')} (slot {slot.number})"
        self.slot = _as_stored(slot)
        self.unstored = "refused" if isinstance(error, BusinessError) else "failed"
        self._has_stopped = self._own_failures.total() >= self._allowed or self.unstored == "refused"
        self._wait(self._pause_after(self._own_failures.total()))

    def start_over(self) -> None:
        self._own_failures.clear()
        self._shared_failures, self._unreached, self._not_before = 0, 0, 0.0
        self._is_used_up = self._has_stopped = False

    def has_turn(self, tx: Transaction) -> bool:
        """Learn of every worker's attempts."""
        attempts = login_attempts.attempts_on(tx, self.account)
        self.unknown_digests = self.credentials.unknown(each.digest for each in attempts)
        if self.unknown_digests:
            return False
        attempts = [each for each in attempts if each.digest in self.credentials.ours]
        failed, states = [each for each in attempts if each.has_failed], Counter(each.state for each in attempts)
        in_a_row = [each for each in failed if each.state != "failed_earlier"]
        by_slot = defaultdict(list)
        for each in failed:
            by_slot[each.slot].append(each)
        used_up = next((each for each in (in_a_row, *by_slot.values()) if self._uses_up(each, tx.actor.machine)), None)
        counted = used_up or in_a_row
        self._shared_failures, self._is_used_up = len(counted), used_up is not None
        if counted:
            if self._is_used_up or not self._unreached:
                self.reason = counted[-1].reason
            self._wait(self._pause_after(len(counted)) - (tx.now - counted[-1].at).total_seconds())
        # While logging in works, as many may try at once as are allowed to fail.
        if states["opening"] >= (self._allowed if states["opened"] and not failed else 1):
            self._wait(_TURN_SECONDS)
            return False
        return self.may_try

    def _uses_up(self, failed: list[Attempt], machine: str) -> bool:
        machines = {each.machine for each in failed}
        is_one_other_machine = len(machines) == 1 and machine not in machines
        is_refused = any(each.state == "refused" for each in failed)
        return is_refused or (len(failed) >= self._allowed and not is_one_other_machine)

    def _not_reached(self, reason: str) -> None:
        # Once it has given up, the fault stays as it is, so that the queue's history does not repeat it all night.
        if self._unreached < self._allowed:
            self._unreached, self.reason = self._unreached + 1, f"{NOT_REACHED}{reason}"
        self._wait(_LONGEST_DELAY_SECONDS if self.gave_up else self._pause_after(self._unreached))

    def _pause_after(self, failures: int) -> float:
        return min(self._delay * 2.0 ** min(failures - 1, 30), _LONGEST_DELAY_SECONDS)

    def _wait(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)


def _as_stored(slot: SlotId) -> str:
    return f"{slot.number} {slot.lane.casefold()}"


class Logins:
    def __init__(self, write: Callable[[], AbstractContextManager[Transaction]], *, retries: bool) -> None:
        """`write` begins a transaction."""
        self._write, self._retries = write, retries
        self._known: dict[Hashable, Login] = {}

    def of(self, resource: Resource, account: Account, secrets: tuple[str, ...]) -> Login:
        """Queues with different secrets use different accounts, and one must not stop the other."""
        login = Login(resource, account, Credentials(secrets), retries=self._retries)
        return self._known.setdefault((resource.name, secrets), login)

    def recall(self, worker_id: str) -> None:
        """At the start, so that the failures of earlier workers are reported even while there is no work."""
        self._update(list(self._known.values()), worker_id)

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
                login.credentials.compare(login.unknown_digests)
            return has_turn
        return False

    def keep_up(self, worker_id: str, *, polling: bool) -> None:
        """Store how attempts ended, and learn what has become of other workers' failures."""
        behind = [each for each in self._known.values() if each.unstored or (polling and each.depends_on_others)]
        self._update(behind, worker_id)

    def _update(self, logins: Collection[Login], worker_id: str) -> None:
        with suppress(DatabaseUnavailable):
            while logins:
                with self._write() as tx:
                    self._exchange(tx, logins, worker_id)
                for login in logins:
                    login.unstored = None
                    login.credentials.compare(login.unknown_digests)
                logins = [each for each in logins if each.unknown_digests]

    def _exchange(self, tx: Transaction, logins: Collection[Login], worker_id: str) -> bool:
        login_attempts.lock_attempts(tx)
        for login in logins:
            if (state := login.unstored) is not None:
                ours = login.credentials.ours
                login_attempts.end_attempt(
                    tx, login.account, worker_id, state, reason=login.reason, digests=ours, slot=login.slot
                )
            login_attempts.close_abandoned(tx, login.account)
        turns = [login.has_turn(tx) for login in logins]
        return all(turns)
