"""A dispatch is finished once its feeding has ended, and each of its items has reached its last attempt's end.

Two transactions that end the last two items would each see the other's as unfinished. So the question is asked under
a lock, just before the commit. A transaction that has claimed one of the dispatch's items and leaves it running need
not ask: whoever ends that item will, later. A worker that drains a dispatch therefore asks only at its end.
"""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, exists, update

from maestro_queues.intake.tables import dispatches
from maestro_queues.queues.read_only import items
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction

_UNFINISHED = exists().where(
    items.c.dispatch_id == bindparam("dispatch"), items.c.dispatch_id.is_not(None), items.c.ended_at.is_(None)
)
# Neither matches the row of a dispatch that is still feeding, so neither waits for the transaction that feeds it.
_THIS = update(dispatches).where(dispatches.c.id == bindparam("dispatch"), dispatches.c.ended_at.is_not(None))
_FINISH = _THIS.where(dispatches.c.finished_at.is_(None), ~_UNFINISHED).returning(dispatches.c.id)
_REOPEN = _THIS.where(dispatches.c.finished_at.is_not(None), _UNFINISHED).values(finished_at=None)


class FeedingEnded(NamedTuple):
    """Announced once for each dispatch, when its counts and its error are final."""

    dispatch_id: int


def finish_dispatches(tx: Transaction, dispatch_ids: Iterable[int], reopened: set[int]) -> list[int]:
    """Returns those that have become finished. `reopened` have had an item retried by hand, and may finish again."""
    finished = []
    for dispatch_id in sorted({*dispatch_ids, *reopened}):
        tx.lock(dispatch_id, Rank.FINISHING)
        if dispatch_id in reopened:
            tx.execute(_REOPEN, {"dispatch": dispatch_id})
        if tx.fetch(_FINISH, {"dispatch": dispatch_id, "finished_at": tx.now}):
            finished.append(dispatch_id)
    return finished
