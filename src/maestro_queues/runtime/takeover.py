"""A worker takes stored instances: released or recovered ones, and those whose wait is over."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Executable, Row, Select, bindparam, select

from maestro_queues.diagram.effects import RepeatPolicy
from maestro_queues.engine.instance import Instance
from maestro_queues.engine.requests import Call, HttpCall, StepError
from maestro_queues.handlers.outcomes import OUTCOME_UNKNOWN
from maestro_queues.queues.claim import Claim
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.queues.mark import show_wait
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.busy_keys import with_free_keys
from maestro_queues.runtime.checkpoint import note
from maestro_queues.runtime.compensation import recorded_log
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.driver import Answer, Driver
from maestro_queues.runtime.effects import Ending
from maestro_queues.runtime.locking import among_unlocked_instances, lock_instances
from maestro_queues.runtime.moves import InstanceMove
from maestro_queues.runtime.progress import Step
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.saved_states import IN_JOURNAL, is_elsewhere, read_state, read_steps
from maestro_queues.runtime.settle import accept
from maestro_queues.runtime.tables import deployments, instances, waits, workers
from maestro_queues.runtime.versions import Versions, identity
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.columns import constant
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction

_READY = instances.c.status == constant("ready")
_WAITING = instances.c.status == constant("waiting")
_OF_VERSION = instances.c.deployment_id == bindparam("deployment")
_ANY_READY = select(instances.c.id).where(_OF_VERSION, _READY).order_by(instances.c.id)
_CHOICES: dict[str, Select[Any]] = {
    "ready": _ANY_READY.where(instances.c.recoveries.between(bindparam("least"), bindparam("most"))),
    "due": select(instances.c.id)
    .select_from(waits.join(instances, instances.c.id == waits.c.instance_id))
    .where(waits.c.deployment_id == bindparam("deployment"), waits.c.due_at <= bindparam("now"), _WAITING)
    .order_by(waits.c.due_at),
}
_CHOICES["chosen"] = select(instances.c.id).where(instances.c.id.in_(bindparam("ids", expanding=True)))
_FIRST_OF = {choice: found.limit(1) for choice, found in _CHOICES.items()}
# The worker that parked a large instance can go on with it for nothing, so others give that one a head start.
_HEAD_START = timedelta(seconds=1)
_ITS_WORKER = select(workers.c.id).where(workers.c.id == instances.c.parked_by, workers.c.id != bindparam("worker"))
_CHOICES["due"] = _CHOICES["due"].where(
    instances.c.parked_by.is_(None) | (waits.c.due_at <= bindparam("overdue")) | ~_ITS_WORKER.exists()
)
_HELD = select(instances).where(instances.c.worker_id == bindparam("worker"), instances.c.worker_id.is_not(None))
_HELD_IDS = _HELD.with_only_columns(instances.c.id)


@dataclass(frozen=True, kw_only=True, slots=True)
class Stored:
    """A held instance that is not restored yet. Restoring is a step of its own, since it can fail for just one."""

    run: Run
    state: str
    steps: dict[str, Any]

    def restore(self, tx: Transaction, parked: Run | None = None) -> Run:
        """`parked` is the same instance as this process left it, which spares reading it back."""
        run, item = self.run, self.run.item
        if parked is not None:
            run.driver, run.journal = parked.driver, parked.journal
            run.steps, run.adds, run.effects = parked.steps, parked.adds, parked.effects
            return run
        snapshot = read_state(tx, run.id) if is_elsewhere(self.state) else json.loads(self.state)
        undo_log = None if item is None else recorded_log(tx, run.deployment, item, run.id)
        engine = Instance.restore(run.deployment.program, snapshot, undo_log=undo_log, **run.engine_settings(item))
        run.driver = Driver(engine)
        run.journal = engine.journal() if self.state == IN_JOURNAL else None
        run.load_progress(self.steps)
        return run


def take(
    tx: Transaction, choice: str, versions: Versions, queue: Queue | None, worker_id: str, limit: int, **which: Any
) -> list[Stored]:
    """`choice` is "due", or "ready" with the `least` and `most` recoveries."""
    rows: list[Row[Any]] = []
    performers = versions.current.role == "performer"
    keyed = queue if performers and queue is not None and queue.policy.exclusive_by else None
    statement = _take_statement(tx.is_postgres, "chosen" if keyed else choice, performers)
    tx.locks.note_rows(Rank.DISPATCHERS)
    for deployment_id in versions.served:
        if len(rows) < limit:
            parameters = {"deployment": deployment_id, "count": limit - len(rows), "now": tx.now, "worker": worker_id}
            parameters["overdue"] = tx.now - _HEAD_START
            if keyed is not None:
                if not tx.execute(_FIRST_OF[choice], parameters | which).first():
                    continue
                free = limit - len(rows)
                parameters["ids"] = with_free_keys(
                    tx, keyed, _CHOICES[choice], parameters | which, free, ready=choice == "ready"
                )
            rows += tx.execute(statement, parameters | which).all()
    taken = as_stored(tx, sorted(rows, key=lambda row: row.id), versions, queue)
    for stored in taken if choice == "due" else ():
        if stored.run.claim is not None and stored.run.mark is None:
            show_wait(tx, stored.run.claim, None)
    return taken


def any_to_take(
    tx: Transaction, choice: str, versions: Versions, *conditions: ColumnElement[bool], **which: Any
) -> bool:
    found = _FIRST_OF[choice].where(*conditions) if conditions else _FIRST_OF[choice]
    return any(tx.execute(found, {"deployment": each, "now": tx.now} | which).first() for each in versions.served)


def any_running(tx: Transaction, served: Collection[Deployment]) -> bool:
    """On any worker, and on any version of one of these diagrams."""
    running = select(instances.c.deployment_id).where(instances.c.worker_id.is_not(None))
    found = tx.execute(select(deployments.c.role, deployments.c.name).where(deployments.c.id.in_(running)))
    return not {identity(row.role, row.name) for row in found}.isdisjoint(
        identity(each.role, each.name) for each in served
    )


def changed_hands(tx: Transaction, run: Run) -> bool:
    epoch = tx.execute(select(instances.c.epoch).where(instances.c.id == run.id)).scalar()
    return epoch is not None and epoch != run.epoch


def has_marked(tx: Transaction, run: Run) -> bool:
    """As stored, and in this run's epoch."""
    found = select(instances.c.mark).where(instances.c.id == run.id, instances.c.epoch == run.epoch)
    return tx.execute(found).scalar() is not None


