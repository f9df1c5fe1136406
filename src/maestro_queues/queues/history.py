"""What happened, who did it and where. Written in the transaction of the change itself."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Row, insert

from maestro_queues.jsondata import dumps, storable_text
from maestro_queues.queues.item import Item
from maestro_queues.queues.moves import Move
from maestro_queues.queues.tables import events
from maestro_queues.sentences import Sentence, from_stored, to_stored
from maestro_queues.store.transaction import Transaction

Level = Literal["INFO", "WARNING", "ERROR", "SUCCESS"]

LOG = "log"
"""The kind of event that holds a handler's log line. Every other kind is history."""
LATE_RESULT = "late_result"
"""The kind that holds what a step or an outside performer said when it was no longer being waited for."""

# The first storage format kept only prose. These kinds quoted nothing; the others are masked from end to end.
_UNQUOTING_KINDS = {
    *("added", "claimed", "succeeded", "retried", "postponed", "changed", "corrected", "reviewed", "recovered"),
    *("configured", "started", "completed", "released", "message_expired", "token_created", "token_revoked"),
}
_INSERT = insert(events)
_COLUMNS = [str(column.name) for column in events.c]
_LEVELS: dict[Move, Level] = {
    Move.SUCCEED: "SUCCESS",
    Move.FAIL: "ERROR",
    Move.EXPIRE: "ERROR",
    Move.ABANDON: "WARNING",
}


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
    """A `Sentence`, unless all of it is a user's text."""
    data: Any
    """Users' values that belong to the event. Masking looks for them wherever else the item quotes them."""

    @staticmethod
    def from_row(row: Row[Any]) -> "Event":
        """The row begins with the columns of `events`."""
        stored = dict(zip(_COLUMNS, row, strict=False))
        if sentence := stored.pop("sentence"):
            stored["message"] = from_stored(json.loads(sentence))
        elif sentence is not None or stored["kind"] in _UNQUOTING_KINDS:
            stored["message"] = Sentence(stored["message"])
        return Event(**stored)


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
    """`kind` is the event's code. Word `message` as a `Sentence`: plain text is taken to be a user's."""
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
        "message": storable_text(str(message)),
        "sentence": _stored_sentence(kind, message),
        "data": data,
    }
    tx.batch(_INSERT, row)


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


def _stored_sentence(kind: str, message: str) -> str | None:
    """Most events have no fields, and a log line is one field. For those, the message alone says all."""
    if isinstance(message, Sentence):
        return dumps(to_stored(message)) if message.fields else ""
    return None if kind == LOG else dumps(to_stored(Sentence("{text}", text=message)))
