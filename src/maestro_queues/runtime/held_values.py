"""The values that an item's work has had in hand, and the queues that they came from."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import BindParameter, ColumnElement, Select, bindparam, func, select

from maestro_queues.engine.saved import SavedState
from maestro_queues.intake.read_only import dispatches
from maestro_queues.queues.payloads import PAYLOAD
from maestro_queues.queues.read_only import events, item_steps, items, queues
from maestro_queues.runtime.provenance import RECEIVED
from maestro_queues.runtime.read_only import closed_tasks, instances
from maestro_queues.runtime.saved_states import SAVED_STATE
from maestro_queues.store.transaction import Transaction

_AT_ONCE = 2000
CHAIN = func.coalesce(items.c.first_attempt, items.c.id)
"""A retry chain goes by the id of its first attempt."""
_CHAIN = CHAIN.label("chain")
_IDS: BindParameter[int] = bindparam("ids", expanding=True)
_OWNERS = select(items.c.id, items.c.queue_id, _CHAIN).where(items.c.id.in_(_IDS))
_INTACT = select(items.c.id).where(items.c.id.in_(_IDS), items.c.erased_at.is_(None))
_ATTEMPTS = select(_CHAIN).where(items.c.id.in_(_IDS) | items.c.first_attempt.in_(_IDS))
_EVENT_DATA = _ATTEMPTS.add_columns(events.c.data).join_from(items, events, events.c.item_id == items.c.id)
_LINKS = _EVENT_DATA.where(events.c.kind == RECEIVED)
# Wherever users' data is stored for an item. Each gives the item's chain, and then the data.
_WITH_INSTANCES = _ATTEMPTS.add_columns(
    PAYLOAD, items.c.output, items.c.analytics, instances.c.variables, SAVED_STATE
).outerjoin_from(items, instances, instances.c.item_id == items.c.id)
_IN_EVENTS = _EVENT_DATA.where(events.c.data.is_not(None), events.c.kind != RECEIVED)
_IN_TASKS = _ATTEMPTS.add_columns(closed_tasks.c.result).join_from(
    items, closed_tasks, closed_tasks.c.item_id == items.c.id
)
_IN_STEPS = select(item_steps.c.first_attempt, item_steps.c.result).where(item_steps.c.first_attempt.in_(_IDS))


@dataclass(kw_only=True, slots=True)
class Origins:
    """Where a retry chain's values came from, besides its own attempts."""

    queues: dict[int, list[str]] = field(default_factory=dict)
    """By id, each with the fields that were sensitive in it at the time."""
    chains: set[int] = field(default_factory=set)


def chains_of(tx: Transaction, item_ids: Collection[int]) -> list[Sequence[Any]]:
    """Each item's `id`, `queue_id` and `chain`."""
    return list(_rows(tx, _OWNERS, item_ids))


def origins_of(tx: Transaction, chains: Collection[int]) -> dict[int, Origins]:
    """The items whose records these chains were given, those that they were given in turn, and so on.

    A chain that was given nothing is left out.
    """
    links: dict[int, list[dict[str, Any]]] = defaultdict(list)
    read: set[int] = set()
    unread = set(chains)
    while unread:
        read |= unread
        rows = list(_rows(tx, _LINKS, unread))
        for chain, link in rows:
            links[chain].append(link)
        unread = {link["chain"] for _, link in rows if link["chain"]} - read
    return {chain: _follow(links, chain) for chain in links.keys() & chains}


def has_received() -> ColumnElement[bool]:
    """A condition on items: some attempt of the item's was given another item's record."""
    attempts = items.alias()
    noted = select(events.c.id).join_from(attempts, events, events.c.item_id == attempts.c.id)
    return noted.where(
        events.c.kind == RECEIVED, (attempts.c.id == CHAIN) | (attempts.c.first_attempt == CHAIN)
    ).exists()


def lost_chains(tx: Transaction, chains: Collection[int]) -> set[int]:
    """Those that have been erased or removed, so that nothing says what they held."""
    return set(chains).difference(chain for (chain,) in _rows(tx, _INTACT, chains))


def queues_reached(tx: Transaction, instance_id: str) -> set[int] | None:
    """The queues that a dispatcher's instance has added to or still may. None if that could be any.

    It has its rows in hand, and may log them, long before it adds them.
    """
    its = select(dispatches.c.may_feed).join(instances, instances.c.dispatch_id == dispatches.c.id)
    if (names := tx.execute(its.where(instances.c.id == instance_id)).scalar()) is None:
        return None
    named = set(tx.execute(select(queues.c.id).where(queues.c.folded_name.in_(names))).scalars())
    if len(named) < len(names):
        return None
    # A binding that names a queue may have changed since the start.
    own = (events.c.item_id.is_(None), events.c.instance_id == instance_id, events.c.kind == RECEIVED)
    return named | {data["queue_id"] for data in tx.execute(select(events.c.data).where(*own).distinct()).scalars()}


def held_by(tx: Transaction, chains: Collection[int]) -> dict[int, list[Any]]:
    """What each chain holds or held. A comment on one attempt may quote the next one's value."""
    held: dict[int, list[Any]] = defaultdict(list)
    for chain, *values, state in _rows(tx, _WITH_INSTANCES, chains):
        held[chain] += values if state is None else values + SavedState.parse(state).user_values
    for store in (_IN_EVENTS, _IN_TASKS, _IN_STEPS):
        for chain, value in _rows(tx, store, chains):
            held[chain].append(value)
    return held


def held_by_instance(tx: Transaction, instance_id: str) -> list[Any]:
    state = tx.execute(select(SAVED_STATE).where(instances.c.id == instance_id)).scalar()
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


def _rows(tx: Transaction, found: Select[Any], ids: Collection[int]) -> Iterator[Sequence[Any]]:
    ordered = sorted(ids)
    for first in range(0, len(ordered), _AT_ONCE):
        yield from tx.execute(found, {"ids": ordered[first : first + _AT_ONCE]}).all()
