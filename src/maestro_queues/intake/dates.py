"""Dates and times as people write them: 10/07/2026, 2026-07-10 14:30, 10 Jul 2026, July 10, 2026 2:30 PM."""

import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from maestro_queues.project.field_names import fold

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "januar februar marz april mai juni juli august september oktober november dezember",
)
_MONTHS = {
    spelling: number
    for names in _MONTH_NAMES
    for number, name in enumerate(names.split(), 1)
    for spelling in (name, name[:3], name[:4])
} | {"mrz": 3}
_CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?|h|(?= ?[ap]\.?m))"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<offset>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?(?:uhr)?"
)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|º)?"
_MONTH = r"(?P<month>[a-zçä]{3,10})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_GAP = r"(?: de |[,.]? |[-/.])"
# Spreadsheets' long date format starts with the weekday.
_WEEKDAY = r"(?:[a-z]{3,6}(?:day|tag)|mittwoch|[a-zç]{5,7}-feira|sábado|domingo)"
_FORMS = [
    re.compile(rf"(?:{_WEEKDAY},? )?{day}(?:(?:t|,? (?:at |às |um |- )?){_CLOCK})?")
    for day in (
        r"(?P<year>\d{4})[-/. ](?P<month>\d{1,2})[-/. ](?P<day>\d{1,2})",
        rf"(?P<first>\d{{1,2}})(?P<mark>[-/.])(?P<next>\d{{1,2}})(?P=mark){_YEAR}",
        rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
        rf"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_TIME = re.compile(_CLOCK)
# Days since 30 December 1899, from 1954 to 2119. A smaller number is more likely a year or a mistake.
_SERIAL = re.compile(r"[2-7]\d{4}(?:[.,]\d+)?")


def date_readings(text: str) -> dict[str, date]:
    """What the text means under each day order, `dmy` and `mdy`, that can read it."""
    return _readings(text) if len(text) <= 80 else {}


def read_time(text: str) -> time | None:
    found = _TIME.fullmatch(text.lower())
    try:
        return _clock(found) if found else None
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def _readings(text: str) -> dict[str, date]:
    text = " ".join(text.lower().split())
    if _SERIAL.fullmatch(text):
        days, seconds = divmod(round(float(text.replace(",", ".")) * 86400), 86400)
        moment = datetime.combine(date(1899, 12, 30), time.min) + timedelta(days=days, seconds=seconds)
        return dict.fromkeys(("dmy", "mdy"), moment if seconds else moment.date())
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if found is None:
        return {}
    if "first" in found.re.groupindex:
        orders = {"dmy": (found["next"], found["first"]), "mdy": (found["first"], found["next"])}
    else:
        orders = dict.fromkeys(("dmy", "mdy"), (found["month"], found["day"]))
    return {order: day for order, parts in orders.items() if (day := _build(found, *parts))}


def _build(found: re.Match[str], month: str, day: str) -> date | None:
    year = int(found["year"])
    if len(found["year"]) == 2:
        year += 2000 if year < 50 else 1900
    try:
        when = date(year, int(month) if month.isdigit() else _MONTHS[fold(month)], int(day))
        return datetime.combine(when, _clock(found)) if found["hour"] else when
    except (ValueError, KeyError):
        return None


def _clock(found: re.Match[str]) -> time:
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    offset = "Z" if found["offset"] in ("z", "utc", "gmt") else found["offset"] or ""
    return time.fromisoformat(f"{hour:02}:{found['minute'] or '00'}:{found['second'] or '00'}{offset}")
