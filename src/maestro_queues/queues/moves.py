"""The state table. Every write of an item's status is built from it."""

from enum import Enum

from sqlalchemy import Update, or_, update

from maestro_queues.errors import Conflict
from maestro_queues.queues.item import Item, Status
from maestro_queues.queues.tables import items
from maestro_queues.store.columns import constant


class IllegalMove(Conflict):
    """The item's status does not allow this."""


class Move(Enum):
    """Each move's event in history, the statuses it leaves, and the one it reaches."""

    CLAIM = ("claimed", (Status.NEW,), Status.IN_PROGRESS)
    SUCCEED = ("succeeded", (Status.IN_PROGRESS,), Status.SUCCESSFUL)
    FAIL = ("failed", (Status.IN_PROGRESS,), Status.FAILED)
    EXPIRE = ("expired", (Status.NEW,), Status.FAILED)
    POSTPONE = ("postponed", (Status.IN_PROGRESS, Status.NEW), Status.NEW)
    ABANDON = ("abandoned", (Status.NEW, Status.IN_PROGRESS, Status.FAILED), Status.ABANDONED)
    RETRY = ("retried", (Status.FAILED, Status.ABANDONED), Status.RETRIED)
    CONFIRM = ("confirmed", (Status.FAILED, Status.ABANDONED), Status.SUCCESSFUL)
    DELETE = (
        "deleted",
        (Status.NEW, Status.SUCCESSFUL, Status.FAILED, Status.ABANDONED, Status.RETRIED),
        Status.DELETED,
    )

    def __init__(self, event: str, sources: tuple[Status, ...], target: Status) -> None:
        self.event = event
        self.sources = sources
        self.target = target

    # Enum's own is written in Python, and moves are looked up for every item.
    __hash__ = object.__hash__

    def statement(self) -> Update:
        """An update that can only make this move. The caller says of which items, and what else changes."""
        # Compared as an expression, so that no planner reads the index of every item with the status.
        allowed = or_(*(items.c.status.concat(constant("")) == constant(source) for source in self.sources))
        moved = update(items).where(allowed).values(status=constant(self.target))
        if self.target is not Status.NEW:
            moved = moved.values(readiness=None)
        if self.target is not Status.IN_PROGRESS:
            moved = moved.values(claim=None, abandon_at=None, waiting_for=None)
        return moved

    def require(self, item: Item) -> None:
        if item.status not in self.sources:
            allowed = ", ".join(self.sources)
            raise IllegalMove(f"Item {item.id} is {item.status}, so it cannot be {self.event}. It must be: {allowed}.")
