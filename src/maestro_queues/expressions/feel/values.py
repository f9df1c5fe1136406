"""FEEL's values: exact decimals, dates, durations and ranges, and how they meet JSON.

Null behaves as FEEL says. Where FEEL would answer a clash of types with null, and quietly fire another rule, we fail.
"""

import calendar
import re
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal
from typing import Any
from zoneinfo import ZoneInfo

from maestro_queues.expressions.errors import EvaluationError

DECIMAL128 = Context(prec=34, Emin=-6143, Emax=6144)
NOW: ContextVar[datetime] = ContextVar("now")
"""The run's time, in the zone that a date and time without an offset is taken to be in."""

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_MONTHS = re.compile(r"(-?)P(?=.)(?:([0-9]{1,9})Y)?(?:([0-9]{1,9})M)?")
_DAYS = re.compile(r"(-?)P(?=.)(?:([0-9]+)D)?(?:T(?=.)(?:([0-9]+)H)?(?:([0-9]+)M)?(?:([0-9]+(?:\.[0-9]+)?)S)?)?")
_MOST_PLACES = 15


@dataclass(frozen=True, order=True, slots=True)
class Months:
    """A duration of years and months."""

    count: int


@dataclass(frozen=True, slots=True)
class Range:
    low: Any
    high: Any
    has_low: bool
    has_high: bool


_KINDS = {
    bool: "boolean",
    Decimal: "number",
    str: "text",
    date: "date",
    datetime: "date and time",
    time: "time",
    timedelta: "duration",
    Months: "duration of months",
    list: "list",
    dict: "object",
    Range: "range",
}
ORDERED = (Decimal, str, date, time, timedelta, Months)


def describe(value: Any) -> str:
    """The kind of a value. Messages never hold the value itself, which may be a sensitive field."""
    return "null" if value is None else f"the {_KINDS[type(value)]}"


def as_text(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case Decimal():
            return f"{value:f}"
        case date() | time():
            return value.isoformat()
        case Months(count):
            years, months = divmod(abs(count), 12)
            return (
                "-" * (count < 0) + "P" + (f"{years}Y" if years else "") + (f"{months}M" if months or not years else "")
            )
        case timedelta():
            import isodate

            return str(isodate.duration_isoformat(value))
        case str():
            return value
    raise EvaluationError(f"{describe(value)} cannot be made into text.")


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return [from_json(each) for each in value]
    if isinstance(value, dict):
        return {key: from_json(each) for key, each in value.items()}
    # Through its shortest text, so that 0.1 is one tenth.
    return Decimal(repr(value)) if type(value) in (int, float) else value


def to_json(value: Any) -> Any:
    if isinstance(value, list):
        return [to_json(each) for each in value]
    if isinstance(value, dict):
        return {key: to_json(each) for key, each in value.items()}
    if not isinstance(value, Decimal):
        return value if value is None or isinstance(value, bool) else as_text(value)
    if value.adjusted() > 300:
        raise EvaluationError("The result is a number with hundreds of digits.")
    if value == value.to_integral_value():
        return int(value)
    # A quotient such as a third was rounded anyway. Any other number keeps all its digits, as text if it must.
    is_rounded = len(as_text(value).rstrip("0").partition(".")[2]) > _MOST_PLACES
    return float(value) if is_rounded or Decimal(repr(float(value))) == value else as_text(value)


def read_number(text: str) -> Decimal:
    if not _NUMBER.fullmatch(text):
        raise ValueError(text)
    return Decimal(text)


def read_moment(text: str) -> date:
    """A date, or a date and time."""
    if not _DATE.match(text):
        raise ValueError(text)
    if _DATE.fullmatch(text):
        return date.fromisoformat(text)
    written, _, zone = text.partition("@")
    moment = datetime.fromisoformat(written)
    try:
        return moment.replace(tzinfo=ZoneInfo(zone)) if zone else moment
    except (KeyError, OSError) as error:
        raise ValueError(zone) from error


def read_time(text: str) -> time:
    if text[2:3] != ":":
        raise ValueError(text)
    return time.fromisoformat(text)


def read_duration(text: str) -> timedelta | Months:
    if found := _MONTHS.fullmatch(text):
        return Months(int(f"{found[1]}1") * (int(found[2] or 0) * 12 + int(found[3] or 0)))
    if not (found := _DAYS.fullmatch(text)):
        raise ValueError(text)
    days, hours, minutes, seconds = (float(each or 0) for each in found.groups()[1:])
    return int(f"{found[1]}1") * timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


READERS: dict[type, Callable[[str], Any]] = {
    Decimal: read_number,
    date: read_moment,
    datetime: read_moment,
    time: read_time,
    timedelta: read_duration,
    Months: read_duration,
    bool: lambda text: bool(("false", "true").index(text.lower())),
}
"""JSON holds dates and exact amounts as text. So text is read as the kind of value that it meets."""


def read_as(kind: type, value: Any) -> Any:
    """The value as one of this kind. A date and a date and time count as one kind."""
    read = value
    if isinstance(value, str) and kind in READERS:
        try:
            read = READERS[kind](value.strip())
        except (ValueError, OverflowError):
            read = value
    if read is None or isinstance(read, date if kind is datetime else kind):
        return read
    article = "an" if kind is dict else "a"
    raise EvaluationError(f"{describe(value)} is not {article} {_KINDS[kind]}.", code="WrongType")


def as_moment(value: date) -> datetime:
    """With an offset, so that any two can be compared."""
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=NOW.get().tzinfo if NOW.get(None) else UTC)


