"""What someone who may not see sensitive fields is shown.

A value is recognised in text by comparing it with what its item holds. Where no item says which values to
look for, as in a dispatcher's log, the whole text is withheld instead.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from sqlalchemy import func, select

from maestro_queues.intake.dispatches import Dispatch, DispatchSummary
from maestro_queues.intake.read_only import dispatches
from maestro_queues.operations.mask import HIDDEN, NO_MASK, Mask
from maestro_queues.project.field_names import sensitive_names
from maestro_queues.queues.history import Event
from maestro_queues.queues.item import Item
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import events, items, queues
from maestro_queues.runtime.human_tasks import OpenTask
from maestro_queues.runtime.read_only import instances
from maestro_queues.runtime.records import InstanceRecord, InstanceSummary
from maestro_queues.store.transaction import Transaction

WITHHELD = f"{HIDDEN} (shown to admins only, since it may quote a sensitive field)"

# These are worded by us alone. Hiding a value that happens to match a word in them would give it away.
_OUR_OWN = {"added", "claimed", "succeeded", "retried", "postponed", "changed", "corrected", "reviewed", "recovered"}
_ABOUT_A_QUEUE = {"configured", "resumed", "started", "completed", "released", "message_expired", "sample_retry"}
_ABOUT_A_TOKEN = {"token_created", "token_revoked"}
_A_DUPLICATE = "it is already in the queue."
_LAST_FAILURE = " The last: "
_AT_ONCE = 2000

CHAIN = func.coalesce(items.c.first_attempt, items.c.id)

Instance = TypeVar("Instance", bound=InstanceSummary)
Run = TypeVar("Run", bound=DispatchSummary)


class Masking:
    """For one transaction. With `reveal`, every method returns what it was given."""

    def __init__(self, tx: Transaction, *, reveal: bool = False) -> None:
        self._tx = tx
        policies = () if reveal else tx.execute(select(queues.c.id, queues.c.policy))
        self._names = {row.id: names for row in policies if (names := sensitive_names(row.policy["sensitive"]))}

    def names(self, queue_ids: Collection[int] | None = None) -> frozenset[str]:
        """The hidden names of these queues, or of all."""
        chosen = (names for each, names in self._names.items() if queue_ids is None or each in queue_ids)
        return frozenset[str]().union(*chosen)

    def masks(self, item_ids: Iterable[int | None], *, any_queue: bool = False) -> dict[int | None, Mask]:
        """Each item's mask. With `any_queue` it hides every queue's names, as an instance may hold others' items."""
        found: dict[int | None, Mask] = defaultdict(lambda: NO_MASK)
        ids = sorted({item_id for item_id in item_ids if item_id is not None}) if self._names else []
        owners = select(items.c.id, items.c.queue_id, CHAIN.label("chain"))
        for first in range(0, len(ids), _AT_ONCE):
            rows = self._tx.execute(owners.where(items.c.id.in_(ids[first : first + _AT_ONCE]))).all()
            rows = [row for row in rows if any_queue or row.queue_id in self._names]
            held = self._held({row.chain for row in rows})
            found.update(
                {row.id: Mask(self.names(None if any_queue else [row.queue_id]), held[row.chain]) for row in rows}
            )
        return found

    def item(self, item: Item) -> Item:
        return self.items([item])[0]

    def items(self, found: Sequence[Item]) -> list[Item]:
        held = self._held({item.first_attempt for item in found if item.queue_id in self._names})
        return [
            Mask(names, held[item.first_attempt] or [item.specific_data, item.output, item.analytics]).item(item)
            if (names := self._names.get(item.queue_id))
            else item
            for item in found
        ]

    def events(self, found: Sequence[Event]) -> list[Event]:
        masks = self.masks(event.item_id for event in found if event.kind not in _OUR_OWN)
        return [self._event(event, masks[event.item_id]) for event in found]

    def instances(self, found: Sequence[Instance]) -> list[Instance]:
        """Summaries or whole records."""
        masks = self.masks((instance.item_id for instance in found), any_queue=True)
        return [self._instance(instance, masks[instance.item_id]) for instance in found]

    def tasks(self, found: Sequence[OpenTask]) -> list[OpenTask]:
        masks = self.masks((task.item_id for task in found), any_queue=True)
        return [self._task(task, masks[task.item_id]) for task in found]

    def queue(self, queue: Queue) -> Queue:
        """A queue that has paused itself quotes the last failure."""
        if queue.pause is None or queue.id not in self._names:
            return queue
        return replace(queue, pause=replace(queue.pause, reason=queue.pause.reason.partition(_LAST_FAILURE)[0]))

    def dispatch(self, dispatch: Run) -> Run:
        """A duplicate's reason quotes its reference, which may be made of a sensitive value."""
        if not self._guards(dispatch.queue_id):
            return dispatch
        changes: dict[str, Any] = {"error": dispatch.error and WITHHELD}
        if isinstance(dispatch, Dispatch):
            skipped = (
                replace(skip, reason=_A_DUPLICATE) if skip.row == skip.last_row else skip
                for skip in dispatch.report.skipped
            )
            changes["report"] = replace(dispatch.report, skipped=tuple(skipped))
        return replace(dispatch, **changes)

    def _guards(self, queue_id: int | None) -> bool:
        return bool(self._names) if queue_id is None else queue_id in self._names

    def _held(self, chains: set[int]) -> dict[int, list[Any]]:
        """What each retry chain holds or held. A comment on one attempt may quote the next one's value."""
        found: dict[int, list[Any]] = defaultdict(list)
        c, ordered = items.c, sorted(chains)
        data = select(
            CHAIN.label("chain"), c.specific_data, c.output, c.analytics, instances.c.variables, instances.c.state
        )
        data = data.select_from(items.outerjoin(instances, instances.c.item_id == c.id))
        replaced = select(CHAIN.label("chain"), events.c.data).join_from(items, events, events.c.item_id == c.id)
        replaced = replaced.where(events.c.kind == "changed")
        for first in range(0, len(ordered), _AT_ONCE):
            some = ordered[first : first + _AT_ONCE]
            for row in self._tx.execute(replaced.where(c.id.in_(some) | c.first_attempt.in_(some))):
                found[row.chain].append(row.data)
            for row in self._tx.execute(data.where(c.id.in_(some) | c.first_attempt.in_(some))):
                variables = row.variables if row.state is None else json.loads(row.state)
                found[row.chain] += [row.specific_data, row.output, row.analytics, variables]
        return found

    def _event(self, event: Event, mask: Mask) -> Event:
        if not self._guards(event.queue_id) or event.kind in _ABOUT_A_QUEUE or event.kind in _ABOUT_A_TOKEN:
            return event
        if event.kind in _OUR_OWN:
            # The data of a change is the payload that was replaced.
            return replace(event, data=None)
        if mask is not NO_MASK:
            return replace(event, message=mask.text(event.message), data=mask.value(event.data))
        message = event.message.partition(_LAST_FAILURE)[0] if event.kind == "paused" else WITHHELD
        return replace(event, message=message, data=None)

    def _instance(self, instance: Instance, mask: Mask) -> Instance:
        if not self._names:
            return instance
        withheld = instance.item_id is None and self._guards(self._fed_by(instance.id))
        changes: dict[str, Any] = {}
        if instance.fault is not None:
            message = WITHHELD if withheld else mask.text(instance.fault["message"])
            changes["fault"] = instance.fault | {"message": message, "code": mask.value(instance.fault["code"])}
        if isinstance(instance, InstanceRecord):
            variables = instance.variables
            changes["variables"] = dict.fromkeys(variables, HIDDEN) if withheld else mask.value(variables)
            changes["waits"] = [
                replace(wait, description=f"a {wait.kind}" if withheld else mask.text(wait.description))
                for wait in instance.waits
            ]
        return replace(instance, **changes)

    def _task(self, task: OpenTask, mask: Mask) -> OpenTask:
        if not self._names:
            return task
        if task.item_id is None:
            state = self._tx.execute(select(instances.c.state).where(instances.c.id == task.instance_id)).scalar()
            mask = Mask(self.names(), [task.inputs, json.loads(state or "null")])
        return replace(
            task,
            title=mask.text(task.title),
            reference=mask.optional(task.reference),
            assignee=mask.optional(task.assignee),
            inputs=mask.value(task.inputs),
        )

    def _fed_by(self, instance_id: str) -> int | None:
        dispatch = select(instances.c.dispatch_id).where(instances.c.id == instance_id).scalar_subquery()
        return self._tx.execute(select(dispatches.c.queue_id).where(dispatches.c.id == dispatch)).scalar()
