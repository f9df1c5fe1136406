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
    wanted = {name: visit.given(name) for name in ("status", "queue", "reference", "id_prefix")}
    found = visit.run(ListInstances, cursor=visit.given("before"), limit=_PAGE, **wanted)
    waiting = (each.id for each in found.instances if each.status == "waiting")
    return visit.page(
        "instances.html",
        instances=found.instances,
        items=visit.items_by_id(each.item_id for each in found.instances),
        waits={each: visit.run(GetInstance, instance_id=each).waits for each in waiting},
        pairs=[(name, value) for name, value in wanted.items() if value and name != "status"],
        more=found.next_cursor and visit.next_page(before=found.next_cursor),
    )


@pages.get("/instances/{instance_id}")
def instance_page(visit: Visit) -> Response:
    instance, log = visit.run(GetInstance), visit.run(SearchLogs)
    return visit.page(
        "instance.html",
        instance=instance,
        picture=picture_of_run(visit, instance),
        events=log.entries[::-1],
        earlier=log.next_cursor,
        item=visit.items_by_id([instance.item_id]).get(instance.item_id or 0),
    )


@pages.post("/instances/{instance_id}/cancel", CancelInstance.right)
def cancel_instance(visit: Visit) -> Response:
    instance = visit.run(CancelInstance, reason=visit.text("reason"))
    return visit.redirect(f"/instances/{instance.id}", "Cancelled.")
