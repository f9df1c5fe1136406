"""How queues and workers are doing."""

from typing import Annotated

from pydantic import Field

from maestro_queues.operations.alerts.troubles import alert_troubles
from maestro_queues.operations.caller import Context
from maestro_queues.operations.command import Query
from maestro_queues.operations.dispatcher_health import dispatcher_health
from maestro_queues.operations.elements import ElementCounts, element_counts
from maestro_queues.operations.fields import REPEATED, Duration
from maestro_queues.operations.health import overview
from maestro_queues.operations.health_views import Overview, QueueHealth
from maestro_queues.operations.metrics import METRICS_WINDOW, metrics_text
from maestro_queues.operations.throughput import MOST_BUCKETS, Bucket, throughput
from maestro_queues.times import parse_duration

Window = Annotated[Duration, Field(description="The span that rates cover, such as 1h or 7d.", examples=["24h"])]
Queues = Annotated[tuple[str, ...] | None, REPEATED, Field(description="Only these. By default, every queue.")]


class GetStatus(Query[Overview]):
    """Each queue's health, and the live workers."""

    queues: Queues = None
    window: Window = "24h"

    def answer(self, context: Context) -> Overview:
        queue_ids = [context.queue(name).id for name in self.queues] if self.queues else context.principal.queue_ids
        window, names = parse_duration(self.window), context.project.settings.dispatchers
        found = overview(context.tx, queue_ids, window=window, reader=context.principal)
        dispatchers = dispatcher_health(context.tx, context.viewer, names, queue_ids, window)
        alerts = alert_troubles(context.tx, context.project, queue_ids)
        return found.model_copy(update={"dispatchers": dispatchers, "alerts": alerts})


class GetMetrics(Query[bytes]):
    """The queues' health in Prometheus's text format."""

    queues: Queues = None

    def answer(self, context: Context) -> bytes:
        return metrics_text(GetStatus.parse(self.given() | {"window": METRICS_WINDOW}).answer(context))


class GetQueueHealth(Query[QueueHealth]):
    """One queue's figures, and why nothing is moving."""

    queue: str
    window: Window = "24h"

    def answer(self, context: Context) -> QueueHealth:
        queue_ids, window = context.queue_ids(self.queue), parse_duration(self.window)
        return overview(context.tx, queue_ids, window=window, reader=context.principal).queues[0]


class GetThroughput(Query[list[Bucket]]):
    """Attempts ended in each span of time, oldest first."""

    queue: str | None = None
    window: Window = "1h"
    buckets: int = Field(default=60, ge=1, le=MOST_BUCKETS)

    def answer(self, context: Context) -> list[Bucket]:
        queue_ids = context.queue_ids(self.queue)
        return throughput(context.tx, queue_ids, window=parse_duration(self.window), buckets=self.buckets)


class GetElementCounts(Query[ElementCounts]):
    """Counts on each element of the queue's performer."""

    queue: str

    def answer(self, context: Context) -> ElementCounts:
        return element_counts(context.tx, context.queue(self.queue))
