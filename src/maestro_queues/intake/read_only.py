"""This package's tables, for other packages to read. Their type is one that mypy refuses to write to."""

from sqlalchemy import FromClause

from maestro_queues.intake import tables

dispatches: FromClause = tables.dispatches
dispatch_files: FromClause = tables.dispatch_files
