"""The inbox of human tasks."""

from typing import Any

from starlette.responses import Response

from maestro_queues.console.pictures import picture_of_run
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Invalid
from maestro_queues.intake.json_text import parse_json
from maestro_queues.intake.problems import BadValue
from maestro_queues.operations.commands.instances import CompleteTask, GetInstance, GetTask, ListTasks

pages = Pages()

_PAGE = 50
_WRITTEN_AS_JSON = ("boolean", "integer", "number", "double", "float", "json", "jsonSchema", "object", "array")


@pages.get("/tasks")
def inbox_page(visit: Visit) -> Response:
    found = visit.run(ListTasks, cursor=visit.given("after"), limit=_PAGE)
    return visit.page(
        "tasks.html", tasks=found.tasks, more=found.next_cursor and visit.next_page(after=found.next_cursor)
    )


@pages.get("/tasks/{task_id}")
def task_page(visit: Visit, error: Exception | None = None) -> Response:
    task = visit.run(GetTask)
    instance = visit.run(GetInstance, instance_id=task.instance_id)
    picture = picture_of_run(visit, instance)
    return visit.page("task.html", error=error, task=task, instance=instance, picture=picture, as_json=_WRITTEN_AS_JSON)


@pages.post("/tasks/{task_id}", CompleteTask.right)
def complete_task(visit: Visit) -> Response:
    task = visit.run(GetTask)
    try:
        typed = ((name, kind, visit.text(f"answer.{name}")) for name, kind in task.fields.items())
        answers = {name: _answer(name, kind, text) for name, kind, text in typed if text}
        visit.run(CompleteTask, action=visit.given("action"), answers=answers)
    except Invalid as refusal:
        return task_page(visit, refusal)
    return visit.redirect("/tasks", f"{visit.text('action') or 'Completed'}: {task.title}")


def _answer(name: str, kind: str, text: str) -> Any:
    try:
        return parse_json(text) if kind in _WRITTEN_AS_JSON else text
    except BadValue as error:
        raise Invalid(f"The answer '{name}' must be of type {kind}, but it {error}.") from error
