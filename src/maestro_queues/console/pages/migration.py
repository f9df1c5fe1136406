"""Move a queue's waiting instances to its current diagram: first what would happen, and then what did."""

from starlette.responses import Response

from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.operations.commands.migrating import MigrateInstances, parse_map

pages = Pages()


@pages.get("/queues/{queue}/migrate", MigrateInstances.right)
def migration_page(visit: Visit, error: Exception | None = None) -> Response:
    queue = visit.queue()
    try:
        report = visit.run(MigrateInstances, map=_map(visit), dry_run=True)
    except (Conflict, Invalid) as refusal:
        report, error = None, refusal
    return visit.page("migration.html", error=error, queue=queue, report=report)


@pages.post("/queues/{queue}/migrate", MigrateInstances.right)
def migrate(visit: Visit) -> Response:
    queue = visit.queue()
    try:
        report = visit.run(MigrateInstances, map=_map(visit), version=visit.text("version"))
    except (Conflict, Invalid) as refusal:
        return migration_page(visit, refusal)
    return visit.page("migration.html", queue=queue, report=report)


def _map(visit: Visit) -> dict[str, str]:
    return parse_map(filter(str.strip, visit.text("map").replace(",", "\n").splitlines()))
