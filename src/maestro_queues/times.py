"""Durations and instants as users write them in settings, variables and options."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from maestro_queues.errors import Invalid

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = r"(\d{1,9}(?:\.\d+)?)\s*(ms|[smhdw])\s*"
_LONGEST = timedelta(days=36_500)


class BadTime(Invalid):
    """Text that is not a duration or an instant."""


def parse_duration(text: str) -> timedelta:
    """Read `30s`, `15m`, `1h30m` or `7d`."""
    written = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", written):
        raise BadTime(f"'{text}' is not a duration. Write a number and a unit, such as 30s, 15m, 2h or 7d.")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, written))
    if seconds > _LONGEST.total_seconds():
        raise BadTime(f"'{text}' is longer than 100 years.")
    return timedelta(seconds=seconds)


def describe_duration(duration: timedelta) -> str:
    """The two largest units: `45s`, `3m 20s`, `2d 4h`."""
    seconds = round(duration.total_seconds())
    parts: list[str] = []
    for unit in "dhms":
        count, seconds = divmod(seconds, int(_UNITS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0s"


def parse_instant(value: object, zone: tzinfo, *, end_of_day: bool = False) -> datetime:
    """Read ISO 8601, in UTC. A time with no zone is in `zone`; a bare date is that day's start, or its end."""
    moment = _from_iso(value.strip()) if isinstance(value, str) else value
    if not isinstance(moment, date):
        raise BadTime(f"{value!r:.80} is not a date. Write it as 2026-07-10 or 2026-07-10T14:30.")
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time(23, 59, 59) if end_of_day else time.min)
    # The margin keeps every later change of zone inside the years that `datetime` can hold.
    if not 1 < moment.year < 9999:
        raise BadTime(f"{value!r:.80} is out of range: the year must be between 2 and 9998.")
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)


def parse_when(value: object, zone: tzinfo, now: datetime, *, end_of_day: bool = False) -> datetime:
    """An instant, or a duration counted from `now`."""
    if isinstance(value, timedelta):
        return now + value
    if isinstance(value, str) and re.fullmatch(f"(?:{_PART})+", value.strip().lower()):
        return now + parse_duration(value)
    return parse_instant(value, zone, end_of_day=end_of_day)


def iso(moment: datetime | None) -> str | None:
    """The one form in which times are shown as data: UTC, ending in Z."""
    return None if moment is None else moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _from_iso(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if len(text) <= len("2026-07-10") else datetime.fromisoformat(text)
    except ValueError:
        return None
