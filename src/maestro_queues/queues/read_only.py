"""This package's tables, for other packages to read. Their type is one that mypy refuses to write to."""

from sqlalchemy import FromClause

from maestro_queues.queues import tables

queues: FromClause = tables.queues
items: FromClause = tables.items
events: FromClause = tables.events
item_steps: FromClause = tables.item_steps
