"""Work out the figures that say whether a queue is well."""

from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Executable, bindparam, func, select

from maestro_queues.access.principal import UNRESTRICTED, Principal
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.forecast import at_risk
from maestro_queues.operations.health_views import Overview, QueueHealth, Retries, WorkerView
from maestro_queues.operations.search import matching_ids
from maestro_queues.operations.standstill import why_nothing_moves
from maestro_queues.operations.throughput import ARRIVED, UNSUCCESSFUL, check_window, outcomes, removed_since
from maestro_queues.operations.viewer import Viewer
from maestro_queues.queues.item import Status
from maestro_queues.queues.order import POSTPONED, READY, overdue_ranges
from maestro_queues.queues.queue import Queue, list_queues
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.roster import WorkerRecord, live_workers, unserved_instances
from maestro_queues.runtime.session_faults import faults_of
from maestro_queues.store.columns import constant
from maestro_queues.store.transaction import Transaction

DAY = timedelta(hours=24)
LATEST_RETRIES = 1000
# The pace is that of the latest ends, since an average over the window would count the hours that a queue stood idle.
_PACE_ENDS = 200
_PACE_WINDOW = timedelta(minutes=15)


def overview(
    tx: Transaction, queue_ids: Collection[int] | None = None, *, window: timedelta = DAY, reader: Principal
) -> Overview:
    """With `queue_ids`, nothing in it names another queue, or a dispatcher."""
    check_window(window)
    chosen = [queue for queue in list_queues(tx) if queue_ids is None or queue.id in queue_ids]
    workers, unserved = live_workers(tx), unserved_instances(tx)
    if queue_ids is not None:
        names = {queue.name.casefold() for queue in chosen}
        workers = [_only(worker, names) for worker in workers if names & _queues_of(worker)]
        unserved = [each for each in unserved if each.role == "performer" and each.name.casefold() in names]
    viewer, recent = Viewer(tx, reader), _ids_added_since(tx, tx.now - window)
    healths = [_health(tx, viewer.show(queue), workers, window, recent) for queue in chosen]
    return Overview(at=tx.now, queues=healths, workers=list(map(_worker_view, workers)), unserved=unserved)


def _health(tx: Transaction, queue: Queue, roster: list[WorkerRecord], window: timedelta, recent: range) -> QueueHealth:
    c, now = items.c, tx.now

    def count(*conditions: ColumnElement[bool]) -> ColumnElement[int]:
        return select(func.count()).where(c.queue_id == queue.id, *conditions).scalar_subquery()

    def figures(query: Executable) -> list[Any]:
        return list(tx.execute(query).one())

    # Each status is counted in two parts, so that one pass over the index also gives the arrivals.
    sides = (c.id < recent.start, c.id >= recent.start)
    halves = [count(c.status == constant(each), side) for each in Status for side in sides]
    # The successes are counted on the shorter side of the window's edge.
    inside = len(recent) < recent.start
    span = (c.ended_at.is_not(None), c.ended_at >= now - window if inside else c.ended_at < now - window)
    successes, *parts = figures(select(count(*span) - count(*span, UNSUCCESSFUL), *halves))
    counts = {status: parts[2 * n] + parts[2 * n + 1] for n, status in enumerate(Status)}
    later = (POSTPONED, c.postpone_until > now)
    late = [(c.sort_key >= low) & (c.sort_key < high) for low, high in overdue_ranges(queue.policy, now)]
    in_doubt, postponed, next_due, *overdue = figures(
        select(
            count(c.in_doubt.is_not(None)),
            count(*later),
            select(func.min(c.postpone_until)).where(c.queue_id == queue.id, *later).scalar_subquery(),
            count(POSTPONED, c.deadline.is_not(None), c.deadline < now),
            *(count(READY, each) for each in late),
        )
    )
    runs = c.waiting_for.is_(None)
    tests = (runs, ~runs, c.deadline < now, runs & (c.started_at < now - queue.policy.slow_after))
    held = select(*(func.count().filter(test) for test in tests))
    running, waiting, held_overdue, slow = figures(
        held.where(c.queue_id == queue.id, c.status == constant(Status.IN_PROGRESS))
    )
    workers = [worker for worker in roster if queue.name.casefold() in _queues_of(worker)]
    faults, live = faults_of(tx, queue.id), {worker.id for worker in workers}
    removed = removed_since(tx, queue.id, now - window)
    health = QueueHealth(
        queue=queue.name,
        description=queue.policy.description,
        slow_after=queue.policy.slow_after,
        paused=queue.pause,
        counts=counts,
        ready=max(0, counts[Status.NEW] - postponed),
        postponed=postponed,
        next_due=next_due,
        running=running,
        waiting=waiting,
        overdue=sum(overdue) + held_overdue,
        at_risk=at_risk(tx, queue, workers),
        slow=slow,
        in_doubt=in_doubt,
        window=window,
        arrived=sum(parts[1::2]) + removed[ARRIVED],
        ended=outcomes(
            tx,
            [queue.id],
            now - window,
            now + timedelta(microseconds=1),
            removed,
            successes if inside else counts[Status.SUCCESSFUL] - successes,
        ),
        pace=_pace(tx, queue),
        retries=_retries(tx, queue),
        workers=len(workers),
        hung=[
            step
            for each in workers
            for step in each.report.steps
            if step.hung and step.name.casefold() == queue.name.casefold()
        ],
        session_faults=[fault for worker_id, fault in faults.items() if worker_id in live or not live],
        standstill=None,
    )
    return health.model_copy(update={"standstill": why_nothing_moves(tx, queue, health, workers)})


