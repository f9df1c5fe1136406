"""A queue's settings, and what is done from there: purging it, releasing a reference, and deleting it."""

from starlette.responses import Response

from maestro_queues.console.action_forms import filled_in
from maestro_queues.console.links import queue_address
from maestro_queues.console.once import run_once
from maestro_queues.console.rendering import counted
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.operations.commands.queues import (
    CountExpired,
    DeleteQueue,
    PreviewQueueDeletion,
    PurgeExpired,
    ReleaseReference,
)
from maestro_queues.operations.forms import form_fields

pages = Pages()

_RELEASE_FIELDS = [field for name, field in form_fields(ReleaseReference).items() if name != "queue"]


@pages.get("/queues/{queue}/settings")
def settings_page(visit: Visit) -> Response:
    queue = visit.queue()
    declared = visit.workspace.project.find_queue(queue.name)
    return visit.page("settings.html", queue=queue, declared=declared, expired=visit.run(CountExpired))


@pages.get("/queues/{queue}/purge", PurgeExpired.right)
def purge_page(visit: Visit, error: Exception | None = None) -> Response:
    queue = visit.queue()
    declared = visit.workspace.project.find_queue(queue.name)
    archive = declared and declared.archive
    kept = f"They are first written to {archive}." if archive else "There is no archive."
    warning = f"{PurgeExpired.warning} {kept}"
    return visit.page("purge.html", error=error, queue=queue, warning=warning, expired=visit.run(CountExpired))


@pages.post("/queues/{queue}/purge", PurgeExpired.right)
def purge(visit: Visit) -> Response:
    queue = visit.queue()
    command = PurgeExpired.parse({"queue": queue.name, "as_of": visit.text("as_of"), "items": visit.text("items")})
    try:
        purged = command.run(visit.caller)
    except Conflict as refusal:
        return purge_page(visit, refusal)
    notice = f"Removed {counted(purged.items, 'item')} and {counted(purged.dispatches, 'dispatch report')}."
    if (rest := (command.items or 0) - purged.items) > 0:
        notice += f" The other {counted(rest, 'item')} had gone already, or came back into use."
    return visit.redirect(queue_address(queue.name, "settings"), notice)


@pages.get("/queues/{queue}/release", ReleaseReference.right)
def release_page(visit: Visit, error: Exception | None = None) -> Response:
    return visit.page(
        "release.html", error=error, queue=visit.queue(), fields=_RELEASE_FIELDS, warning=ReleaseReference.warning
    )


@pages.post("/queues/{queue}/release", ReleaseReference.right)
def release_reference(visit: Visit) -> Response:
    done = queue_address(visit.part("queue"), "settings"), "The reference is released, and can be added again."
    try:
        return run_once(visit, visit.parse(ReleaseReference, **filled_in(visit, _RELEASE_FIELDS)), lambda _: done)
    except (Conflict, Invalid, NotFound) as refusal:
        return release_page(visit, refusal)


@pages.get("/queues/{queue}/delete", DeleteQueue.right)
def deletion_page(visit: Visit) -> Response:
    return visit.page(
        "delete_queue.html", queue=visit.queue(), contents=visit.run(PreviewQueueDeletion), warning=DeleteQueue.warning
    )


@pages.post("/queues/{queue}/delete", DeleteQueue.right)
def delete_queue(visit: Visit) -> Response:
    name = visit.queue().name
    visit.run(DeleteQueue, items=visit.text("items"))
    return visit.redirect("/", f"Deleted the queue {name}.")
