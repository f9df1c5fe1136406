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
    fed, ended, reopened = [], [], set()
    for fact in facts:
        if isinstance(fact, ChainEnded) and fact.item.source is not None:
            ended.append(fact.item)
        elif isinstance(fact, ChainReopened) and fact.item.source is not None:
            reopened.add(fact.item.source.dispatch)
        elif isinstance(fact, FeedingEnded):
            fed.append(fact.dispatch_id)
    if not (fed or ended or reopened):
        return [], []
    ended_chains = {item.first_attempt for item in ended}
    claimed = (item for fact in facts if isinstance(fact, ItemsClaimed) for item in fact.items)
    running = _dispatches_of(item for item in claimed if item.first_attempt not in ended_chains)
    return fed, finish_dispatches(tx, {*fed, *_dispatches_of(ended)} - running, reopened)


def _dispatches_of(items: Iterable[Item]) -> set[int]:
    return {item.source.dispatch for item in items if item.source is not None}
