"""The types of commands' fields. Each refuses a bad value in its own words, whichever entry point it came through."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from maestro_queues.errors import Invalid
from maestro_queues.jsondata import checked_text
from maestro_queues.project import working_calendar
from maestro_queues.project.working_calendar import WorkingCalendar
from maestro_queues.times import BadTime, parse_duration, parse_instant, parse_when

LARGEST_ID = 2**63 - 1
LONGEST_PAGE = 1000
_LONGEST_TIME = 100

Choice = TypeVar("Choice", bound=str)


def parse_choice(options: Iterable[Choice], text: str, what: str) -> Choice:
    for option in options:
        if option.casefold() == text.strip().casefold().replace("-", "_").replace(" ", "_"):
            return option
    raise Invalid(f"'{text:.80}' is not a {what.replace('_', ' ')}. Choose from: {', '.join(options)}.")


def parse_past(text: str, zone: tzinfo, now: datetime) -> datetime:
    """An instant, or a duration such as 2h that is counted back from now."""
    if text.strip().lower() == "now":
        return now
    try:
        return now - parse_duration(text)
    except BadTime:
        pass
    try:
        return parse_instant(text, zone)
    except BadTime as error:
        raise BadTime(f"{error} A duration, such as 2h or 7d, means that long ago.") from error


def parse_until(text: str, zone: tzinfo, now: datetime) -> datetime:
    """The first instant that is too late. A bare date includes its whole day."""
    moment = parse_past(text, zone, now)
    try:
        return parse_instant(date.fromisoformat(text.strip()) + timedelta(days=1), zone)
    except ValueError:
        return moment


def one_of(options: Iterable[str], what: str) -> BeforeValidator:
    """In any letter case, and with a space or a hyphen for an underscore."""
    return BeforeValidator(lambda given: None if given is None else parse_choice(options, str(given), what))


def null_as(word: str) -> BeforeValidator:
    """A form or a command line has no null, so a word stands for it."""
    return BeforeValidator(lambda given: None if isinstance(given, str) and given.strip().lower() == word else given)


def _not_blank(given: Any, info: ValidationInfo) -> Any:
    """A script's unset variable must not turn "this reference" into "every item"."""
    values = list(given) if isinstance(given, list | tuple) else [given]
    if not values or any(each is None or (isinstance(each, str) and not each.strip()) for each in values):
        raise Invalid(f"The filter '{info.field_name}' is empty. Give it a value, or leave it out.")
    return [each.strip() if isinstance(each, str) else each for each in values]


def _one(given: Any, info: ValidationInfo) -> Any:
    first, *others = _not_blank(given, info)
    if any(other != first for other in others):
        raise Invalid(f"The filter '{info.field_name}' takes one value.")
    return first


def _many(given: Any, info: ValidationInfo) -> Any:
    parts = (
        part for each in _not_blank(given, info) for part in (each.split(",") if isinstance(each, str) else [each])
    )
    return [part.strip() if isinstance(part, str) else part for part in parts]


def _time_as_text(given: Any) -> Any:
    if isinstance(given, timedelta):
        return f"{given.total_seconds():f}s"
    return given.isoformat() if isinstance(given, date) else given


def _time(parse: Any) -> AfterValidator:
    """Only checks the text. What it means depends on the project's zone and the database's clock."""

    def check(text: str) -> str:
        if len(text) > _LONGEST_TIME:
            raise BadTime(f"A time or a duration has at most {_LONGEST_TIME} characters.")
        parse(text, UTC, datetime.now(UTC))
        return text

    return AfterValidator(check)


ONE = BeforeValidator(_one)
"""A condition with one value."""
MANY = BeforeValidator(_many)
"""A condition that repeats, or takes commas."""
REPEATED = BeforeValidator(_not_blank)
"""A condition that repeats, and whose values may hold commas."""

Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]
PageSize = Annotated[int, Field(ge=1, le=LONGEST_PAGE)]
Cursor = Annotated[int | None, Field(ge=0, le=LARGEST_ID, description="The `next_cursor` of the page before.")]
Text = Annotated[str, AfterValidator(lambda text, info: checked_text(text, f"The field '{info.field_name}'"))]
"""Text that may be sent to the database."""
Reason = Annotated[Text, Field(title="Reason", description="Why. It is kept in the history.")]
When = Annotated[str, BeforeValidator(_time_as_text), _time(parse_when)]
"""A time, or a duration from now."""
Until = Annotated[
    str,
    BeforeValidator(_time_as_text),
    _time(lambda text, zone, now: working_calendar.parse_until(text, zone, now, WorkingCalendar(zone=ZoneInfo("UTC")))),
]
"""A time, a duration from now, or the next working day."""
Past = Annotated[str, BeforeValidator(_time_as_text), _time(parse_past)]
"""A time, or a duration that means that long ago."""
Duration = Annotated[str, BeforeValidator(_time_as_text), _time(lambda text, *_: parse_duration(text))]
