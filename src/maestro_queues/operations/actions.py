"""What an operator can do to an item. Each action applies alike to one item or to many.

The entry points offer every member of `AnyAction`, with its fields and its docstring.
"""

from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, ClassVar, Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PrivateAttr, model_validator

from maestro_queues.access.principal import Principal
from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.intake.batch import typed_correction
from maestro_queues.intake.contract import schema_fields
from maestro_queues.jsondata import MAX_DEPTH, bounded
from maestro_queues.operations.command import Input
from maestro_queues.operations.comments import CommentText, add_comment
from maestro_queues.operations.corrections import TypedText, unmasked, unmasked_result, with_changes
from maestro_queues.operations.erasure import erase_item
from maestro_queues.operations.fields import Reason, Until, When, null_as, one_of
from maestro_queues.operations.filters import State
from maestro_queues.operations.mask import Mask
from maestro_queues.operations.viewer import Viewer
from maestro_queues.operations.views import ItemView, View
from maestro_queues.project.working_calendar import is_next_working_day, parse_until
from maestro_queues.queues.doubt import MAY_BE_IN_DOUBT
from maestro_queues.queues.erasure import FINISHED, require_not_erased
from maestro_queues.queues.intervene import (
    KEEP,
    FinishedSteps,
    Review,
    change_item,
    delete_item,
    postpone_item,
    require_clear_lists,
    retry_item,
    review_item,
)
from maestro_queues.queues.item import Item, Priority, Status
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.moves import Move
from maestro_queues.queues.queue import queue_by_id
from maestro_queues.queues.resolve import resolve_item
from maestro_queues.runtime.cancel import abandon_item
from maestro_queues.sentences import Sentence
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import iso, parse_when


class ActionResult(View):
    item_id: int
    reference: str | None
    done: bool
    error: str | None = None
    """Why nothing was done to this item."""
    retry_id: int | None = None
    """The new attempt."""
    in_doubt: str | None = None
    """The step about which the item is in doubt after the action."""


def _require_name(schema: dict[str, Any]) -> None:
    schema["required"] = ["action", *schema.get("required", ())]


class Action(Input):
    # Only Python code, which names the class, can leave `action` out.
    model_config = ConfigDict(json_schema_extra=_require_name)

    verb: ClassVar[str]
    """As in "Retry 12 items?"."""
    past: ClassVar[str]
    statuses: ClassVar[tuple[Status, ...]]
    """Of the items that it applies to."""
    only_if_asked: ClassVar[tuple[Status, ...]] = ()
    """Those of the statuses that a filter reaches only by naming them, or the items' ids."""
    state: ClassVar[State | None] = None
    """If it applies only to items in one state."""
    needs_certainty: ClassVar[bool] = False
    """Whether it is refused for an item in doubt."""
    needs_content: ClassVar[bool] = False
    """Whether it is refused for an item that has been erased."""
    warning: ClassVar[str] = ""

    @classmethod
    def is_offered_for(cls, item: ItemView) -> bool:
        if item.status not in cls.statuses or (cls.needs_content and item.erased_at):
            return False
        return not cls.needs_certainty if item.in_doubt else cls.state is not State.IN_DOUBT

    def told(self, what: str) -> str:
        """What it has done, as in "Retried 12 items"."""
        return f"{self.past} {what}"

    def with_fixed_times(self, zone: tzinfo, now: datetime) -> Self:
        """Its times as instants, so that "2h" is the same for every item."""
        return self

    def require_fit_for_many(self, tx: Transaction, item: Item) -> None:
        """Refuses an item about which a person must decide by itself. For a request that reaches several."""

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> int | None:
        """Returns the id of the attempt that it adds, if any."""
        raise NotImplementedError


def _whole_payload(given: Any) -> Any:
    if not isinstance(payload := bounded(given, "the payload"), dict | None):
        raise Invalid("The payload must be a JSON object.")
    return payload


def _changes(given: dict[str, Any]) -> dict[str, Any]:
    typed = {path: value for path, value in given.items() if isinstance(value, TypedText)}
    changes: dict[str, Any] = bounded(given | {path: each.text for path, each in typed.items()}, "the correction")
    if any(not path or path.count(".") >= MAX_DEPTH for path in changes):
        raise Invalid("A correction names its field by a path, such as customer.city.")
    return changes | typed


