"""The state table of instances. Every change of an instance's status is built from it."""

from enum import Enum
from typing import Literal

from sqlalchemy import Update, or_, update

from maestro_queues.runtime.tables import instances
from maestro_queues.store.columns import constant

InstanceStatus = Literal["ready", "running", "waiting", "completed", "faulted", "cancelled"]
UNFINISHED: tuple[InstanceStatus, ...] = ("ready", "running", "waiting")


class InstanceMove(Enum):
    """The statuses that each move leaves, the one it reaches, and whether the instance changes hands by it."""

    TAKE = (("ready", "waiting"), "running", True)
    CHECKPOINT = (("running",), "running", False)
    PARK = (("running",), "waiting", False)
    RELEASE = (("running",), "ready", False)
    COMPLETE = (("running",), "completed", False)
    FAULT = (("running",), "faulted", False)
    RECOVER = (("running",), "ready", True)
    GIVE_UP = (UNFINISHED, "faulted", True)
    CANCEL = (UNFINISHED, "cancelled", True)

    def __init__(self, sources: tuple[InstanceStatus, ...], target: InstanceStatus, changes_hands: bool) -> None:
        self.sources = sources
        self.target = target
        self.changes_hands = changes_hands

    def statement(self) -> Update:
        """An update that can only make this move. The caller says of which instances, and what else changes."""
        # Compared as an expression, so that no planner reads a partial index of every instance with the status.
        allowed = or_(*(instances.c.status.concat(constant("")) == constant(source) for source in self.sources))
        moved = update(instances).where(allowed).values(status=constant(self.target))
        if self.changes_hands:
            moved = moved.values(epoch=instances.c.epoch + 1)
        if self.target != "running":
            moved = moved.values(worker_id=None)
        if self.target not in UNFINISHED:
            moved = moved.values(claim=None, state=None, steps=None)
        return moved
