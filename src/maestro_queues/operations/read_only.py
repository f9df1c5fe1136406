"""This package's tables, for other packages to read. Their type is one that mypy refuses to write to."""

from sqlalchemy import FromClause

from maestro_queues.operations import tables

comments: FromClause = tables.comments
