"""An item, before and after it is stored."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from maestro_queues.records import read_only_record


class Status(StrEnum):
    NEW = "new"
    IN_PROGRESS = "in_progress"
    SUCCESSFUL = "successful"
    FAILED = "failed"
    ABANDONED = "abandoned"
    RETRIED = "retried"
    DELETED = "deleted"


class Priority(StrEnum):
    """Most urgent first."""

    CRITICAL = "critical"
    HIGH = "high"
    NORMAL = "normal"
    LOW = "low"


class FailureType(StrEnum):
    BUSINESS = "business"
    TECHNICAL = "technical"


@dataclass(frozen=True, kw_only=True, slots=True)
class Failure:
    type: FailureType
    reason: str
    detail: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class ItemSource:
    """The row that an item was made from."""

    dispatch: int
    file: str | None
    """None for a row that a dispatcher's own handler gave."""
    row: int
    """For a group of rows, the first."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Upload:
    """A stored file on its way to an item."""

    key: str
    name: str
    size: int
    project: str
    """Whose store has it."""
    place: str


@dataclass(frozen=True, kw_only=True, slots=True)
class NewItem:
    """An item on its way into a queue. Its times carry a zone."""

    reference: str | None = None
    priority: Priority = Priority.NORMAL
    deadline: datetime | None = None
    postpone_until: datetime | None = None
    specific_data: dict[str, Any] = field(default_factory=dict)
    source: ItemSource | None = None
    attachments: tuple[Upload, ...] = ()
    risk_sla_date: datetime | None = None
    inherited: dict[str, list[str]] | None = None
    """What it quotes of the sensitive values that the performer which adds it has had in hand."""


@read_only_record
class Item:
    id: int
    key: str
    """A UUID shared by every attempt of one piece of work."""
    queue_id: int
    queue: str
    reference: str | None
    status: Status
    priority: Priority
    deadline: datetime | None
    postpone_until: datetime | None
    specific_data: dict[str, Any]
    output: Any
    analytics: Any
    progress: str | None
    failure: Failure | None
    attempt: int
    """Counts from 1."""
    retry_of: int | None
    first_attempt: int
    """The id of the item that began the retry chain: its own, for attempt 1."""
    retries_used: int
    """Automatic retries since the item was added or last retried by hand."""
    postponements: int
    waiting_for: str | None
    in_doubt: str | None
    """The step that was cut off and may have taken effect, until a person has said whether it did."""
    review: str | None
    """None, `in_review`, `verified` or `retried`."""
    agent: str | None
    machine: str | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    source: ItemSource | None = None
    risk_sla_date: datetime | None = None
    """Kept for Orchestrator's clients. Nothing here acts on it."""
    renamed_steps: list[list[Any]] | None = None
    """Read it through `renamed_steps`."""
    erased_at: datetime | None = None

    def is_overdue(self, now: datetime) -> bool:
        return self.deadline is not None and self.deadline < now and self.status in (Status.NEW, Status.IN_PROGRESS)
