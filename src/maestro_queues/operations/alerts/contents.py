"""What an alert is about, read when it is sent and masked as for a viewer."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from sqlalchemy import Row

from maestro_queues.errors import NotFound
from maestro_queues.intake.dispatches import get_dispatch
from maestro_queues.operations.caller import Context
from maestro_queues.operations.commands.tasks import GetTask
from maestro_queues.operations.views import DispatchSummaryView, ItemView
from maestro_queues.project.folder import Project
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.queues.queue import Pause, Queue, list_queues
from maestro_queues.queues.read_only import items

_PAGES = {"item": "items", "dispatch": "dispatches", "task": "tasks"}


def subject_of(event: str) -> str:
    """`item`, `queue`, `dispatch` or `task`."""
    return event.partition(".")[0]


def link(project: Project, *path: object) -> str | None:
    """A page of the console, if maestro.toml says where that is."""
    if (console := project.settings.console_url) is None:
        return None
    return "/".join([console.rstrip("/"), *(quote(str(part), safe="") for part in path)])


def data_of(context: Context, alerts: Sequence[Row[Any]]) -> list[dict[str, Any]]:
    """Each one's `data`. Its item, dispatch or task is null if retention has removed it."""
    queues = {queue.id: queue for queue in list_queues(context.tx)}
    item_ids = [alert.subject_id for alert in alerts if subject_of(alert.event) == "item"]
    stored = [item_from(row) for row in context.tx.execute(select_items().where(items.c.id.in_(item_ids)))]
    shown = {item.id: item.model_dump(mode="json") for item in context.show_all(ItemView, stored)}
    found = []
    for alert in alerts:
        subject, queue = subject_of(alert.event), queues.get(alert.queue_id)
        data: dict[str, Any] = {"queue": queue and queue.name}
        if subject == "queue":
            data["reason"] = queue and _reason(context, queue, alert)
            data["url"] = queue and link(context.project, "queues", queue.name)
        else:
            data["id"] = alert.subject_id
            data[subject] = shown.get(alert.subject_id) if subject == "item" else _record(context, alert)
            data["url"] = link(context.project, _PAGES[subject], alert.subject_id)
        found.append(data)
    return found


def _reason(context: Context, queue: Queue, alert: Row[Any]) -> str:
    if alert.event == "queue.stalled":
        return str(alert.reason)
    pause = context.viewer.show(replace(queue, pause=Pause(at=alert.created_at, by="", reason=alert.reason))).pause
    return str(pause.reason) if pause else ""


def _record(context: Context, alert: Row[Any]) -> dict[str, Any] | None:
    with suppress(NotFound):
        if subject_of(alert.event) == "task":
            return GetTask(task_id=alert.subject_id).run_in(context).model_dump(mode="json")
        dispatch = context.show(DispatchSummaryView, get_dispatch(context.tx, alert.subject_id))
        return dispatch.model_dump(mode="json")
    return None
