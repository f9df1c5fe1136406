"""A request sent again with the same Idempotency-Key acts once.

Its reply is stored in the transaction of the effect, and the table's primary key lets only one of two twin requests
commit. A refused request leaves no record, so it may be mended and sent again.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from sqlalchemy import Executable, Text, bindparam, delete, or_, select, tuple_, type_coerce, update
from sqlalchemy.dialects import postgresql, sqlite

from maestro_queues.errors import Conflict, Invalid
from maestro_queues.operations.tables import receipts
from maestro_queues.store.transaction import Transaction

KEPT_FOR = timedelta(hours=24)

_SEVERAL = 0
# Most of a performer's replies hold nothing else.
_QUOTING_NOTHING = ("item_id", "status", "retry_id", "abandon_at")
_FIND = select(receipts).where(
    receipts.c.token_id.in_(bindparam("tokens", expanding=True)), receipts.c.key.in_(bindparam("keys", expanding=True))
)


class KeyReused(Invalid):
    pass


class JustAnswered(Conflict):
    pass


class StillRunning(Conflict):
    pass


class ReplyErased(Conflict):
    pass


@dataclass(frozen=True, kw_only=True, slots=True)
class IdempotencyRecord:
    token_id: int
    key: str
    fingerprint: str
    """Of the request, to tell a repeat from another request under the same key."""
    item_id: int | None = None
    """The item that the request's path names."""

    def fill(self, tx: Transaction, reply: Any) -> None:
        tx.execute(update(receipts).filter_by(token_id=self.token_id, key=self.key).values(self.columns([reply])))

    def columns(self, reply: list[Any] | None) -> dict[str, Any]:
        """With the item under which an erasure finds the reply."""
        ids = {number if kind == "item" else _SEVERAL for kind, number in _subjects(reply, self.item_id)}
        return {"reply": reply, "item_id": _SEVERAL if len(ids) > 1 else next(iter(ids), None)}

    def drop(self, tx: Transaction) -> None:
        tx.execute(delete(receipts).filter_by(token_id=self.token_id, key=self.key))


class StoredReplies:
    """Those of the requests in one transaction: read together at its start, and stored together at its end.

    A reply is kept inside a list, since it may itself be null. No list means that its request is still running,
    and an empty one that the reply was erased.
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
        if not row["reply"]:
            raise ReplyErased("This request was carried out. Its answer has been erased since, with the item.")
        return list(row["reply"])

    def keep(self, record: IdempotencyRecord | None, reply: list[Any] | None) -> None:
        if record is not None:
            row = {"token_id": record.token_id, "key": record.key, "fingerprint": record.fingerprint}
            self._new.append(row | record.columns(reply) | {"expires_at": self._tx.now + KEPT_FOR})
            self._known[record.token_id, record.key] = self._new[-1]

    def store(self) -> None:
        # In one order, so that two transactions with the same keys cannot deadlock.
        rows = sorted(self._new, key=lambda row: (row["token_id"], row["key"]))
        if len(self._tx.fetch(_insert(self._tx.is_postgres), *rows)) != len(rows):
            raise JustAnswered("Another request with this Idempotency-Key has just been answered. Ask again.")


def expire_replies(tx: Transaction, limit: int = 2000) -> int:
    old = select(receipts.c.token_id, receipts.c.key).where(receipts.c.expires_at <= tx.now).limit(limit)
    return tx.execute(delete(receipts).where(tuple_(receipts.c.token_id, receipts.c.key).in_(old))).rowcount


def erase_replies(tx: Transaction, item_ids: Collection[int], dispatch_ids: Collection[int]) -> None:
    """Their keys stay, so that a repeated request still does not act again."""
    tx.execute(update(receipts).where(receipts.c.item_id.in_(item_ids)).values(reply=[], item_id=None))
    erased = {("item", each) for each in item_ids} | {("dispatch", each) for each in dispatch_ids}
    text = type_coerce(receipts.c.reply, Text)
    marks = [*(f'd":{each},' for each in item_ids), *(f'd":{each}}}' for each in item_ids), '"dispatch_id":']
    having = or_(*(text.contains(mark, autoescape=True) for mark in marks))
    for row in tx.execute(select(receipts).where(receipts.c.item_id == _SEVERAL, having)).all():
        if not erased.isdisjoint(_subjects(row.reply)):
            this = update(receipts).filter_by(token_id=row.token_id, key=row.key)
            tx.execute(this.values(reply=[], item_id=None))


def _subjects(reply: Any, asked_about: int | None = None) -> Iterator[tuple[str, int]]:
    """The items and dispatches that a reply has records of, in our spelling or in Orchestrator's."""
    if isinstance(reply, list):
        for each in reply:
            yield from _subjects(each, asked_about)
    elif isinstance(reply, dict) and any(value for name, value in reply.items() if name not in _QUOTING_NOTHING):
        own = "id" if "specific_data" in reply else "Id" if "SpecificContent" in reply else "QueueItemId"
        # The answer to a mark names no item, and quotes one only in its failure.
        item_id = reply.get("item_id") or reply.get(own) or (reply.get("failure") and asked_about)
        if isinstance(item_id, int):
            yield "item", item_id
        elif isinstance(reply.get("dispatch_id"), int):
            yield "dispatch", reply["dispatch_id"]
        else:
            yield from _subjects(list(reply.values()), asked_about)


@cache
def _insert(postgres: bool) -> Executable:
    statement = postgresql.insert(receipts) if postgres else sqlite.insert(receipts)
    return statement.on_conflict_do_nothing().returning(receipts.c.token_id)
