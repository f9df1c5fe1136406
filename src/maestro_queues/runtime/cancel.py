"""End an instance from outside, together with its item. Its worker, if any, finds out from the epoch."""

from typing import Any

from sqlalchemy import Row, delete, select, update

from maestro_queues.engine.saved import SavedState
from maestro_queues.errors import Conflict
from maestro_queues.intake.dispatches import close_dispatch
from maestro_queues.jsondata import storable_text
from maestro_queues.queues import history, intervene
from maestro_queues.queues.claim import Claim
from maestro_queues.queues.doubt import refresh_doubt
from maestro_queues.queues.item import Failure, FailureType
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.mark import Marked, fail
from maestro_queues.queues.queue import queue_by_id
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.busy_keys import note_lingering
from maestro_queues.runtime.checkpoint import summary
from maestro_queues.runtime.effects import cut_off_stored
from maestro_queues.runtime.hooks import without_copies
from maestro_queues.runtime.locking import lock_instances
from maestro_queues.runtime.messages import pass_on
from maestro_queues.runtime.moves import UNFINISHED, InstanceMove
from maestro_queues.runtime.records import UnknownInstance, get_instance
from maestro_queues.runtime.saved_states import SAVED_STATE, drop_entries, read_steps
from maestro_queues.runtime.tables import instances, waits
from maestro_queues.runtime.task_endings import withdraw_tasks
from maestro_queues.runtime.waits import lock_waits
from maestro_queues.sentences import Sentence
from maestro_queues.store.transaction import Transaction


def abandon_item(tx: Transaction, item_id: int, reason: str = "") -> None:
    """Close an item without success, and cancel the instance that holds it."""
    get_item(tx, item_id, lock=True)
    claim = select(items.c.claim).where(items.c.id == item_id).scalar_subquery()
    holding = select(instances).where(instances.c.item_id == item_id, instances.c.claim == claim)
    for row in tx.execute(holding).all():
        _stop(
            tx, row, InstanceMove.CANCEL, Sentence("Cancelled, since its item was abandoned. {reason}", reason=reason)
        )
    intervene.abandon_item(tx, item_id, reason)


def cancel_instance(tx: Transaction, instance_id: str, reason: str = "") -> None:
    """An item that the instance has not marked yet is abandoned."""
    row = _locked(tx, get_instance(tx, instance_id).id)
    if row is None:
        raise UnknownInstance(f"There is no instance {instance_id}.")
    if row.status not in UNFINISHED:
        raise Conflict(f"The instance {row.id} is {row.status} already.")
    _stop(tx, row, InstanceMove.CANCEL, Sentence("Cancelled. {reason}", reason=reason))
    if _holds_item(tx, row):
        intervene.abandon_item(tx, row.item_id, Sentence("Its instance was cancelled. {reason}", reason=reason))
    elif row.item_id is not None:
        refresh_doubt(tx, get_item(tx, row.item_id))


def fail_instance(tx: Transaction, instance_id: str, epoch: int, reason: str, detail: str = "") -> Marked | None:
    """Give up on an instance that cannot go on, unless it has changed hands. Its item fails, and is not retried."""
    row = _locked(tx, instance_id)
    if row is None or row.epoch != epoch or row.status not in UNFINISHED:
        return None
    _stop(tx, row, InstanceMove.GIVE_UP, reason)
    if row.item_id is None:
        return None
    item, marked = get_item(tx, row.item_id), None
    if _holds_item(tx, row):
        claim = Claim(item=item, token=row.claim, instance_id=row.id)
        failure = Failure(type=FailureType.TECHNICAL, reason=reason, detail=detail)
        tx.execute(update(instances).where(instances.c.id == row.id).values(mark="failed"))
        marked = fail(tx, queue_by_id(tx, row.queue_id), claim, failure, retry=False)
    refresh_doubt(tx, item)
    return marked


def _locked(tx: Transaction, instance_id: str) -> Row[Any] | None:
    this = select(instances).where(instances.c.id == instance_id)
    if (item_id := tx.execute(this.with_only_columns(instances.c.item_id)).scalar()) is not None:
        lock_items(tx, items.c.id == item_id)
    else:
        lock_instances(tx, {instance_id: None})
    return tx.execute(this).first()


def _holds_item(tx: Transaction, row: Row[Any]) -> bool:
    held = select(items.c.id).where(items.c.id == row.item_id, items.c.claim == row.claim)
    return row.item_id is not None and tx.execute(held).first() is not None


def _stop(tx: Transaction, row: Row[Any], move: InstanceMove, message: str) -> None:
    state = SavedState.parse(tx.execute(select(SAVED_STATE).where(instances.c.id == row.id)).scalar_one())
    drop_entries(tx, [row.id])
    kept = summary(tx, row.deployment_id, state.trail, without_copies(state.variables))
    fault = {"kind": "stopped", "element": None, "code": "Stopped", "message": storable_text(message)}
    tx.execute(move.statement().where(instances.c.id == row.id).values(**kept, ended_at=tx.now, fault=fault))
    lock_waits(tx)
    withdrawn = tx.execute(delete(waits).where(waits.c.instance_id == row.id).returning(waits))
    unused = sorted(withdrawn, key=lambda wait: wait.id)
    pass_on(tx, unused)
    withdraw_tasks(tx, unused, by=tx.actor.agent if move is InstanceMove.CANCEL else None)
    if row.dispatch_id is not None:
        close_dispatch(tx, row.dispatch_id, message)
    history.record(
        tx, move.target, message, queue_id=row.queue_id, item_id=row.item_id, instance_id=row.id, level="WARNING"
    )
    if row.item_id is not None:
        cut_off_stored(tx, get_item(tx, row.item_id), row.id, read_steps(tx, row.steps))
        if row.worker_id is not None and (queue := queue_by_id(tx, row.queue_id)).policy.exclusive_by:
            note_lingering(tx, queue, row.worker_id, [row.item_id])
    tx.wake_workers()
