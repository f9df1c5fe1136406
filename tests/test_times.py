from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from maestro_queues.times import BadTime, describe_duration, iso, parse_when

NOW = datetime(2026, 7, 10, 12, tzinfo=UTC)
ZONE = ZoneInfo("America/Sao_Paulo")


@pytest.mark.parametrize(
    ("written", "end_of_day", "expected"),
    [
        ("1h30m", False, "2026-07-10T13:30:00Z"),
        ("2026-07-11", False, "2026-07-11T03:00:00Z"),
        ("2026-07-11", True, "2026-07-12T02:59:59Z"),
        ("2026-07-11 08:00", True, "2026-07-11T11:00:00Z"),
        ("2026-07-11T08:00:00+02:00", False, "2026-07-11T06:00:00Z"),
    ],
)
def test_a_moment_as_users_write_it(written, end_of_day, expected):
    assert iso(parse_when(written, ZONE, NOW, end_of_day=end_of_day)) == expected


@pytest.mark.parametrize("written", ["tomorrow", "10/07/2026", "2026-02-30", "9999-12-31", "999999999w", 5, None])
def test_what_is_no_moment_is_refused(written):
    with pytest.raises(BadTime):
        parse_when(written, ZONE, NOW)


@pytest.mark.parametrize(("seconds", "text"), [(0, "0s"), (200, "3m 20s"), (3601, "1h"), (187_260, "2d 4h")])
def test_a_duration_shows_its_two_largest_units(seconds, text):
    assert describe_duration(timedelta(seconds=seconds)) == text
