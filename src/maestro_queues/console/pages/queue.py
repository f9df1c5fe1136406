"""One queue: its health and diagram, its failures, its settings, and pausing it."""

import time

from starlette.responses import Response

from maestro_queues.access.roles import Right
from maestro_queues.console.chart import throughput_chart
from maestro_queues.console.filtering import filter_pairs, item_filter
from maestro_queues.console.links import queue_address
from maestro_queues.console.pictures import picture_of_queue
from maestro_queues.console.rendering import counted
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.operations.elements import element_counts
from maestro_queues.operations.failures import LATEST_FAILURES, failure_groups
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.health import queue_health
from maestro_queues.operations.retention import count_expired, purge_expired, retention_applies
from maestro_queues.operations.sample_first import list_sample_retries
from maestro_queues.queues.pause import pause_queue, resume_queue

pages = Pages()

_PURGE_SECONDS = 10
# Each is read and masked, and the summary is asked for again every few seconds.
_FAILURES_IN_SUMMARY = 250


@pages.get("/queues/{queue}")
def queue_page(visit: Visit) -> Response:
    project = visit.workspace.project
    with visit.read() as tx:
        queue = visit.queue(tx)
        counts, whole_queue = element_counts(tx, queue), ItemFilter(queue_ids=(queue.id,))
        values = {
            "health": queue_health(tx, queue, reveal=visit.reveal),
            "picture": picture_of_queue(tx, project, queue, counts),
            "chart": throughput_chart(tx, [queue.id], visit.text("window"), project.zone),
            "failures": failure_groups(tx, whole_queue, limit=_FAILURES_IN_SUMMARY, reveal=visit.reveal),
            "samples": list_sample_retries(tx, queue_ids=[queue.id], under_way=True),
        }
    return visit.page("queue.html", queue=queue, examined=counts.examined, error=None, **values)


@pages.get("/queues/{queue}/failures")
def failures_page(visit: Visit) -> Response:
    with visit.read() as tx:
        queue = visit.queue(tx)
        limit = None if visit.text("every") else LATEST_FAILURES
        failures = failure_groups(tx, item_filter(visit, tx), limit=limit, reveal=visit.reveal)
        samples = list_sample_retries(tx, queue_ids=[queue.id], limit=10)
    return visit.page("failures.html", queue=queue, failures=failures, samples=samples, pairs=filter_pairs(visit))


@pages.get("/queues/{queue}/settings")
def settings_page(visit: Visit) -> Response:
    project = visit.workspace.project
    with visit.read() as tx:
        queue = visit.queue(tx)
        expired = count_expired(tx, queue)
    return visit.page(
        "settings.html",
        queue=queue,
        declared=project.settings.queues.get(queue.name),
        expired=expired,
        purgeable=retention_applies(project, queue),
    )


@pages.post("/queues/{queue}/purge", Right.ADMINISTER)
def purge(visit: Visit) -> Response:
    removed, more, until = 0, True, time.monotonic() + _PURGE_SECONDS
    while more and time.monotonic() < until:
        with visit.write() as tx:
            purged = purge_expired(tx, visit.workspace.project, queue := visit.queue(tx))
        removed, more = removed + purged.items, purged.more
    notice = f"Removed {counted(removed, 'item')}.{' More are left.' * more}"
    return visit.redirect(queue_address(queue.name, "settings"), notice)


@pages.post("/queues/{queue}/pause", Right.OPERATE)
def pause(visit: Visit) -> Response:
    with visit.write() as tx:
        pause_queue(tx, queue := visit.queue(tx), visit.text("reason"))
    return visit.redirect(queue_address(queue.name))


@pages.post("/queues/{queue}/resume", Right.OPERATE)
def resume(visit: Visit) -> Response:
    with visit.write() as tx:
        resumed = resume_queue(tx, queue := visit.queue(tx))
    return visit.redirect(queue_address(queue.name), "Resumed." if resumed else "The queue was not paused.")
