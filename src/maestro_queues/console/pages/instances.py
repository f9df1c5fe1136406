"""Instances: the list, one with its path and variables, and cancelling it."""

from starlette.responses import Response

from maestro_queues.access.roles import Right
from maestro_queues.console.pictures import picture_of_run
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.logs import LogFilter, search_logs
from maestro_queues.operations.search import search_items
from maestro_queues.runtime import cancel
from maestro_queues.runtime.records import list_instances

pages = Pages()

_PAGE = 50


@pages.get("/instances")
def instances_page(visit: Visit) -> Response:
    status, before = visit.text("status") or None, visit.text("before") or None
    with visit.read() as tx:
        found = list_instances(tx, status=status, queue_ids=visit.queue_ids, before=before, limit=_PAGE + 1)
        shown = visit.masking(tx).instances(found[:_PAGE])
        wanted = ItemFilter().but(id=tuple(each.item_id for each in shown if each.item_id))
        items = search_items(tx, wanted, limit=_PAGE, reveal=visit.reveal).items
    return visit.page(
        "instances.html",
        instances=shown,
        references={item.id: item.reference for item in items},
        more=len(found) > _PAGE and visit.next_page(before=shown[-1].id),
    )


@pages.get("/instances/{instance_id}")
def instance_page(visit: Visit) -> Response:
    with visit.read() as tx:
        (instance,) = visit.masking(tx).instances([visit.principal.instance(tx, visit.part("instance_id"))])
        events = search_logs(tx, LogFilter(instance_id=instance.id), reveal=visit.reveal)
        picture = picture_of_run(tx, instance)
    return visit.page("instance.html", instance=instance, picture=picture, events=events.items[::-1])


@pages.post("/instances/{instance_id}/cancel", Right.OPERATE)
def cancel_instance(visit: Visit) -> Response:
    with visit.write() as tx:
        instance = visit.principal.instance(tx, visit.part("instance_id"))
        cancel.cancel_instance(tx, instance.id, visit.text("reason"))
    return visit.redirect(f"/instances/{instance.id}", "Cancelled.")
