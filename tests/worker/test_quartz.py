from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from maestro_queues.project.settings import DispatcherSettings
from maestro_queues.worker.timetable import Cron


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("0 0 7 ? * 2-6", "Mon 6, Tue 7, Wed 8, Thu 9, Fri 10, Mon 13"),
        ("0 0 7 ? * 1,L *", "Sun 5, Sat 11, Sun 12"),
        ("0 0 7 ? * 2/2", "Mon 6, Wed 8, Fri 10, Mon 13"),
        ("0 0 7 ? * 6#3", "Fri 17"),
        ("0 0 7 ? * 6L", "Fri 31"),
        ("0 0 7 15 * ?", "Wed 15"),
        ("0 0 7 * * MON#2", "Mon 13"),
        ("0 7 * * 2-6", "Tue 7"),
        ("0 7 * * sat-sun", "Sun 5, Sat 11, Sun 12"),
        ("0 0 7 * * MON-SUN", "Sun 5, Mon 6, Tue 7"),
        ("0 0 7 ? * 7-1,4", "Sun 5, Wed 8, Sat 11, Sun 12"),
    ],
)
def test_an_expression_with_a_question_mark_is_quartz(text, days):
    cron = Cron(text=DispatcherSettings(diagram="d", schedule=text).schedule, zone=ZoneInfo("UTC"))
    moment, found = datetime(2026, 7, 5, tzinfo=UTC), []
    for _ in days.split(","):
        moment = cron.next_due(moment, moment)
        found.append(f"{moment:%a} {moment.day}")
    assert ", ".join(found) == days


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("0 0 7 * * 2-6", "MON-FRI"),
        ("0 7 ? * 2-6", "six fields"),
        ("0 0 7 ? * 0", "1 to 7"),
        ("0 0 7 ? * 2 2030", "years"),
    ],
)
def test_what_is_ambiguous_is_refused(text, cure):
    with pytest.raises(ValueError, match=cure):
        DispatcherSettings(diagram="d", schedule=text)
