"""The first storage format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "comments",
        sa.Column("id", ID, nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=False),
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("edited_at", sa.BigInteger(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("comments_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index("comments_by_item", "comments", ["item_id"], unique=False)
    op.create_table(
        "deployments",
        sa.Column("id", ID, nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("deployments_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index("deployments_unique", "deployments", ["role", "name", "digest"], unique=True)
    op.create_table(
        "diagrams",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("diagrams_pk")),
    )
    op.create_table(
        "dispatch_rows",
        sa.Column("id", ID, nullable=False),
        sa.Column("dispatch_id", sa.BigInteger(), nullable=False),
        sa.Column("file", sa.Text(), nullable=True),
        sa.Column("first_row", sa.BigInteger(), nullable=False),
        sa.Column("last_row", sa.BigInteger(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("dispatch_rows_pk")),
    )
    op.create_index("dispatch_rows_by_dispatch", "dispatch_rows", ["dispatch_id", "first_row"], unique=False)
    op.create_table(
        "dispatches",
        sa.Column("id", ID, nullable=False),
        sa.Column("dispatcher", sa.Text(), nullable=True),
        sa.Column("queue_id", sa.BigInteger(), nullable=True),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("instance_id", sa.Text(), nullable=True),
        sa.Column("cursor_id", sa.BigInteger(), nullable=True),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("read", sa.BigInteger(), nullable=False),
        sa.Column("added", sa.BigInteger(), nullable=False),
        sa.Column("duplicates", sa.BigInteger(), nullable=False),
        sa.Column("rejected", sa.BigInteger(), nullable=False),
        sa.Column("warnings", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("dispatches_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "dispatches_by_cursor",
        "dispatches",
        ["cursor_id"],
        unique=False,
        sqlite_where=sa.text("cursor_id IS NOT NULL"),
        postgresql_where=sa.text("cursor_id IS NOT NULL"),
    )
    op.create_index("dispatches_by_dispatcher", "dispatches", ["dispatcher", "id"], unique=False)
    op.create_index("dispatches_by_queue", "dispatches", ["queue_id", "id"], unique=False)
    op.create_index(
        "dispatches_open",
        "dispatches",
        ["dispatcher"],
        unique=False,
        sqlite_where=sa.text("ended_at IS NULL"),
        postgresql_where=sa.text("ended_at IS NULL"),
    )
    op.create_table(
        "events",
        sa.Column("id", ID, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=True),
        sa.Column("item_id", sa.BigInteger(), nullable=True),
        sa.Column("instance_id", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("level", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=True),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("element", sa.Text(), nullable=True),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("data", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("events_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index("events_by_item", "events", ["item_id"], unique=False)
    op.create_index(
        "events_without_item",
        "events",
        ["instance_id"],
        unique=False,
        sqlite_where=sa.text("item_id IS NULL"),
        postgresql_where=sa.text("item_id IS NULL"),
    )
    op.create_table(
        "held_references",
        sa.Column("queue_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("queue_id", "reference", name=op.f("held_references_pk")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "import_cursors",
        sa.Column("id", ID, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=True),
        sa.Column("last_row", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("import_cursors_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index("import_cursors_unique", "import_cursors", ["fingerprint"], unique=True)
    op.create_table(
        "instances",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=True),
        sa.Column("item_id", sa.BigInteger(), nullable=True),
        sa.Column("claim", sa.Text(), nullable=True),
        sa.Column("dispatch_id", sa.BigInteger(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("worker_id", sa.Text(), nullable=True),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("recoveries", sa.Integer(), nullable=False),
        sa.Column("mark", sa.Text(), nullable=True),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column("fault", sa.Text(), nullable=True),
        sa.Column("steps", sa.Text(), nullable=True),
        sa.Column("trail", sa.Text(), nullable=True),
        sa.Column("variables", sa.Text(), nullable=True),
        sa.Column("state", sa.Text(), nullable=True),
        sa.CheckConstraint("(status = 'running') = (worker_id IS NOT NULL)", name="instances_running_has_worker"),
        sa.CheckConstraint(
            "status IN ('ready', 'running', 'waiting', 'completed', 'faulted', 'cancelled')",
            name="instances_known_status",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("instances_pk")),
    )
    op.create_index(
        "instances_by_dispatch",
        "instances",
        ["dispatch_id"],
        unique=False,
        sqlite_where=sa.text("dispatch_id IS NOT NULL"),
        postgresql_where=sa.text("dispatch_id IS NOT NULL"),
    )
    op.create_index("instances_by_item", "instances", ["item_id"], unique=False)
    op.create_index(
        "instances_ready",
        "instances",
        ["deployment_id", "id"],
        unique=False,
        sqlite_where=sa.text("status = 'ready'"),
        postgresql_where=sa.text("status = 'ready'"),
    )
    op.create_index(
        "instances_running",
        "instances",
        ["queue_id", "worker_id"],
        unique=False,
        sqlite_where=sa.text("worker_id IS NOT NULL"),
        postgresql_where=sa.text("worker_id IS NOT NULL"),
    )
    op.create_index(
        "instances_waiting",
        "instances",
        ["deployment_id"],
        unique=False,
        sqlite_where=sa.text("status = 'waiting'"),
        postgresql_where=sa.text("status = 'waiting'"),
    )
    op.create_table(
        "items",
        sa.Column("id", ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=False),
        sa.Column("reference", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("line", sa.Text(), nullable=True),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.Column("priority", sa.Text(), nullable=False),
        sa.Column("deadline", sa.BigInteger(), nullable=True),
        sa.Column("postpone_until", sa.BigInteger(), nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("retry_of", sa.BigInteger(), nullable=True),
        sa.Column("first_attempt", sa.BigInteger(), nullable=True),
        sa.Column("retries_used", sa.Integer(), nullable=False),
        sa.Column("postponements", sa.Integer(), nullable=False),
        sa.Column("claim", sa.Text(), nullable=True),
        sa.Column("abandon_at", sa.BigInteger(), nullable=True),
        sa.Column("waiting_for", sa.Text(), nullable=True),
        sa.Column("progress", sa.Text(), nullable=True),
        sa.Column("review", sa.Text(), nullable=True),
        sa.Column("agent", sa.Text(), nullable=True),
        sa.Column("machine", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=True),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column("failure_type", sa.Text(), nullable=True),
        sa.Column("failure_reason", sa.Text(), nullable=True),
        sa.Column("failure_detail", sa.Text(), nullable=True),
        sa.Column("output", sa.Text(), nullable=True),
        sa.Column("analytics", sa.Text(), nullable=True),
        sa.Column("specific_data", sa.Text(), nullable=False),
        sa.CheckConstraint("(status = 'in_progress') = (claim IS NOT NULL)", name="items_in_progress_is_claimed"),
        sa.CheckConstraint("(status = 'new') = (line IS NOT NULL)", name="items_new_stands_in_line"),
        sa.CheckConstraint(
            "status IN ('new', 'in_progress', 'successful', 'failed', 'abandoned', 'retried', 'deleted')",
            name="items_known_status",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("items_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "items_attempts",
        "items",
        ["first_attempt"],
        unique=False,
        sqlite_where=sa.text("first_attempt IS NOT NULL"),
        postgresql_where=sa.text("first_attempt IS NOT NULL"),
    )
    op.create_index("items_by_reference", "items", ["reference"], unique=False)
    op.create_index("items_by_status", "items", ["queue_id", "status", "id"], unique=False)
    op.create_index(
        "items_ended",
        "items",
        ["queue_id", "ended_at"],
        unique=False,
        sqlite_where=sa.text("ended_at IS NOT NULL"),
        postgresql_where=sa.text("ended_at IS NOT NULL"),
    )
    op.create_index(
        "items_held_outside",
        "items",
        ["queue_id", "abandon_at"],
        unique=False,
        sqlite_where=sa.text("abandon_at IS NOT NULL"),
        postgresql_where=sa.text("abandon_at IS NOT NULL"),
    )
    op.create_index(
        "items_one_retry_each",
        "items",
        ["retry_of"],
        unique=True,
        sqlite_where=sa.text("retry_of IS NOT NULL"),
        postgresql_where=sa.text("retry_of IS NOT NULL"),
    )
    op.create_index(
        "items_postponed",
        "items",
        ["queue_id", "postpone_until"],
        unique=False,
        sqlite_where=sa.text("line = 'postponed'"),
        postgresql_where=sa.text("line = 'postponed'"),
    )
    op.create_index(
        "items_postponed_deadlines",
        "items",
        ["queue_id", "deadline"],
        unique=False,
        sqlite_where=sa.text("line = 'postponed' AND deadline IS NOT NULL"),
        postgresql_where=sa.text("line = 'postponed' AND deadline IS NOT NULL"),
    )
    op.create_index(
        "items_ready",
        "items",
        ["queue_id", "turn", "id"],
        unique=False,
        sqlite_where=sa.text("line = 'ready'"),
        postgresql_where=sa.text("line = 'ready'"),
    )
    op.create_index(
        "items_unsuccessful",
        "items",
        ["queue_id", "ended_at", "failure_type", "status"],
        unique=False,
        sqlite_where=sa.text("ended_at IS NOT NULL AND status <> 'successful'"),
        postgresql_where=sa.text("ended_at IS NOT NULL AND status <> 'successful'"),
    )
    op.create_table(
        "messages",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("correlation", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("payload", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("messages_pk")),
    )
    op.create_index("messages_by_expiry", "messages", ["expires_at"], unique=False)
    op.create_index("messages_by_name", "messages", ["name", "correlation"], unique=False)
    op.create_table(
        "queues",
        sa.Column("id", ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folded_name", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("schemas", sa.Text(), nullable=False),
        sa.Column("has_performer", sa.Boolean(), nullable=False),
        sa.Column("failure_streak", sa.Integer(), nullable=False),
        sa.Column("paused_at", sa.BigInteger(), nullable=True),
        sa.Column("paused_by", sa.Text(), nullable=True),
        sa.Column("paused_reason", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("queues_pk")),
        sa.UniqueConstraint("folded_name", name=op.f("queues_folded_name_uq")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "receipts",
        sa.Column("token_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("reply", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("token_id", "key", name=op.f("receipts_pk")),
    )
    op.create_index("receipts_by_expiry", "receipts", ["expires_at"], unique=False)
    op.create_table(
        "sample_retries",
        sa.Column("id", ID, nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("sample", sa.Integer(), nullable=False),
        sa.Column("batch", sa.Integer(), nullable=False),
        sa.Column("tolerate", sa.Integer(), nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.Column("released", sa.BigInteger(), nullable=False),
        sa.Column("succeeded", sa.BigInteger(), nullable=False),
        sa.Column("failed", sa.BigInteger(), nullable=False),
        sa.Column("skipped", sa.BigInteger(), nullable=False),
        sa.Column("owed", sa.Integer(), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("sample_retries_pk")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "sample_retry_items",
        sa.Column("sample_retry_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("position", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("first_attempt", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("retry_id", sa.BigInteger(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("sample_retry_id", "position", name=op.f("sample_retry_items_pk")),
    )
    op.create_index("sample_retry_items_by_chain", "sample_retry_items", ["first_attempt"], unique=False)
    op.create_index(
        "sample_retry_items_by_state", "sample_retry_items", ["sample_retry_id", "state", "position"], unique=False
    )
    op.create_table(
        "schedules",
        sa.Column("dispatcher", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("dispatcher", "rule", name=op.f("schedules_pk")),
    )
    op.create_table(
        "sign_ins",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("token_id", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("sign_ins_pk")),
    )
    op.create_table(
        "tokens",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folded_name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("queue_ids", sa.Text(), nullable=True),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=True),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("tokens_pk")),
        sa.UniqueConstraint("digest", name=op.f("tokens_digest_uq")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "tokens_one_per_name",
        "tokens",
        ["folded_name"],
        unique=True,
        sqlite_where=sa.text("revoked_at IS NULL"),
        postgresql_where=sa.text("revoked_at IS NULL"),
    )
    op.create_table(
        "waits",
        sa.Column("id", ID, nullable=False),
        sa.Column("instance_id", sa.Text(), nullable=False),
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("deployment_id", sa.BigInteger(), nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=True),
        sa.Column("item_id", sa.BigInteger(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("element", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("message_name", sa.Text(), nullable=True),
        sa.Column("correlation", sa.Text(), nullable=True),
        sa.Column("awaited_item", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("details", sa.Text(), nullable=True),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("waits_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "waits_due",
        "waits",
        ["deployment_id", "due_at"],
        unique=False,
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(
        "waits_for_item",
        "waits",
        ["awaited_item"],
        unique=False,
        sqlite_where=sa.text("awaited_item IS NOT NULL"),
        postgresql_where=sa.text("awaited_item IS NOT NULL"),
    )
    op.create_index(
        "waits_for_message",
        "waits",
        ["message_name", "correlation"],
        unique=False,
        sqlite_where=sa.text("message_name IS NOT NULL"),
        postgresql_where=sa.text("message_name IS NOT NULL"),
    )
    op.create_index(
        "waits_for_person",
        "waits",
        ["id"],
        unique=False,
        sqlite_where=sa.text("kind = 'task'"),
        postgresql_where=sa.text("kind = 'task'"),
    )
    op.create_index("waits_unique", "waits", ["instance_id", "request_id"], unique=True)
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("stopping", sa.Boolean(), nullable=False),
        sa.Column("report", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("workers_pk")),
    )
