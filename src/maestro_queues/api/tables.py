"""The requests that have been carried out already."""

from sqlalchemy import BigInteger, Column, Index, Table, Text

from maestro_queues.store.columns import Instant, Json, metadata

receipts = Table(
    "receipts",
    metadata,
    Column("token_id", BigInteger, primary_key=True, autoincrement=False),
    Column("key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("expires_at", Instant, nullable=False),
    # Null while a request that takes several transactions is under way.
    Column("reply", Json),
    Index("receipts_by_expiry", "expires_at"),
)
