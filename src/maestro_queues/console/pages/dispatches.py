"""Dispatchers, their runs, and uploads."""

from starlette.responses import Response

from maestro_queues.console.downloads import download
from maestro_queues.console.once import run_once
from maestro_queues.console.pictures import picture_of_run
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.operations.commands.dispatching import (
    ExportDispatch,
    ExportRejects,
    GetDispatch,
    GetDispatchProgress,
    ListDispatchers,
    ListDispatches,
    PauseDispatcher,
    ResumeDispatcher,
    StartDispatcher,
)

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
    command = visit.parse(StartDispatcher, dispatcher=visit.text("dispatcher"))
    return run_once(visit, command, lambda started: (f"/dispatches/{started.dispatch_id}", ""))


@pages.post("/dispatchers/pause", PauseDispatcher.right)
def pause(visit: Visit) -> Response:
    visit.run(PauseDispatcher, dispatcher=visit.text("dispatcher"))
    return visit.redirect("/dispatches", "Paused the dispatcher.")


@pages.post("/dispatchers/resume", ResumeDispatcher.right)
def resume(visit: Visit) -> Response:
    visit.run(ResumeDispatcher, dispatcher=visit.text("dispatcher"))
    return visit.redirect("/dispatches", "Resumed the dispatcher.")


@pages.get("/dispatches/{dispatch_id}")
def dispatch_page(visit: Visit) -> Response:
    run, progress = visit.run(GetDispatch), visit.run(GetDispatchProgress)
    picture = progress.instance and picture_of_run(visit, progress.instance)
    return visit.page(
        "dispatch.html",
        run=run,
        instance=progress.instance,
        picture=picture,
        served=progress.is_served,
        reject_formats=progress.reject_formats,
    )


@pages.get("/dispatches/{dispatch_id}/export")
def results(visit: Visit) -> Response:
    return download(visit.run(ExportDispatch, format=visit.given("format")))


@pages.get("/dispatches/{dispatch_id}/rejects")
def rejected_rows(visit: Visit) -> Response:
    return download(visit.run(ExportRejects, format=visit.given("format")))
