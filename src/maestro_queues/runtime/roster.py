"""Which workers are alive, what they are doing, and what none of them can do."""

from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from sqlalchemy import and_, delete, func, or_, select, update

from maestro_queues.runtime.tables import deployments, diagrams, instances, workers
from maestro_queues.runtime.versions import AWAITS_A_WORKER
from maestro_queues.store.columns import constant
from maestro_queues.store.transaction import Transaction

_NAMED = 10


@dataclass(frozen=True, kw_only=True, slots=True)
class RunningStep:
    instance_id: str
    item_id: int | None
    name: str
    """Of the queue or dispatcher."""
    element: str
    seconds: float
    hung: bool
    """Its result is no longer wanted, and its thread has not returned."""


@dataclass(frozen=True, kw_only=True, slots=True)
class WorkerReport:
    queues: dict[str, int]
    """Each queue that it drains, with its slots."""
    dispatchers: list[str]
    deployments: list[int]
    steps: list[RunningStep]
    """The longest-running few."""


@dataclass(frozen=True, kw_only=True, slots=True)
class WorkerRecord:
    id: str
    agent: str
    machine: str
    started_at: datetime
    seen_at: datetime
    stopping: bool
    report: WorkerReport


@dataclass(frozen=True, kw_only=True, slots=True)
class Unserved:
    """Unfinished instances of a diagram version that no live worker has the handlers for."""

    role: str
    name: str
    diagram: str
    digest: str
    count: int
    instance_ids: list[str]
    """The oldest few."""


def renew_lease(tx: Transaction, worker_id: str, lease: timedelta, report: WorkerReport, *, stopping: bool) -> bool:
    """False if the worker was not on the roster: it is new, or was taken for dead."""
    beat = {"seen_at": tx.now, "expires_at": tx.now + lease, "stopping": stopping, "report": asdict(report)}
    if tx.execute(update(workers).where(workers.c.id == worker_id), beat).rowcount:
        return True
    who = {"id": worker_id, "agent": tx.actor.agent, "machine": tx.actor.machine, "started_at": tx.now}
    tx.execute(tx.insert_new(workers), who | beat)
    return False


def leave_roster(tx: Transaction, worker_id: str) -> None:
    tx.execute(delete(workers).where(workers.c.id == worker_id))


def lease_spans(tx: Transaction) -> list[tuple[str, datetime, datetime]]:
    """Each worker on the roster, with when its lease was renewed and when it runs out."""
    found = select(workers.c.id, workers.c.seen_at, workers.c.expires_at)
    return [(row.id, row.seen_at, row.expires_at) for row in tx.execute(found)]


def live_workers(tx: Transaction) -> list[WorkerRecord]:
    return [
        WorkerRecord(
            id=row.id,
            agent=row.agent,
            machine=row.machine,
            started_at=row.started_at,
            seen_at=row.seen_at,
            stopping=row.stopping,
            report=WorkerReport(**row.report | {"steps": [RunningStep(**step) for step in row.report["steps"]]}),
        )
        for row in tx.execute(select(workers).where(workers.c.expires_at >= tx.now).order_by(workers.c.id))
    ]


def unserved_instances(tx: Transaction) -> list[Unserved]:
    alive = live_workers(tx)
    served = {each for worker in alive for each in worker.report.deployments}
    # With no worker left to recover them, a dead one's instances still read as running.
    orphaned = and_(instances.c.worker_id.is_not(None), instances.c.worker_id.not_in([each.id for each in alive]))
    stranded = or_(AWAITS_A_WORKER, deployments.c.id.in_(select(instances.c.deployment_id).where(orphaned)))
    versions = select(deployments, diagrams.c.name.label("diagram")).join(
        diagrams, diagrams.c.digest == deployments.c.digest
    )
    found = []
    for row in tx.execute(versions.where(stranded, deployments.c.id.not_in(served))).all():
        count, ids = 0, list[str]()
        for state in (instances.c.status == constant("ready"), instances.c.status == constant("waiting"), orphaned):
            these = (instances.c.deployment_id == row.id, state)
            count += tx.execute(select(func.count()).where(*these)).scalar_one()
            ids += tx.execute(select(instances.c.id).where(*these).limit(_NAMED)).scalars()
        named = sorted(ids)[:_NAMED]
        found.append(
            Unserved(
                role=row.role, name=row.name, diagram=row.diagram, digest=row.digest, count=count, instance_ids=named
            )
        )
    return found
