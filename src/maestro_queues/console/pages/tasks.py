"""The inbox of human tasks."""

from typing import Any

from starlette.responses import Response

from maestro_queues.access.roles import Right
from maestro_queues.console.pictures import picture_of_run
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Invalid
from maestro_queues.intake.json_text import parse_json
from maestro_queues.intake.problems import BadValue
from maestro_queues.runtime import human_tasks
from maestro_queues.runtime.human_tasks import list_tasks
from maestro_queues.runtime.records import get_instance

pages = Pages()

_PAGE = 50
_WRITTEN_AS_JSON = ("boolean", "integer", "number", "double", "float", "json", "jsonSchema", "object", "array")


@pages.get("/tasks")
def inbox_page(visit: Visit) -> Response:
    with visit.read() as tx:
        found = list_tasks(tx, queue_ids=visit.queue_ids, after=visit.number("after") or 0, limit=_PAGE + 1)
        tasks = visit.masking(tx).tasks(found[:_PAGE])
    return visit.page("tasks.html", tasks=tasks, more=len(found) > _PAGE and visit.next_page(after=tasks[-1].id))


@pages.get("/tasks/{task_id}")
def task_page(visit: Visit, error: Exception | None = None) -> Response:
    with visit.read() as tx:
        masking = visit.masking(tx)
        (task,) = masking.tasks([visit.principal.task(tx, visit.id("task_id"))])
        (instance,) = masking.instances([get_instance(tx, task.instance_id)])
        picture = picture_of_run(tx, instance)
    return visit.page("task.html", error=error, task=task, instance=instance, picture=picture, as_json=_WRITTEN_AS_JSON)


@pages.post("/tasks/{task_id}", Right.OPERATE)
def complete_task(visit: Visit) -> Response:
    try:
        with visit.write() as tx:
            (task,) = visit.masking(tx).tasks([visit.principal.task(tx, visit.id("task_id"))])
            answers = {
                name: _answer(name, kind, text)
                for name, kind in task.fields.items()
                if (text := visit.text(f"answer.{name}"))
            }
            human_tasks.complete_task(tx, task.id, action=visit.text("action") or None, answers=answers)
    except Invalid as refusal:
        return task_page(visit, refusal)
    return visit.redirect("/tasks", f"{visit.text('action') or 'Completed'}: {task.title}")


def _answer(name: str, kind: str, text: str) -> Any:
    try:
        return parse_json(text) if kind in _WRITTEN_AS_JSON else text
    except BadValue as error:
        raise Invalid(f"The answer '{name}' must be of type {kind}, but it {error}.") from error
