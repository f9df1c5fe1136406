"""Hears what a transaction has announced, just before its commit, and tells those who follow each kind of fact."""

from typing import Any

from maestro_queues.queues.chain import ChainEnded
from maestro_queues.runtime.dispatch_endings import follow_dispatches
from maestro_queues.runtime.item_endings import items_ended
from maestro_queues.store.transaction import Transaction


def hear(tx: Transaction, facts: list[Any]) -> None:
    if endings := [fact for fact in facts if isinstance(fact, ChainEnded)]:
        items_ended(tx, endings)
    follow_dispatches(tx, facts)
