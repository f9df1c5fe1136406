"""Process instances, and the tasks at which they wait for a person."""

from datetime import datetime
from typing import Annotated, Any, get_args

from pydantic import Field

from maestro_queues.errors import Invalid
from maestro_queues.operations.caller import Context
from maestro_queues.operations.command import Query, Update
from maestro_queues.operations.fields import Cursor, Id, PageSize, Reason, one_of
from maestro_queues.operations.mask import HIDDEN
from maestro_queues.operations.views import InstanceSummaryView, InstanceView, RecordView, View
from maestro_queues.runtime.cancel import cancel_instance
from maestro_queues.runtime.human_tasks import complete_task, list_tasks
from maestro_queues.runtime.moves import InstanceStatus
from maestro_queues.runtime.records import get_instance, list_instances


class InstancePage(View):
    instances: list[InstanceSummaryView]
    next_cursor: str | None


class ListInstances(Query[InstancePage]):
    """Newest first."""

    queue: str | None = None
    """By default, every queue's, and dispatchers' too."""
    status: Annotated[InstanceStatus | None, one_of(get_args(InstanceStatus), "status")] = None
    item_id: Id | None = None
    cursor: str | None = None
    """The `next_cursor` of the page before."""
    limit: PageSize = 100

    def answer(self, context: Context) -> InstancePage:
        found = list_instances(
            context.tx,
            status=self.status,
            queue_ids=context.queue_ids(self.queue),
            item_id=self.item_id,
            before=self.cursor,
            limit=self.limit + 1,
        )
        shown = context.show_all(InstanceSummaryView, found[: self.limit])
        return InstancePage(instances=shown, next_cursor=shown[-1].id if len(found) > self.limit else None)


class GetInstance(Query[InstanceView]):
    """With its path, its variables and what it waits for."""

    instance_id: str

    def answer(self, context: Context) -> InstanceView:
        return context.show(InstanceView, context.principal.instance(context.tx, self.instance_id))


class CancelInstance(Update[InstanceView]):
    """End an instance. An item that it has not marked yet is abandoned."""

    instance_id: str
    reason: Reason = ""

    def apply(self, context: Context) -> InstanceView:
        cancel_instance(context.tx, context.principal.instance(context.tx, self.instance_id).id, self.reason)
        return context.show(InstanceView, get_instance(context.tx, self.instance_id))


class TaskView(RecordView):
    id: int
    title: str
    element: str
    instance_id: str
    queue_id: int | None
    queue: str | None
    item_id: int | None
    reference: str | None
    options: list[str]
    inputs: dict[str, Any]
    fields: dict[str, str]
    """The answers that the diagram reads besides the action, each with its type."""
    assignee: str | None
    priority: str | None
    created_at: datetime


class TaskPage(View):
    tasks: list[TaskView]
    next_cursor: int | None


class ListTasks(Query[TaskPage]):
    """Open human tasks, oldest first."""

    queue: str | None = None
    cursor: Cursor = None
    limit: PageSize = 100

    def answer(self, context: Context) -> TaskPage:
        queue_ids = context.queue_ids(self.queue)
        found = list_tasks(context.tx, queue_ids=queue_ids, after=self.cursor or 0, limit=self.limit + 1)
        shown = context.show_all(TaskView, found[: self.limit])
        return TaskPage(tasks=shown, next_cursor=shown[-1].id if len(found) > self.limit else None)


class GetTask(Query[TaskView]):
    """An open human task."""

    task_id: Id

    def answer(self, context: Context) -> TaskView:
        return context.show(TaskView, context.principal.task(context.tx, self.task_id))


class CompleteTask(Update[TaskView]):
    """Record a decision. A worker then carries the instance on."""

    task_id: Id
    action: str | None = Field(default=None, max_length=1000, examples=["Approve"])
    """One of the task's `options`."""
    answers: dict[str, Any] = Field(default={})

    def apply(self, context: Context) -> TaskView:
        task = context.principal.task(context.tx, self.task_id)
        if HIDDEN in str(self.answers) and HIDDEN in str(context.show(TaskView, task).inputs):
            raise Invalid(f"An answer holds {HIDDEN}, which stands for a hidden value. Write the whole value.")
        return context.show(TaskView, complete_task(context.tx, task.id, action=self.action, answers=self.answers))
