"""The one place that hears that a dispatch's feeding has ended, or that it has finished, whatever caused it."""

from collections.abc import Iterable, Sequence
from typing import Any

from maestro_queues.intake.finishing import FeedingEnded, finish_dispatches
from maestro_queues.queues.chain import ChainEnded, ChainReopened
from maestro_queues.queues.claim import ItemsClaimed
from maestro_queues.queues.item import Item
from maestro_queues.store.transaction import Transaction


def follow_dispatches(tx: Transaction, facts: Sequence[Any]) -> tuple[list[int], list[int]]:
    """Returns the dispatches whose feeding this transaction has ended, and those that it has finished.

    Its locks are the last in the order, so nothing that follows it may wait for another.
    """
    fed = [fact.dispatch_id for fact in facts if isinstance(fact, FeedingEnded)]
    ended = [fact.item for fact in facts if isinstance(fact, ChainEnded)]
    ended_chains = {item.first_attempt for item in ended}
    claimed = (item for fact in facts if isinstance(fact, ItemsClaimed) for item in fact.items)
    running = _dispatches_of(item for item in claimed if item.first_attempt not in ended_chains)
    reopened = _dispatches_of(fact.item for fact in facts if isinstance(fact, ChainReopened))
    return fed, finish_dispatches(tx, {*fed, *_dispatches_of(ended)} - running, reopened)


def _dispatches_of(items: Iterable[Item]) -> set[int]:
    return {item.source.dispatch for item in items if item.source is not None}
