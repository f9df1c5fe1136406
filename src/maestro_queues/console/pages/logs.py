"""Search and export what happened, and what handlers logged."""

from typing import Any

from starlette.responses import Response

from maestro_queues.console.downloads import download
from maestro_queues.console.filtering import conditions, filter_pairs
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Invalid, NotFound
from maestro_queues.operations.commands.logs import ExportLogs, LogConditions, LogPage, SearchLogs

pages = Pages()

_FIELDS = {"item": "item_id", "instance": "instance_id"}
"""The conditions that an address names more briefly."""


@pages.get("/logs")
def logs_page(visit: Visit) -> Response:
    found, error = LogPage(entries=[], next_cursor=None), None
    try:
        found = visit.run(SearchLogs, cursor=visit.given("before"), **_conditions(visit))
    except (Invalid, NotFound) as refusal:
        error = refusal
    more = found.next_cursor and visit.next_page(before=found.next_cursor)
    items = visit.items_by_id({entry.item_id for entry in found.entries})
    return visit.page("logs.html", error=error, items=items, events=found.entries, more=more, pairs=filter_pairs(visit))


@pages.get("/logs/export")
def export_logs(visit: Visit) -> Response:
    return download(visit.run(ExportLogs, format=visit.given("format"), **_conditions(visit)))


def _conditions(visit: Visit) -> dict[str, Any]:
    named = {_FIELDS.get(key, key): values for key, values in conditions(visit).items()}
    return LogConditions.parse(named | {"queue": visit.given("queue")}).given()
