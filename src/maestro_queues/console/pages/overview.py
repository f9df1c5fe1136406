"""Every queue at a glance, the workers, and the metrics."""

from starlette.responses import Response

from maestro_queues.console.chart import throughput_chart
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.operations import health
from maestro_queues.operations.metrics import metrics_text
from maestro_queues.operations.sample_first import list_sample_retries

pages = Pages()


@pages.get("/")
def overview_page(visit: Visit) -> Response:
    queue_ids = visit.principal.queue_ids
    with visit.read() as tx:
        overview = health.overview(tx, queue_ids, reveal=visit.reveal)
        chart = throughput_chart(tx, queue_ids, visit.text("window"), visit.workspace.project.zone)
        samples = list_sample_retries(tx, queue_ids=queue_ids, under_way=True)
    return visit.page("overview.html", overview=overview, chart=chart, samples=samples)


@pages.get("/workers")
def workers_page(visit: Visit) -> Response:
    with visit.read() as tx:
        overview = health.overview(tx, visit.principal.queue_ids)
    return visit.page("workers.html", workers=overview.workers, unserved=overview.unserved)


@pages.get("/workers/metrics")
def metrics_page(visit: Visit) -> Response:
    with visit.read() as tx:
        return Response(metrics_text(tx, visit.principal.queue_ids), media_type="text/plain")
