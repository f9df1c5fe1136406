"""Search and export what happened, and what handlers logged."""

from starlette.responses import Response

from maestro_queues.console.downloads import download, export_format
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Invalid
from maestro_queues.operations import export
from maestro_queues.operations.fields import parse_choice, parse_past
from maestro_queues.operations.logs import LogFilter, LogLevel, search_logs
from maestro_queues.operations.search import Page
from maestro_queues.queues.history import Event
from maestro_queues.store.transaction import Transaction

pages = Pages()


@pages.get("/logs")
def logs_page(visit: Visit) -> Response:
    found, error = Page[Event](items=[], next_cursor=None), None
    with visit.read() as tx:
        try:
            found = search_logs(tx, _filter(tx, visit), cursor=visit.number("before"), reveal=visit.reveal)
        except Invalid as refusal:
            error = refusal
    more = found.next_cursor and visit.next_page(before=found.next_cursor)
    pairs = [(key, value) for key, value in visit.request.query_params.multi_items() if key != "before" and value]
    return visit.page("logs.html", error=error, events=found.items, more=more, pairs=pairs)


@pages.get("/logs/export")
def export_logs(visit: Visit) -> Response:
    with visit.read() as tx:
        wanted = _filter(tx, visit)
    form = export_format(visit)
    return download(export.export_logs(visit.workspace.database, wanted, form, reveal=visit.reveal), "logs", form)


def _filter(tx: Transaction, visit: Visit) -> LogFilter:
    zone, item_id, only = visit.workspace.project.zone, visit.number("item"), visit.text("only")
    since, until = (parse_past(t, zone, tx.now) if (t := visit.text(key)) else None for key in ("since", "until"))
    return LogFilter(
        queue_ids=(visit.principal.queue(tx, visit.text("queue")).id,) if visit.text("queue") else visit.queue_ids,
        item_ids=None if item_id is None else (item_id,),
        instance_id=visit.text("instance") or None,
        levels=tuple(parse_choice(LogLevel, level, "level") for level in visit.texts("level")),
        only="log" if only == "log" else "history" if only == "history" else None,
        text=visit.text("text") or None,
        since=since,
        until=until,
    )
