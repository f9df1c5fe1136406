"""Create a queue, or change its rules and bring its items in line with them."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sqlalchemy import BigInteger, case, insert, literal, select, update

from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.project.field_names import fold
from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues import history
from maestro_queues.queues.contract import check_schema
from maestro_queues.queues.exclusive_keys import assign_keys, note_moved
from maestro_queues.queues.item import Priority, Status
from maestro_queues.queues.key_changes import leave_notice
from maestro_queues.queues.locking import locking_items
from maestro_queues.queues.order import sort_key
from maestro_queues.queues.queue import Queue, find_queue, get_queue
from maestro_queues.queues.references import apply_rule
from maestro_queues.queues.tables import items, queues
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.keys import new_key
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Declaration:
    name: str
    policy: QueuePolicy = field(default_factory=QueuePolicy)
    schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    analytics_schema: dict[str, Any] | None = None
    has_performer: bool = False
    origin: Literal["project", "api"] = "project"
    project: str | None = None

    def describes(self, queue: Queue | None) -> bool:
        return queue is not None and all(getattr(queue, name) == value for name, value in vars(self).items())

    def check(self) -> None:
        for setting in ("schema", "output_schema", "analytics_schema"):
            if (schema := getattr(self, setting)) is not None:
                check_schema(schema, f"The {setting} of the queue '{self.name}'")
        self._check_exclusive_by()

    def _check_exclusive_by(self) -> None:
        """A misspelt field would put every item behind one key."""
        name, schema = self.policy.exclusive_by, self.schema or {}
        known = schema.get("properties", {})
        if name is None or {fold(name), fold(name.partition(".")[0])} & set(map(fold, known)):
            return
        if (hint := did_you_mean(name, known)) or schema.get("additionalProperties") is False:
            raise Invalid(f"The queue '{self.name}' is exclusive_by '{name}', which its schema does not list.{hint}")


def declare_queue(tx: Transaction, wanted: Declaration) -> Queue:
    wanted.check()
    tx.lock("declare")
    before = find_queue(tx, wanted.name)
    if before is not None and wanted.describes(before):
        return before
    values = {
        "name": wanted.name,
        "origin": wanted.origin,
        "project": wanted.project,
        "policy": wanted.policy.model_dump(mode="json"),
        "schemas": {"payload": wanted.schema, "output": wanted.output_schema, "analytics": wanted.analytics_schema},
        "has_performer": wanted.has_performer,
    }
    if before is None:
        fresh = {"key": new_key(), "folded_name": wanted.name.casefold(), "failure_streak": 0, "created_at": tx.now}
        tx.execute(insert(queues), values | fresh)
        return get_queue(tx, wanted.name)
    old, new = before.policy, wanted.policy
    if reordered := (old.order, old.retry_keeps_place) != (new.order, new.retry_keeps_place):
        _reorder(tx, before.id, wanted.policy)
    tx.lock(before.id, Rank.QUEUE)
    tx.execute(update(queues).where(queues.c.id == before.id).values(values))
    queue = get_queue(tx, wanted.name)
    if old.exclusive_by != new.exclusive_by:
        # An add of unique references either commits first, or sees the change. The notice is for all others.
        tx.lock(queue.id, Rank.REFERENCES)
        assign_keys(tx, queue)
        if new.exclusive_by:
            leave_notice(tx, queue.id)
    if reordered and new.exclusive_by:
        note_moved(tx, queue.id)
    if before.project != queue.project:
        former = Sentence(", and no longer to '{name}'", name=public(before.project)) if before.project else public("")
        message = Sentence(
            "The queue now belongs to the project '{name}'{former}.", name=public(queue.project), former=former
        )
        history.record(tx, "adopted", message, queue_id=queue.id)
    if not replace(wanted, project=before.project).describes(before):
        history.record(tx, "configured", Sentence("The queue's settings changed."), queue_id=queue.id)
    if before.policy.unique_reference != queue.policy.unique_reference:
        apply_rule(tx, queue)
    return queue


def _reorder(tx: Transaction, queue_id: int, policy: QueuePolicy) -> None:
    """The two orders differ only in where they put items that have no deadline, and only a retry can keep a place."""
    c = items.c
    moving = select(c.id).where(
        c.queue_id == queue_id, c.status == Status.NEW.value, c.deadline.is_(None) | c.first_attempt.is_not(None)
    )
    locked = locking_items(moving, wait=tx.locks.may_wait_for_rows(Rank.ITEMS)).correlate(None)
    keys = {each.value: literal(sort_key(policy, each, None), BigInteger) for each in Priority}
    position = {
        "sort_key": case((c.deadline.is_(None), case(keys, value=c.priority)), else_=c.sort_key),
        "kept_place": c.first_attempt if policy.retry_keeps_place else None,
    }
    tx.execute(update(items).where(c.id.in_(locked)).values(position))
