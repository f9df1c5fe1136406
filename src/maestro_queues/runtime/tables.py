"""Process instances, what they wait for, and the workers that run them."""

from sqlalchemy import BigInteger, Boolean, CheckConstraint, Column, Index, Integer, LargeBinary, Table, Text

from maestro_queues.store.columns import CheckedJson, Id, Instant, Json, SentenceJson, metadata, partial_index

diagrams = Table(
    "diagrams",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("source", LargeBinary, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("dependencies", Json),
)

# One version of a diagram in one role. It is the unit that a worker can or cannot serve.
deployments = Table(
    "deployments",
    metadata,
    Column("id", Id, primary_key=True),
    Column("role", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    # The names that the last worker to start had values for, whichever version was its own. For `deploy check`.
    Column("bindings", Json),
    Index("deployments_unique", "role", "name", "digest", unique=True),
    sqlite_autoincrement=True,
)

instances = Table(
    "instances",
    metadata,
    Column("id", Text, primary_key=True),
    Column("deployment_id", BigInteger, nullable=False),
    Column("queue_id", BigInteger),
    Column("item_id", BigInteger),
    Column("claim", Text),
    Column("dispatch_id", BigInteger),
    Column("status", Text, nullable=False),
    Column("worker_id", Text),
    # Rises whenever the instance changes hands. Every write of its state names the epoch it expects.
    Column("epoch", Integer, nullable=False),
    Column("recoveries", Integer, nullable=False),
    Column("mark", Text),
    Column("started_at", Instant, nullable=False),
    Column("ended_at", Instant),
    Column("fault", Json),
    # Read it with `read_steps`, as it may be a shared text's key.
    Column("steps", CheckedJson),
    # Read `SAVED_TRAIL`, as it may be shared.
    Column("trail", Text),
    Column("variables", CheckedJson),
    # See `saved_states`.
    Column("state", Text),
    # The worker that may still have a large, waiting instance in memory. See `parked`.
    Column("parked_by", Text),
    CheckConstraint(
        "status IN ('ready', 'running', 'waiting', 'completed', 'faulted', 'cancelled')", name="instances_known_status"
    ),
    CheckConstraint("(status = 'running') = (worker_id IS NOT NULL)", name="instances_running_has_worker"),
    partial_index("instances_running", "queue_id", where="worker_id IS NOT NULL"),
    partial_index("instances_ready", "deployment_id", "id", where="status = 'ready'"),
    partial_index("instances_waiting", "deployment_id", where="status = 'waiting'"),
    partial_index("instances_stopped", "status", "id", where="status = 'faulted' OR status = 'cancelled'"),
    partial_index("instances_by_dispatch", "dispatch_id", where="dispatch_id IS NOT NULL"),
    Index("instances_by_item", "item_id"),
)

shared_texts = Table(
    "shared_texts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("deployment_id", BigInteger, nullable=False),
    Column("content", Text, nullable=False),
    Index("shared_texts_by_deployment", "deployment_id"),
)

state_entries = Table(
    "state_entries",
    metadata,
    Column("instance_id", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("entry", Text, nullable=False),
)

waits = Table(
    "waits",
    metadata,
    Column("id", Id, primary_key=True),
    Column("instance_id", Text, nullable=False),
    Column("request_id", Text, nullable=False),
    Column("deployment_id", BigInteger, nullable=False),
    Column("queue_id", BigInteger),
    Column("item_id", BigInteger),
    Column("kind", Text, nullable=False),
    Column("element", Text, nullable=False),
    Column("description", SentenceJson, nullable=False),
    # A timer's time; for any other wait, the moment it was answered. Workers look at nothing else.
    Column("due_at", Instant),
    Column("message_name", Text),
    Column("correlation", Text),
    Column("awaited_item", BigInteger),
    Column("created_at", Instant, nullable=False),
    Column("details", Json),
    Column("answer", Json),
    # Of a task: whom it is for and whom it excludes, as `assignment.searchable` writes them, and when a timer ends it.
    Column("assignees", Text),
    Column("excluded", Text),
    Column("expires_at", Instant),
    Index("waits_unique", "instance_id", "request_id", unique=True),
    partial_index("waits_due", "deployment_id", "due_at", where="due_at IS NOT NULL"),
    partial_index("waits_due_by_instance", "instance_id", "due_at", "id", where="due_at IS NOT NULL"),
    partial_index("waits_for_message", "message_name", "correlation", where="message_name IS NOT NULL"),
    partial_index("waits_for_item", "awaited_item", where="awaited_item IS NOT NULL"),
    partial_index("waits_for_person", "id", where="kind = 'task'"),
    sqlite_autoincrement=True,
)

# A task that was decided, was withdrawn or has expired, under the id that its wait had.
closed_tasks = Table(
    "closed_tasks",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("instance_id", Text, nullable=False),
    Column("queue_id", BigInteger),
    Column("item_id", BigInteger),
    Column("element", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("details", Json, nullable=False),
    Column("assignees", Text),
    Column("excluded", Text),
    Column("expires_at", Instant),
    Column("status", Text, nullable=False),
    Column("closed_at", Instant, nullable=False),
    Column("closed_by", Text),
    Column("entry_point", Text),
    Column("result", Json),
    Index("closed_tasks_by_item", "item_id", "instance_id"),
)

# Messages that arrived before anything waited for them.
messages = Table(
    "messages",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("correlation", Text),
    Column("expires_at", Instant, nullable=False),
    Column("payload", Json),
    Index("messages_by_name", "name", "correlation"),
    Index("messages_by_expiry", "expires_at"),
)

# For each worker that fails to open the resources of a queue or a dispatcher, the latest failure.
session_faults = Table(
    "session_faults",
    metadata,
    Column("id", Id, primary_key=True),
    Column("queue_id", BigInteger),
    Column("dispatcher", Text),
    Column("worker_id", Text, nullable=False),
    Column("resource", Text, nullable=False),
    # As in `login_attempts`.
    Column("secrets", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("gave_up", Boolean, nullable=False),
    Column("sessions", Integer, nullable=False),
    # An operator has asked the worker to try again.
    Column("resumed", Boolean, nullable=False),
)

# The attempts to open a resource that are under way or have failed, and the latest that succeeded.
login_attempts = Table(
    "login_attempts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project", Text, nullable=False),
    Column("resource", Text, nullable=False),
    # Where they are read from.
    Column("secrets", Text, nullable=False),
    # These two are empty but on a failure. See `worker/credentials.py` for the digest.
    Column("digest", Text, nullable=False),
    Column("slot", Text, nullable=False),
    Column("worker_id", Text, nullable=False),
    Column("machine", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("at", Instant, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("machine", Text, nullable=False),
    Column("started_at", Instant, nullable=False),
    Column("seen_at", Instant, nullable=False),
    Column("expires_at", Instant, nullable=False),
    Column("stopping", Boolean, nullable=False),
    Column("report", Json, nullable=False),
)

# Steps that were cut off and may still be running on a worker, in a queue with `exclusive_by`. See `busy_keys`.
lingering_steps = Table(
    "lingering_steps",
    metadata,
    Column("id", Id, primary_key=True),
    Column("queue_id", BigInteger, nullable=False),
    Column("item_id", BigInteger, nullable=False),
    Column("worker_id", Text, nullable=False),
    Column("since", Instant, nullable=False),
    Index("lingering_steps_by_worker", "queue_id", "worker_id"),
)

# One event for one target. See `alerts` and `outbox`.
alerts = Table(
    "alerts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("key", Text, nullable=False),
    Column("project", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("queue_id", BigInteger),
    Column("subject_id", BigInteger),
    Column("reason", SentenceJson),
    Column("once", Text),
    Column("status", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("error", Text),
    # The mail addresses that have it already, while others do not.
    Column("reached", Json),
    Column("created_at", Instant, nullable=False),
    # Set while it is pending, and `ended_at` afterwards.
    Column("due_at", Instant),
    Column("ended_at", Instant),
    partial_index("alerts_due", "project", "target", "due_at", "id", where="due_at IS NOT NULL"),
    partial_index("alerts_ended", "project", "target", "event", "ended_at", where="ended_at IS NOT NULL"),
    partial_index("alerts_once", "project", "target", "once", where="once IS NOT NULL", unique=True),
    partial_index("alerts_undelivered", "project", where="status <> 'sent'"),
    sqlite_autoincrement=True,
)
