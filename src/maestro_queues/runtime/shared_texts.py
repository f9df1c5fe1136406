"""Texts that many instances have in common: the state in which they begin, and the trails that they leave.

An instance's row may hold such a text's key in its place. A shared text is never changed or removed, so it must hold
none of users' data.
"""

import secrets
import weakref
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, bindparam, case, func, insert, select

from maestro_queues.runtime.tables import instances, shared_texts
from maestro_queues.store.transaction import Transaction

KEY_PREFIX = "#"
"""No JSON begins with it."""
# A diagram with a loop may leave a different trail every time.
MOST_PER_DEPLOYMENT = 64
_LONGEST = 4096

_INSERT = insert(shared_texts)
_STORED = select(shared_texts.c.content, shared_texts.c.key).where(shared_texts.c.deployment_id == bindparam("of"))


@dataclass(slots=True)
class _Known:
    """What one connection knows of one deployment's texts."""

    keys: dict[str, str] = field(default_factory=dict)
    """Only those that are committed, since any other may be rolled back."""
    read_by: Callable[[], Transaction | None] = lambda: None
    added: set[str] = field(default_factory=set)
    """By that transaction, after it had read."""


def share(tx: Transaction, deployment_id: int, text: str) -> str:
    """What to store for a text: its key if it has one, or else itself. A text that is known costs no statement."""
    known: _Known = tx.connection.info.setdefault("shared_texts", defaultdict(_Known))[deployment_id]
    if text not in known.keys and len(known.keys) < MOST_PER_DEPLOYMENT and len(text) <= _LONGEST:
        if known.read_by() is not tx:
            known.keys = {row.content: row.key for row in tx.execute(_STORED, {"of": deployment_id})}
            known.read_by, known.added = weakref.ref(tx), set()
        if text not in known.keys and text not in known.added:
            _add(tx, deployment_id, text, known)
    return known.keys.get(text, text)


def shared_text(tx: Transaction, key: str) -> str:
    return str(tx.execute(select(shared_texts.c.content).where(shared_texts.c.key == key)).scalar_one())


def unshared(column: ColumnElement[str]) -> ColumnElement[str]:
    """The text that a column of `instances` holds or stands for."""
    content = select(shared_texts.c.content).where(shared_texts.c.key == column).correlate(instances)
    return case((func.substr(column, 1, 1) == KEY_PREFIX, content.scalar_subquery()), else_=column)


def _add(tx: Transaction, deployment_id: int, text: str, known: _Known) -> None:
    if len(known.keys) + len(known.added) < MOST_PER_DEPLOYMENT:
        known.added.add(text)
        # With a digest for a key, two workers that add the same text would wait for each other.
        key = KEY_PREFIX + secrets.token_urlsafe(9)
        tx.batch(_INSERT, {"key": key, "deployment_id": deployment_id, "content": text})
