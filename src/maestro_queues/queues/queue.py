"""A queue as it is stored, and how to find one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from sqlalchemy import Row, Text, select, type_coerce, update

from maestro_queues.errors import NotFound, did_you_mean
from maestro_queues.jsondata import storable_text
from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.contract import Contract
from maestro_queues.queues.tables import queues
from maestro_queues.store.columns import is_id
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction

_AS_STORED = select(*(type_coerce(column, Text) for column in queues.c)).order_by(queues.c.id)


class UnknownQueue(NotFound):
    pass


@dataclass(frozen=True, kw_only=True, slots=True)
class Pause:
    at: datetime
    by: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Queue:
    id: int
    key: str
    name: str
    origin: Literal["project", "api"]
    """Whether maestro.toml declares it, or a client made it."""
    project: str | None
    """The project that it belongs to. None if a client made it, or if none has declared it since format 1."""
    policy: QueuePolicy
    schema: dict[str, Any] | None
    output_schema: dict[str, Any] | None
    analytics_schema: dict[str, Any] | None
    has_performer: bool
    pause: Pause | None
    created_at: datetime
    inherited: dict[int, list[str]] = field(default_factory=dict)
    """The other queues whose values a performer may have put into its items, with their sensitive fields then."""

    @cached_property
    def sensitive(self) -> tuple[str, ...]:
        """Its own fields and those that it has inherited."""
        return (*self.policy.sensitive, *(name for names in self.inherited.values() for name in names))

    @cached_property
    def payload_contract(self) -> Contract:
        return Contract(self.schema, "the payload", self.sensitive)

    @cached_property
    def output_contract(self) -> Contract:
        return Contract(self.output_schema, "the output", self.sensitive)

    @cached_property
    def analytics_contract(self) -> Contract:
        return Contract(self.analytics_schema, "the analytics", self.sensitive)


def find_queue(tx: Transaction, name: str) -> Queue | None:
    """Names match whatever their letter case."""
    row = tx.execute(select(queues).where(queues.c.folded_name == storable_text(name).casefold())).first()
    return None if row is None else _queue(row)


def get_queue(tx: Transaction, name: str) -> Queue:
    queue = find_queue(tx, name)
    if queue is None:
        known = tx.execute(select(queues.c.name)).scalars()
        raise UnknownQueue(f"There is no queue '{name}'.{did_you_mean(name, known)}")
    return queue


def queue_by_id(tx: Transaction, queue_id: int) -> Queue:
    row = tx.execute(select(queues).where(queues.c.id == queue_id)).first() if is_id(queue_id) else None
    if row is None:
        raise UnknownQueue(f"There is no queue with the id {queue_id}.")
    return _queue(row)


def list_queues(tx: Transaction) -> list[Queue]:
    return [_queue(row) for row in tx.execute(select(queues).order_by(queues.c.id))]


def inherit_sensitive(tx: Transaction, queue: Queue, fields: Mapping[int, Sequence[str]]) -> None:
    """`fields` are by the id of the queue that lists them."""
    news = {each: list(names) for each, names in fields.items() if each != queue.id}
    if queue.inherited | news != queue.inherited:
        tx.lock(queue.id, Rank.QUEUE)
        stored = {str(each): names for each, names in (queue_by_id(tx, queue.id).inherited | news).items()}
        tx.execute(update(queues).where(queues.c.id == queue.id).values(inherited=stored))


def queues_as_stored(tx: Transaction) -> list[Any]:
    """Only for telling whether any has changed, which takes a tenth of the time that reading them does."""
    return tx.fetch(_AS_STORED, {})


def _queue(row: Row[Any]) -> Queue:
    return Queue(
        id=row.id,
        key=row.key,
        name=row.name,
        origin=row.origin,
        project=row.project,
        policy=QueuePolicy.model_validate(row.policy),
        schema=row.schemas.get("payload"),
        output_schema=row.schemas.get("output"),
        analytics_schema=row.schemas.get("analytics"),
        has_performer=row.has_performer,
        pause=row.paused_at and Pause(at=row.paused_at, by=row.paused_by, reason=row.paused_reason),
        created_at=row.created_at,
        inherited={int(each): names for each, names in (row.inherited or {}).items()},
    )
