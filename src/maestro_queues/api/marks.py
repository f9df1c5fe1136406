"""What an outside performer says of an item that it holds, whether in a request of its own or in a batch."""

from typing import Any
from zoneinfo import ZoneInfo

from pydantic import Field

from maestro_queues import jsondata
from maestro_queues.operations.command import Input
from maestro_queues.operations.fields import Until, When
from maestro_queues.project.working_calendar import parse_until
from maestro_queues.queues import mark
from maestro_queues.queues.claim import Claim
from maestro_queues.queues.doubt import doubt_outside_work
from maestro_queues.queues.item import Failure, FailureType
from maestro_queues.queues.mark import Marked
from maestro_queues.queues.queue import Queue
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import parse_when


class Holding(Input):
    token: str = Field(min_length=1, max_length=100)
    """From the claim."""


class Mark(Holding):
    def apply(self, tx: Transaction, queue: Queue, claim: Claim, zone: ZoneInfo) -> Marked:
        """The only refusal is `BadTime`, which comes before any write."""
        raise NotImplementedError

    def in_short(self) -> tuple[str, Any]:
        """What the history keeps if it comes too late."""
        raise NotImplementedError


class Success(Mark):
    output: Any = None
    analytics: Any = None

    def apply(self, tx: Transaction, queue: Queue, claim: Claim, zone: ZoneInfo) -> Marked:
        return mark.succeed(tx, queue, claim, self.output, self.analytics)

    def in_short(self) -> tuple[str, Any]:
        return "successful", self.output


class Failed(Mark):
    type: FailureType = FailureType.BUSINESS
    """Only a technical failure is retried."""
    reason: str = Field(min_length=1, examples=["Customer is blocked"])
    detail: str = ""
    retry: bool = True
    """False says that the work may have been done. The item is then in doubt, until a person resolves it."""

    def apply(self, tx: Transaction, queue: Queue, claim: Claim, zone: ZoneInfo) -> Marked:
        reason, detail = jsondata.storable_text(self.reason), jsondata.storable_text(self.detail, 100_000)
        marked = mark.fail(tx, queue, claim, Failure(type=self.type, reason=reason, detail=detail), retry=self.retry)
        if not self.retry:
            doubt_outside_work(tx, claim.item)
        return marked

    def in_short(self) -> tuple[str, Any]:
        return "failed", jsondata.storable_text(self.reason)


class Postponement(Mark):
    until: Until | None = Field(default=None, examples=["2h"])
    """An ISO 8601 time, a duration from now, or "next working day". The default is the queue's `postpone_for`."""
    deadline: When | None = None
    """A new deadline. By default it stays."""

    def apply(self, tx: Transaction, queue: Queue, claim: Claim, zone: ZoneInfo) -> Marked:
        until = None if self.until is None else parse_until(self.until, zone, tx.now, queue.policy.calendar_in(zone))
        deadline = None if self.deadline is None else parse_when(self.deadline, zone, tx.now, end_of_day=True)
        return mark.postpone(tx, queue, claim, until, deadline)

    def in_short(self) -> tuple[str, Any]:
        return "postponed", None


class Release(Mark):
    def apply(self, tx: Transaction, queue: Queue, claim: Claim, zone: ZoneInfo) -> Marked:
        return mark.release(tx, queue, claim)

    def in_short(self) -> tuple[str, Any]:
        return "never started", None
