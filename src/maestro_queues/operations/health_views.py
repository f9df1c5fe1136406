"""The figures that say whether a queue is well, as callers are shown them."""

# mypy: disable-error-code="prop-decorator"

from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field, computed_field

from maestro_queues.operations.throughput import Bucket
from maestro_queues.operations.views import View
from maestro_queues.queues.item import Status
from maestro_queues.queues.queue import Pause
from maestro_queues.runtime.admission import LimitName
from maestro_queues.runtime.roster import RunningStep, Unserved
from maestro_queues.runtime.session_faults import SessionFault

StandstillCode = Literal[
    "paused", "no_worker", "no_session", "no_performer", "hung", LimitName, "all_postponed", "all_waiting", "empty"
]

_HOUR = timedelta(hours=1)
_PACING_LIMITS = ("rate_limit", "max_running", "exclusive_by")


class Standstill(View):
    code: StandstillCode
    sentence: str
    needs_attention: bool
    """False where time alone will move the queue on, or there is nothing to move."""
    until: datetime | None = None
    """When time alone lifts the limit that holds it."""


class Retries(View):
    """What came of the latest 1,000 retries, automatic or by hand."""

    cured: int
    failed_again: int
    pending: int

    @computed_field
    @property
    def cure_rate(self) -> float | None:
        return self.cured / ended if (ended := self.cured + self.failed_again) else None


class AtRisk(View):
    """A forecast: the new items that will miss their deadlines, at the present pace."""

    count: int
    first_deadline: datetime
    item_ids: list[int]
    """The first few."""
    slots_needed: int | None
    """How many slots in all would get them done in time, apart from `beyond_slots`."""
    beyond_slots: int
    """How many no number of slots would save."""

    @computed_field
    @property
    def sentence(self) -> str:
        late = "1 item will miss its deadline" if self.count == 1 else f"{self.count:,} items will miss their deadlines"
        if self.slots_needed is None:
            return f"At the present pace, {late}. More slots would not help."
        but = f" for all but {self.beyond_slots:,}" if self.beyond_slots else ""
        return f"At the present pace, {late}. {self.slots_needed:,} slots would make it{but}."


class QueueHealth(View):
    queue: str
    description: str = Field(exclude=True)
    counts: dict[Status, int]
    ready: int
    postponed: int
    next_due: datetime | None
    running: int
    waiting: int
    overdue: int
    at_risk: AtRisk | None
    slow: int
    """Running for longer than `slow_after`."""
    in_doubt: int
    """Failed or abandoned, with a step that may have taken effect. Each needs a person."""
    slow_after: timedelta = Field(exclude=True)
    window: timedelta = Field(exclude=True)
    arrived: int
    """Within the window, new attempts included."""
    ended: Bucket
    """Within the window."""
    pace: float = Field(exclude=True)
    """Attempts ending per second, of late."""
    retries: Retries
    workers: int
    """How many live ones drain this queue."""
    hung: list[RunningStep]
    session_faults: list[SessionFault]
    """One for each worker that fails to open a resource. While no worker is live, those of the last ones."""
    paused: Pause | None
    standstill: Standstill | None
    """Why nothing is moving. Null while items are."""

    @computed_field
    @property
    def window_seconds(self) -> float:
        return self.window.total_seconds()

    @computed_field
    @property
    def success_rate(self) -> float | None:
        return self.ended.success_rate

    @computed_field
    @property
    def arrivals_per_hour(self) -> float:
        return self.arrived / (self.window / _HOUR)

    @computed_field
    @property
    def completions_per_hour(self) -> float:
        return self.ended.total / (self.window / _HOUR)

    @computed_field
    @property
    def seconds_to_drain(self) -> float | None:
        """At the present pace, if nothing more arrives. Null while the queue is not draining."""
        return None if self.time_to_drain is None else round(self.time_to_drain.total_seconds(), 1)

    @property
    def time_to_drain(self) -> timedelta | None:
        if not (left := self.ready + self.running):
            return timedelta()
        moving = self.pace and (self.standstill is None or self.standstill.code in _PACING_LIMITS)
        return timedelta(seconds=left / self.pace) if moving else None


class WorkerView(View):
    id: str
    agent: str
    machine: str
    started_at: datetime
    seen_at: datetime
    stopping: bool
    queues: dict[str, int]
    """Each with its slots."""
    dispatchers: list[str]
    deployments: list[int]
    steps: list[RunningStep]
    """The longest-running few."""


TroubleCode = Literal["faulted", "held_back", "not_moved", "no_session", "paused"]


class Trouble(View):
    code: TroubleCode
    sentence: str
    needs_attention: bool
    """False for a fault that a good run has followed, and for a firing that waits for a run that is still working."""
    dispatch_id: int | None = None


class DispatcherHealth(View):
    name: str
    last_dispatch_id: int | None
    paused: Pause | None
    faults: int
    """Runs that faulted within the window."""
    last_error: str | None
    troubles: list[Trouble]


class AlertTrouble(View):
    target: str
    waiting: int
    given_up: int
    error: str

    @computed_field
    @property
    def sentence(self) -> str:
        counts = f"{self.waiting:,} waiting" + (f", {self.given_up:,} given up" if self.given_up else "")
        return f"Alerts do not reach {self.target} ({counts}). {self.error}"


class Overview(View):
    at: datetime
    queues: list[QueueHealth]
    workers: list[WorkerView]
    unserved: list[Unserved]
    dispatchers: list[DispatcherHealth] = Field(default=[])
    alerts: list[AlertTrouble] = Field(default=[])
    """The targets that alerts do not reach."""
