"""Which items an operator means, and how that is written in an option, a query or a form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from enum import StrEnum
from typing import Any, TypeVar

from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.jsondata import checked_text
from maestro_queues.queues.item import FailureType, Priority, Status
from maestro_queues.store.columns import is_id
from maestro_queues.times import BadTime, parse_duration, parse_instant

MOST_IDS = 10_000
_MOST_FIELDS = 20
_LONGEST_TEXT = 1000

Choice = TypeVar("Choice", bound=StrEnum)


class State(StrEnum):
    """Finer than a status. They are the figures of a queue's health."""

    READY = "ready"
    POSTPONED = "postponed"
    RUNNING = "running"
    WAITING = "waiting"
    OVERDUE = "overdue"
    SLOW = "slow"


class ReviewState(StrEnum):
    NONE = "none"
    IN_REVIEW = "in_review"
    VERIFIED = "verified"
    RETRIED = "retried"


@dataclass(frozen=True, kw_only=True)
class ItemFilter:
    """Every condition must hold. Within a tuple, any one value will do."""

    queue_ids: tuple[int, ...] | None = None
    """None is every queue, and () is none."""
    ids: tuple[int, ...] | None = None
    statuses: tuple[Status, ...] = ()
    state: State | None = None
    priorities: tuple[Priority, ...] = ()
    failure_type: FailureType | None = None
    cause: str | None = None
    """A failure group's key. Without `statuses`, it means the failed items."""
    reference: str | None = None
    """Exact, and answered from an index."""
    text: str | None = None
    """Part of the reference, the failure's reason or a value in the payload, in any letter case."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """Payload fields, by dotted path, with the value that each must have."""
    review: ReviewState | None = None
    added_after: datetime | None = None
    added_before: datetime | None = None
    ended_after: datetime | None = None
    ended_before: datetime | None = None
    as_of: datetime | None = None
    """Leaves out items added or changed since: an action then reaches none that its count did not show."""

    def __post_init__(self) -> None:
        if len(self.ids or ()) > MOST_IDS or len(self.fields) > _MOST_FIELDS:
            raise Invalid(f"A filter names at most {MOST_IDS:,} items and {_MOST_FIELDS} fields.")
        for text in (self.cause, self.reference, self.text, *self.fields, *self.fields.values()):
            check_search_text(text)


FILTER_KEYS = (
    *("id", "status", "state", "priority", "failure_type", "cause", "reference", "text", "field", "review"),
    *("added_after", "added_before", "ended_after", "ended_before", "as_of"),
)


def parse_filter(
    pairs: Iterable[tuple[str, str | None]], *, queue_ids: Iterable[int] | None, zone: tzinfo, now: datetime
) -> ItemFilter:
    """Read pairs whose keys are among FILTER_KEYS. An empty value, as a form sends, is no condition.

    `id`, `status` and `priority` repeat or take commas. `field` repeats, as PATH=VALUE.
    """
    given: dict[str, list[str]] = {key: [] for key in FILTER_KEYS}
    for key, value in pairs:
        # A misspelt condition must not widen what an action reaches.
        if key not in given:
            raise Invalid(f"Items cannot be filtered by '{key:.80}'.{did_you_mean(key[:80], FILTER_KEYS)}")
        if value is not None and value.strip():
            given[key].append(value.strip())

    def many(key: str) -> list[str]:
        return list(dict.fromkeys(part.strip() for value in given[key] for part in value.split(",")))

    def one(key: str) -> str | None:
        if len(set(given[key])) > 1:
            raise Invalid(f"The filter '{key}' takes one value.")
        return next(iter(given[key]), None)

    def choice(kind: type[Choice], key: str) -> Choice | None:
        return None if (text := one(key)) is None else parse_choice(kind, text, key)

    # "Added before 2h" must mean on confirming what it meant when the items were counted.
    if counted_at := one("as_of"):
        now = parse_instant(counted_at, zone)
    times: dict[str, Any] = {key: parse_past(text, zone, now) for key in FILTER_KEYS[-5:] if (text := one(key))}
    return ItemFilter(
        queue_ids=None if queue_ids is None else tuple(queue_ids),
        ids=tuple(map(_item_id, many("id"))) or None,
        statuses=tuple(parse_choice(Status, text, "status") for text in many("status")),
        state=choice(State, "state"),
        priorities=tuple(parse_choice(Priority, text, "priority") for text in many("priority")),
        failure_type=choice(FailureType, "failure_type"),
        cause=one("cause"),
        reference=one("reference"),
        text=one("text"),
        fields=_fields(given["field"]),
        review=choice(ReviewState, "review"),
        **times,
    )


def parse_choice(kind: type[Choice], text: str, what: str) -> Choice:
    for option in kind:
        if option.casefold() == text.strip().casefold().replace("-", "_").replace(" ", "_"):
            return option
    raise Invalid(f"'{text:.80}' is not a {what.replace('_', ' ')}. Choose from: {', '.join(kind)}.")


def parse_past(text: str, zone: tzinfo, now: datetime) -> datetime:
    """An instant, or a duration such as 2h that is counted back from now."""
    try:
        return now - parse_duration(text)
    except BadTime:
        pass
    try:
        return parse_instant(text, zone)
    except BadTime as error:
        raise BadTime(f"{error} A duration, such as 2h or 7d, means that long ago.") from error


def check_search_text(text: str | None) -> None:
    if text is not None and len(checked_text(text, "The filter")) > _LONGEST_TEXT:
        raise Invalid(f"Text to search for has at most {_LONGEST_TEXT:,} characters.")


def _item_id(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 20 and is_id(int(text))):
        raise Invalid(f"'{text:.80}' is not an item's id.")
    return int(text)


def _fields(pairs: list[str]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for pair in pairs:
        path, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or not path:
            raise Invalid(f"Write the payload condition '{pair:.80}' as FIELD=VALUE, such as customer.city=Recife.")
        if fields.setdefault(path, value) != value:
            raise Invalid(f"The field '{path:.80}' takes one value.")
    return fields
