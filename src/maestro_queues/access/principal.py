"""The holder of a token, or a person who has signed in, and the checks on what they ask for.

Whatever lies outside a token's queues does not exist for it: the error is the same as for a wrong name or id.
"""

from dataclasses import dataclass

from maestro_queues.access.roles import Right, Role, roles_with
from maestro_queues.errors import MaestroError, did_you_mean
from maestro_queues.intake.dispatches import Dispatch, UnknownDispatch, get_dispatch
from maestro_queues.queues.item import Item
from maestro_queues.queues.lookup import UnknownItem, get_item
from maestro_queues.queues.queue import Queue, UnknownQueue, find_queue, list_queues, queue_by_id
from maestro_queues.runtime.assignment import Decider, Membership
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.human_tasks import TaskRecord, get_task, no_such_task
from maestro_queues.runtime.records import InstanceRecord, UnknownInstance, get_instance
from maestro_queues.store.transaction import Actor, Transaction


class Forbidden(MaestroError):
    """The token is good, but not for this."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Principal:
    token_id: int
    """Zero for anyone who has none."""
    person_id: int | None = None
    name: str
    role: Role
    queue_ids: frozenset[int] | None = None
    """None is every queue."""
    groups: tuple[Membership, ...] = ()
    email: str | None = None
    other_names: tuple[str, ...] = ()
    """A task that excludes one of these excludes this principal."""

    @property
    def decider(self) -> Decider:
        return Decider(name=self.name, groups=self.groups, other_names=(*self.other_names, *filter(None, [self.email])))

    @property
    def sees_sensitive(self) -> bool:
        """A robot sees them too, but only in the answer to its claim."""
        return self.role is Role.ADMIN

    @property
    def _called(self) -> str:
        return f"The {'token' if self.person_id is None else 'account'} '{self.name}'"

    def actor(self, machine: str) -> Actor:
        return Actor(agent=self.name, machine=machine)

    def may(self, right: Right) -> bool:
        return self.role.has(right)

    def require(self, right: Right) -> None:
        if not self.may(right):
            needed = " or ".join(roles_with(right))
            raise Forbidden(f"{self._called} has the role {self.role}, which may not {right}. Use: {needed}.")

    def sees(self, queue_id: int | None) -> bool:
        """What belongs to no queue is only for tokens that are limited to none."""
        return self.queue_ids is None or queue_id in self.queue_ids

    def require_every_queue(self, action: str) -> None:
        if self.queue_ids is not None:
            raise Forbidden(f"{self._called} is limited to some queues, so it may not {action}.")

    def queues(self, tx: Transaction) -> list[Queue]:
        return [queue for queue in list_queues(tx) if self.sees(queue.id)]

    def queue(self, tx: Transaction, name: str) -> Queue:
        queue = find_queue(tx, name)
        if queue is None or not self.sees(queue.id):
            name = name[:200]
            hint = did_you_mean(name, [known.name for known in self.queues(tx)])
            raise UnknownQueue(f"There is no queue '{name}'.{hint}")
        return queue

    def queue_by_id(self, tx: Transaction, queue_id: int) -> Queue:
        if not self.sees(queue_id):
            raise UnknownQueue(f"There is no queue with the id {queue_id}.")
        return queue_by_id(tx, queue_id)

    def item(self, tx: Transaction, item_id: int) -> Item:
        item = get_item(tx, item_id)
        self.require_sight_of(item)
        return item

    def require_sight_of(self, item: Item) -> None:
        if not self.sees(item.queue_id):
            raise UnknownItem(f"There is no item {item.id}.")

    def instance(self, tx: Transaction, instance_id: str) -> InstanceRecord:
        instance = get_instance(tx, instance_id)
        if not self.sees(instance.queue_id):
            raise UnknownInstance(f"There is no instance {instance_id}.")
        return instance

    def task(self, tx: Transaction, task_id: int) -> TaskRecord:
        """Whoever may not read queues sees only the tasks that are, or were, theirs to decide."""
        task = get_task(tx, task_id)
        if not self.sees(task.queue_id):
            raise no_such_task(task_id)
        if not self.may(Right.READ) and not self.is_approver_of(task):
            if not self.decider.is_assigned(task.assignee, task.queue_id):
                raise no_such_task(task_id)
            self.require_decider_of(task)
        return task

    def is_approver_of(self, task: TaskRecord) -> bool:
        """Whether the task is theirs to decide, or was when it ended."""
        return self.why_not_decide(task) is None or (self.sees(task.queue_id) and task.closed_by == self.name)

    def why_not_decide(self, task: TaskRecord) -> str | None:
        """None if the task is theirs to decide. It names nobody else, since a name may be a sensitive value."""
        if not self.may(Right.DECIDE):
            return f"The role {self.role} may not decide tasks."
        if not self.sees(task.queue_id) or not self.decider.is_assigned(task.assignee, task.queue_id):
            return f"Task {task.id} is not assigned to '{self.name}' or to a group of theirs. An admin can reassign it."
        if self.decider.is_excluded(task.exclude):
            return f"Task {task.id} excludes '{self.name}', so someone else must decide it."
        return None

    def require_decider_of(self, task: TaskRecord) -> None:
        if (reason := self.why_not_decide(task)) is not None:
            raise Forbidden(reason)

    def dispatch(self, tx: Transaction, dispatch_id: int) -> Dispatch:
        dispatch = get_dispatch(tx, dispatch_id)
        if not self.sees(dispatch.queue_id):
            raise UnknownDispatch(f"There is no dispatch {dispatch_id}.")
        return dispatch

    def may_run(self, tx: Transaction, dispatcher: Deployment) -> bool:
        """Whether every queue that a dispatcher can feed is one of this token's."""
        if self.queue_ids is None:
            return True
        if dispatcher.source_queue is None:
            return False
        named = {dispatcher.source_queue, *filter(None, dispatcher.program.queue_names(dispatcher.bindings))}
        return {name.casefold() for name in named} <= {queue.name.casefold() for queue in self.queues(tx)}


UNRESTRICTED = Principal(token_id=0, name="local", role=Role.ADMIN)
"""Whoever can open the database needs no token."""
MASKED = Principal(token_id=0, name="local", role=Role.VIEWER)
"""Sees every queue, and no sensitive value."""
