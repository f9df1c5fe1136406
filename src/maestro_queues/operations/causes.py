"""The words and the key of a stored cause, which is only a digest.

They are made from the first item of the queue that has that digest, so a group, its filter and its alerts agree.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Row, func, select

from maestro_queues.access.principal import Principal
from maestro_queues.access.roles import Role
from maestro_queues.failure_causes import cause_key, cause_of
from maestro_queues.operations.viewer import Viewer
from maestro_queues.queues.payloads import PAYLOAD
from maestro_queues.queues.read_only import items
from maestro_queues.store.transaction import Transaction

HAS_CAUSE = items.c.failure_cause.is_not(None)

_AT_ONCE = 2000
_FAILURES = select(items.c.id, items.c.queue_id, items.c.failure_type, items.c.failure_cause).where(HAS_CAUSE)
_EXAMPLES = select(items.c.id, items.c.failure_cause, items.c.failure_reason, items.c.reference, PAYLOAD)
# A cause and its key are the same for every reader, so they are made from what the most limited one is shown.
_ANYONE = Principal(token_id=0, name="anyone", role=Role.VIEWER, queue_ids=frozenset())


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
    return texts


def with_causes(tx: Transaction, ids: list[int]) -> Iterator[tuple[Row[Any], str]]:
    """Each of these items that has a failure, with its cause."""
    rows = [row for some in in_parts(ids) for row in tx.execute(_FAILURES.where(items.c.id.in_(some)))]
    texts = cause_texts(tx, rows)
    return ((row, text) for row in rows if (text := texts.get((row.queue_id, row.failure_cause))))


def cause_keys(tx: Transaction, ids: list[int]) -> dict[int, str]:
    return {row.id: cause_key(row.failure_type, cause) for row, cause in with_causes(tx, ids)}


def in_parts(values: list[Any]) -> Iterator[list[Any]]:
    """Few enough for one statement's parameters."""
    return (values[first : first + _AT_ONCE] for first in range(0, len(values), _AT_ONCE))