def _ids_added_since(tx: Transaction, moment: datetime) -> range:
    """Ids rise with time, so halving finds the first without an index on the time that every add would pay for."""
    following = (
        select(items.c.id, items.c.created_at).where(items.c.id >= bindparam("id")).order_by(items.c.id).limit(1)
    )
    low, end = 0, (tx.execute(select(func.max(items.c.id))).scalar() or 0) + 1
    high = end
    while low < high:
        middle = (low + high) // 2
        row = tx.execute(following, {"id": middle}).first()
        if row is None or row.created_at >= moment:
            high = middle
        else:
            low = row.id + 1
    return range(low, end)


def _pace(tx: Transaction, queue: Queue) -> float:
    c = items.c
    latest = select(c.started_at, c.ended_at, c.status).where(
        c.queue_id == queue.id, c.ended_at >= tx.now - _PACE_WINDOW
    )
    rows = tx.execute(latest.order_by(c.ended_at.desc()).limit(_PACE_ENDS)).all()
    worked = [
        row for row in rows if row.started_at is not None and row.status not in (Status.ABANDONED, Status.DELETED)
    ]
    if not worked:
        return 0.0
    # One end alone gives no interval, so its own duration stands in.
    first = worked[-1].ended_at if len(worked) > 1 else worked[0].started_at
    return float(max(1, len(worked) - 1) / max((tx.now - first).total_seconds(), 0.001))


def _retries(tx: Transaction, queue: Queue) -> Retries:
    wanted = ItemFilter(queue_ids=(queue.id,), status=(Status.RETRIED,))
    retried = list(islice(matching_ids(tx, wanted, newest_first=True, reader=UNRESTRICTED), LATEST_RETRIES))
    following = select(items.c.status).where(items.c.retry_of.is_not(None), items.c.retry_of.in_(retried))
    found = Counter(tx.execute(following).scalars())
    return Retries(
        cured=found[Status.SUCCESSFUL],
        failed_again=found[Status.FAILED] + found[Status.RETRIED] + found[Status.ABANDONED],
        pending=found[Status.NEW] + found[Status.IN_PROGRESS],
    )


def _worker_view(worker: WorkerRecord) -> WorkerView:
    facts = asdict(worker)
    return WorkerView.model_validate(facts | facts["report"])


def _queues_of(worker: WorkerRecord) -> set[str]:
    """Folded, since its maestro.toml may spell them in another letter case."""
    return {name.casefold() for name in worker.report.queues}


def _only(worker: WorkerRecord, names: set[str]) -> WorkerRecord:
    report = worker.report
    queues = {name: slots for name, slots in report.queues.items() if name.casefold() in names}
    steps = [step for step in report.steps if step.name.casefold() in names and step.item_id is not None]
    return replace(worker, report=replace(report, queues=queues, dispatchers=[], deployments=[], steps=steps))
