"""Comments, sample-first retries, stored replies, and the totals of what retention has removed."""

from sqlalchemy import BigInteger, Column, Index, Integer, Table, Text

from maestro_queues.store.columns import Id, Instant, Json, metadata, partial_index

comments = Table(
    "comments",
    metadata,
    Column("id", Id, primary_key=True),
    Column("queue_id", BigInteger, nullable=False),
    Column("item_id", BigInteger, nullable=False),
    Column("author", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("edited_at", Instant),
    Column("text", Text, nullable=False),
    Index("comments_by_item", "item_id"),
    sqlite_autoincrement=True,
)

sample_retries = Table(
    "sample_retries",
    metadata,
    Column("id", Id, primary_key=True),
    Column("queue_id", BigInteger, nullable=False),
    Column("status", Text, nullable=False),
    Column("sample", Integer, nullable=False),
    Column("batch", Integer, nullable=False),
    Column("tolerate", Integer, nullable=False),
    Column("total", BigInteger, nullable=False),
    Column("released", BigInteger, nullable=False),
    Column("succeeded", BigInteger, nullable=False),
    Column("failed", BigInteger, nullable=False),
    Column("skipped", BigInteger, nullable=False),
    # How many of the current batch are still to be released. A large batch takes several transactions.
    Column("owed", Integer, nullable=False),
    Column("note", Text),
    Column("finished_steps", Text),
    Column("agent", Text, nullable=False),
    Column("machine", Text, nullable=False),
    Column("started_at", Instant, nullable=False),
    Column("ended_at", Instant),
    sqlite_autoincrement=True,
)

# The items are fixed at the start, so that a retry which fails again is never picked up a second time.
sample_retry_items = Table(
    "sample_retry_items",
    metadata,
    Column("sample_retry_id", BigInteger, primary_key=True, autoincrement=False),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("item_id", BigInteger, nullable=False),
    Column("first_attempt", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("retry_id", BigInteger),
    Column("note", Text),
    # Null where format 1 chose the item.
    Column("chosen_status", Text),
    Index("sample_retry_items_by_state", "sample_retry_id", "state", "position"),
    Index("sample_retry_items_by_chain", "first_attempt"),
)

# The requests that have been carried out already. See `idempotency`.
receipts = Table(
    "receipts",
    metadata,
    Column("token_id", BigInteger, primary_key=True, autoincrement=False),
    Column("key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("expires_at", Instant, nullable=False),
    # Null while a request that takes several transactions is under way.
    Column("reply", Json),
    # The item that the reply may quote. 0 if it is about several, or about a dispatch.
    Column("item_id", BigInteger),
    Index("receipts_by_expiry", "expires_at"),
    partial_index("receipts_by_item", "item_id", where="item_id IS NOT NULL"),
)

# How many of the removed attempts had arrived, or had ended with an outcome, in the minute from `at`. See `throughput`.
removed_totals = Table(
    "removed_totals",
    metadata,
    Column("id", Id, primary_key=True),
    Column("queue_id", BigInteger, nullable=False),
    Column("at", Instant, nullable=False),
    Column("kind", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Index("removed_totals_by_time", "queue_id", "at"),
)
