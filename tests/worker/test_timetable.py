from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from maestro_queues.diagram.timers import parse_timer
from maestro_queues.worker.timetable import Cron, Timer

# In 2026 its clocks go forward on 8 March at 02:00, and back on 1 November at 02:00.
NEW_YORK = ZoneInfo("America/New_York")


def utc(text):
    return datetime.fromisoformat(f"2026-{text}").replace(tzinfo=UTC)


def firings(times, since, count):
    found = [times.next_due(utc(since), None)]
    while len(found) < count:
        found.append(found[-1] and times.next_due(utc(since), found[-1]))
    return [moment and f"{moment:%m-%d %H:%M}" for moment in found]


def timer(kind, text):
    return Timer(text=text, zone=NEW_YORK, schedule=parse_timer(kind, text, NEW_YORK))


@pytest.mark.parametrize(
    ("text", "since", "expected"),
    [
        ("0 7 * * *", "03-07 00:00", ["03-07 12:00", "03-08 11:00"]),
        ("30 2 * * *", "03-07 00:00", ["03-07 07:30", "03-08 07:00", "03-09 06:30"]),
        ("30 1 * * *", "10-31 12:00", ["11-01 05:30", "11-02 06:30"]),
        ("30 1 * * *", "11-01 06:10", ["11-02 06:30"]),
        ("*/30 * * * *", "11-01 05:10", ["11-01 05:30", "11-01 06:00", "11-01 06:30", "11-01 07:00"]),
        ("0 0 LW * *", "05-01 12:00", ["05-29 04:00"]),
        ("0 0 * * MON#1", "05-01 12:00", ["05-04 04:00", "06-01 04:00"]),
    ],
)
def test_cron_follows_the_local_clock(text, since, expected):
    assert firings(Cron(text=text, zone=NEW_YORK), since, len(expected)) == expected


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("duration", "PT10M", ["03-07 00:10", None]),
        ("date", "2026-01-01T07:00", ["01-01 12:00", None]),
        ("cycle", "R2/PT15M", ["03-07 00:15", "03-07 00:30", None]),
        ("cycle", "R/2026-03-07T07:00/P1D", ["03-07 12:00", "03-08 11:00", "03-09 11:00"]),
        ("cycle", "R/2026-10-31T07:00/P1D", ["10-31 11:00", "11-01 12:00", "11-02 12:00"]),
        ("cycle", "R/2026-03-07T07:00/PT24H", ["03-07 12:00", "03-08 12:00"]),
        ("cycle", "R2/2026-01-01T17:00Z/PT24H", ["03-07 17:00", "03-08 17:00", None]),
    ],
)
def test_timers(kind, text, expected):
    assert firings(timer(kind, text), "03-07 00:00", len(expected)) == expected


def test_a_late_firing_keeps_the_beat_and_uses_up_missed_repeats():
    assert timer("cycle", "R/PT15M").next_due(utc("03-07 00:00"), utc("06-01 10:07")) == utc("06-01 10:15")
    assert timer("cycle", "R3/PT15M").next_due(utc("03-07 00:00"), utc("03-07 00:50")) is None
