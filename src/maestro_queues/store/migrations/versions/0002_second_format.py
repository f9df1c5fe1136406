"""The second storage format."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _name_the_order_columns()
    _keep_sentences()


def _name_the_order_columns() -> None:
    # Both databases carry the new names into indexes and constraints, and rewrite no row.
    op.execute("ALTER TABLE items RENAME COLUMN line TO readiness")
    op.execute("ALTER TABLE items RENAME COLUMN turn TO sort_key")


def _keep_sentences() -> None:
    op.add_column("events", sa.Column("sentence", sa.Text))
    as_json = "to_json({})::text" if op.get_bind().dialect.name == "postgresql" else "json_quote({})"
    for table, column in (("queues", "paused_reason"), ("items", "waiting_for"), ("waits", "description")):
        op.execute(f"UPDATE {table} SET {column} = {as_json.format(column)} WHERE {column} IS NOT NULL")
