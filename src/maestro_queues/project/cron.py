"""Schedules as people write them: cron, or Quartz as Orchestrator has it."""

import re

_DAY_NUMBER = re.compile(r"(?<![/#0-9])[0-9]+")
# In the last field. Sunday is 0, so MON-SUN would run backwards.
_UP_TO_SUNDAY = re.compile(r"\b([1-6]|MON|TUE|WED|THU|FRI|SAT)-(?:SUN|0)\b(?=\S*\s*$)", re.IGNORECASE)
_DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


def as_cron(text: str) -> str:
    """The same times in cron's own terms. Raises ValueError, with the cure."""
    fields = text.split()
    if "?" in text:
        text = _from_quartz(fields)
    elif len(fields) == 6 and _DAY_NUMBER.search(fields[5]):
        raise ValueError(
            f"'{text}' numbers its weekdays, and Monday is 1 in cron but 2 in Quartz. Use names, such as MON-FRI: "
            f"{', '.join(_DAYS)}."
        )
    return _UP_TO_SUNDAY.sub(r"\1-7", text)


def _from_quartz(fields: list[str]) -> str:
    if len(fields) not in (6, 7) or "?" not in (fields[3], fields[5]) or "".join(fields).count("?") > 1:
        raise ValueError("a Quartz schedule has six fields, with ? for one of the two days: 0 0 7 ? * MON-FRI")
    if fields[6:] not in ([], ["*"]):
        raise ValueError("a Quartz schedule cannot name years. Leave out its last field.")
    weekdays = ",".join(map(_weekdays, fields[5].split(",")))
    return " ".join((*fields[:5], weekdays)).replace("?", "*")


def _weekdays(term: str) -> str:
    """Quartz counts from 1 on Sunday, and its week ends on Saturday."""
    term = _DAY_NUMBER.sub(_one_less, "7" if term.upper() == "L" else term)
    return re.sub(r"^(\w+)/", r"\1-6/", term)


def _one_less(day: re.Match[str]) -> str:
    if not 1 <= int(day[0]) <= 7:
        raise ValueError(f"Quartz numbers weekdays from 1 to 7, so it has no day {day[0]}.")
    return str(int(day[0]) - 1)
