"""Dispatchers, their runs, and uploads."""

from starlette.responses import Response

from maestro_queues.access.roles import Right
from maestro_queues.console.downloads import download
from maestro_queues.console.pictures import picture_of_run
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import MaestroError, NotFound
from maestro_queues.handlers.declaration import Handlers
from maestro_queues.intake.dispatches import list_dispatches
from maestro_queues.operations.export import csv_table
from maestro_queues.runtime.deployment import Deployment, load_dispatcher
from maestro_queues.runtime.records import get_instance
from maestro_queues.runtime.roster import live_workers
from maestro_queues.runtime.start import start_dispatcher
from maestro_queues.store.transaction import Transaction

pages = Pages()

_PAGE = 50


@pages.get("/dispatches")
def dispatches_page(visit: Visit) -> Response:
    principal, before = visit.principal, visit.number("before")
    with visit.read() as tx:
        dispatchers = _dispatchers(tx, visit)
        latest = {name: list_dispatches(tx, dispatcher=name, limit=1) for name in dispatchers}
        scopes = [None] if principal.queue_ids is None else list[int | None](principal.queue_ids)
        found = [run for id in scopes for run in list_dispatches(tx, queue_id=id, before=before, limit=_PAGE + 1)]
    runs = sorted(found, key=lambda run: -run.id)[:_PAGE]
    return visit.page(
        "dispatches.html",
        dispatchers=dispatchers,
        latest={name: run for name, some in latest.items() for run in some if principal.sees(run.queue_id)},
        runs=runs,
        more=len(found) > _PAGE and visit.next_page(before=runs[-1].id),
    )


@pages.post("/dispatches", Right.FEED)
def run_now(visit: Visit) -> Response:
    name = visit.text("dispatcher")
    with visit.read() as tx:
        dispatcher = _dispatchers(tx, visit).get(name)
    if dispatcher is None:
        raise NotFound(f"There is no dispatcher '{name:.200}'.")
    if isinstance(dispatcher, MaestroError):
        raise dispatcher
    dispatcher.check_source()
    with visit.write() as tx:
        started = start_dispatcher(tx, dispatcher, trigger="the console")
    return visit.redirect(f"/dispatches/{started.dispatch_id}")


@pages.get("/dispatches/{dispatch_id}")
def dispatch_page(visit: Visit) -> Response:
    with visit.read() as tx:
        masking = visit.masking(tx)
        run = masking.dispatch(visit.principal.dispatch(tx, visit.id("dispatch_id")))
        instance = masking.instances([get_instance(tx, run.instance_id)])[0] if run.instance_id else None
        served = any(run.dispatcher in worker.report.dispatchers for worker in live_workers(tx))
        picture = instance and picture_of_run(tx, instance)
    return visit.page("dispatch.html", run=run, instance=instance, picture=picture, served=served)


@pages.get("/dispatches/{dispatch_id}/rejected.csv")
def rejected_rows(visit: Visit) -> Response:
    with visit.read() as tx:
        run = visit.masking(tx).dispatch(visit.principal.dispatch(tx, visit.id("dispatch_id")))
    rows = ((each.file or run.source, each.row, each.reason) for each in run.report.rejected)
    return download(csv_table(iter([("file", "row", "reason"), *rows])), f"run-{run.id}-rejections", "csv")


def _dispatchers(tx: Transaction, visit: Visit) -> dict[str, Deployment | MaestroError]:
    """Those that this token may see. One whose diagram cannot run shows why, and does not hide the others."""
    found: dict[str, Deployment | MaestroError] = {}
    project = visit.workspace.project
    for name in project.settings.dispatchers:
        try:
            dispatcher = load_dispatcher(project, name, Handlers())
        except MaestroError as error:
            if visit.principal.queue_ids is None:
                found[name] = error
        else:
            if visit.principal.may_run(tx, dispatcher):
                found[name] = dispatcher
    return found
