"""How queues and workers are doing, and pausing a queue."""

from datetime import datetime
from typing import Annotated

from fastapi import Query

from maestro_queues.api.caller import Operator, Reader
from maestro_queues.api.guard import api_router
from maestro_queues.api.routes.queues import Pause
from maestro_queues.api.shapes import Body, Reply, Text
from maestro_queues.operations.elements import ElementCounts, element_counts
from maestro_queues.operations.failures import LATEST_FAILURES, failure_groups
from maestro_queues.operations.filters import ItemConditions
from maestro_queues.operations.health import overview, queue_health
from maestro_queues.operations.standstill import Standstill
from maestro_queues.operations.throughput import MOST_BUCKETS, throughput
from maestro_queues.queues.item import FailureType, Status
from maestro_queues.queues.pause import pause_queue, resume_queue
from maestro_queues.runtime.roster import RunningStep, Unserved
from maestro_queues.times import parse_duration

router = api_router("Health")

Window = Annotated[str, Query(max_length=50, description="A duration, such as `1h` or `7d`.", examples=["24h"])]


class Outcomes(Reply):
    start: datetime
    end: datetime
    successful: int
    business: int
    technical: int
    other: int
    """Abandoned without a failure, or deleted."""


class Retries(Reply):
    """What came of the latest 1,000 retries."""

    cured: int
    failed_again: int
    pending: int
    cure_rate: float | None


class Health(Reply):
    queue: str
    counts: dict[Status, int]
    ready: int
    postponed: int
    next_due: datetime | None
    running: int
    waiting: int
    overdue: int
    slow: int
    """Running for longer than `slow_after`."""
    window_seconds: float
    arrived: int
    ended: Outcomes
    success_rate: float | None
    arrivals_per_hour: float
    completions_per_hour: float
    seconds_to_drain: float | None
    """At the present pace, if nothing more arrives. Null while the queue is not draining."""
    retries: Retries
    workers: int
    hung: list[RunningStep]
    paused: Pause | None
    standstill: Standstill | None
    """Why nothing is moving. Null while items are."""


class Worker(Reply):
    id: str
    agent: str
    machine: str
    started_at: datetime
    seen_at: datetime
    stopping: bool
    queues: dict[str, int]
    """Each with its slots."""
    dispatchers: list[str]
    steps: list[RunningStep]


class Overview(Reply):
    at: datetime
    queues: list[Health]
    workers: list[Worker]
    unserved: list[Unserved]


class FailureGroup(Reply):
    key: str
    """Filter by it as `cause`."""
    type: FailureType
    cause: str
    count: int
    first_seen: datetime
    last_seen: datetime
    example_id: int
    example_reason: str


class FailureGroups(Reply):
    groups: list[FailureGroup]
    examined: int
    total: int
    complete: bool
    """If not, the groups describe only the newest `examined` items."""


class FailureSearch(ItemConditions):
    all: bool = False
    """Read every failure, however many, and not only the newest 2,000."""


class Why(Body):
    reason: Text = ""


class Paused(Reply):
    paused: bool
    changed: bool
    """False if it was so already."""


@router.get("/status", response_model=Overview)
def get_status(caller: Reader, window: Window = "24h") -> object:
    """The health of every queue that this token may see, with the live workers."""
    who = caller.principal
    with caller.read() as tx:
        return overview(tx, who.queue_ids, window=parse_duration(window), reveal=who.sees_sensitive).as_json()


@router.get("/queues/{queue}/health", response_model=Health)
def get_queue_health(caller: Reader, queue: str, window: Window = "24h") -> object:
    """One queue's figures, and why nothing is moving."""
    who, span = caller.principal, parse_duration(window)
    with caller.read() as tx:
        return queue_health(tx, who.queue(tx, queue), window=span, reveal=who.sees_sensitive).as_json()


@router.get("/queues/{queue}/throughput", response_model=list[Outcomes])
def get_throughput(
    caller: Reader, queue: str, window: Window = "1h", buckets: Annotated[int, Query(ge=1, le=MOST_BUCKETS)] = 60
) -> object:
    """Attempts ended in each span of time, oldest first."""
    with caller.read() as tx:
        queue_ids = [caller.principal.queue(tx, queue).id]
        return [each.as_json() for each in throughput(tx, queue_ids, window=parse_duration(window), buckets=buckets)]


@router.get("/queues/{queue}/elements")
def get_element_counts(caller: Reader, queue: str) -> ElementCounts:
    """Counts on each element of the queue's performer."""
    with caller.read() as tx:
        return element_counts(tx, caller.principal.queue(tx, queue))


@router.get("/queues/{queue}/failures", response_model=FailureGroups)
def list_failure_groups(caller: Reader, queue: str, search: Annotated[FailureSearch, Query()]) -> object:
    """The failed items by cause, largest group first."""
    limit, reveal = None if search.all else LATEST_FAILURES, caller.principal.sees_sensitive
    with caller.read() as tx:
        return failure_groups(tx, search.within(caller.context(tx), queue), limit=limit, reveal=reveal).as_json()


@router.post("/queues/{queue}/pause", response_model=Paused)
def pause(caller: Operator, queue: str, body: Why | None = None) -> object:
    """Hand out no more items. Those in progress finish, and adding goes on."""
    reason = body.reason if body else ""
    return caller.act(
        lambda tx: {"paused": True, "changed": pause_queue(tx, caller.principal.queue(tx, queue), reason)}
    )


@router.post("/queues/{queue}/resume", response_model=Paused)
def resume(caller: Operator, queue: str, body: Why | None = None) -> object:
    """Hand out items again."""
    reason = body.reason if body else ""
    return caller.act(
        lambda tx: {"paused": False, "changed": resume_queue(tx, caller.principal.queue(tx, queue), reason)}
    )