def held_by(tx: Transaction, worker_id: str) -> list[Row[Any]]:
    """Locks them, and so waits for a commit that the server is still making after its connection was lost."""
    held = tx.execute(_HELD.with_only_columns(instances.c.id, instances.c.item_id), {"worker": worker_id})
    lock_instances(tx, {row.id: row.item_id for row in held})
    return list(tx.execute(_HELD, {"worker": worker_id}))


def held_ids_later(tx: Transaction, worker_id: str, then: Callable[[set[str]], None]) -> None:
    tx.fetch_later(_HELD_IDS, {"worker": worker_id}, then=lambda rows: then({row.id for row in rows}))


def as_stored(tx: Transaction, rows: Collection[Row[Any]], versions: Versions, queue: Queue | None) -> list[Stored]:
    item_ids = [row.item_id for row in rows if row.item_id is not None]
    by_id = (
        {row.id: item_from(row) for row in tx.execute(select_items().where(items.c.id.in_(item_ids)))}
        if item_ids
        else {}
    )
    stored = []
    for row in rows:
        item = by_id.get(row.item_id)
        run = Run(
            id=row.id,
            deployment=versions.served[row.deployment_id],
            deployment_id=row.deployment_id,
            queue=queue,
            claim=None if item is None else Claim(item=item, token=row.claim, instance_id=row.id),
            dispatch_id=row.dispatch_id,
            epoch=row.epoch,
            recoveries=row.recoveries,
            mark=row.mark,
            stored=True,
        )
        stored.append(Stored(run=run, state=row.state, steps=read_steps(tx, row.steps)))
    return stored


def restart_steps(run: Run, request_ids: Collection[str]) -> None:
    run.steps.restart(step for step in _started_steps(run) if step.id in request_ids)


def resolve_interrupted(tx: Transaction, run: Run) -> None:
    """Decide about the steps that were running when the instance lost its last worker."""
    for step in _started_steps(run):
        if run.deployment.policy_of(step) is RepeatPolicy.IDEMPOTENT:
            message = Sentence("The step was interrupted. It is idempotent, so it runs again.")
            note(tx, run, "interrupted", message, step.element)
            run.effects.key_used(step.id)
            run.steps.restart([step])
            continue
        message = Sentence(
            "The step '{step}' was interrupted when its worker stopped: outcome unknown.", step=public(step.element)
        )
        note(tx, run, "interrupted", message, step.element, "WARNING")
        error = StepError(code=OUTCOME_UNKNOWN, message=message, repeatable=False)
        accept(tx, run, Answer(step.id, error=error), Ending.CUT_OFF)


def _started_steps(run: Run) -> list[Step]:
    requests = run.engine.requests.values() if run.steps.started else ()
    return [step for step in requests if step.id in run.steps.started and isinstance(step, Call | HttpCall)]


@cache
def _take_statement(postgres: bool, choice: str, performers: bool) -> Executable:
    chosen = among_unlocked_instances(_CHOICES[choice].limit(bindparam("count")), postgres, performers=performers)
    # A migration may have moved one to another version just before it was locked.
    return (
        InstanceMove.TAKE.statement()
        .where(chosen, _OF_VERSION)
        .values(worker_id=bindparam("worker"))
        .returning(instances)
    )
