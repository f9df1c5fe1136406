"""The values that an item's work has had in hand, and the queues that they came from."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, func, select

from maestro_queues.engine.saved import SavedState
from maestro_queues.queues.read_only import events, item_steps, items
from maestro_queues.runtime.provenance import RECEIVED
from maestro_queues.runtime.read_only import instances
from maestro_queues.store.transaction import Transaction

_AT_ONCE = 2000
CHAIN = func.coalesce(items.c.first_attempt, items.c.id)
"""A retry chain goes by the id of its first attempt."""
_CHAIN = CHAIN.label("chain")
_EVENT_DATA = select(_CHAIN, events.c.data).join_from(items, events, events.c.item_id == items.c.id)
_LINKS = _EVENT_DATA.where(events.c.kind == RECEIVED)
_INSTANCES = select(_CHAIN).join_from(items, instances, instances.c.item_id == items.c.id)
_STATES = _INSTANCES.add_columns(instances.c.state).where(instances.c.state.is_not(None))
# Wherever users' data is stored for an item. Each gives the item's chain, and then the data.
_STORES: tuple[Select[Any], ...] = (
    select(_CHAIN, items.c.specific_data, items.c.output, items.c.analytics),
    _INSTANCES.add_columns(instances.c.variables),
    select(_CHAIN, item_steps.c.result).join_from(items, item_steps, item_steps.c.first_attempt == items.c.id),
    _EVENT_DATA.where(events.c.data.is_not(None)),
)


@dataclass(kw_only=True, slots=True)
class Origins:
    """Where a retry chain's values came from, besides its own attempts."""

    queues: dict[int, list[str]] = field(default_factory=dict)
    """By id, each with the fields that were sensitive in it at the time."""
    chains: set[int] = field(default_factory=set)


def chains_of(tx: Transaction, item_ids: Collection[int]) -> list[Row[Any]]:
    """Each item's `id`, `queue_id` and `chain`."""
    found = select(items.c.id, items.c.queue_id, _CHAIN)
    return [row for some in _batches(item_ids) for row in tx.execute(found.where(items.c.id.in_(some)))]


def origins_of(tx: Transaction, chains: Collection[int]) -> dict[int, Origins]:
    """The items whose records these chains were given, those that they were given in turn, and so on."""
    links: dict[int, list[dict[str, Any]]] = {}
    unread = set(chains)
    while unread:
        links |= {chain: [] for chain in unread}
        rows = list(_of_chains(tx, _LINKS, unread))
        for row in rows:
            links[row.chain].append(row.data)
        unread = {row.data["chain"] for row in rows if row.data["chain"]} - links.keys()
    return {chain: _follow(links, chain) for chain in chains}


def has_received() -> ColumnElement[bool]:
    """A condition on items: some attempt of the item's was given another item's record."""
    attempts = items.alias()
    noted = select(events.c.id).join_from(attempts, events, events.c.item_id == attempts.c.id)
    return noted.where(
        events.c.kind == RECEIVED, (attempts.c.id == CHAIN) | (attempts.c.first_attempt == CHAIN)
    ).exists()


def queues_reached(tx: Transaction, instance_id: str) -> set[int]:
    """The other queues that an instance without an item has added to."""
    own = (events.c.item_id.is_(None), events.c.instance_id == instance_id, events.c.kind == RECEIVED)
    return {data["queue_id"] for data in tx.execute(select(events.c.data).where(*own).distinct()).scalars()}


def held_by(tx: Transaction, chains: Collection[int]) -> dict[int, list[Any]]:
    """What each chain holds or held. A comment on one attempt may quote the next one's value."""
    held: dict[int, list[Any]] = defaultdict(list)
    for store in _STORES:
        for row in _of_chains(tx, store, chains):
            held[row.chain] += row[1:]
    for row in _of_chains(tx, _STATES, chains):
        held[row.chain] += SavedState.parse(row.state).user_values
    return held


def held_by_instance(tx: Transaction, instance_id: str) -> list[Any]:
    state = tx.execute(select(instances.c.state).where(instances.c.id == instance_id)).scalar()
    return [] if state is None else SavedState.parse(state).user_values


def _follow(links: dict[int, list[dict[str, Any]]], chain: int) -> Origins:
    origins, pending = Origins(), list(links[chain])
    while pending:
        link = pending.pop()
        origins.queues.setdefault(link["queue_id"], []).extend(link.get("sensitive", ()))
        if link["chain"] and link["chain"] not in origins.chains:
            origins.chains.add(link["chain"])
            pending += links[link["chain"]]
    return origins


def _of_chains(tx: Transaction, found: Select[Any], chains: Collection[int]) -> Iterator[Row[Any]]:
    for some in _batches(chains):
        yield from tx.execute(found.where(items.c.id.in_(some) | items.c.first_attempt.in_(some))).all()


def _batches(ids: Collection[int]) -> Iterator[list[int]]:
    ordered = sorted(ids)
    return (ordered[first : first + _AT_ONCE] for first in range(0, len(ordered), _AT_ONCE))
