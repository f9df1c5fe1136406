"""The time that is stored: the database's, so that machines with wrong clocks still agree."""

import time
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

# A reading is carried forward on the monotonic clock for this long, which spares most transactions a round trip.
_TRUSTED_SECONDS = 1.0
_PROMPT_SECONDS = 0.02


class Clock:
    def __init__(self) -> None:
        self._skipped = timedelta()
        self._reading: tuple[datetime, float] | None = None

    def advance(self, by: timedelta) -> None:
        """Skip ahead, for tests and trial runs. Only this process sees it."""
        self._skipped += by

    def now(self, connection: Connection) -> datetime:
        if connection.dialect.name == "sqlite":
            return datetime.now(UTC) + self._skipped
        reading = self._reading
        if reading is None or time.monotonic() - reading[1] > _TRUSTED_SECONDS:
            asked = time.monotonic()
            moment: datetime = connection.exec_driver_sql("SELECT clock_timestamp()").scalar_one().astimezone(UTC)
            answered = time.monotonic()
            # After a stall, nobody knows at which instant in between the reading was taken.
            self._reading = (moment, answered) if answered - asked < _PROMPT_SECONDS else None
            return moment + self._skipped
        return reading[0] + timedelta(seconds=time.monotonic() - reading[1]) + self._skipped
