"""When each schedule fires next."""

from sqlalchemy import Column, Table, Text

from maestro_queues.store.columns import Instant, metadata

schedules = Table(
    "schedules",
    metadata,
    Column("dispatcher", Text, primary_key=True),
    # The cron or timer text with its zone. Changing either starts a new schedule.
    Column("rule", Text, primary_key=True),
    Column("due_at", Instant),
    Column("created_at", Instant, nullable=False),
)
