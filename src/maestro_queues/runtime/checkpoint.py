"""Write an instance's state. Every write names its epoch, so a worker that has lost the instance cannot."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json
from sqlalchemy import bindparam, insert

from maestro_queues.engine.trail import Trail
from maestro_queues.errors import Conflict
from maestro_queues.queues import history
from maestro_queues.queues.history import Level
from maestro_queues.runtime.admission import slot_freed
from maestro_queues.runtime.locking import lock_instances_later
from maestro_queues.runtime.moves import InstanceMove, InstanceStatus
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.saved_states import drop_entries, write_state, write_steps
from maestro_queues.runtime.shared_texts import share
from maestro_queues.runtime.tables import instances
from maestro_queues.store.transaction import Transaction

_FENCE = (instances.c.id == bindparam("instance"), instances.c.epoch == bindparam("held_at"))
_INSERT = insert(instances)
_OWNERS_MOVES = {move.target: move.statement().where(*_FENCE) for move in InstanceMove if not move.changes_hands}


class LeaseLost(Conflict):
    """The instance was recovered by another worker, or cancelled."""

    def __init__(self) -> None:
        super().__init__("An instance has changed hands, so this worker's write was refused.")


def check_epochs(tx: Transaction, runs: Sequence[Run]) -> None:
    """Lock these instances with their items, before anything is written for them.

    If one has changed hands, this or a later statement raises, and the transaction cannot commit.
    """
    held = {run.id: run.epoch for run in runs}

    def check(ids: list[str], found: list[Any]) -> None:
        if dict(found) != {each: held[each] for each in ids}:
            raise LeaseLost

    lock_instances_later(tx, {run.id: run.item_id for run in runs}, check)


def save_checkpoint(tx: Transaction, run: Run, status: InstanceStatus, worker_id: str | None = None) -> None:
    values: dict[str, Any] = {"mark": run.mark}
    if run.driver.unsaved or not run.stored:
        values["state"] = write_state(tx, run)
    values["steps"] = write_steps(tx, run, values.get("state"))
    if status == "waiting" and run.journal is not None:
        values["parked_by"] = worker_id
    _write(tx, run, status, values, worker_id)


def save_end(
    tx: Transaction, run: Run, status: InstanceStatus, fault: dict[str, Any] | None, summary: dict[str, Any]
) -> None:
    if run.journal is not None:
        drop_entries(tx, [run.id])
    _write(tx, run, status, {"mark": run.mark, "ended_at": tx.now, "fault": fault} | summary)


def summary(tx: Transaction, deployment_id: int, trail: Trail, variables: dict[str, Any]) -> dict[str, Any]:
    """What is kept of a finished instance's state."""
    return {"trail": share(tx, deployment_id, to_json(trail.save()).decode()), "variables": variables}


def note(tx: Transaction, run: Run, kind: str, message: str, element: str | None = None, level: Level = "INFO") -> None:
    """Add to the history of the instance, and of its item if it has one."""
    history.record(
        tx,
        kind,
        message,
        queue_id=run.queue_id,
        item_id=run.item_id,
        instance_id=run.id,
        element=element,
        level=level,
    )


def _write(
    tx: Transaction, run: Run, status: InstanceStatus, values: dict[str, Any], worker_id: str | None = None
) -> None:
    if run.stored:
        tx.batch(_OWNERS_MOVES[status], values | {"instance": run.id, "held_at": run.epoch}, unless=LeaseLost)
    else:
        # A new instance is first stored where its first move leaves it.
        claim = run.claim
        row = {
            "id": run.id,
            "deployment_id": run.deployment_id,
            "queue_id": claim and claim.item.queue_id,
            "item_id": claim and claim.item.id,
            "claim": claim and claim.token,
            "dispatch_id": run.dispatch_id,
            "status": status,
            "worker_id": worker_id if status == "running" else None,
            "epoch": run.epoch,
            "recoveries": 0,
            "started_at": tx.now,
        }
        tx.batch(_INSERT, row | values)
    run.stored, run.driver.unsaved = True, False
    if status != "running" and run.claim is not None and run.queue is not None:
        slot_freed(tx, run.queue)
