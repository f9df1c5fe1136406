"""Working hours and holidays, in one time zone. Every time that goes in or out is in UTC."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from maestro_queues.errors import did_you_mean
from maestro_queues.times import BadTime, parse_when

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = timedelta(days=1)
_DAYS_SEARCHED = 3660
_PART = re.compile(r"(?P<days>[a-z]+(?:-[a-z]+)?)|(?P<times>\d\d?:\d\d-\d\d?:\d\d)")
_EXAMPLE = 'Write days and times, such as "Mon-Fri 08:00-18:00, Sat 08:00-12:00".'


class Shift(NamedTuple):
    """Its times count from the midnight that begins its weekday, so a night shift ends after more than a day."""

    weekday: int
    start: timedelta
    end: timedelta


@dataclass(frozen=True, kw_only=True)
class WorkingCalendar:
    zone: ZoneInfo
    hours: str | None = None
    """None is all day, every day."""
    holidays: tuple[str, ...] = ()
    """Regions such as BR-SP, and ISO dates."""

    def is_holiday(self, moment: datetime) -> bool:
        return self._is_holiday(self._date(moment))

    def end_of_day(self, moment: datetime) -> datetime:
        return self._instant(self._date(moment), _DAY)

    def periods(self, since: datetime) -> Iterator[tuple[datetime, datetime]]:
        """The working time from this moment on, for ten years: starts and ends in order, which never overlap."""
        for start, end in self._shifts(self._date(since) - _DAY, self.hours or "Mon-Sun"):
            if end > since:
                yield max(start, since), end
                since = end

    def next_open(self, moment: datetime) -> datetime | None:
        """The moment itself, if it is working time."""
        return next((start for start, _ in self.periods(moment)), None)

    def next_working_day(self, moment: datetime) -> datetime | None:
        """When work begins on the first working day after this one. Without hours, those are Monday to Friday."""
        hours, today = self.hours or "Mon-Fri", self._date(moment)
        since_yesterday = takewhile(lambda shift: self._date(shift[0]) < today, self._shifts(today - _DAY, hours))
        # A night belongs to the day on which it begins.
        first = today if any(moment < end for _, end in since_yesterday) else today + _DAY
        return next((start for start, _ in self._shifts(first, hours) if start > moment), None)

    def _shifts(self, first: date, hours: str) -> Iterator[tuple[datetime, datetime]]:
        shifts = parse_hours(hours)
        for day in (first + _DAY * count for count in range(_DAYS_SEARCHED)):
            for shift in shifts:
                if shift.weekday == day.weekday() and not self._is_holiday(day):
                    until = _DAY if shift.end > _DAY and self._is_holiday(day + _DAY) else shift.end
                    if (start := self._instant(day, shift.start)) < (end := self._instant(day, until)):
                        yield start, end

    def _is_holiday(self, day: date) -> bool:
        return any(day in days_of(entry, day.year) for entry in self.holidays)

    def _date(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def _instant(self, day: date, on_the_clock: timedelta) -> datetime:
        """When the clocks first show this time or, if they skip it, a later one."""
        wall = datetime.combine(day, time.min) + on_the_clock
        while True:
            moment = wall.replace(tzinfo=self.zone).astimezone(UTC)
            if moment.astimezone(self.zone).replace(tzinfo=None) == wall:
                return moment
            wall += timedelta(minutes=1)


def is_next_working_day(value: object) -> bool:
    return isinstance(value, str) and re.split(r"[\s_-]+", value.strip().lower()) == ["next", "working", "day"]


def parse_until(value: object, zone: tzinfo, now: datetime, calendar: WorkingCalendar) -> datetime:
    """The end of a postponement: an instant, a duration from `now`, or the next working day."""
    if not is_next_working_day(value):
        try:
            return parse_when(value, zone, now)
        except BadTime as error:
            raise BadTime(
                f'{error} A postponement may also be a duration such as 2h, or "next working day".'
            ) from error
    if (moment := calendar.next_working_day(now)) is None:
        raise BadTime("The queue's hours and holidays leave no working day in the next ten years.")
    return moment


@lru_cache(maxsize=256)
def parse_hours(text: str) -> tuple[Shift, ...]:
    """Days with no times are whole days, and times with no days are for every day."""
    groups: list[tuple[set[int], list[tuple[timedelta, timedelta]]]] = []
    for clause in re.sub(r"\s*[-\u2013\u2014]\s*", "-", " ".join(text.lower().split())).split(";"):
        for position, word in enumerate(clause.replace(",", " ").split()):
            if (part := _PART.fullmatch(word)) is None:
                raise ValueError(f"'{word}' is neither days nor a span of time. {_EXAMPLE}")
            if position == 0 or (part["days"] and groups[-1][1]):
                groups.append((set(), []))
            if part["days"]:
                groups[-1][0].update(_weekdays(word))
            else:
                groups[-1][1].append(_span(word))
    if not groups:
        raise ValueError(f"it is empty. {_EXAMPLE}")
    if len(groups) > 1 and not groups[0][0]:
        raise ValueError(f"the days go before their times. {_EXAMPLE}")
    whole_day = [(timedelta(), _DAY)]
    shifts = {Shift(day, *span) for days, spans in groups for day in days or range(7) for span in spans or whole_day}
    return tuple(sorted(shifts))


@lru_cache(maxsize=4096)
def days_of(entry: str, year: int) -> Container[date]:
    """What one entry of `holidays` stands for. A region's are those of this year."""
    if entry[:1].isdigit():
        try:
            return {date.fromisoformat(entry)}
        except ValueError:
            raise ValueError(f"'{entry}' is not a date. Write it as 2026-12-24.") from None
    import holidays

    country, _, part = entry.partition("-")
    known = holidays.list_supported_countries()
    if country.upper() not in known:
        raise ValueError(f"'{entry}' is not a region or a date. Write an ISO 3166 code, such as BR or BR-SP.")
    parts = {each.casefold(): each for each in known[country.upper()]}
    if part and part.casefold() not in parts:
        raise ValueError(f"{country} has no subdivision '{part}'. It has: {', '.join(parts.values()) or 'none'}.")
    return frozenset(holidays.country_holidays(country.upper(), subdiv=parts.get(part.casefold()), years=year))


def _weekdays(word: str) -> list[int]:
    numbers = []
    for name in word.split("-"):
        number = next((n for n, day in enumerate(_WEEKDAYS) if len(name) >= 3 and day.startswith(name)), None)
        if number is None:
            raise ValueError(f"'{name}' is not a day of the week.{did_you_mean(name, _WEEKDAYS)} {_EXAMPLE}")
        numbers.append(number)
    return [(numbers[0] + step) % 7 for step in range((numbers[-1] - numbers[0]) % 7 + 1)]


def _span(word: str) -> tuple[timedelta, timedelta]:
    clock = [[int(number) for number in each.split(":")] for each in word.split("-")]
    start, end = (timedelta(hours=hour, minutes=minute) for hour, minute in clock)
    if any(minute > 59 for _, minute in clock) or start >= _DAY or end > _DAY:
        raise ValueError(f"'{word}' has a time that is not between 00:00 and 24:00.")
    if start == end:
        raise ValueError(f"'{word}' ends when it begins. For a whole day, write 00:00-24:00.")
    return start, end if end > start else end + _DAY
