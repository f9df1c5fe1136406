"""Who may use the server."""

from sqlalchemy import Column, Table, Text

from maestro_queues.store.columns import Id, Instant, Json, metadata, partial_index

tokens = Table(
    "tokens",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("folded_name", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    # Null is every queue.
    Column("queue_ids", Json),
    Column("created_by", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("expires_at", Instant),
    Column("revoked_at", Instant),
    Column("groups", Json),
    Column("email", Text),
    partial_index("tokens_one_per_name", "folded_name", where="revoked_at IS NULL", unique=True),
    sqlite_autoincrement=True,
)

# Those who have signed in with the company's account. Someone whose name has changed has a row for each name.
people = Table(
    "people",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("folded_name", Text, nullable=False),
    Column("issuer", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("email", Text),
    Column("provider_groups", Json, nullable=False),
    Column("signed_in_at", Instant, nullable=False),
    Column("removed_at", Instant),
    partial_index("people_one_per_name", "folded_name", where="removed_at IS NULL", unique=True),
    sqlite_autoincrement=True,
)
