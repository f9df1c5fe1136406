"""Each feeding of a queue with its report."""

from sqlalchemy import BigInteger, Column, Index, Table, Text

from maestro_queues.store.columns import Id, Instant, Json, SentenceJson, metadata, partial_index

dispatches = Table(
    "dispatches",
    metadata,
    Column("id", Id, primary_key=True),
    Column("dispatcher", Text),
    Column("queue_id", BigInteger),
    Column("source", Text),
    Column("trigger", Text, nullable=False),
    Column("instance_id", Text),
    Column("cursor_id", BigInteger),
    Column("agent", Text, nullable=False),
    Column("machine", Text, nullable=False),
    Column("read", BigInteger, nullable=False),
    Column("added", BigInteger, nullable=False),
    Column("duplicates", BigInteger, nullable=False),
    Column("rejected", BigInteger, nullable=False),
    Column("warnings", Json, nullable=False),
    Column("error", SentenceJson),
    Column("started_at", Instant, nullable=False),
    Column("ended_at", Instant),
    Index("dispatches_by_queue", "queue_id", "id"),
    Index("dispatches_by_dispatcher", "dispatcher", "id"),
    partial_index("dispatches_open", "dispatcher", where="ended_at IS NULL"),
    partial_index("dispatches_by_cursor", "cursor_id", where="cursor_id IS NOT NULL"),
    sqlite_autoincrement=True,
)

# The rows that did not become items. A rejection has no last_row; a run of skipped rows has.
dispatch_rows = Table(
    "dispatch_rows",
    metadata,
    Column("id", Id, primary_key=True),
    Column("dispatch_id", BigInteger, nullable=False),
    Column("file", Text),
    Column("first_row", BigInteger, nullable=False),
    Column("last_row", BigInteger),
    Column("reason", SentenceJson, nullable=False),
    Index("dispatch_rows_by_dispatch", "dispatch_id", "first_row"),
)

# How far the import of a long file has come. The fingerprint is cleared when the import ends.
import_cursors = Table(
    "import_cursors",
    metadata,
    Column("id", Id, primary_key=True),
    Column("fingerprint", Text),
    Column("last_row", BigInteger, nullable=False),
    Index("import_cursors_unique", "fingerprint", unique=True),
    sqlite_autoincrement=True,
)
