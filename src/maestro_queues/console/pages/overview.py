"""Every queue at a glance, the workers, and the metrics."""

from starlette.responses import Response

from maestro_queues.console.chart import throughput_chart
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.operations.commands.health import GetMetrics, GetStatus
from maestro_queues.operations.commands.sample_retries import ListSampleRetries

pages = Pages()


@pages.get("/")
def overview_page(visit: Visit) -> Response:
    samples = visit.run(ListSampleRetries, under_way=True)
    return visit.page("overview.html", overview=visit.run(GetStatus), chart=throughput_chart(visit), samples=samples)


@pages.get("/workers")
def workers_page(visit: Visit) -> Response:
    overview = visit.run(GetStatus)
    # Where a queue has no worker and nothing to run, its instances merely wait. That is no fault of their version.
    idle = {
        each.queue
        for each in overview.queues
        if not each.workers and each.standstill and each.standstill.code in ("all_waiting", "all_postponed")
    }
    unserved = [each for each in overview.unserved if each.role != "performer" or each.name not in idle]
    return visit.page("workers.html", workers=overview.workers, unserved=unserved)


@pages.get("/workers/metrics")
def metrics_page(visit: Visit) -> Response:
    return Response(visit.run(GetMetrics), media_type="text/plain")
