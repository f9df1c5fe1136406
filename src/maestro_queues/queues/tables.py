"""Queues, their items, and what has happened to them."""

from sqlalchemy import BigInteger, Boolean, CheckConstraint, Column, Index, Integer, Table, Text, text

from maestro_queues.store.columns import BoundedJson, Id, Instant, Json, SentenceJson, metadata, partial_index

queues = Table(
    "queues",
    metadata,
    Column("id", Id, primary_key=True),
    Column("key", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("folded_name", Text, nullable=False, unique=True),
    Column("origin", Text, nullable=False),
    Column("policy", Json, nullable=False),
    Column("schemas", Json, nullable=False),
    Column("has_performer", Boolean, nullable=False),
    Column("failure_streak", Integer, nullable=False),
    Column("paused_at", Instant),
    Column("paused_by", Text),
    Column("paused_reason", SentenceJson),
    Column("created_at", Instant, nullable=False),
    # The name of the project that it belongs to. Null if a client made it, or format 1 stored it.
    Column("project", Text),
    # See `Queue.inherited`.
    Column("inherited", Json),
    sqlite_autoincrement=True,
)

items = Table(
    "items",
    metadata,
    Column("id", Id, primary_key=True),
    Column("key", Text, nullable=False),
    Column("queue_id", BigInteger, nullable=False),
    Column("reference", Text),
    Column("status", Text, nullable=False),
    # A new item is 'ready' or 'postponed'. Claims read only those that are ready, by `sort_key`.
    Column("readiness", Text),
    Column("sort_key", BigInteger, nullable=False),
    Column("priority", Text, nullable=False),
    Column("deadline", Instant),
    Column("postpone_until", Instant),
    Column("attempt", Integer, nullable=False),
    Column("retry_of", BigInteger),
    Column("first_attempt", BigInteger),
    Column("retries_used", Integer, nullable=False),
    Column("postponements", Integer, nullable=False),
    Column("claim", Text),
    # Set only while an outside performer holds the item.
    Column("abandon_at", Instant),
    Column("waiting_for", SentenceJson),
    Column("progress", Text),
    Column("review", Text),
    Column("agent", Text),
    Column("machine", Text),
    Column("created_at", Instant, nullable=False),
    Column("started_at", Instant),
    Column("ended_at", Instant),
    Column("failure_type", Text),
    Column("failure_reason", Text),
    # The long values come last: SQLite reads a row from its start, and stops at the last column asked for.
    Column("failure_detail", Text),
    Column("output", BoundedJson),
    Column("analytics", BoundedJson),
    # Read `payloads.PAYLOAD`, as it may stand apart.
    Column("specific_data", BoundedJson, key="own_payload", nullable=False),
    Column("in_doubt", Text),
    # On the first attempt of a chain that release 0.1.0 began, whose idempotency keys must stay as they were.
    Column("keys_by_position", Boolean),
    # The first attempt's id, on a retry that keeps its place.
    Column("kept_place", BigInteger),
    # A digest of the payload's `exclusive_by` field.
    Column("exclusive_key", Text),
    Column("dispatch_id", BigInteger),
    Column("source_file", Text),
    Column("source_row", BigInteger),
    # A digest that like failures share. See `failure_causes`.
    Column("failure_cause", Text),
    # Set only on an item that was successful when it was deleted, so that rates still count it.
    Column("had_succeeded", Boolean),
    Column("risk_sla_date", Instant),
    # On every attempt of a chain whose steps were renamed. See `renamed_steps`.
    Column("renamed_steps", Json),
    Column("erased_at", Instant),
    CheckConstraint(
        "status IN ('new', 'in_progress', 'successful', 'failed', 'abandoned', 'retried', 'deleted')",
        name="items_known_status",
    ),
    CheckConstraint("(status = 'new') = (readiness IS NOT NULL)", name="items_new_stands_in_line"),
    CheckConstraint("(status = 'in_progress') = (claim IS NOT NULL)", name="items_in_progress_is_claimed"),
    partial_index("items_ready", "queue_id", "sort_key", text("coalesce(kept_place, id)"), where="readiness = 'ready'"),
    # "Not postponed" is "ready", worded so that no planner can take `items_ready` for it and read past a busy key.
    partial_index(
        "items_ready_by_key",
        *("exclusive_key", "queue_id", "sort_key", text("coalesce(kept_place, id)")),
        where="readiness <> 'postponed' AND exclusive_key IS NOT NULL",
    ),
    partial_index("items_postponed", "queue_id", "postpone_until", where="readiness = 'postponed'"),
    partial_index("items_held_outside", "queue_id", "abandon_at", where="abandon_at IS NOT NULL"),
    partial_index("items_attempts", "first_attempt", where="first_attempt IS NOT NULL"),
    partial_index("items_one_retry_each", "retry_of", where="retry_of IS NOT NULL", unique=True),
    partial_index("items_ended", "queue_id", "ended_at", where="ended_at IS NOT NULL"),
    partial_index("items_erased", "erased_at", where="erased_at IS NOT NULL"),
    partial_index("items_in_doubt", "queue_id", "id", where="in_doubt IS NOT NULL"),
    partial_index("items_by_dispatch", "dispatch_id", "source_row", where="dispatch_id IS NOT NULL"),
    partial_index("items_unfinished_by_dispatch", "dispatch_id", where="dispatch_id IS NOT NULL AND ended_at IS NULL"),
    Index("items_by_status", "queue_id", "status", "id"),
    Index("items_by_reference", "reference"),
    # For operators' questions. An item that succeeds at its first delivery enters none, so they cost it nothing.
    partial_index(
        "items_unsuccessful",
        *("queue_id", "ended_at", "failure_type", "status"),
        where="ended_at IS NOT NULL AND status <> 'successful'",
    ),
    partial_index(
        "items_by_cause",
        *("queue_id", "failure_cause", "failure_type", "id", "status", "ended_at"),
        where="failure_cause IS NOT NULL",
    ),
    partial_index(
        "items_deleted_successes",
        *("queue_id", "ended_at", "failure_type", "had_succeeded"),
        where="had_succeeded IS NOT NULL",
    ),
    partial_index(
        "items_postponed_deadlines", "queue_id", "deadline", where="readiness = 'postponed' AND deadline IS NOT NULL"
    ),
    # An id must never come back after retention has removed its item.
    sqlite_autoincrement=True,
)

payloads = Table(
    "payloads",
    metadata,
    Column("item_id", Id, primary_key=True, autoincrement=False),
    Column("content", BoundedJson, nullable=False),
)

# Where each key of `exclusive_by` stands in its queue, at the earliest. See `exclusive_keys`.
key_positions = Table(
    "key_positions",
    metadata,
    Column("id", Id, primary_key=True),
    Column("queue_id", BigInteger, nullable=False),
    Column("key", Text, nullable=False),
    Column("sort_key", BigInteger, nullable=False),
    Column("place", BigInteger, nullable=False),
    Index("key_positions_in_order", "queue_id", "sort_key", "place"),
)

# One row for each claim under a `rate_limit`. `total` is a running total of `started`.
starts = Table(
    "starts",
    metadata,
    Column("queue_id", BigInteger, primary_key=True, autoincrement=False),
    Column("at", Instant, primary_key=True),
    Column("total", BigInteger, primary_key=True, autoincrement=False),
    Column("started", Integer, nullable=False),
    sqlite_with_rowid=False,
)

# A hold belongs to a retry chain, not to an item, so it outlasts both a retry and a purge.
held_references = Table(
    "held_references",
    metadata,
    Column("queue_id", BigInteger, primary_key=True, autoincrement=False),
    Column("reference", Text, primary_key=True),
    # The value of `unique_reference` under which it counts.
    Column("rule", Text, primary_key=True),
    Column("key", Text, nullable=False),
    # Of the item as it was first added. See `fingerprints`.
    Column("fingerprint", Text),
    sqlite_with_rowid=False,
)

# Like a hold, the record of steps belongs to a retry chain.
item_steps = Table(
    "item_steps",
    metadata,
    Column("first_attempt", BigInteger, primary_key=True, autoincrement=False),
    Column("element", Text, primary_key=True),
    # In the order of its bytes, so that those with one beginning are a range.
    Column("occurrence", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    Column("queue_id", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("round", Integer),
    Column("position", Text),
    Column("once", Boolean, nullable=False),
    Column("resumed", Boolean, nullable=False),
    Column("instance_id", Text),
    Column("at", Instant, nullable=False),
    Column("result", Json),
    partial_index("item_steps_in_doubt", "first_attempt", "element", "round", where="state = 'in_doubt'"),
)

# A chain's files. `place` is where the content is, in the store of `project`.
attachments = Table(
    "attachments",
    metadata,
    Column("id", Id, primary_key=True),
    Column("queue_id", BigInteger, nullable=False),
    Column("item_id", BigInteger, nullable=False),
    Column("first_attempt", BigInteger, nullable=False),
    Column("file_name", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("project", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Index("attachments_by_chain", "first_attempt"),
    Index("attachments_by_place", "place"),
    sqlite_autoincrement=True,
)

# Contents that an item is yet to get, or has lost. See `attachments`.
loose_files = Table(
    "loose_files",
    metadata,
    Column("key", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("due_at", Instant, nullable=False),
    Column("for_queue", BigInteger),
    Column("file_name", Text),
    Column("size", BigInteger),
    Column("dispatch_id", BigInteger),
    Column("source_label", Text),
    Column("source_row", BigInteger),
    Index("loose_files_by_place", "place"),
    Index("loose_files_by_row", "dispatch_id", "source_row"),
)

# History and logs together: a row of kind 'log' is what a handler said, any other is something that happened.
events = Table(
    "events",
    metadata,
    Column("id", Id, primary_key=True),
    Column("at", Instant, nullable=False),
    Column("queue_id", BigInteger),
    Column("item_id", BigInteger),
    Column("instance_id", Text),
    Column("kind", Text, nullable=False),
    Column("level", Text, nullable=False),
    Column("status", Text),
    Column("agent", Text, nullable=False),
    Column("machine", Text, nullable=False),
    Column("element", Text),
    Column("message", Text, nullable=False),
    Column("data", Json),
    # The message's template and fields. See `history`.
    Column("sentence", Text),
    Index("events_by_item", "item_id"),
    partial_index("events_without_item", "instance_id", where="item_id IS NULL"),
    sqlite_autoincrement=True,
)
