"""Everything about one item."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from maestro_queues.operations.comments import Comment, list_comments
from maestro_queues.operations.logs import LogFilter, search_logs
from maestro_queues.operations.masking import Masking
from maestro_queues.queues.history import Event
from maestro_queues.queues.item import Item
from maestro_queues.queues.lookup import attempts_of, get_item
from maestro_queues.runtime.records import InstanceRecord, get_instance, list_instances
from maestro_queues.store.transaction import Transaction

_LATEST_EVENTS = 500
_LATEST_INSTANCES = 10


@dataclass(frozen=True, kw_only=True)
class ItemDetail:
    item: Item
    attempts: list[Item]
    """Its whole retry chain, oldest first, with itself."""
    history: list[Event]
    """Of every attempt, oldest first."""
    logs: list[Event]
    """What handlers logged in this attempt, oldest first."""
    truncated: bool
    """There is more history or log than the latest few hundred entries given here. `search_logs` has them all."""
    comments: list[Comment]
    """On every attempt."""
    instances: list[InstanceRecord]
    """This attempt's latest few, newest first. An item that was postponed has several."""

    def as_json(self, now: datetime) -> dict[str, Any]:
        lists = ("history", "logs", "comments", "instances")
        return (
            self.item.as_json(now)
            | {"attempts": [attempt.as_json(now) for attempt in self.attempts], "truncated": self.truncated}
            | {name: [entry.as_json() for entry in getattr(self, name)] for name in lists}
        )


def item_detail(tx: Transaction, item_id: int, *, reveal: bool = False) -> ItemDetail:
    masking = Masking(tx, reveal=reveal)
    item = get_item(tx, item_id)
    attempts = masking.items(attempts_of(tx, item.first_attempt))
    ids = tuple(attempt.id for attempt in attempts)
    history, logs = (
        search_logs(tx, wanted, limit=_LATEST_EVENTS, reveal=reveal)
        for wanted in (LogFilter(item_ids=ids, only="history"), LogFilter(item_ids=(item.id,), only="log"))
    )
    latest = list_instances(tx, item_id=item.id, limit=_LATEST_INSTANCES)
    return ItemDetail(
        item=masking.item(item),
        attempts=attempts,
        history=history.items[::-1],
        logs=logs.items[::-1],
        truncated=history.next_cursor is not None or logs.next_cursor is not None,
        comments=list_comments(tx, item_ids=ids, reveal=reveal),
        instances=masking.instances([get_instance(tx, each.id) for each in latest]),
    )
