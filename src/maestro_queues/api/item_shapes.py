"""Items, their history and the reports of adding them, as the API shows them."""

from datetime import datetime
from typing import Any

from maestro_queues.api.shapes import Reply
from maestro_queues.queues.item import FailureType, Priority, Status
from maestro_queues.runtime.records import StepNote


class FailureReply(Reply):
    type: FailureType
    reason: str
    detail: str


class ItemReply(Reply):
    id: int
    key: str
    """Shared by every attempt of one piece of work: give it to other systems to make their writes idempotent."""
    queue: str
    reference: str | None
    status: Status
    priority: Priority
    deadline: datetime | None
    overdue: bool
    postpone_until: datetime | None
    specific_data: dict[str, Any]
    output: Any
    analytics: Any
    progress: str | None
    failure: FailureReply | None
    attempt: int
    """Counts from 1."""
    retry_of: int | None
    postponements: int
    waiting_for: str | None
    review: str | None
    agent: str | None
    machine: str | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


class EventReply(Reply):
    id: int
    at: datetime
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
    message: str


class RejectedRow(Reply):
    row: int
    """A position in the list from 1, or the row as a spreadsheet shows it."""
    reason: str


class ReportReply(Reply):
    read: int
    added: int
    duplicates: int
    rejected: list[RejectedRow]
    warnings: list[str]


class CommentReply(Reply):
    id: int
    item_id: int
    author: str
    text: str
    created_at: datetime
    edited_at: datetime | None


class WaitReply(Reply):
    id: int
    kind: str
    """`timer`, `message`, `task` or `item`."""
    element: str
    description: str
    due_at: datetime | None


class InstanceSummary(Reply):
    id: str
    role: str
    """`performer` or `dispatcher`."""
    name: str
    """A performer's queue, or a dispatcher's name."""
    digest: str
    """Of the version of the diagram that it runs."""
    status: str
    item_id: int | None
    dispatch_id: int | None
    worker_id: str | None
    recoveries: int
    mark: str | None
    fault: dict[str, Any] | None
    started_at: datetime
    ended_at: datetime | None


class InstanceReply(InstanceSummary):
    path: list[str]
    notes: list[StepNote]
    """The steps of the path that were skipped, refused, deferred, or reused from an earlier attempt."""
    flows: list[str]
    active: list[str]
    """The elements at which it runs or waits now."""
    variables: dict[str, Any]
    waits: list[WaitReply]