def alike(left: Any, right: Any) -> tuple[Any, Any]:
    """Two values that are not null, as one kind."""
    if type(left) is not type(right):
        if isinstance(right, str):
            right = read_as(type(left), right)
        else:
            left = read_as(type(right), left)
    if isinstance(left, date) and (isinstance(left, datetime) or isinstance(right, datetime)):
        # A table that says "until 31 December" means all of that day.
        if type(left) is date or type(right) is date:
            return day_of(left), day_of(right)
        return as_moment(left), as_moment(right)
    return left, right


def day_of(value: date) -> date:
    return value.date() if isinstance(value, datetime) else value


def equal(left: Any, right: Any) -> bool:
    if left is None or right is None:
        return left is right
    left, right = alike(left, right)
    if isinstance(left, list):
        return len(left) == len(right) and all(map(equal, left, right))
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(equal(each, right[key]) for key, each in left.items())
    return bool(left == right)


def compare(operator: str, left: Any, right: Any) -> bool | None:
    if operator in ("=", "!="):
        return equal(left, right) == (operator == "=")
    if left is None or right is None:
        return None
    left, right = alike(left, right)
    if not isinstance(left, ORDERED) or (isinstance(left, time) and (left.tzinfo is None) != (right.tzinfo is None)):
        raise EvaluationError(f"{describe(left)} cannot be compared with {describe(right)}.", code="WrongType")
    return bool((left < right if operator[0] == "<" else left > right) or (operator[-1] == "=" and left == right))


def calculate(operator: str, left: Any, right: Any) -> Any:
    if left is None or right is None:
        return None
    if operator == "+" and isinstance(left, str) and isinstance(right, str):
        return left + right
    match operator, _operand(left), _operand(right):
        case "/", _, Decimal() as divisor if not divisor:
            return None
        case _, Decimal() as a, Decimal() as b:
            return _ARITHMETIC[operator](a, b)
        case "-", datetime() as a, date() as b:
            return as_moment(a).astimezone(UTC) - as_moment(b)
        case "-", date() as a, date() as b:
            return as_moment(a) - as_moment(b) if isinstance(b, datetime) else a - b
        case "-", date() | time() | timedelta() | Months() as a, timedelta() | Months() as b:
            return calculate("+", a, calculate("*", b, Decimal(-1)))
        case ("+", date() | timedelta() as a, timedelta() as b) | ("+", timedelta() as b, date() as a):
            return a + b
        case ("+", date() as a, Months(count)) | ("+", Months(count), date() as a):
            year, month = divmod(a.year * 12 + a.month - 1 + count, 12)
            return a.replace(year=year, month=month + 1, day=min(a.day, calendar.monthrange(year, month + 1)[1]))
        case "+", time() as a, timedelta() as b:
            return (datetime.combine(date(2000, 1, 1), a) + b).timetz()
        case "+", Months(one), Months(other):
            return Months(one + other)
        case ("*", timedelta() as a, Decimal() as b) | ("*", Decimal() as b, timedelta() as a):
            return a * float(b)
        case ("*", Months(count), Decimal() as b) | ("*", Decimal() as b, Months(count)):
            return Months(int(count * b))
        case "/", timedelta() as a, Decimal() as b:
            return a / float(b)
        case "/", timedelta() as a, timedelta() as b:
            return calculate("/", Decimal(a // timedelta.resolution), Decimal(b // timedelta.resolution))
    raise EvaluationError(f"'{operator}' does not apply to {describe(left)} and {describe(right)}.", code="WrongType")


_ARITHMETIC: dict[str, Callable[[Decimal, Decimal], Decimal]] = {
    "+": DECIMAL128.add,
    "-": DECIMAL128.subtract,
    "*": DECIMAL128.multiply,
    "/": DECIMAL128.divide,
    "**": DECIMAL128.power,
}


def _operand(value: Any) -> Any:
    return read_any(value, read_number, read_moment, read_duration) if isinstance(value, str) else value


def read_any(text: str, *readers: Callable[[str], Any]) -> Any:
    """By the first reader that takes it. Otherwise it stays text."""
    for reader in readers:
        try:
            return reader(text)
        except (ValueError, OverflowError):
            continue
    return text


def member(value: Any, name: str) -> Any:
    """A missing field of an object is null."""
    if isinstance(value, list):
        return [member(each, name) for each in value]
    if value is None or isinstance(value, dict):
        return None if value is None else value.get(name)
    read = read_any(value, read_moment, read_time, read_duration) if isinstance(value, str) else value
    parts: dict[str, int] = {}
    if isinstance(read, date):
        parts |= {"year": read.year, "month": read.month, "day": read.day, "weekday": read.isoweekday()}
    if isinstance(read, (datetime, time)):
        parts |= {"hour": read.hour, "minute": read.minute, "second": read.second}
    if isinstance(read, Months):
        parts = {"years": int(read.count / 12), "months": read.count - int(read.count / 12) * 12}
    if isinstance(read, timedelta):
        sign, length = -1 if read < timedelta() else 1, abs(read)
        counts = (length.days, length.seconds // 3600, length.seconds // 60 % 60, length.seconds % 60)
        parts = {key: sign * each for key, each in zip(("days", "hours", "minutes", "seconds"), counts, strict=True)}
    if name not in parts:
        raise EvaluationError(f"{describe(value)} has no '{name}'.", code="WrongType")
    return Decimal(parts[name])
