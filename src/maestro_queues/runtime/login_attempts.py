"""The attempts of all workers to open a resource. An attempt is stored before it is made, so none goes uncounted."""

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
    """Where they are read from. Not even a digest of their values is stored, since it would confirm a guess."""


class Attempt(NamedTuple):
    state: State
    machine: str
    reason: str
    at: datetime

    @property
    def has_failed(self) -> bool:
        return self.state in ("failed", "refused")


def attempts_on(tx: Transaction, account: Account, since: datetime) -> list[Attempt]:
    """Oldest first. A departed worker's count only if they ended after `since`: a restart may have mended the cause."""
    counted = _by_live_worker(tx) | ((_ATTEMPTS.at >= since) & (_ATTEMPTS.state != "opening"))
    found = select(*(_ATTEMPTS[name] for name in Attempt._fields)).filter_by(**asdict(account)).where(counted)
    return [Attempt._make(row) for row in tx.execute(found.order_by(_ATTEMPTS.at))]


def begin_attempt(tx: Transaction, account: Account, worker_id: str) -> None:
    own = {"worker_id": worker_id, "machine": tx.actor.machine}
    tx.execute(insert(login_attempts), asdict(account) | own | {"state": "opening", "reason": "", "at": tx.now})


def end_attempt(tx: Transaction, account: Account, worker_id: str, state: State, reason: str) -> None:
    """If the worker has one under way. One that is still `opening` leaves no trace."""
    own = asdict(account) | {"worker_id": worker_id, "state": "opening"}
    if tx.execute(select(_ATTEMPTS.id).filter_by(**own)).first() is None:
        return
    if state == "opened":
        # Systems count the failures in a row.
        outdated = (_ATTEMPTS.state != "opening") | ~_by_live_worker(tx)
        tx.execute(delete(login_attempts).filter_by(**asdict(account)).where(outdated))
    if state == "opening":
        tx.execute(delete(login_attempts).filter_by(**own))
    else:
        tx.execute(update(login_attempts).filter_by(**own).values(state=state, reason=reason, at=tx.now))
    tx.wake_workers()


def forgive_attempts(tx: Transaction, project: str | None, resources: set[str]) -> None:
    lock_attempts(tx)
    ended = (_ATTEMPTS.resource.in_(resources), _ATTEMPTS.state != "opening")
    tx.execute(delete(login_attempts).filter_by(project=project).where(*ended))


def lock_attempts(tx: Transaction) -> None:
    tx.lock("login attempts")


def _by_live_worker(tx: Transaction) -> ColumnElement[bool]:
    return _ATTEMPTS.worker_id.in_(select(workers.c.id).where(workers.c.expires_at >= tx.now))
