"""What an operator can do to an item. Each is a record, so that it applies alike to one item or to many."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, ClassVar

from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.jsondata import MAX_DEPTH, bounded
from maestro_queues.operations.comments import add_comment, check_comment
from maestro_queues.operations.corrections import unmasked, with_changes
from maestro_queues.operations.mask import Mask
from maestro_queues.operations.masking import Masking
from maestro_queues.queues.intervene import (
    KEEP,
    Keep,
    Review,
    change_item,
    delete_item,
    postpone_item,
    retry_item,
    review_item,
)
from maestro_queues.queues.item import Item, Priority, Status
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.moves import Move
from maestro_queues.runtime.cancel import abandon_item
from maestro_queues.store.transaction import Transaction


@dataclass(frozen=True, kw_only=True, slots=True)
class Outcome:
    item_id: int
    reference: str | None
    error: str | None = None
    """Why nothing was done to this item."""
    retry_id: int | None = None

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"done": self.error is None}


class Action:
    verb: ClassVar[str]
    """As in "Retry 12 items?"."""
    past: ClassVar[str]
    statuses: ClassVar[tuple[Status, ...]]
    """Of the items that it applies to."""
    warning: ClassVar[str] = ""

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> int | None:
        """Returns the id of the attempt that it adds, if any."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Retry(Action):
    """The failed attempt keeps its payload and its history. The new one is checked against the schema."""

    payload: dict[str, Any] | None = None
    """A whole new payload. Masked values that it leaves as they were shown are kept."""
    changes: Mapping[str, Any] = field(default_factory=dict)
    """Fields to set, by dotted path."""

    verb, past, statuses = "Retry", "Retried", Move.RETRY.sources

    def __post_init__(self) -> None:
        if not isinstance(bounded(self.payload, "the payload"), dict | None):
            raise Invalid("The payload must be a JSON object.")
        if any(not path or path.count(".") >= MAX_DEPTH for path in bounded(self.changes, "the correction")):
            raise Invalid("A correction names its field by a path, such as customer.city.")

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> int:
        Move.RETRY.require(item)
        if self.payload is None and not self.changes:
            return retry_item(tx, item.id)
        payload = with_changes(item.specific_data if self.payload is None else self.payload, self.changes)
        return retry_item(tx, item.id, unmasked(payload, item.specific_data, mask) if mask.names else payload)


@dataclass(frozen=True, kw_only=True)
class Abandon(Action):
    reason: str = ""

    verb, past, statuses = "Abandon", "Abandoned", Move.ABANDON.sources
    warning = "An item in progress has its instance cancelled. What its handlers have done is not undone."

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        abandon_item(tx, item.id, self.reason)


@dataclass(frozen=True, kw_only=True)
class Delete(Action):
    reason: str = ""

    verb, past, statuses = "Delete", "Deleted", Move.DELETE.sources
    warning = "Deleting frees a reference, so a dispatcher may add the same work again, even work that succeeded."

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        delete_item(tx, item.id, self.reason)


@dataclass(frozen=True, kw_only=True)
class Postpone(Action):
    until: datetime | None
    """None makes a postponed item ready now."""

    verb, past, statuses = "Postpone", "Postponed", (Status.NEW,)

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        postpone_item(tx, item.id, self.until)


@dataclass(frozen=True, kw_only=True)
class Change(Action):
    priority: Priority | None = None
    deadline: datetime | Keep | None = KEEP
    """None removes it."""

    verb, past, statuses = "Change", "Changed", (Status.NEW, *Move.RETRY.sources)

    def __post_init__(self) -> None:
        if self.priority is None and self.deadline is KEEP:
            raise Invalid("Name a priority or a deadline to change.")

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        change_item(tx, item.id, priority=self.priority, deadline=self.deadline)


@dataclass(frozen=True, kw_only=True)
class AddComment(Action):
    text: str

    verb, past, statuses = "Comment on", "Commented on", tuple(Status)

    def __post_init__(self) -> None:
        check_comment(self.text)

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        add_comment(tx, item.id, self.text)


@dataclass(frozen=True, kw_only=True)
class MarkReviewed(Action):
    review: Review | None = "verified"

    verb, past, statuses = "Review", "Reviewed", Move.RETRY.sources

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        review_item(tx, item.id, self.review)


def act(tx: Transaction, item_id: int, action: Action, *, reveal: bool = False) -> Outcome:
    """On one item. A refusal is raised, and has changed nothing."""
    item = get_item(tx, item_id, lock=True)
    return act_on_locked(tx, item, action, Masking(tx, reveal=reveal).masks([item.id])[item.id])


def act_on_locked(tx: Transaction, item: Item, action: Action, mask: Mask) -> Outcome:
    try:
        with tx.savepoint():
            retry_id = action.apply(tx, item, mask)
    except MaestroError as error:
        error.args = (mask.text(str(error)),)
        raise
    return Outcome(item_id=item.id, reference=mask.optional(item.reference), retry_id=retry_id)
