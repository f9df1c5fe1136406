"""What happened, who did it and where. Written in the transaction of the change itself."""

from dataclasses import dataclass, fields
from datetime import datetime, tzinfo
from typing import Any, Literal

from sqlalchemy import Row, insert

from maestro_queues.jsondata import storable_text
from maestro_queues.queues.item import Item
from maestro_queues.queues.moves import Move
from maestro_queues.queues.tables import events
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import in_zone, iso

Level = Literal["INFO", "WARNING", "ERROR", "SUCCESS"]

LOG = "log"
"""The kind of event that holds a handler's log line. Every other kind is history."""

_INSERT = insert(events)
_LEVELS: dict[Move, Level] = {Move.SUCCEED: "SUCCESS", Move.FAIL: "ERROR", Move.ABANDON: "WARNING"}


@dataclass(frozen=True, kw_only=True, slots=True)
class Event:
    id: int
    at: datetime
    queue_id: int | None
    item_id: int | None
    instance_id: str | None
    kind: str
    level: Level
    status: str | None
    """The item's new status, when the event changed it."""
    agent: str
    machine: str
    element: str | None
    message: str
    data: Any

    @staticmethod
    def from_row(row: Row[Any]) -> "Event":
        return Event(**row._asdict())

    def told_in(self, zone: tzinfo) -> str:
        """The message, with the times in our own wording made local. A handler's words stay as they are."""
        is_ours = self.kind in ("added", "waiting", "postponed", "changed", "retried")
        return in_zone(self.message, zone) if is_ours else self.message

    def as_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"at": iso(self.at)}


def record(
    tx: Transaction,
    kind: str,
    message: str,
    *,
    queue_id: int | None,
    item_id: int | None = None,
    instance_id: str | None = None,
    element: str | None = None,
    level: Level = "INFO",
    status: str | None = None,
    data: Any = None,
) -> None:
    row = {
        "at": tx.now,
        "queue_id": queue_id,
        "item_id": item_id,
        "instance_id": instance_id,
        "kind": kind,
        "level": level,
        "status": status,
        "agent": tx.actor.agent,
        "machine": tx.actor.machine,
        "element": element,
        "message": storable_text(message),
        "data": data,
    }
    tx.append(_INSERT, row)


def record_move(
    tx: Transaction, item: Item, move: Move, message: str, instance_id: str | None = None, element: str | None = None
) -> None:
    record(
        tx,
        move.event,
        message,
        queue_id=item.queue_id,
        item_id=item.id,
        instance_id=instance_id,
        element=element,
        level=_LEVELS.get(move, "INFO"),
        status=move.target.value,
    )
