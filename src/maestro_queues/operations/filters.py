"""Which items an operator means. `conditions.py` turns each condition into SQL."""

from datetime import UTC, datetime, tzinfo
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from maestro_queues.errors import Invalid
from maestro_queues.jsondata import checked_text
from maestro_queues.operations.caller import Context
from maestro_queues.operations.command import Input
from maestro_queues.operations.field_conditions import FieldCondition
from maestro_queues.operations.fields import MANY, ONE, REPEATED, Id, Past, one_of, parse_past
from maestro_queues.queues.item import FailureType, Priority, Status
from maestro_queues.store.columns import is_id

MOST_IDS = 10_000
_MOST_FIELDS = 20
_LONGEST_TEXT = 1000


class State(StrEnum):
    """Finer than a status. They are the figures of a queue's health."""

    READY = "ready"
    POSTPONED = "postponed"
    RUNNING = "running"
    WAITING = "waiting"
    OVERDUE = "overdue"
    SLOW = "slow"
    IN_DOUBT = "in_doubt"


class ReviewState(StrEnum):
    NONE = "none"
    IN_REVIEW = "in_review"
    VERIFIED = "verified"
    RETRIED = "retried"


def check_search_text(text: str | None) -> str | None:
    if text is not None and len(checked_text(text, "The filter")) > _LONGEST_TEXT:
        raise Invalid(f"Text to search for has at most {_LONGEST_TEXT:,} characters.")
    return text


def _item_id(given: object) -> int:
    text = str(given)
    if not (text.isascii() and text.isdigit() and len(text) < 20 and is_id(int(text))):
        raise Invalid(f"'{text:.80}' is not an item's id.")
    return int(text)


def _few_ids(ids: tuple[int, ...]) -> tuple[int, ...]:
    if len(distinct := tuple(dict.fromkeys(ids))) > MOST_IDS:
        raise Invalid(f"A filter names at most {MOST_IDS:,} items.")
    return distinct


def _readable_pairs(pairs: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(pairs)) > _MOST_FIELDS:
        raise Invalid(f"A filter names at most {_MOST_FIELDS} fields.")
    values: dict[str, str] = {}
    for each in map(FieldCondition.parse, pairs):
        if each.sign == "=" and values.setdefault(each.path, each.text) != each.text:
            raise Invalid(f"The field '{each.path:.80}' takes one value.")
    return pairs


Searched = Annotated[str, AfterValidator(check_search_text)]
Sought = Annotated[Searched | None, ONE]
Since = Annotated[Past | None, ONE, Field(description="A date, a time, or how long ago, such as 2h.", examples=["2h"])]
_Ids = Annotated[tuple[Annotated[int, BeforeValidator(_item_id)], ...] | None, AfterValidator(_few_ids), MANY]
_Statuses = Annotated[tuple[Annotated[Status, one_of(Status, "status")], ...] | None, MANY]
_Priorities = Annotated[tuple[Annotated[Priority, one_of(Priority, "priority")], ...] | None, MANY]
_Pairs = Annotated[tuple[Searched, ...] | None, AfterValidator(_readable_pairs), REPEATED]


class ItemConditions(Input):
    """Every condition must hold."""

    id: _Ids = Field(default=None, title="Id", description="Any of these. It repeats, or takes commas.")
    status: _Statuses = Field(default=None, title="Status", description="Any of these. It repeats, or takes commas.")
    state: Annotated[State | None, one_of(State, "state"), ONE] = Field(
        default=None, title="State", description="Finer than a status."
    )
    priority: _Priorities = Field(
        default=None, title="Priority", description="Any of these. It repeats, or takes commas."
    )
    failure_type: Annotated[FailureType | Literal["any"] | None, one_of((*FailureType, "any"), "failure type"), ONE] = (
        Field(default=None, title="Failure type", description="Of the item's failure. With any, it must have one.")
    )
    cause: Sought = Field(default=None, title="Cause", description="A failure group's key.")
    reference: Sought = Field(
        default=None, title="Reference", examples=["INV-1042"], description="The exact reference."
    )
    text: Sought = Field(
        default=None,
        title="Contains",
        examples=["timed out"],
        description="Part of the reference, the failure's reason or a payload value.",
    )
    field: _Pairs = Field(
        default=None,
        title="Payload field",
        examples=["currency=EUR"],
        description="A payload field's value, such as customer.city=Recife or amount>=100. It repeats.",
    )
    review: Annotated[ReviewState | None, one_of(ReviewState, "review"), ONE] = Field(
        default=None, title="Review", description="How far its review is."
    )
    dispatch: Annotated[Id | None, ONE] = Field(
        default=None, title="Dispatch", description="The id of the dispatch that added it."
    )
    added_after: Since = Field(default=None, title="Added after")
    added_before: Since = Field(default=None, title="Added before")
    ended_after: Since = Field(default=None, title="Ended after")
    ended_before: Since = Field(default=None, title="Ended before")

    @cached_property
    def field_conditions(self) -> list[FieldCondition]:
        return [FieldCondition.parse(each) for each in dict.fromkeys(self.field or ())]

    @property
    def reads_every_item(self) -> bool:
        """No index answers these, so counting the matches takes as long as finding them all."""
        return bool(self.text or self.field)

    def within(self, context: Context, queue: str | None, as_of: datetime | None = None) -> "ItemFilter":
        """Of that queue, or without a name of all the caller's."""
        given = {name: getattr(self, name) for name in ItemConditions.model_fields}
        return ItemFilter(queue_ids=context.queue_ids(queue), zone=context.project.zone, as_of=as_of).but(**given)


class ItemFilter(ItemConditions):
    """Conditions, with the queues that they are held to and what is needed to read their times."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    queue_ids: tuple[int, ...] | None = None
    """None is every queue, and () is none."""
    zone: tzinfo = UTC
    as_of: datetime | None = None
    """Leaves out items added or changed since: an action then reaches none that its count did not show."""
    with_content: bool = False
    """Leaves out items that have been erased."""

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def instant(self, text: str, now: datetime) -> datetime:
        # "Added before 2h" must mean on confirming what it meant when the items were counted.
        return parse_past(text, self.zone, self.as_of or now)
