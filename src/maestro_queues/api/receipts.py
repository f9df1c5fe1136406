"""A request sent again with the same Idempotency-Key acts once.

The receipt is inserted first, in the transaction of the effect. A twin request waits on its primary key, and then
finds either the committed reply or nothing. A refused request leaves no receipt, so it may be mended and sent again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from sqlalchemy import Executable, bindparam, delete, select, tuple_, update
from sqlalchemy.dialects import postgresql, sqlite

from maestro_queues.errors import Invalid
from maestro_queues.store import Transaction
from maestro_queues.store.tables.access import receipts

KEPT_FOR = timedelta(hours=24)

_THIS = (receipts.c.token_id == bindparam("token"), receipts.c.key == bindparam("given"))
_FIND = select(receipts).where(*_THIS)
_FILL = update(receipts).where(*_THIS)
_DROP = delete(receipts).where(*_THIS)


class KeyReused(Invalid):
    pass


@dataclass(frozen=True, kw_only=True, slots=True)
class Receipt:
    token_id: int
    key: str
    fingerprint: str
    """Of the request, to tell a repeat from another request under the same key."""

    def take(self, tx: Transaction) -> Any | None:
        """None if this is the first such request. Else the earlier one's row, whose `reply` is None while it runs."""
        while not self._insert(tx, None):
            if (earlier := self.find(tx)) is not None:
                return earlier
        return None

    def find(self, tx: Transaction) -> Any | None:
        earlier = tx.execute(_FIND, self._where).first()
        if earlier is not None and earlier.fingerprint != self.fingerprint:
            raise KeyReused("This Idempotency-Key was used for a different request. Use a new key for each.")
        return earlier

    def keep(self, tx: Transaction, reply: Any, *, unless: Exception) -> None:
        """In place of `take` and `fill`, where only the work shows whether a receipt is needed."""
        if not self._insert(tx, [reply]):
            raise unless

    def fill(self, tx: Transaction, reply: Any) -> None:
        tx.batch(_FILL, self._where | {"reply": [reply]})

    def drop(self, tx: Transaction) -> None:
        tx.execute(_DROP, self._where)

    def _insert(self, tx: Transaction, reply: Any) -> bool:
        row = {"token_id": self.token_id, "key": self.key, "fingerprint": self.fingerprint, "reply": reply}
        return tx.execute(_insert(tx.is_postgres), row | {"expires_at": tx.now + KEPT_FOR}).first() is not None

    @property
    def _where(self) -> dict[str, Any]:
        return {"token": self.token_id, "given": self.key}


def once(tx: Transaction, receipt: Receipt | None, work: Callable[[Transaction], Any]) -> Any:
    """What `work` returns, which must be plain JSON, or what it returned the first time."""
    if receipt is None:
        return work(tx)
    if (earlier := receipt.take(tx)) is not None:
        return earlier.reply[0]
    reply = work(tx)
    receipt.fill(tx, reply)
    return reply


def expire_receipts(tx: Transaction, limit: int = 2000) -> int:
    old = select(receipts.c.token_id, receipts.c.key).where(receipts.c.expires_at <= tx.now).limit(limit)
    return tx.execute(delete(receipts).where(tuple_(receipts.c.token_id, receipts.c.key).in_(old))).rowcount


@cache
def _insert(postgres: bool) -> Executable:
    statement = postgresql.insert(receipts) if postgres else sqlite.insert(receipts)
    return statement.on_conflict_do_nothing().returning(receipts.c.token_id)
