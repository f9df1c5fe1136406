"""Read instances."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

from sqlalchemy import Row, select

from maestro_queues.diagram.vocabulary import ITEM
from maestro_queues.engine.saved import SavedState
from maestro_queues.engine.trail import Note, Trail
from maestro_queues.errors import NotFound
from maestro_queues.jsondata import storable_text
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.small_queues import ids_in_small_queues
from maestro_queues.runtime.hooks import without_copies
from maestro_queues.runtime.moves import InstanceStatus
from maestro_queues.runtime.saved_states import SAVED_STATE, SAVED_TRAIL
from maestro_queues.runtime.tables import deployments, instances, waits
from maestro_queues.store.columns import constant
from maestro_queues.store.keys import keys_beginning
from maestro_queues.store.transaction import Transaction

_STATE = ("state", "steps", "parked_by", "trail", "variables", "claim", "epoch", "deployment_id")
_SUMMARIES = select(
    *(column for column in instances.c if column.name not in _STATE),
    deployments.c.role,
    deployments.c.name,
    deployments.c.digest,
).join(deployments, deployments.c.id == instances.c.deployment_id)
# Worded as the partial indexes are.
_HAS_STATUS = {status: instances.c.status == constant(status) for status in get_args(InstanceStatus)} | {
    "running": instances.c.worker_id.is_not(None)
}


class UnknownInstance(NotFound):
    pass


@dataclass(frozen=True, kw_only=True, slots=True)
class Wait:
    id: int
    kind: str
    """`timer`, `message`, `task` or `item`."""
    element: str
    description: str
    due_at: datetime | None


@dataclass(frozen=True, kw_only=True, slots=True)
class StepNote:
    """A step of the path that did not simply run."""

    index: int
    element: str
    note: Note


@dataclass(frozen=True, kw_only=True)
class InstanceSummary:
    id: str
    role: str
    name: str
    """A performer's queue, or a dispatcher's name."""
    digest: str
    status: InstanceStatus
    queue_id: int | None
    item_id: int | None
    dispatch_id: int | None
    worker_id: str | None
    recoveries: int
    mark: str | None
    fault: dict[str, Any] | None
    """`{kind, element, code, message}`."""
    started_at: datetime
    ended_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class InstanceRecord(InstanceSummary):
    path: list[str]
    notes: list[StepNote]
    flows: list[str]
    variables: dict[str, Any]
    """Without those that only copy what the items hold."""
    active: list[str]
    """The elements at which it runs or waits now."""
    waits: list[Wait]

    @property
    def steps(self) -> list[tuple[str, Note | None]]:
        """The path, each element with its note."""
        notes = {each.index: each.note for each in self.notes}
        return [(element, notes.get(index)) for index, element in enumerate(self.path)]


def list_instances(
    tx: Transaction,
    *,
    status: InstanceStatus | None = None,
    queue_ids: Collection[int] | None = None,
    item_id: int | None = None,
    item_ids: Collection[int] | None = None,
    id_prefix: str | None = None,
    before: str | None = None,
    limit: int | None = 100,
) -> list[InstanceSummary]:
    """Newest first. For the next page, pass the last id as `before`."""
    found, is_sorted_afterwards = _SUMMARIES, status in ("ready", "running", "waiting")
    if status is not None:
        found = found.where(_HAS_STATUS[status])
    if queue_ids is not None:
        found = found.where(instances.c.queue_id.in_(queue_ids))
        if (few := ids_in_small_queues(tx, instances, queue_ids)) is not None:
            found, is_sorted_afterwards = found.where(instances.c.id.in_(few)), True
    if item_id is not None:
        found = found.where(instances.c.item_id == item_id)
    if item_ids is not None:
        found = found.where(instances.c.item_id.in_(item_ids))
    if id_prefix is not None:
        found = found.where(instances.c.id.between(*keys_beginning(storable_text(id_prefix))))
    if before is not None:
        found = found.where(instances.c.id < storable_text(before))
    # Where another index finds the few that match, no planner may walk the primary key for the sake of its order.
    order = instances.c.id.concat("") if is_sorted_afterwards else instances.c.id
    return [InstanceSummary(**row._asdict()) for row in tx.execute(found.order_by(order.desc()).limit(limit))]


def get_instance(tx: Transaction, instance_id: str, *, whole: bool = False) -> InstanceRecord:
    """With `whole`, an unfinished instance also shows the variables that only copy what the items hold."""
    found = _SUMMARIES.add_columns(SAVED_STATE, SAVED_TRAIL, instances.c.variables)
    row = tx.execute(found.where(instances.c.id == storable_text(instance_id))).first()
    if row is None:
        raise UnknownInstance(f"There is no instance {instance_id}.")
    columns = (waits.c[name] for name in Wait.__dataclass_fields__)
    waiting = tx.execute(select(*columns).where(waits.c.instance_id == row.id).order_by(waits.c.id))
    return InstanceRecord(
        **{name: getattr(row, name) for name in InstanceSummary.__dataclass_fields__},
        **_progress(tx, row, whole),
        waits=[Wait(**wait._asdict()) for wait in waiting],
    )


def _progress(tx: Transaction, row: Row[Any], whole: bool) -> dict[str, Any]:
    if row.state is None:
        trail, variables, active = Trail.parse(row.trail), row.variables, []
    else:
        state = SavedState.parse(row.state)
        trail, active = state.trail, state.active
        variables = state.variables if whole else without_copies(state.variables)
        if whole and state.is_without_payload:
            variables[ITEM] = get_item(tx, row.item_id).specific_data
    notes = [StepNote(index=at, element=trail.path[at], note=note) for at, note in sorted(trail.notes.items())]
    return {"path": trail.path, "notes": notes, "flows": sorted(trail.flows), "variables": variables, "active": active}
