"""Who is signed in to the console."""

from sqlalchemy import BigInteger, Column, Table, Text

from maestro_queues.store.columns import Instant, metadata

# Of kind 'session' for a browser's cookie, or 'link' for the first start's link until it is used.
sign_ins = Table(
    "sign_ins",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    # One of the two.
    Column("token_id", BigInteger),
    Column("person_id", BigInteger),
    Column("expires_at", Instant, nullable=False),
)
