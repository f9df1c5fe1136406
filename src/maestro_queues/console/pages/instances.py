"""Instances: the list, one with its path and variables, and cancelling it."""

from starlette.responses import Response

from maestro_queues.console.pictures import picture_of_run
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.operations.commands.instances import CancelInstance, GetInstance, ListInstances
from maestro_queues.operations.commands.logs import SearchLogs

pages = Pages()

_PAGE = 50


@pages.get("/instances")
def instances_page(visit: Visit) -> Response:
    found = visit.run(ListInstances, status=visit.given("status"), cursor=visit.given("before"), limit=_PAGE)
    return visit.page(
        "instances.html",
        instances=found.instances,
        references={
            id: item.reference for id, item in visit.items_by_id(each.item_id for each in found.instances).items()
        },
        more=found.next_cursor and visit.next_page(before=found.next_cursor),
    )


@pages.get("/instances/{instance_id}")
def instance_page(visit: Visit) -> Response:
    instance, events = visit.run(GetInstance), visit.run(SearchLogs).entries
    return visit.page("instance.html", instance=instance, picture=picture_of_run(visit, instance), events=events[::-1])


@pages.post("/instances/{instance_id}/cancel", CancelInstance.right)
def cancel_instance(visit: Visit) -> Response:
    instance = visit.run(CancelInstance, reason=visit.text("reason"))
    return visit.redirect(f"/instances/{instance.id}", "Cancelled.")
