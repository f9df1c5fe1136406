"""Why a worker cannot open its sessions. It outlasts the worker, so that `status` can explain a failed drain."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Row, delete, insert, select, update

from maestro_queues.queues import history
from maestro_queues.queues.queue import find_queue
from maestro_queues.runtime.login_attempts import Account, forgive_attempts
from maestro_queues.runtime.tables import session_faults, workers
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction

NOT_REACHED = "The system was not reached. "
"""Begins the reason of a failure that does not count against an account."""

Subject = int | str
"""Whose sessions they are: a queue's, by its id, or a dispatcher's, by its name."""

_FAULTS = session_faults.c


@dataclass(frozen=True, kw_only=True, slots=True)
class SessionFault:
    resource: str
    reason: str
    attempts: int
    gave_up: bool
    sessions: int
    """How many the worker still has open."""

    @property
    def sentence(self) -> str:
        tried = f"{self.attempts:,} attempt{'s' * (self.attempts != 1)}"
        then = f"stopped trying after {tried}" if self.gave_up else f"will try again after {tried}"
        if self.gave_up and self._is_unreachable:
            then = f"put it off after {tried}"
        return f"The resource '{self.resource}' cannot be opened, and the worker {then}: {self.reason.rstrip('.')}."

    def with_cure(self, name: str, *, of_queue: bool = True) -> str:
        if not self.gave_up:
            return self.sentence
        if self._is_unreachable:
            return f"{self.sentence} A new worker tries again, and one that stays up does so every five minutes."
        resume = f"`maestro-queues {'queues' if of_queue else 'dispatchers'} resume {shlex.quote(name)}`"
        return (
            f"{self.sentence} No worker tries again, since that could lock an account. "
            f"Mend the cause and run {resume}, or start the workers with another secret."
        )

    @property
    def _is_unreachable(self) -> bool:
        return self.reason.startswith(NOT_REACHED)


def store_fault(tx: Transaction, subject: Subject, worker_id: str, fault: SessionFault | None, secrets: str) -> None:
    """`secrets` are those of its `Account`."""
    key = _of(subject) | {"worker_id": worker_id}
    tx.execute(delete(session_faults).filter_by(**key))
    if fault is not None:
        stored = asdict(fault) | {"secrets": secrets, "resumed": False}
        tx.execute(insert(session_faults), key | stored)
    if fault is not None and fault.gave_up and not fault.sessions and isinstance(subject, int):
        # No item has a part in it, and secrets were taken out.
        message = Sentence("{fault}", fault=public(fault.sentence))
        history.record(tx, "no_session", message, queue_id=subject, level="ERROR")


def faults_of(tx: Transaction, subject: Subject) -> dict[str, SessionFault]:
    """By worker, live or not."""
    return {
        row.worker_id: SessionFault(
            resource=row.resource,
            reason=row.reason,
            attempts=row.attempts,
            gave_up=row.gave_up,
            sessions=row.sessions,
        )
        for row in _standing(tx, subject)
    }


def forget_departed(tx: Transaction, queues: Iterable[str], dispatchers: Iterable[str]) -> None:
    """A new worker reports for itself."""
    if tx.execute(select(_FAULTS.id).limit(1)).first() is None:
        return
    alive = tx.execute(select(workers.c.id).where(workers.c.expires_at >= tx.now)).scalars().all()
    found = filter(None, (find_queue(tx, name) for name in queues))
    subjects: list[Subject] = [*sorted(queue.id for queue in found), *sorted(dispatchers)]
    for subject in subjects:
        tx.execute(delete(session_faults).filter_by(**_of(subject)).where(_FAULTS.worker_id.not_in(alive)))


def ask_to_try_again(tx: Transaction, subject: Subject, project: str | None) -> bool:
    """False if no worker had failed."""
    if not (resources := {(row.resource, row.secrets) for row in _standing(tx, subject)}):
        return False
    # Only its own: nobody has said that another queue's password is mended.
    for resource, secrets in resources:
        forgive_attempts(tx, Account(project=project or "", resource=resource, secrets=secrets))
    tx.execute(update(session_faults).filter_by(**_of(subject)).values(resumed=True))
    if isinstance(subject, int):
        history.record(tx, "resumed", Sentence("Workers will try again to open their sessions."), queue_id=subject)
    tx.wake_workers()
    return True


def is_asked_to_try_again(tx: Transaction, subject: Subject, worker_id: str) -> bool:
    return bool(tx.execute(select(_FAULTS.resumed).filter_by(**_of(subject), worker_id=worker_id)).scalar())


def _standing(tx: Transaction, subject: Subject) -> Sequence[Row[Any]]:
    its = select(session_faults).filter_by(**_of(subject), resumed=False)
    return tx.execute(its.order_by(_FAULTS.worker_id)).all()


def _of(subject: Subject) -> dict[str, Any]:
    return {"queue_id" if isinstance(subject, int) else "dispatcher": subject}
