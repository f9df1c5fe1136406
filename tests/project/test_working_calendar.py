from datetime import UTC, date, datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from maestro_queues.project.settings import QueuePolicy
from maestro_queues.project.working_calendar import WorkingCalendar, parse_hours, parse_until
from maestro_queues.times import BadTime

BERLIN = ZoneInfo("Europe/Berlin")


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def periods(hours, since, count, *holidays):
    found = islice(WorkingCalendar(zone=BERLIN, hours=hours, holidays=holidays).periods(utc(since)), count)
    return [f"{start:%d %H:%M} to {end:%d %H:%M}" for start, end in found]


@pytest.mark.parametrize(
    "text", ["mon \u2013 WED 8:00 - 18:00", "Monday,Tues, Wed 08:00-18:00", "Mon 08:00-18:00; Tue-Wed 08:00-18:00;"]
)
def test_hours_are_read_as_people_type_them(text):
    assert parse_hours(text) == parse_hours("Mon-Wed 08:00-18:00")


def test_breaks_other_days_and_overlaps():
    hours = "Fri 08:00-12:00, 13:00-15:00 14:00-18:00, Sat-Sun"
    expected = ["09 09:00 to 09 11:00", "09 12:00 to 09 14:00", "09 14:00 to 09 17:00", "09 23:00 to 10 23:00"]
    assert periods(hours, "2026-01-09 09:00", 4) == expected


def test_a_night_shift_belongs_to_the_day_it_begins_and_stops_for_a_holiday():
    expected = ["06 01:00 to 06 05:00", "06 21:00 to 06 23:00", "08 21:00 to 09 05:00"]
    assert periods("Mon-Fri 22:00-06:00", "2026-01-06 01:00", 3, "2026-01-07") == expected


def test_hours_follow_the_clocks_through_daylight_saving():
    assert periods("08:00-18:00", "2026-03-28 00:00", 2) == ["28 07:00 to 28 17:00", "29 06:00 to 29 16:00"]
    assert periods("02:30-04:00", "2026-03-29 00:00", 1) == ["29 01:00 to 29 02:00"]
    assert periods("02:15-02:45", "2026-03-29 00:00", 1) == ["30 00:15 to 30 00:45"]
    assert periods("02:15-02:45", "2026-10-25 00:00", 2) == ["25 00:15 to 25 00:45", "26 01:15 to 26 01:45"]


@pytest.mark.parametrize(("hours", "expected"), [("Mon-Sat 08:00-18:00", "04-04 06:00"), (None, "04-06 22:00")])
def test_the_next_working_day_is_after_easter(hours, expected):
    calendar = WorkingCalendar(zone=BERLIN, hours=hours, holidays=("de",))
    assert parse_until("Next working day", UTC, utc("2026-04-02 03:00"), calendar) == utc(f"2026-{expected}")


@pytest.mark.parametrize(
    ("now", "expected"),
    [("01-05 22:30", "01-06"), ("01-06 02:00", "01-06"), ("01-06 12:00", "01-07"), ("01-10 02:00", "01-12")],
)
def test_after_midnight_the_next_working_day_of_a_night_shift_is_that_evening(now, expected):
    calendar = WorkingCalendar(zone=BERLIN, hours="Mon-Fri 22:00-06:00")
    assert calendar.next_working_day(utc(f"2026-{now}")) == utc(f"2026-{expected} 21:00")


def test_other_words_for_the_next_working_day_are_answered_with_the_right_ones():
    with pytest.raises(BadTime, match='or "next working day"'):
        parse_until("next business day", UTC, utc("2026-04-02 03:00"), WorkingCalendar(zone=BERLIN))


def test_holidays_may_be_one_region_or_a_list_with_dates():
    assert QueuePolicy(holidays="BR-SP").holidays == ("BR-SP",)
    assert QueuePolicy(holidays=["BR", date(2026, 12, 24)]).holidays == ("BR", "2026-12-24")


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("hours", "Mon-Fry 08:00-18:00", "'fry' is not a day"),
        ("hours", "Mon 8am-6pm", "neither days nor"),
        ("hours", "Mon 08:00-25:00", "between 00:00 and 24:00"),
        ("hours", "Mon 08:00-08:00", "ends when it begins"),
        ("hours", "08:00-18:00 Mon-Fri", "days go before"),
        ("hours", " ", "empty"),
        ("holidays", "Brazil", "ISO 3166"),
        ("holidays", "BR-XX", "no subdivision 'XX'"),
        ("holidays", ["24/12/2026"], "not a date"),
        ("holidays", [5], "regions and dates"),
        ("rate_limit", "30", "such as 30/1m"),
        ("rate_limit", "0/1m", "such as 30/1m"),
        ("rate_limit", "30/0s", "longer than zero"),
        ("rate_limit", "30/fortnight", "not a duration"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(setting, value, cause):
    with pytest.raises(ValidationError, match=cause):
        QueuePolicy(**{setting: value})
