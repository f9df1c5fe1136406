"""A request sent again with the same Idempotency-Key acts once.

Its reply is stored in the transaction of the effect, and the table's primary key lets only one of two twin requests
commit. A refused request leaves no record, so it may be mended and sent again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from sqlalchemy import Executable, bindparam, delete, select, tuple_, update
from sqlalchemy.dialects import postgresql, sqlite

from maestro_queues.api.tables import receipts
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.store.transaction import Transaction

KEPT_FOR = timedelta(hours=24)

_FIND = select(receipts).where(
    receipts.c.token_id.in_(bindparam("tokens", expanding=True)), receipts.c.key.in_(bindparam("keys", expanding=True))
)


class KeyReused(Invalid):
    pass


class JustAnswered(Conflict):
    pass


class StillRunning(Conflict):
    pass


@dataclass(frozen=True, kw_only=True, slots=True)
class IdempotencyRecord:
    token_id: int
    key: str
    fingerprint: str
    """Of the request, to tell a repeat from another request under the same key."""

    def fill(self, tx: Transaction, reply: Any) -> None:
        tx.execute(update(receipts).filter_by(token_id=self.token_id, key=self.key).values(reply=[reply]))

    def drop(self, tx: Transaction) -> None:
        tx.execute(delete(receipts).filter_by(token_id=self.token_id, key=self.key))


class StoredReplies:
    """Those of the requests in one transaction: read together at its start, and stored together at its end.

    A reply is kept inside a list, since it may itself be null. No list means that its request is still running.
    """

    def __init__(self, tx: Transaction, expected: Sequence[IdempotencyRecord]) -> None:
        wanted = {"tokens": list({each.token_id for each in expected}), "keys": [each.key for each in expected]}
        found = tx.execute(_FIND, wanted).mappings() if expected else ()
        self._tx = tx
        self._known: dict[tuple[int, str], Any] = {(row["token_id"], row["key"]): row for row in found}
        self._new: list[dict[str, Any]] = []

    def earlier(self, record: IdempotencyRecord | None) -> list[Any] | None:
        """The first reply, if this request is a repeat."""
        if record is None or (row := self._known.get((record.token_id, record.key))) is None:
            return None
        if row["fingerprint"] != record.fingerprint:
            raise KeyReused("This Idempotency-Key was used for a different request. Use a new key for each.")
        if row["reply"] is None:
            raise StillRunning(
                "The first request with this Idempotency-Key has not finished. Ask again shortly. "
                "If the server was stopped meanwhile, use a new key to do the rest."
            )
        return list(row["reply"])

    def keep(self, record: IdempotencyRecord | None, reply: list[Any] | None) -> None:
        if record is not None:
            row = {"token_id": record.token_id, "key": record.key, "fingerprint": record.fingerprint}
            self._new.append(row | {"reply": reply, "expires_at": self._tx.now + KEPT_FOR})
            self._known[record.token_id, record.key] = self._new[-1]

    def store(self) -> None:
        # In one order, so that two transactions with the same keys cannot deadlock.
        rows = sorted(self._new, key=lambda row: (row["token_id"], row["key"]))
        if len(self._tx.fetch(_insert(self._tx.is_postgres), *rows)) != len(rows):
            raise JustAnswered("Another request with this Idempotency-Key has just been answered. Ask again.")


def expire_replies(tx: Transaction, limit: int = 2000) -> int:
    old = select(receipts.c.token_id, receipts.c.key).where(receipts.c.expires_at <= tx.now).limit(limit)
    return tx.execute(delete(receipts).where(tuple_(receipts.c.token_id, receipts.c.key).in_(old))).rowcount


@cache
def _insert(postgres: bool) -> Executable:
    statement = postgresql.insert(receipts) if postgres else sqlite.insert(receipts)
    return statement.on_conflict_do_nothing().returning(receipts.c.token_id)
