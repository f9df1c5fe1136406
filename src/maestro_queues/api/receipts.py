"""A request sent again with the same Idempotency-Key acts once.

The receipt is inserted in the transaction of the effect, and its primary key lets only one of two twin requests
commit. A refused request leaves no receipt, so it may be mended and sent again.
"""

from collections.abc import Callable, Sequence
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

_THIS = (receipts.c.token_id == bindparam("token"), receipts.c.key == bindparam("given"))
_FIND = select(receipts).where(*_THIS)
_FIND_ALL = select(receipts).where(
    receipts.c.token_id.in_(bindparam("tokens", expanding=True)), receipts.c.key.in_(bindparam("keys", expanding=True))
)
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
        while not tx.fetch(_insert(tx.is_postgres), self.row(tx, None)):
            if (earlier := tx.execute(_FIND, self._where).first()) is not None:
                self.require_same(earlier.fingerprint)
                return earlier
        return None

    def require_same(self, fingerprint: str) -> None:
        if fingerprint != self.fingerprint:
            raise KeyReused("This Idempotency-Key was used for a different request. Use a new key for each.")

    def row(self, tx: Transaction, reply: list[Any] | None) -> dict[str, Any]:
        """A reply is stored inside a list, since it may itself be null."""
        named = {"token_id": self.token_id, "key": self.key, "fingerprint": self.fingerprint}
        return named | {"reply": reply, "expires_at": tx.now + KEPT_FOR}

    def fill(self, tx: Transaction, reply: Any) -> None:
        tx.batch(_FILL, self._where | {"reply": [reply]})

    def drop(self, tx: Transaction) -> None:
        tx.execute(_DROP, self._where)

    @property
    def _where(self) -> dict[str, Any]:
        return {"token": self.token_id, "given": self.key}


class Receipts:
    """Those of many requests in one transaction: read together at its start, and stored together at its end."""

    def __init__(self, tx: Transaction, expected: Sequence[Receipt]) -> None:
        wanted = {"tokens": list({each.token_id for each in expected}), "keys": [each.key for each in expected]}
        found = tx.execute(_FIND_ALL, wanted).mappings() if expected else ()
        self._tx = tx
        self._known: dict[tuple[int, str], Any] = {(row["token_id"], row["key"]): row for row in found}
        self._new: list[dict[str, Any]] = []

    def earlier(self, receipt: Receipt | None) -> list[Any] | None:
        """The first reply, alone in a list, if this request is a repeat."""
        if receipt is None or (row := self._known.get((receipt.token_id, receipt.key))) is None:
            return None
        receipt.require_same(row["fingerprint"])
        return list(row["reply"])

    def keep(self, receipt: Receipt | None, reply: Any) -> None:
        if receipt is not None:
            self._new.append(receipt.row(self._tx, [reply]))
            self._known[receipt.token_id, receipt.key] = self._new[-1]

    def store(self) -> None:
        if len(self._tx.fetch(_insert(self._tx.is_postgres), *self._new)) != len(self._new):
            raise Conflict("Another request with this Idempotency-Key has just been answered. Ask again.")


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
