"""What a migration reads. Its unit is a retry chain, since the chain's instances share one record of steps."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import func, or_, select

from maestro_queues.diagram.graph import Diagram
from maestro_queues.engine.saved import SavedState, read_snapshot
from maestro_queues.engine.trail import Trail
from maestro_queues.queues.item import Item, Status
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.queues.read_only import items
from maestro_queues.queues.renamed_steps import records_of
from maestro_queues.queues.steps import StepRecord
from maestro_queues.runtime.moves import InstanceStatus
from maestro_queues.runtime.saved_states import IN_JOURNAL, SAVED_STATE, SAVED_TRAIL, read_steps
from maestro_queues.runtime.tables import deployments, instances
from maestro_queues.runtime.versions import stored_diagram
from maestro_queues.store.columns import constant
from maestro_queues.store.transaction import Transaction

CHAINS_AT_ONCE = 200

UNFINISHED_INSTANCES = (
    instances.c.status == constant("waiting"),
    instances.c.status == constant("ready"),
    instances.c.worker_id.is_not(None),
)
"""Apart, since each has an index of its own."""

_DONE_WITH = (Status.SUCCESSFUL, Status.DELETED)


@dataclass(frozen=True, kw_only=True)
class StoredInstance:
    id: str
    item_id: int
    digest: str
    status: InstanceStatus
    epoch: int
    claim: str
    mark: str | None
    ended_at: datetime | None
    steps: dict[str, Any]
    trail: Any
    state: str | None
    is_in_journal: bool

    @cached_property
    def snapshot(self) -> Any:
        return read_snapshot(self.state or "{}")

    @property
    def entered(self) -> list[str]:
        return (SavedState(self.snapshot).trail if self.ended_at is None else Trail.parse(self.trail)).not_skipped


@dataclass(frozen=True, kw_only=True)
class Chain:
    attempts: dict[int, Item]
    """By id, oldest first."""
    instances: list[StoredInstance]
    records: list[StepRecord]

    @property
    def latest(self) -> Item:
        return next(reversed(self.attempts.values()))

    @property
    def unfinished(self) -> list[StoredInstance]:
        return [each for each in self.instances if each.ended_at is None]

    @property
    def may_start_again(self) -> bool:
        return self.latest.status not in _DONE_WITH


class StoredDiagrams(dict[str, Diagram]):
    """By digest, each read once."""

    def load(self, tx: Transaction, digests: Collection[str]) -> None:
        self.update({digest: stored_diagram(tx, digest) for digest in set(digests) - self.keys()})


def begun_chains(tx: Transaction, queue_id: int, deployment_ids: Collection[int]) -> list[int]:
    """Those that have run on one of these versions, or have had steps renamed, and may yet run. Oldest first."""
    chain = func.coalesce(items.c.first_attempt, items.c.id)
    found = select(chain).select_from(items).join(instances, instances.c.item_id == items.c.id)
    concerned = or_(instances.c.deployment_id.in_(deployment_ids), items.c.renamed_steps.is_not(None))
    unsettled = items.c.status.in_([each.value for each in Status if each not in _DONE_WITH])
    chains = set(tx.execute(found.where(items.c.queue_id == queue_id, unsettled, concerned)).scalars())
    # An instance may go on after it has marked its item successful.
    for unfinished in UNFINISHED_INSTANCES:
        chains.update(tx.execute(found.where(instances.c.deployment_id.in_(deployment_ids), unfinished)).scalars())
    return sorted(chains)


def of_chains(chains: Collection[int]) -> Any:
    return or_(items.c.id.in_(chains), items.c.first_attempt.in_(chains))


def read_chains(tx: Transaction, chains: Collection[int], diagrams: StoredDiagrams) -> dict[int, Chain]:
    """Without those that are over. It loads the diagrams that they have run on."""
    records, found = records_of(tx, chains), dict[int, Chain]()
    for item in map(item_from, tx.execute(select_items().where(of_chains(chains)).order_by(items.c.id))):
        new = Chain(attempts={}, instances=[], records=records[item.first_attempt])
        found.setdefault(item.first_attempt, new).attempts[item.id] = item
    by_item = {item_id: chain for chain in found.values() for item_id in chain.attempts}
    others = {
        "digest": deployments.c.digest,
        "state": SAVED_STATE,
        "trail": SAVED_TRAIL,
        "is_in_journal": instances.c.state == IN_JOURNAL,
    }
    columns = [
        (others[name] if name in others else instances.c[name]).label(name)
        for name in StoredInstance.__dataclass_fields__
    ]
    stored = select(*columns).join_from(instances, deployments, deployments.c.id == instances.c.deployment_id)
    for row in tx.execute(stored.where(instances.c.item_id.in_(by_item)).order_by(instances.c.id)):
        fields: dict[str, Any] = row._asdict() | {"steps": read_steps(tx, row.steps)}
        by_item[row.item_id].instances.append(StoredInstance(**fields))
    found = {key: chain for key, chain in found.items() if chain.may_start_again or chain.unfinished}
    diagrams.load(tx, [each.digest for chain in found.values() for each in chain.instances])
    return found
