"""Alembic's entry point. The caller supplies the connection and owns the transaction."""

from alembic import context

from maestro_queues.store.migrate import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
