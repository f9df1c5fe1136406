"""When a cron schedule or a timer start event is due. Every time that goes in or out is in UTC."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from maestro_queues.diagram.timers import Schedule
from maestro_queues.project.cron import as_cron


@dataclass(frozen=True, kw_only=True)
class Cron:
    text: str
    zone: ZoneInfo

    def next_due(self, since: datetime, after: datetime | None) -> datetime | None:
        """The first time later than `after`; with None, the first of a schedule that was set up at `since`."""
        after = after or since
        # In the hour that the clocks repeat, cronsim offers the time that has already come once.
        times = (moment.astimezone(UTC) for moment in CronSim(as_cron(self.text), after.astimezone(self.zone)))
        return next((moment for moment in times if moment > after), None)


@dataclass(frozen=True, kw_only=True)
class Timer:
    text: str
    zone: ZoneInfo
    schedule: Schedule

    def next_due(self, since: datetime, after: datetime | None) -> datetime | None:
        first, interval, repeats = self.schedule.first_due(since), self.schedule.interval, self.schedule.repeats
        if after is None or first > after:
            return first
        if not interval:
            return None
        # Start one short: a change of the clocks may have put a repeat of whole days an hour later.
        count = max(1, (after - first) // interval - 1)
        while (due := self._shifted(first, interval * count)) <= after:
            count += 1
        return due if repeats is None or count < repeats else None

    def _shifted(self, first: datetime, by: timedelta) -> datetime:
        """P1D is a day on the calendar, and PT24H a length of time."""
        on_calendar = "T" not in self.text.rpartition("/")[2]
        return (first.astimezone(self.zone) + by).astimezone(UTC) if on_calendar else first + by
