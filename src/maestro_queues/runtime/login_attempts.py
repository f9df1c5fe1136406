"""The attempts of all workers to open a resource. An attempt is stored before it is made, so none goes uncounted.

Failures outlast their workers.
"""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, delete, insert, select, update

from maestro_queues.runtime.tables import login_attempts, workers
from maestro_queues.store.transaction import Transaction

State = Literal["opening", "opened", "failed", "failed_earlier", "refused"]
"""`failed_earlier`: another slot has logged in since, perhaps to another account."""

_ATTEMPTS = login_attempts.c
_ANYONES = {"digest": "", "slot": ""}
# Secrets that seem replaced may still be another worker's.
_REPLACED_SECRETS_KEPT = timedelta(days=30)


@dataclass(frozen=True, kw_only=True)
class Account:
    project: str
    resource: str
    secrets: str
    """Where they are read from."""


class Attempt(NamedTuple):
    id: int
    state: State
    machine: str
    reason: str
    at: datetime
    digest: str
    slot: str
    """Empty unless it has failed by itself."""

    @property
    def has_failed(self) -> bool:
        return self.state in ("failed", "failed_earlier", "refused")


def attempts_on(tx: Transaction, account: Account) -> list[Attempt]:
    """Oldest first, whatever the values of the secrets were."""
    found = select(*(_ATTEMPTS[name] for name in Attempt._fields)).filter_by(**asdict(account)).order_by(_ATTEMPTS.at)
    return list(map(Attempt._make, tx.execute(found)))


def close_abandoned(tx: Transaction, account: Account) -> None:
    """A worker that left while it was opening may have sent a wrong password, so that counts as a failure.

    But workers are often stopped at such a moment, and together. So they count as one, and as none after a success.
    """
    of_account = delete(login_attempts).filter_by(**asdict(account))
    abandoned = of_account.filter_by(state="opening").where(~_by_live_worker(tx))
    rows = tx.execute(abandoned.returning(_ATTEMPTS.worker_id, _ATTEMPTS.machine, _ATTEMPTS.at)).mappings().all()
    if rows and not tx.execute(of_account.filter_by(state="opened")).rowcount:
        outcome = {"state": "failed", "reason": "Its worker stopped before it had opened"}
        tx.execute(insert(login_attempts), asdict(account) | _ANYONES | dict(rows[0]) | outcome)


def begin_attempt(tx: Transaction, account: Account, worker_id: str) -> None:
    own = {"worker_id": worker_id, "machine": tx.actor.machine} | _ANYONES
    tx.execute(insert(login_attempts), asdict(account) | own | {"state": "opening", "reason": "", "at": tx.now})


def end_attempt(
    tx: Transaction, account: Account, worker_id: str, state: State, *, reason: str, digests: Collection[str], slot: str
) -> None:
    """`digests` fit the worker's secrets. An attempt that is still `opening` leaves no trace."""
    own = asdict(account) | {"worker_id": worker_id, "state": "opening"}
    if state == "opened":
        _note_success(tx, account, digests, slot)
    if state == "opening":
        tx.execute(delete(login_attempts).filter_by(**own))
    else:
        made_with = _ANYONES if state == "opened" else {"digest": max(digests), "slot": slot}
        ended = {"state": state, "reason": reason, "at": tx.now} | made_with
        tx.execute(update(login_attempts).filter_by(**own).values(ended))
    tx.wake_workers()


def _note_success(tx: Transaction, account: Account, digests: Collection[str], slot: str) -> None:
    """Systems count an account's failures in a row. Other slots and other secrets may be for other accounts."""
    outdated, earlier = [], []
    for each in attempts_on(tx, account):
        if each.digest not in digests:
            if each.machine == tx.actor.machine and tx.now - each.at > _REPLACED_SECRETS_KEPT:
                outdated.append(each.id)
        elif each.state != "opening" and each.slot in (slot, ""):
            outdated.append(each.id)
        elif each.state == "failed":
            earlier.append(each.id)
    tx.execute(delete(login_attempts).where(_ATTEMPTS.id.in_(outdated)))
    if earlier:
        tx.execute(update(login_attempts).where(_ATTEMPTS.id.in_(earlier)).values(state="failed_earlier"))


def forgive_attempts(tx: Transaction, account: Account) -> None:
    lock_attempts(tx)
    ended = [each.id for each in attempts_on(tx, account) if each.state != "opening"]
    tx.execute(delete(login_attempts).where(_ATTEMPTS.id.in_(ended)))


def lock_attempts(tx: Transaction) -> None:
    tx.lock("login attempts")


def _by_live_worker(tx: Transaction) -> ColumnElement[bool]:
    return _ATTEMPTS.worker_id.in_(select(workers.c.id).where(workers.c.expires_at >= tx.now))
