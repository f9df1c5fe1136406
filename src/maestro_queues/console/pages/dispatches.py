"""Dispatchers, their runs, and uploads."""

from starlette.responses import Response

from maestro_queues.console.downloads import download
from maestro_queues.console.pictures import picture_of_run
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.operations.commands.dispatching import (
    GetDispatch,
    GetDispatchProgress,
    ListDispatchers,
    ListDispatches,
    StartDispatcher,
)
from maestro_queues.operations.export import MEDIA_TYPES, Export, csv_table

pages = Pages()

_PAGE = 50


@pages.get("/dispatches")
def dispatches_page(visit: Visit) -> Response:
    dispatchers = visit.run(ListDispatchers)
    runs = visit.run(ListDispatches, before=visit.given("before"), limit=_PAGE + 1)
    return visit.page(
        "dispatches.html",
        dispatchers=dispatchers,
        latest={
            each.name: run for each in dispatchers for run in visit.run(ListDispatches, dispatcher=each.name, limit=1)
        },
        runs=runs[:_PAGE],
        more=len(runs) > _PAGE and visit.next_page(before=runs[_PAGE - 1].id),
    )


@pages.post("/dispatches", StartDispatcher.right)
def run_now(visit: Visit) -> Response:
    return visit.redirect(f"/dispatches/{visit.run(StartDispatcher, dispatcher=visit.text('dispatcher')).dispatch_id}")


@pages.get("/dispatches/{dispatch_id}")
def dispatch_page(visit: Visit) -> Response:
    run, progress = visit.run(GetDispatch), visit.run(GetDispatchProgress)
    picture = progress.instance and picture_of_run(visit, progress.instance)
    return visit.page("dispatch.html", run=run, instance=progress.instance, picture=picture, served=progress.is_served)


@pages.get("/dispatches/{dispatch_id}/rejected.csv")
def rejected_rows(visit: Visit) -> Response:
    run = visit.run(GetDispatch)
    rows = ((each.file or run.source, each.row, each.reason) for each in run.rejected)
    pieces = csv_table(iter([("file", "row", "reason"), *rows]))
    return download(Export(file_name=f"run-{run.id}-rejections.csv", media_type=MEDIA_TYPES["csv"], pieces=pieces))