class Correction(Action):
    """An action that can change the payload."""

    payload: Annotated[dict[str, Any] | None, BeforeValidator(_whole_payload)] = Field(default=None, title="Payload")
    """A whole new payload, for one item. A masked value left as it was shown keeps its stored value."""
    set: Annotated[dict[str, Any], AfterValidator(_changes)] = Field(default={}, title="Correct a field")
    """Payload fields to set, each by its path, such as customer.city."""

    def corrected(self, tx: Transaction, item: Item, mask: Mask) -> dict[str, Any] | None:
        if self.payload is None and not self.set:
            return None
        queue = queue_by_id(tx, item.queue_id)
        declared = {each.name: each.kind for each in schema_fields(queue.schema)}
        payload = with_changes(item.specific_data if self.payload is None else self.payload, self.set, declared)
        payload = unmasked(payload, item.specific_data, mask) if mask.names else payload
        changed = {name: value for name, value in payload.items() if value != item.specific_data.get(name)}
        return payload | typed_correction(queue, changed)


StepChoice = Annotated[
    FinishedSteps | None,
    one_of(get_args(FinishedSteps), "choice for finished steps"),
    Field(
        title="Finished steps",
        description="Needed if a step that is neither idempotent nor once has finished: "
        "resume uses its result, and repeat runs it again. If the item stopped at a changed list or round, it answers "
        "only that: resume takes what is in question for earlier work, and repeat for work still to do.",
    ),
]


class Retry(Correction):
    """Retry failed or abandoned items, mended if need be.

    The failed attempt keeps its payload and its history. The new one is checked against the schema. Abandoned items
    are retried only when they are asked for, by id or by status.
    """

    action: Literal["retry"] = "retry"
    finished_steps: StepChoice = None

    verb, past, statuses = "Retry", "Retried", Move.RETRY.sources
    needs_certainty = needs_content = True
    # Someone closed these on purpose, perhaps after doing the work by hand.
    only_if_asked = (Status.ABANDONED,)

    def require_fit_for_many(self, tx: Transaction, item: Item) -> None:
        if self.finished_steps and item.status in self.statuses:
            require_clear_lists(tx, item)

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> int:
        Move.RETRY.require(item)
        require_not_erased(item)
        return retry_item(tx, item.id, self.corrected(tx, item, mask), self.finished_steps)


class Resolve(Action):
    """Say whether a step in doubt took effect. The item goes on past it, or tries it again.

    Check the target system first. The item's history has any result that arrived late.
    """

    action: Literal["resolve"] = "resolve"
    done: bool = Field(title="It took effect")
    """Whether the step took effect."""
    result: Any = Field(default=None, title="Result")
    """If it did: what its handler would have returned, or an outside performer's output."""
    step: Annotated[str, Field(max_length=300)] | None = Field(default=None, title="Step")
    """Which, if several are in doubt, such as pay or pay[2]. By default, the one that the item names."""
    no_retry: bool = Field(default=False, title="Do not retry")
    """Only settle the doubt, and make no new attempt."""

    verb, past, statuses, state = "Resolve", "Resolved", MAY_BE_IN_DOUBT, State.IN_DOUBT
    warning = "A step that did take effect, but is resolved as not done, will take effect twice."

    @model_validator(mode="after")
    def _require_done_for_a_result(self) -> Self:
        if self.result is not None and not self.done:
            raise Invalid("Only a step that is done has a result.")
        return self

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> int | None:
        result = unmasked_result(tx, item.id, self.result, mask)
        return resolve_item(tx, item.id, done=self.done, result=result, step=self.step, retry=not self.no_retry)


class Edit(Correction):
    """Change the payload of new items."""

    action: Literal["edit"] = "edit"

    verb, past, statuses = "Edit", "Edited", (Status.NEW,)

    @model_validator(mode="after")
    def _require_a_change(self) -> Self:
        if self.payload is None and not self.set:
            raise Invalid("Give a whole payload, or a field to set.")
        return self

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        change_item(tx, item.id, payload=self.corrected(tx, item, mask))


class Postpone(Action):
    """Hold new items back, or make postponed ones ready."""

    action: Literal["postpone"] = "postpone"
    until: Annotated[Until | None, null_as("now")] = Field(title="Until", examples=["2h"])
    """A time, a duration from now such as 2h, or "next working day". The word now, or null, makes the item ready."""
    _zone: ZoneInfo = PrivateAttr(default=ZoneInfo("UTC"))

    verb, past, statuses = "Postpone", "Postponed", (Status.NEW,)

    def told(self, what: str) -> str:
        return super().told(what) if self.until else f"Made {what} ready"

    def with_fixed_times(self, zone: tzinfo, now: datetime) -> Self:
        if is_next_working_day(self.until):
            # It depends on the item's queue.
            fixed = self.model_copy()
            fixed._zone = ZoneInfo(str(zone))
            return fixed
        if self.until is None:
            return self
        if (until := parse_when(self.until, zone, now)) < now:
            raise Invalid(f"{until.astimezone(zone):%Y-%m-%d %H:%M} has passed. To make an item ready, write now.")
        return self.model_copy(update={"until": iso(until)})

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        calendar = queue_by_id(tx, item.queue_id).policy.calendar_in(self._zone)
        postpone_item(tx, item.id, parse_until(self.until, UTC, tx.now, calendar) if self.until else None)


