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
    Column("grouped", BigInteger, nullable=False, server_default="0"),
    # Set while the feeding has ended, and every item that it added has reached its last attempt's end.
    Column("finished_at", Instant),
    # When a firing of the dispatcher's schedule fell due that waits for this run.
    Column("holds_firing_since", Instant),
    # Tells an upload that is sent again from a new one.
    Column("request_key", Text),
    # The folded names of the queues that its diagram can add to. Null if that was not known when it started.
    Column("may_feed", Json),
    Index("dispatches_by_queue", "queue_id", "id"),
    Index("dispatches_by_dispatcher", "dispatcher", "id"),
    partial_index("dispatches_open", "dispatcher", where="ended_at IS NULL"),
    partial_index("dispatches_faulted", "dispatcher", "ended_at", where="error IS NOT NULL"),
    partial_index("dispatches_by_request", "request_key", where="request_key IS NOT NULL"),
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

# Each file that a dispatch read or refused, and the rows that its handlers gave, which have no `path`.
dispatch_files = Table(
    "dispatch_files",
    metadata,
    Column("id", Id, primary_key=True),
    Column("dispatch_id", BigInteger, nullable=False),
    # As the report names it. Empty where the report names no file.
    Column("label", Text, nullable=False),
    # As its items name it.
    Column("name", Text),
    Column("layout", Json),
    # Its rows in `source_rows`. Runs that find the same rows in a file share one copy.
    Column("rows_id", BigInteger),
    Column("rows_digest", Text),
    Column("refusal", SentenceJson),
    # How many source items it gave, and how many of them the diagram has tried to add.
    Column("offered", BigInteger, nullable=False),
    Column("tried", BigInteger, nullable=False),
    # The rest is for a drop folder: see `moving`.
    Column("claim", Text),
    Column("move_state", Text),
    Column("move", Json),
    Column("moved_to", Text),
    Column("move_problem", Text),
    Index("dispatch_files_by_dispatch", "dispatch_id", "label", unique=True),
    partial_index("dispatch_files_by_rows", "rows_id", where="rows_id IS NOT NULL"),
    partial_index("dispatch_files_by_digest", "rows_digest", where="rows_digest IS NOT NULL"),
    partial_index("dispatch_files_claimed", "claim", where="claim IS NOT NULL", unique=True),
    partial_index("dispatch_files_to_move", "move_state", where="move_state IS NOT NULL"),
    sqlite_autoincrement=True,
)

# Every input row as it was written, for the result workbook and the rejects.
source_rows = Table(
    "source_rows",
    metadata,
    Column("rows_id", BigInteger, primary_key=True, autoincrement=False),
    Column("row", BigInteger, primary_key=True, autoincrement=False),
    # The row that its item's `source` names: itself, or the first of its group.
    Column("item_row", BigInteger, nullable=False),
    Column("content", Json, nullable=False),
)

# What retention leaves of an item while its dispatch is kept, so that its row does not look as if it was never added.
removed_items = Table(
    "removed_items",
    metadata,
    Column("item_id", BigInteger, primary_key=True, autoincrement=False),
    Column("dispatch_id", BigInteger, nullable=False),
    Column("source_file", Text),
    Column("source_row", BigInteger, nullable=False),
    Column("status", Text, nullable=False),
    Column("attempt", BigInteger, nullable=False),
    Index("removed_items_by_dispatch", "dispatch_id", "source_row"),
)

dispatcher_pauses = Table(
    "dispatcher_pauses",
    metadata,
    Column("dispatcher", Text, primary_key=True),
    Column("paused_at", Instant, nullable=False),
    Column("paused_by", Text, nullable=False),
    Column("reason", Text, nullable=False),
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
