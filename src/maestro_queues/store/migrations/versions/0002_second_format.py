"""The second storage format."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _name_the_order_columns()
    _keep_sentences()
    _give_queues_an_owner()
    _scope_holds_by_rule()


def _name_the_order_columns() -> None:
    # Both databases carry the new names into indexes and constraints, and rewrite no row.
    op.execute("ALTER TABLE items RENAME COLUMN line TO readiness")
    op.execute("ALTER TABLE items RENAME COLUMN turn TO sort_key")


def _keep_sentences() -> None:
    op.add_column("events", sa.Column("sentence", sa.Text))
    as_json = "to_json({})::text" if op.get_bind().dialect.name == "postgresql" else "json_quote({})"
    for table, column in (("queues", "paused_reason"), ("items", "waiting_for"), ("waits", "description")):
        op.execute(f"UPDATE {table} SET {column} = {as_json.format(column)} WHERE {column} IS NOT NULL")


def _give_queues_an_owner() -> None:
    op.add_column("queues", sa.Column("project", sa.Text()))


def _scope_holds_by_rule() -> None:
    # SQLite cannot change a primary key in place.
    op.execute("CREATE TABLE former_holds AS SELECT * FROM held_references")
    op.drop_table("held_references")
    op.create_table(
        "held_references",
        sa.Column("queue_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("queue_id", "reference", "rule", name=op.f("held_references_pk")),
        sqlite_with_rowid=False,
    )
    copy = sa.text(
        "INSERT INTO held_references SELECT queue_id, reference, :rule, key FROM former_holds WHERE queue_id = :queue"
    )
    for queue_id, policy in op.get_bind().execute(sa.text("SELECT id, policy FROM queues")).all():
        rule = "active" if json.loads(policy)["unique_reference"] == "active" else "always"
        op.execute(copy.bindparams(queue=queue_id, rule=rule))
    op.drop_table("former_holds")
