"""Hears what a transaction has announced, just before its commit, and tells those who follow each kind of fact."""

from typing import Any

from maestro_queues.project.folder import Project
from maestro_queues.queues.chain import ChainEnded
from maestro_queues.runtime.admission import RoomFreed, offer_room
from maestro_queues.runtime.alerts import store_alerts_of
from maestro_queues.runtime.dispatch_endings import follow_dispatches
from maestro_queues.runtime.item_endings import items_ended
from maestro_queues.store.transaction import Transaction


def hear(tx: Transaction, facts: list[Any], project: Project | None = None) -> None:
    if endings := [fact for fact in facts if isinstance(fact, ChainEnded)]:
        items_ended(tx, endings)
    if freed := [fact for fact in tx.announced if isinstance(fact, RoomFreed)]:
        offer_room(tx, freed)
    fed, finished = follow_dispatches(tx, facts)
    if project is not None and project.settings.alerts:
        store_alerts_of(tx, project, facts, fed, finished)
