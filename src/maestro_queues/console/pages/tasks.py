"""The inbox of human tasks."""

from starlette.responses import Response

from maestro_queues.access.principal import Forbidden
from maestro_queues.access.roles import Right
from maestro_queues.console.pictures import picture_of_run
from maestro_queues.console.rendering import counted
from maestro_queues.console.routing import Pages
from maestro_queues.console.task_forms import page_fields, typed_decision
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.operations.commands.attachments import ListTaskAttachments
from maestro_queues.operations.commands.instances import GetInstance
from maestro_queues.operations.commands.tasks import (
    MOST_AT_ONCE,
    CompleteTask,
    CompleteTasks,
    GetTask,
    ListTasks,
    ReassignTask,
    TaskView,
)
from maestro_queues.runtime.human_tasks import UnknownTask
from maestro_queues.runtime.task_forms import BadAnswers

pages = Pages()

_PAGE = 50


@pages.get("/tasks", ListTasks.right)
def inbox_page(visit: Visit) -> Response:
    if visit.texts("id"):
        return _together_page(visit)
    mine, closed = visit.text("mine") == "true", visit.text("closed") == "true"
    found = visit.run(ListTasks, mine=mine, closed=closed, cursor=visit.given("after"), limit=_PAGE)
    more = found.next_cursor and visit.next_page(after=found.next_cursor)
    return visit.page("tasks.html", tasks=found.tasks, more=more, mine=mine, closed=closed)


@pages.post("/tasks", CompleteTasks.right)
def complete_tasks(visit: Visit) -> Response:
    tasks = _selected(visit)
    try:
        visit.run(CompleteTasks, task_ids=[task.id for task in tasks], **typed_decision(visit, tasks[0]))
    except (Invalid, Forbidden, UnknownTask) as refusal:
        return _together_page(visit, refusal)
    return visit.redirect("/tasks", f"{visit.text('action') or 'Completed'}: {counted(len(tasks), 'task')}")


@pages.get("/tasks/{task_id}", GetTask.right)
def task_page(visit: Visit, error: Exception | None = None) -> Response:
    task = visit.run(GetTask)
    instance = visit.run(GetInstance, instance_id=task.instance_id) if visit.principal.may(Right.READ) else None
    if error and task.status != "open":
        error = Conflict("This task is no longer open, so what you sent was not recorded.")
    return visit.page(
        "task.html",
        error=error,
        task=task,
        attachments={task.id: visit.run(ListTaskAttachments)},
        form_fields=page_fields(task),
        problems=error.problems if isinstance(error, BadAnswers) else {},
        may_reassign=visit.principal.may(ReassignTask.right),
        instance=instance,
        picture=instance and picture_of_run(visit, instance),
    )


@pages.post("/tasks/{task_id}", CompleteTask.right)
def complete_task(visit: Visit) -> Response:
    task = visit.run(GetTask)
    try:
        visit.run(CompleteTask, **typed_decision(visit, task))
    except (Invalid, Forbidden, UnknownTask) as refusal:
        return task_page(visit, refusal)
    return visit.redirect("/tasks", f"{visit.text('action') or 'Completed'}: {task.title}")


@pages.post("/tasks/{task_id}/reassign", ReassignTask.right)
def reassign_task(visit: Visit) -> Response:
    values = {"task_id": visit.part("task_id"), "assignee": visit.given("assignee"), "reason": visit.text("reason")}
    try:
        task = ReassignTask.parse(values).run(visit.caller)
    except (Invalid, UnknownTask) as refusal:
        return task_page(visit, refusal)
    return visit.redirect(f"/tasks/{task.id}", "The task is reassigned.")


def _together_page(visit: Visit, error: Exception | None = None) -> Response:
    selected = _selected(visit)
    tasks = [task for task in selected if task.may_decide]
    asked = [(task.options, task.form, task.fields) for task in tasks]
    return visit.page(
        "tasks_together.html",
        error=error,
        tasks=tasks,
        attachments={task.id: visit.run(ListTaskAttachments, task_id=task.id) for task in tasks},
        left_out=[task for task in selected if not task.may_decide],
        alike=all(each == asked[0] for each in asked),
        form_fields=page_fields(tasks[0]) if tasks else [],
        problems=error.problems if isinstance(error, BadAnswers) else {},
    )


def _selected(visit: Visit) -> list[TaskView]:
    ids = list(dict.fromkeys(visit.texts("id")))
    if not 0 < len(ids) <= MOST_AT_ONCE:
        raise Invalid(f"Select 1 to {MOST_AT_ONCE} tasks.")
    return [visit.run(GetTask, task_id=task_id) for task_id in ids]
