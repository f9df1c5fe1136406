"""The attempts of all workers to open a resource. An attempt is stored before it is made, so none goes uncounted.

Failures outlast their workers. Each has a digest of the secrets that it was made with, on a second line of `secrets`.
"""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, delete, insert, select, update

from maestro_queues.runtime.tables import login_attempts, workers
from maestro_queues.store.transaction import Transaction

State = Literal["opening", "opened", "failed", "refused"]

_ATTEMPTS = login_attempts.c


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

    @property
    def has_failed(self) -> bool:
        return self.state in ("failed", "refused")


def attempts_on(tx: Transaction, account: Account) -> list[Attempt]:
    """Oldest first, whatever the values of the secrets were."""
    found = select(login_attempts).filter_by(project=account.project, resource=account.resource).order_by(_ATTEMPTS.at)
    rows = ((row, row.secrets.partition("\n")) for row in tx.execute(found))
    return [
        Attempt(row.id, row.state, row.machine, row.reason, row.at, digest)
        for row, (sources, _, digest) in rows
        if sources == account.secrets
    ]


def close_abandoned(tx: Transaction, account: Account) -> None:
    """A worker that left while it was opening may have sent a wrong password, so that counts as a failure.

    But workers are often stopped at such a moment, and together. So they count as one, and as none after a success.
    """
    of_account = delete(login_attempts).filter_by(**asdict(account))
    abandoned = of_account.filter_by(state="opening").where(~_by_live_worker(tx))
    rows = tx.execute(abandoned.returning(_ATTEMPTS.worker_id, _ATTEMPTS.machine, _ATTEMPTS.at)).mappings().all()
    if rows and not tx.execute(of_account.filter_by(state="opened")).rowcount:
        outcome = {"state": "failed", "reason": "Its worker stopped before it had opened"}
        tx.execute(insert(login_attempts), asdict(account) | dict(rows[0]) | outcome)


def begin_attempt(tx: Transaction, account: Account, worker_id: str) -> None:
    own = {"worker_id": worker_id, "machine": tx.actor.machine}
    tx.execute(insert(login_attempts), asdict(account) | own | {"state": "opening", "reason": "", "at": tx.now})


def end_attempt(
    tx: Transaction, account: Account, worker_id: str, state: State, reason: str, digests: Collection[str]
) -> None:
    """`digests` fit the worker's secrets. An attempt that is still `opening` leaves no trace."""
    own = asdict(account) | {"worker_id": worker_id, "state": "opening"}
    if state == "opened":
        # Systems count the failures in a row. Another machine's other secrets may be for another account.
        outdated = [
            each.id
            for each in attempts_on(tx, account)
            if each.state != "opening" and (each.digest in digests or each.machine == tx.actor.machine)
        ]
        tx.execute(delete(login_attempts).where(_ATTEMPTS.id.in_(outdated)))
    if state == "opening":
        tx.execute(delete(login_attempts).filter_by(**own))
    else:
        secrets = account.secrets if state == "opened" else f"{account.secrets}\n{max(digests)}"
        ended = {"state": state, "reason": reason, "secrets": secrets, "at": tx.now}
        tx.execute(update(login_attempts).filter_by(**own).values(ended))
    tx.wake_workers()


def forgive_attempts(tx: Transaction, project: str | None, resources: set[str]) -> None:
    lock_attempts(tx)
    ended = (_ATTEMPTS.resource.in_(resources), _ATTEMPTS.state != "opening")
    tx.execute(delete(login_attempts).filter_by(project=project).where(*ended))


def lock_attempts(tx: Transaction) -> None:
    tx.lock("login attempts")


def _by_live_worker(tx: Transaction) -> ColumnElement[bool]:
    return _ATTEMPTS.worker_id.in_(select(workers.c.id).where(workers.c.expires_at >= tx.now))
