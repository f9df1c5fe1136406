"""The second storage format."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _name_the_order_columns()


def _name_the_order_columns() -> None:
    # Both databases carry the new names into indexes and constraints, and rewrite no row.
    op.execute("ALTER TABLE items RENAME COLUMN line TO readiness")
    op.execute("ALTER TABLE items RENAME COLUMN turn TO sort_key")
