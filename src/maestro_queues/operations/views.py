"""Stored records as callers are shown them. A view's JSON is the API's answer, and the command line's `--json`."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from maestro_queues.queues.item import Failure, Priority, Status

Worded = SkipValidation[str]
"""Text that may be a `Sentence`, which keeps its parts so that its times can be shown in a zone."""


class View(BaseModel):
    """A field with `exclude=True` is for pages and displays, and is not part of the JSON."""

    model_config = ConfigDict(
        frozen=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
        serialize_by_alias=True,
        defer_build=True,
    )

    @classmethod
    def of(cls, record: Any, now: datetime) -> Self:
        """Shows all that the record holds. For a caller, use `Context.show`, which hides what they may not see."""
        return cls.model_validate(record, from_attributes=True)


class ItemView(View):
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

    @classmethod
    def of(cls, record: Any, now: datetime) -> Self:
        view = super().of(record, now)
        return view.model_copy(update={"overdue": True}) if record.is_overdue(now) else view
