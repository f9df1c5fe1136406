"""The tasks at which instances wait for a person."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from maestro_queues.access.roles import Right
from maestro_queues.errors import Invalid
from maestro_queues.jsondata import checked_text
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.command import Input, Query, Update
from maestro_queues.operations.comments import LONGEST_COMMENT, CommentText, add_comment
from maestro_queues.operations.fields import Cursor, Id, PageSize, Reason
from maestro_queues.operations.mask import HIDDEN
from maestro_queues.operations.views import RecordView, View, Worded
from maestro_queues.queues.queue import find_queue
from maestro_queues.runtime.human_tasks import (
    TaskRecord,
    TaskStatus,
    list_closed_tasks,
    list_tasks,
    lock_open_tasks,
    reassign_task,
)
from maestro_queues.runtime.task_endings import complete_task
from maestro_queues.runtime.task_forms import BadAnswers, questions_of

MOST_AT_ONCE = 100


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
    form: dict[str, Any] | None
    """The JSON Schema that the answers must meet."""
    assignee: str | None
    exclude: list[str]
    """Who may not decide it."""
    priority: str | None
    created_at: datetime
    expires_at: datetime | None
    """When a timer takes it away."""
    status: TaskStatus
    closed_at: datetime | None
    closed_by: str | None
    """Who decided or withdrew it. Null if a timer or the diagram ended it."""
    entry_point: str | None
    """Where it was decided, such as "the console"."""
    action: Any
    answers: dict[str, Any] | None
    may_decide: bool = False
    """Whether the caller may decide it now."""
    why_not: Worded | None = Field(default=None, exclude=True)


def _shown(context: Context, tasks: Sequence[TaskRecord]) -> list[TaskView]:
    """Who may decide is worked out from the records, since a view's names may be masked."""
    reasons = (context.principal.why_not_decide(task) if task.status == "open" else task.ending() for task in tasks)
    views = zip(context.show_all(TaskView, tasks), reasons, strict=True)
    return [view.model_copy(update={"may_decide": reason is None, "why_not": reason}) for view, reason in views]


class TaskPage(View):
    tasks: list[TaskView]
    next_cursor: int | None


class ListTasks(Query[TaskPage]):
    """Open human tasks, oldest first. An approver is shown only their own."""

    queue: str | None = None
    mine: bool = False
    """Only those that are the caller's to decide."""
    closed: bool = False
    """Those that were decided, were withdrawn or have expired, newest first."""
    cursor: Cursor = None
    limit: PageSize = 100

    right = Right.INBOX

    def answer(self, context: Context) -> TaskPage:
        tx, principal, queue_ids = context.tx, context.principal, self._queue_ids(context)
        decider = principal.decider if self.mine or not principal.may(Right.READ) else None
        if self.closed:
            before = self.cursor or None
            found = list_closed_tasks(tx, queue_ids=queue_ids, decider=decider, before=before, limit=self.limit + 1)
        else:
            found = list_tasks(tx, queue_ids=queue_ids, decider=decider, after=self.cursor or 0, limit=self.limit + 1)
        shown = _shown(context, found[: self.limit])
        return TaskPage(tasks=shown, next_cursor=shown[-1].id if len(found) > self.limit else None)

    def _queue_ids(self, context: Context) -> tuple[int, ...] | None:
        if self.queue is None or context.principal.may(Right.READ):
            return context.queue_ids(self.queue)
        # An approver is not told which queues there are.
        queue = find_queue(context.tx, self.queue)
        return (queue.id,) if queue and context.principal.sees(queue.id) else ()


class GetTask(Query[TaskView]):
    """A human task. One that is no longer open says how it ended."""

    task_id: Id

    right = Right.INBOX

    def answer(self, context: Context) -> TaskView:
        return _shown(context, [context.principal.task(context.tx, self.task_id)])[0]


class Decision(Input):
    action: str | None = Field(default=None, max_length=1000, examples=["Approve"])
    """One of the task's `options`."""
    answers: dict[str, Any] = Field(default={})
    comment: CommentText | None = None
    """It is put on the item, and is the answer to the task's own comment field if that has none."""

    def decide(self, context: Context, task_ids: Sequence[int], entry_point: str) -> list[TaskView]:
        tx, principal = context.tx, context.principal
        for task_id in task_ids:
            principal.task(tx, task_id)
        decided = []
        for task in lock_open_tasks(tx, task_ids):
            principal.require_decider_of(task)
            try:
                decided.append(self._decide(context, task, entry_point))
            except BadAnswers as error:
                if len(task_ids) > 1:
                    error.args = (f"Task {task.id}: {error} No task was decided.",)
                raise
        return _shown(context, decided)

    def _decide(self, context: Context, task: TaskRecord, entry_point: str) -> TaskRecord:
        tx, principal = context.tx, context.principal
        if HIDDEN in str(self.answers) and HIDDEN in str(context.show(TaskView, task).inputs):
            raise Invalid(f"An answer holds {HIDDEN}, which stands for a hidden value. Write the whole value.")
        answers = dict(self.answers)
        remarks = [question.name for question in questions_of(task.form, task.fields) if question.is_comment]
        if self.comment and remarks and remarks[0].casefold() not in map(str.casefold, answers):
            answers[remarks[0]] = self.comment
        decided = complete_task(
            tx,
            task.id,
            action=self.action,
            answers=answers,
            by=principal.name,
            entry_point=entry_point,
            # A bare task's answers become variables, and an approver may not change an item's data.
            asked_only=not principal.may(Right.OPERATE),
        )
        if task.item_id is not None:
            said = [self.comment, *((decided.answers or {}).get(name) for name in remarks)]
            for text in dict.fromkeys(each.strip() for each in said if isinstance(each, str) and each.strip()):
                add_comment(tx, task.item_id, text[:LONGEST_COMMENT], author=principal.name)
        return decided


class CompleteTask(Decision, Update[TaskView]):
    """Record a decision. A worker then carries the instance on."""

    task_id: Id

    right = Right.DECIDE

    def prepare(self, caller: Caller) -> Callable[[Context], TaskView]:
        return lambda context: self.decide(context, [self.task_id], caller.entry_point)[0]


class CompleteTasks(Decision, Update[list[TaskView]]):
    """Record the same decision for several tasks: for all of them, or for none."""

    task_ids: list[Id] = Field(min_length=1, max_length=MOST_AT_ONCE)

    right = Right.DECIDE

    def prepare(self, caller: Caller) -> Callable[[Context], list[TaskView]]:
        return partial(self.decide, task_ids=list(dict.fromkeys(self.task_ids)), entry_point=caller.entry_point)


Assignee = Annotated[
    str, Field(min_length=1, max_length=1000), AfterValidator(lambda text: checked_text(text, "The assignee"))
]


class ReassignTask(Update[TaskView]):
    """Give an open task to someone else. The history records it."""

    task_id: Id
    assignee: Assignee | None = Field(examples=["finance"])
    """Names or groups, with commas between them. Null opens the task to anyone who may decide tasks of its queue."""
    reason: Reason = ""

    right = Right.REASSIGN

    def apply(self, context: Context) -> TaskView:
        task = context.principal.task(context.tx, self.task_id)
        if self.assignee is not None and HIDDEN in self.assignee:
            raise Invalid(f"The assignee holds {HIDDEN}, which stands for a hidden value. Write the whole name.")
        return _shown(context, [reassign_task(context.tx, task.id, self.assignee, self.reason)])[0]
