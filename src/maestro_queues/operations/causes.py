"""The words and the key of a stored cause, which is only a digest.

They are made from the first item of the queue that has that digest, so a group, its filter and its alerts agree.
Making them means masking that item, and a filter by key needs every digest's. So the keys are remembered, though never
the words, and each is made afresh whenever its words are.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Row, and_, false, func, or_, select

from maestro_queues.access.principal import Principal
from maestro_queues.access.roles import Role
from maestro_queues.failure_causes import cause_key, cause_of
from maestro_queues.operations.viewer import Viewer
from maestro_queues.queues.payloads import PAYLOAD
from maestro_queues.queues.read_only import items, queues
from maestro_queues.store.transaction import Transaction

HAS_CAUSE = items.c.failure_cause.is_not(None)

_AT_ONCE = 2000
_FAILURES = select(items.c.id, items.c.queue_id, items.c.failure_type, items.c.failure_cause).where(HAS_CAUSE)
_EXAMPLES = select(items.c.id, items.c.failure_cause, items.c.failure_reason, items.c.reference, PAYLOAD)
# A cause and its key are the same for every reader, so they are made from what the most limited one is shown.
_ANYONE = Principal(token_id=0, name="anyone", role=Role.VIEWER, queue_ids=frozenset())
_DIGESTS = select(items.c.queue_id, items.c.failure_cause, items.c.failure_type).where(HAS_CAUSE).distinct()


def cause_texts(tx: Transaction, rows: Collection[Row[Any]]) -> dict[tuple[int, str], str]:
    """By each row's `queue_id` and `failure_cause`. One whose items have just been removed is left out."""
    by_queue: dict[int, set[str]] = defaultdict(set)
    for row in rows:
        by_queue[row.queue_id].add(row.failure_cause)
    viewer, texts = Viewer(tx, _ANYONE), {}
    for queue_id, digests in by_queue.items():
        for some in in_parts(sorted(digests)):
            alike = (items.c.queue_id == queue_id, HAS_CAUSE, items.c.failure_cause.in_(some))
            firsts = tx.execute(select(func.min(items.c.id)).where(*alike).group_by(items.c.failure_cause))
            examples = tx.execute(_EXAMPLES.where(items.c.id.in_(firsts.scalars().all()))).all()
            masks = viewer.masks(row.id for row in examples)
            for row in examples:
                mask = masks[row.id]
                texts[queue_id, row.failure_cause] = cause_of(
                    mask.text(row.failure_reason), mask.own.optional(row.reference), mask.own.value(row.specific_data)
                )
    known = _known_keys(tx)
    for row in rows:
        if text := texts.get(stored := (row.queue_id, row.failure_cause)):
            known[stored] = cause_key(row.failure_type, text)
    return texts


def keys_of(tx: Transaction, rows: Collection[Row[Any]]) -> dict[tuple[int, str], str]:
    """As `cause_texts`, but the groups' keys."""
    known = _known_keys(tx)
    if unknown := [row for row in rows if (row.queue_id, row.failure_cause) not in known]:
        cause_texts(tx, unknown)
    return {stored: known[stored] for row in rows if (stored := (row.queue_id, row.failure_cause)) in known}


def has_cause_key(tx: Transaction, queue_ids: Collection[int] | None, key: str) -> ColumnElement[bool]:
    """A condition that the index of causes answers."""
    rows = tx.execute(_DIGESTS if queue_ids is None else _DIGESTS.where(items.c.queue_id.in_(queue_ids))).all()
    digests: dict[int, list[str]] = defaultdict(list)
    for (queue_id, digest), its_key in keys_of(tx, rows).items():
        if its_key == key:
            digests[queue_id].append(digest)
    c = items.c
    return or_(false(), *(and_(c.queue_id == each, c.failure_cause.in_(some)) for each, some in digests.items()))


def _known_keys(tx: Transaction) -> dict[tuple[int, str], str]:
    """They hold for one database, and while its queues hide the same fields."""
    hidden = tx.execute(select(queues.c.key, queues.c.policy).order_by(queues.c.id))
    return _keys_under(repr([(row.key, row.policy["sensitive"]) for row in hidden]), tx.now.date())


@lru_cache(maxsize=2)
def _keys_under(settings: str, day: date) -> dict[tuple[int, str], str]:
    """Begun afresh each day, so that those of removed items do not pile up."""
    return {}


def with_causes(tx: Transaction, ids: list[int]) -> Iterator[tuple[Row[Any], str]]:
    """Each of these items that has a failure, with its cause."""
    texts = cause_texts(tx, rows := _failures(tx, ids))
    return ((row, text) for row in rows if (text := texts.get((row.queue_id, row.failure_cause))))


def cause_keys(tx: Transaction, ids: list[int]) -> dict[int, str]:
    keys = keys_of(tx, rows := _failures(tx, ids))
    return {row.id: key for row in rows if (key := keys.get((row.queue_id, row.failure_cause)))}


def _failures(tx: Transaction, ids: list[int]) -> list[Row[Any]]:
    return [row for some in in_parts(ids) for row in tx.execute(_FAILURES.where(items.c.id.in_(some)))]


def in_parts(values: list[Any]) -> Iterator[list[Any]]:
    """Few enough for one statement's parameters."""
    return (values[first : first + _AT_ONCE] for first in range(0, len(values), _AT_ONCE))
