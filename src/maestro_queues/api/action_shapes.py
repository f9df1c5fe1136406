"""An operator's action as a request body."""

from datetime import datetime, tzinfo
from typing import Annotated, Any, Literal

from pydantic import Field

from maestro_queues.api.shapes import Body, Text
from maestro_queues.operations.actions import Abandon, Action, AddComment, Change, Delete, MarkReviewed, Postpone, Retry
from maestro_queues.queues.intervene import KEEP
from maestro_queues.queues.item import Priority
from maestro_queues.times import parse_when

_WHEN = "An ISO 8601 time, or a duration from now, such as `2h`."


class RetryAction(Body):
    action: Literal["retry"]
    payload: dict[str, Any] | None = None
    """A whole new payload, for one item. A masked value left as it was shown keeps its stored value."""
    set: dict[str, Any] = Field({}, description='Payload fields to mend, by path: `{"customer.city": "Recife"}`.')

    def planned(self, zone: tzinfo, now: datetime) -> Action:
        return Retry(payload=self.payload, changes=self.set)


class CloseAction(Body):
    action: Literal["abandon", "delete"]
    """Abandoning cancels a running instance. Deleting frees the reference."""
    reason: Text = ""

    def planned(self, zone: tzinfo, now: datetime) -> Action:
        return (Abandon if self.action == "abandon" else Delete)(reason=self.reason)


class PostponeAction(Body):
    action: Literal["postpone"]
    until: str | None = Field(description=f"{_WHEN} Null makes the item ready now.", examples=["2h"])

    def planned(self, zone: tzinfo, now: datetime) -> Action:
        return Postpone(until=None if self.until is None else parse_when(self.until, zone, now))


class ChangeAction(Body):
    action: Literal["change"]
    priority: Priority | None = None
    deadline: str | None = Field(None, description=f"{_WHEN} Null removes it, and leaving it out keeps it.")

    def planned(self, zone: tzinfo, now: datetime) -> Action:
        deadline = None if self.deadline is None else parse_when(self.deadline, zone, now, end_of_day=True)
        return Change(priority=self.priority, deadline=deadline if "deadline" in self.model_fields_set else KEEP)


class CommentAction(Body):
    action: Literal["comment"]
    text: Text

    def planned(self, zone: tzinfo, now: datetime) -> Action:
        return AddComment(text=self.text)


class ReviewAction(Body):
    action: Literal["review"]
    review: Literal["verified", "in_review"] | None = "verified"

    def planned(self, zone: tzinfo, now: datetime) -> Action:
        return MarkReviewed(review=self.review)


AnyAction = Annotated[
    RetryAction | CloseAction | PostponeAction | ChangeAction | CommentAction | ReviewAction,
    Field(discriminator="action"),
]
