"""What callers are shown. A view's JSON is the API's answer, and the command line's `--json`."""

from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, computed_field, field_validator

from maestro_queues.intake.dispatches import FileOutcome
from maestro_queues.intake.report import Rejection, Skip
from maestro_queues.queues.item import Failure, ItemSource, Priority, Status
from maestro_queues.runtime.moves import InstanceStatus
from maestro_queues.runtime.records import StepNote, Wait
from maestro_queues.sentences import in_zone

Worded = SkipValidation[str]
"""Text that may be a `Sentence`, which keeps its parts so that its times can be shown in a zone."""


class View(BaseModel):
    """A field with `exclude=True` is for pages and displays, and is not part of the JSON."""

    model_config = ConfigDict(
        frozen=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
        serialize_by_alias=True,
    )


class RecordView(View):
    """Made from a stored record that has been through the viewer, which therefore does not look at it again."""

    @classmethod
    def of(cls, record: Any, now: datetime) -> Self:
        """Shows all that the record holds. For a caller, use `Context.show`, which hides what they may not see."""
        return cls.model_validate(record, from_attributes=True)

    @classmethod
    def of_found(cls, records: Iterable[Any], now: datetime) -> list[Self]:
        """For what a search returns, which it has masked already in order to decide what matches."""
        return [cls.of(record, now) for record in records]


class ItemView(RecordView):
    id: int
    key: str
    """Shared by every attempt of one piece of work: give it to other systems to make their writes idempotent."""
    queue_id: int = Field(exclude=True)
    queue: str
    reference: str | None
    status: Status
    priority: Priority
    deadline: datetime | None
    overdue: bool = False
    is_postponed: bool = Field(default=False, exclude=True)
    postpone_until: datetime | None
    specific_data: dict[str, Any]
    output: Any
    analytics: Any
    progress: str | None
    failure: Failure | None
    attempt: int
    """Counts from 1."""
    retry_of: int | None
    postponements: int
    waiting_for: Worded | None
    in_doubt: str | None
    """The step that was cut off and may have taken effect, until a person has said whether it did."""
    review: str | None
    agent: str | None
    machine: str | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    source: ItemSource | None
    """The dispatch, file and row that it came from. Null for an item that was added in another way."""
    erased_at: datetime | None
    """When its content was erased. It cannot be retried after that."""

    @classmethod
    def of(cls, record: Any, now: datetime) -> Self:
        view = super().of(record, now)
        is_postponed = view.status is Status.NEW and view.postpone_until is not None and view.postpone_until > now
        if is_postponed or record.is_overdue(now):
            return view.model_copy(update={"overdue": record.is_overdue(now), "is_postponed": is_postponed})
        return view


class EventView(RecordView):
    id: int
    at: datetime
    queue_id: int | None
    item_id: int | None
    instance_id: str | None
    kind: str
    level: str
    status: str | None
    """The item's new status, when the event changed it."""
    agent: str
    """A token's name, a user or a worker."""
    machine: str
    element: str | None
    message: Worded
    data: Any
    """Users' values that belong to the event, such as a result that arrived late."""

    def told_in(self, zone: tzinfo) -> str:
        return in_zone(self.message, zone)


class InstanceSummaryView(RecordView):
    id: str
    role: str
    """`performer` or `dispatcher`."""
    name: str
    """A performer's queue, or a dispatcher's name."""
    digest: str
    """Of the version of the diagram that it runs."""
    status: InstanceStatus
    queue_id: int | None
    item_id: int | None
    dispatch_id: int | None
    worker_id: str | None
    recoveries: int
    mark: str | None
    fault: dict[str, Any] | None
    """`{kind, element, code, message}`."""
    started_at: datetime
    ended_at: datetime | None


class InstanceView(InstanceSummaryView):
    path: list[str]
    notes: list[StepNote]
    """The steps of the path that were skipped, refused, deferred, or reused from an earlier attempt."""
    flows: list[str]
    active: list[str]
    """The elements at which it runs or waits now."""
    variables: dict[str, Any]
    waits: list[Wait]
    steps: list[tuple[str, str | None]] = Field(exclude=True)
    """The path, each element with its note."""


class ReportView(RecordView):
    read: int
    added: int
    duplicates: int
    rejected: list[Rejection]
    warnings: list[str]

    @field_validator("rejected")
    @classmethod
    def _in_order(cls, rejected: list[Rejection]) -> list[Rejection]:
        return sorted(rejected, key=lambda rejection: (rejection.file or "", rejection.row))


class _DispatchFacts(RecordView):
    id: int
    dispatcher: str | None
    """Null for a file that was added directly."""
    queue_id: int | None
    queue: str | None
    source: str | None
    trigger: str
    instance_id: str | None
    agent: str
    machine: str
    read: int
    added: int
    duplicates: int
    error: str | None
    started_at: datetime
    ended_at: datetime | None
    """Null until the feeding has ended."""
    unfinished: int
    """How many of its items are new or in progress."""
    finished_at: datetime | None
    """Null until the feeding has ended, and each item has reached its last attempt's end."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def finished(self) -> bool:
        return self.finished_at is not None

    @property
    def state(self) -> str:
        if self.error is not None:
            return "faulted"
        return "finished" if self.finished else "working" if self.ended_at else "feeding"


class DispatchSummaryView(_DispatchFacts):
    rejected: int


class DispatchView(_DispatchFacts, ReportView):
    skipped: list[Skip]
    """The rows that `duplicates` counts."""
    withheld: int = Field(exclude=True)
    files: list[FileOutcome]
    items: dict[str, int] = Field(default={})
    """How many have each status, by their last attempts."""

    @classmethod
    def of(cls, record: Any, now: datetime) -> Self:
        lists = {name: getattr(record.report, name) for name in ("rejected", "skipped", "warnings", "withheld")}
        return cls.model_validate(vars(record) | lists)
