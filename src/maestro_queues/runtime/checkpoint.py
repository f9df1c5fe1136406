"""Write an instance's state. Every write names its epoch, so a worker that has lost the instance cannot."""

from typing import Any, Literal

from sqlalchemy import bindparam, insert, update

from maestro_queues.errors import Conflict
from maestro_queues.jsondata import dumps
from maestro_queues.queues import history
from maestro_queues.queues.history import Level
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.tables import instances
from maestro_queues.store.transaction import Transaction

InstanceStatus = Literal["ready", "running", "waiting", "completed", "faulted", "cancelled"]
UNFINISHED: tuple[InstanceStatus, ...] = ("ready", "running", "waiting")

# The items hold these already.
COPIES_OF_ITEMS = ("queueItem", "sourceItems", "itemOutput", "itemAnalytics")

FENCE = (instances.c.id == bindparam("instance"), instances.c.epoch == bindparam("held_at"))
_INSERT = insert(instances)
# A batch shares one statement, so each set of columns has its own.
_SAVE_STATE, _SAVE_STEPS, _SAVE_END = (update(instances).where(*FENCE) for _ in range(3))


class LeaseLost(Conflict):
    """The instance was recovered by another worker, or cancelled."""

    def __init__(self) -> None:
        super().__init__("An instance has changed hands, so this worker's write was refused.")


def save_checkpoint(tx: Transaction, run: Run, status: InstanceStatus, worker_id: str | None = None) -> None:
    values: dict[str, Any] = {"status": status, "worker_id": worker_id, "mark": run.mark, "steps": run.steps_as_json()}
    if run.stored and not run.changed:
        _write(tx, run, _SAVE_STEPS, values)
    else:
        _write(tx, run, _SAVE_STATE, values | {"state": dumps(run.engine.snapshot())})


def save_end(
    tx: Transaction, run: Run, status: InstanceStatus, fault: dict[str, Any] | None, summary: dict[str, Any]
) -> None:
    ended = {"status": status, "worker_id": None, "mark": run.mark, "steps": None, "state": None}
    _write(tx, run, _SAVE_END, ended | {"ended_at": tx.now, "fault": fault} | summary)


def summary(path: list[str], flows: set[str] | list[str], variables: dict[str, Any]) -> dict[str, Any]:
    """What is kept of a finished instance's state."""
    kept = {name: value for name, value in variables.items() if name not in COPIES_OF_ITEMS}
    return {"trail": {"path": path, "flows": sorted(flows)}, "variables": kept}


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


def _write(tx: Transaction, run: Run, statement: Any, values: dict[str, Any]) -> None:
    if run.stored:
        tx.batch(statement, values | {"instance": run.id, "held_at": run.epoch}, unless=LeaseLost)
    else:
        claim = run.claim
        row = {
            "id": run.id,
            "deployment_id": run.deployment_id,
            # A dispatcher's instance takes none of its queue's `max_running`.
            "queue_id": claim and claim.item.queue_id,
            "item_id": claim and claim.item.id,
            "claim": claim and claim.token,
            "dispatch_id": run.dispatch_id,
            "epoch": run.epoch,
            "recoveries": 0,
            "started_at": tx.now,
            "ended_at": None,
            "fault": None,
            "trail": None,
            "variables": None,
        }
        tx.batch(_INSERT, row | values)
    run.stored, run.changed = True, False
