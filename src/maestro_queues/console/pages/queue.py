"""One queue: its health and diagram, its failures, and pausing it."""

from starlette.responses import Response

from maestro_queues.console.chart import throughput_chart
from maestro_queues.console.filtering import filter_pairs, item_conditions
from maestro_queues.console.links import queue_address
from maestro_queues.console.pictures import picture_of_queue
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.operations.commands.health import GetElementCounts, GetQueueHealth
from maestro_queues.operations.commands.items import ListFailureGroups, ListNextItems
from maestro_queues.operations.commands.queues import PauseQueue, ResumeQueue
from maestro_queues.operations.commands.sample_retries import ListSampleRetries

pages = Pages()


@pages.get("/queues/{queue}")
def queue_page(visit: Visit) -> Response:
    queue, counts = visit.queue(), visit.run(GetElementCounts)
    return visit.page(
        "queue.html",
        queue=queue,
        examined=counts.examined,
        health=visit.run(GetQueueHealth),
        picture=picture_of_queue(visit, queue, counts),
        chart=throughput_chart(visit),
        failures=visit.run(ListFailureGroups, largest=5),
        samples=visit.run(ListSampleRetries, under_way=True),
    )


@pages.get("/queues/{queue}/next")
def next_page(visit: Visit) -> Response:
    standstill = visit.run(GetQueueHealth).standstill
    return visit.page("next.html", queue=visit.queue(), items=visit.run(ListNextItems), standstill=standstill)


@pages.get("/queues/{queue}/failures")
def failures_page(visit: Visit) -> Response:
    return visit.page(
        "failures.html",
        queue=visit.queue(),
        failures=visit.run(ListFailureGroups, largest=200, **item_conditions(visit).given()),
        samples=visit.run(ListSampleRetries, limit=10),
        pairs=filter_pairs(visit),
    )


@pages.post("/queues/{queue}/pause", PauseQueue.right)
def pause(visit: Visit) -> Response:
    notice = "" if visit.run(PauseQueue, reason=visit.text("reason")).changed else "The queue was paused already."
    return visit.redirect(queue_address(visit.part("queue")), notice)


@pages.post("/queues/{queue}/resume", ResumeQueue.right)
def resume(visit: Visit) -> Response:
    notice = "Resumed." if visit.run(ResumeQueue).changed else "The queue was not paused."
    return visit.redirect(queue_address(visit.part("queue")), notice)
