"""Why a worker cannot open a queue's sessions. It outlasts the worker, so that `status` can explain a failed drain."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields

from sqlalchemy import delete, insert, select, update

from maestro_queues.queues import history
from maestro_queues.queues.queue import queue_by_id
from maestro_queues.runtime.login_attempts import forgive_attempts
from maestro_queues.runtime.tables import session_faults, workers
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction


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
        return f"The resource '{self.resource}' cannot be opened, and the worker {then}: {self.reason.rstrip('.')}."


def store_fault(tx: Transaction, queue_id: int, worker_id: str, fault: SessionFault | None) -> None:
    key = {"queue_id": queue_id, "worker_id": worker_id}
    tx.execute(delete(session_faults).filter_by(**key))
    if fault is not None:
        tx.execute(insert(session_faults), key | asdict(fault) | {"resumed": False})
    if fault is not None and fault.gave_up and not fault.sessions:
        # No item has a part in it, and secrets were taken out.
        message = Sentence("{fault}", fault=public(fault.sentence))
        history.record(tx, "no_session", message, queue_id=queue_id, level="ERROR")


def faults_of(tx: Transaction, queue_id: int) -> dict[str, SessionFault]:
    """By worker, live or not."""
    its = select(session_faults).filter_by(queue_id=queue_id, resumed=False).order_by(session_faults.c.worker_id)
    names = [each.name for each in fields(SessionFault)]
    return {row.worker_id: SessionFault(**{name: getattr(row, name) for name in names}) for row in tx.execute(its)}


def forget_departed(tx: Transaction, queue_names: Iterable[str]) -> None:
    """A new worker makes attempts of its own."""
    alive = select(workers.c.id).where(workers.c.expires_at >= tx.now)
    departed, names = session_faults.c.worker_id.not_in(alive), {name.casefold() for name in queue_names}
    for queue_id in sorted(set(tx.execute(select(session_faults.c.queue_id).where(departed)).scalars())):
        if queue_by_id(tx, queue_id).name.casefold() in names:
            tx.execute(delete(session_faults).where(departed, session_faults.c.queue_id == queue_id))


def ask_to_try_again(tx: Transaction, queue_id: int) -> bool:
    """False if no worker had failed."""
    if not (resources := {fault.resource for fault in faults_of(tx, queue_id).values()}):
        return False
    forgive_attempts(tx, queue_by_id(tx, queue_id).project, resources)
    tx.execute(update(session_faults).filter_by(queue_id=queue_id).values(resumed=True))
    history.record(tx, "resumed", Sentence("Workers will try again to open their sessions."), queue_id=queue_id)
    tx.wake_workers()
    return True


def is_asked_to_try_again(tx: Transaction, queue_id: int, worker_id: str) -> bool:
    return bool(tx.execute(select(session_faults.c.resumed).filter_by(queue_id=queue_id, worker_id=worker_id)).scalar())