class Change(Action):
    """Change the priority or deadline. For new items, or failed ones before a retry."""

    action: Literal["change"] = "change"
    priority: Annotated[Priority | None, one_of(Priority, "priority")] = Field(default=None, title="Priority")
    """The new priority."""
    deadline: Annotated[When | None, null_as("none")] = Field(default=None, title="Deadline")
    """A time, or a duration from now, such as 2d. The word none, or null, removes it. Leaving it out keeps it."""

    verb, past, statuses = "Change", "Changed", (Status.NEW, *Move.RETRY.sources)

    @model_validator(mode="after")
    def _require_a_change(self) -> Self:
        if self.priority is None and "deadline" not in self.model_fields_set:
            raise Invalid("Name a priority or a deadline to change.")
        return self

    def with_fixed_times(self, zone: tzinfo, now: datetime) -> Self:
        if self.deadline is None:
            return self
        return self.model_copy(update={"deadline": iso(parse_when(self.deadline, zone, now, end_of_day=True))})

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        deadline = parse_when(self.deadline, UTC, tx.now) if self.deadline else None
        given = "deadline" in self.model_fields_set
        change_item(tx, item.id, priority=self.priority, deadline=deadline if given else KEEP)


class AddComment(Action):
    """Add a comment."""

    action: Literal["comment"] = "comment"
    text: CommentText = Field(title="Comment")
    """It is kept with your name."""

    verb, past, statuses = "Comment on", "Commented on", tuple(Status)

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        add_comment(tx, item.id, self.text)


class MarkReviewed(Action):
    """Mark failed or abandoned items as reviewed."""

    action: Literal["review"] = "review"
    review: Annotated[Review | None, null_as("none"), one_of(("verified", "in_review", "none"), "review")] = Field(
        default="verified", title="Mark as"
    )
    """The word none, or null, clears the review."""

    verb, past, statuses = "Review", "Reviewed", Move.RETRY.sources

    def told(self, what: str) -> str:
        return (
            f"Marked {what} as {'in review' if self.review == 'in_review' else 'reviewed'}"
            if self.review
            else f"Cleared the review of {what}"
        )

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        review_item(tx, item.id, self.review)


class Abandon(Action):
    """Close items without success. A running instance is cancelled."""

    action: Literal["abandon"] = "abandon"
    reason: Reason = ""

    verb, past, statuses = "Abandon", "Abandoned", Move.ABANDON.sources
    warning = "An item in progress has its instance cancelled. If a step is cut off, the item is left in doubt."

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        abandon_item(tx, item.id, self.reason)


class Delete(Action):
    """Mark items as deleted, which frees their references. The records stay."""

    action: Literal["delete"] = "delete"
    reason: Reason = ""

    verb, past, statuses = "Delete", "Deleted", Move.DELETE.sources
    needs_certainty = True
    warning = "Deleting frees a reference, so a dispatcher may add the same work again, even work that succeeded."

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        delete_item(tx, item.id, self.reason)


class Erase(Action):
    """Erase the content of finished items for good, in every attempt. Their statuses and references stay."""

    action: Literal["erase"] = "erase"

    verb, past, statuses = "Erase", "Erased", FINISHED
    needs_certainty = True
    warning = (
        "The payload, results, logs, comments and attachments of every attempt are removed for good. "
        "An erased item cannot be retried."
    )

    def apply(self, tx: Transaction, item: Item, mask: Mask) -> None:
        erase_item(tx, item)


AnyAction = Retry | Resolve | Edit | Postpone | Change | AddComment | MarkReviewed | Abandon | Delete | Erase
ACTIONS: dict[str, type[Action]] = {kind.model_fields["action"].default: kind for kind in get_args(AnyAction)}


def act(tx: Transaction, item_id: int, action: Action, *, reader: Principal) -> ActionResult:
    """On one item. A refusal is raised, and has changed nothing."""
    item = get_item(tx, item_id, lock=True)
    return act_on_locked(tx, item, action, Viewer(tx, reader).mask(item.id))


def act_on_locked(tx: Transaction, item: Item, action: Action, mask: Mask) -> ActionResult:
    try:
        with tx.savepoint():
            retry_id = action.apply(tx, item, mask.own)
    except MaestroError as error:
        # Masked here, where the item is known. That leaves a sentence with no fields for the viewer to withhold.
        error.args = (Sentence(mask.refusal(str(error))),)
        raise
    reference, in_doubt = mask.own.optional(item.reference), get_item(tx, item.id).in_doubt
    return ActionResult(item_id=item.id, reference=reference, done=True, retry_id=retry_id, in_doubt=in_doubt)
