"""ISO 8601 as timer events and `uipath:retry` write it."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from maestro_queues.diagram.model import Retry
from maestro_queues.times import BadTime, parse_instant

_LONGEST = timedelta(days=36_500)


@dataclass(frozen=True, kw_only=True, slots=True)
class Schedule:
    """When a timer fires: first at `at`, or else `interval` after it is armed, and then every `interval`."""

    at: datetime | None = None
    interval: timedelta | None = None
    repeats: int | None = 1
    """How many times it fires in all. None is for ever."""
    calendar: tzinfo = UTC
    """The zone whose clocks the beats follow. Whole days from a local time stay at that time of day."""

    def first_due(self, now: datetime) -> datetime:
        """A cycle's start anchors its beats, so if that is past, the first is the next to come."""
        if self.at is None or self.interval is None or self.at >= now:
            return self.at or now + (self.interval or timedelta())
        # Start one short: a change of the clocks may have moved the beats by an hour.
        count = max(0, (now - self.at) // self.interval - 1)
        while (due := self._shifted(self.at, self.interval * count)) < now:
            count += 1
        return due

    def beat_after(self, last: datetime) -> datetime:
        return self._shifted(last, self.interval or timedelta())

    def _shifted(self, moment: datetime, by: timedelta) -> datetime:
        return (moment.astimezone(self.calendar) + by).astimezone(UTC)


@dataclass(frozen=True, kw_only=True, slots=True)
class RetrySchedule:
    retries: int
    backoff: timedelta
    base: float
    longest: timedelta

    def delay(self, retry: int) -> timedelta:
        """The wait before a retry, counted from 1."""
        try:
            return min(self.backoff * self.base ** (retry - 1), self.longest)
        except OverflowError:
            return self.longest if self.backoff else self.backoff


def parse_timer(kind: str | None, text: str | None, zone: tzinfo = UTC) -> Schedule:
    """Read a timer's text, or the value of its expression. Raises BadTime."""
    text = (text or "").strip()
    if not text:
        raise BadTime("The timer names no time. Give it a duration such as PT15M, a date or a cycle.")
    if kind == "date":
        return Schedule(at=parse_instant(text, zone))
    if kind != "cycle":
        return Schedule(interval=parse_iso_duration(text))
    cycle = re.fullmatch(r"R([0-9]{0,9})/(?:([^/]+)/)?(P[^/]+)", text)
    if not cycle:
        raise BadTime(f"'{text:.80}' is not a cycle. Write R3/PT10M for three times, or R/PT1H for every hour.")
    count, start, interval = cycle[1], cycle[2], parse_iso_duration(cycle[3])
    if not interval or (count and not int(count)):
        raise BadTime(f"The cycle '{text:.80}' needs an interval and a count above zero.")
    at = parse_instant(start, zone) if start else None
    is_local = start and "T" not in cycle[3] and not re.search(r"T.*[Zz+-]", start)
    return Schedule(at=at, interval=interval, repeats=int(count) if count else None, calendar=zone if is_local else UTC)


def parse_iso_duration(text: str) -> timedelta:
    import isodate

    text = text.strip()
    try:
        duration = isodate.parse_duration(text)
    except (ValueError, ArithmeticError):
        duration = None
    if duration is None or text.endswith("T") or text.startswith("-"):
        raise BadTime(f"'{text:.80}' is not an ISO 8601 duration. Write it as PT30S, PT15M, PT2H or P3D.")
    if not isinstance(duration, timedelta):
        raise BadTime(f"'{text:.80}' counts months or years, whose length varies. Write days (P30D) or minutes (PT1M).")
    if duration > _LONGEST:
        raise BadTime(f"'{text:.80}' is longer than 100 years.")
    return duration


def retry_schedule(retry: Retry) -> RetrySchedule:
    """Raises BadTime."""
    try:
        retries, base = int(retry.max_count or 0), float(retry.base or 2) if retry.exponential else 1.0
    except ValueError:
        retries, base = -1, 0.0
    if retries < 0 or base < 1 or not math.isfinite(base):
        raise BadTime("In uipath:retry, maxRetryCount must be a whole number, and exponentialBase at least 1.")
    return RetrySchedule(
        retries=retries,
        backoff=parse_iso_duration(retry.backoff or "PT0S"),
        base=base,
        longest=parse_iso_duration(retry.max_duration) if retry.max_duration else _LONGEST,
    )
