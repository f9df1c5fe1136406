"""This package's tables, for other packages to read. Their type is one that mypy refuses to write to."""

from sqlalchemy import FromClause

from maestro_queues.runtime import tables

alerts: FromClause = tables.alerts
closed_tasks: FromClause = tables.closed_tasks
diagrams: FromClause = tables.diagrams
deployments: FromClause = tables.deployments
instances: FromClause = tables.instances
waits: FromClause = tables.waits
