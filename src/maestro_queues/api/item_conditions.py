"""A filter on items, in a query or a body."""

from pydantic import Field

from maestro_queues.api.caller import Caller
from maestro_queues.api.shapes import Body
from maestro_queues.errors import Invalid
from maestro_queues.operations.filters import ItemFilter, ReviewState, State, parse_filter
from maestro_queues.queues.item import FailureType
from maestro_queues.store.transaction import Transaction

PAST = "An ISO 8601 time, or a duration such as `2h`, meaning that long ago."


class ItemConditions(Body):
    """Every condition must hold."""

    status: list[str] = Field([], description="Any of these. It repeats, or takes commas: `failed,abandoned`.")
    priority: list[str] = Field([], description="Any of these.")
    id: list[int | str] = Field([], description="Any of these.")
    state: State | None = None
    failure_type: FailureType | None = None
    cause: str | None = Field(None, description="A failure group's key.")
    reference: str | None = Field(None, description="Exact.")
    text: str | None = Field(None, description="Part of the reference, the failure's reason or a payload value.")
    field: list[str] = Field([], description="A payload field, as in `customer.city=Recife`. It repeats.")
    review: ReviewState | None = None
    added_after: str | None = Field(None, description=PAST)
    added_before: str | None = None
    ended_after: str | None = None
    ended_before: str | None = None

    def in_queue(self, caller: Caller, tx: Transaction, queue: str, as_of: str | None = None) -> ItemFilter:
        pairs = [(key, str(each)) for key in ItemConditions.model_fields for each in self._values(key)]
        queue_ids, zone = [caller.principal.queue(tx, queue).id], caller.workspace.project.zone
        return parse_filter([*pairs, ("as_of", as_of)], queue_ids=queue_ids, zone=zone, now=tx.now)

    def refuse_blanks(self) -> None:
        """Before an action: an empty list of ids must not come to mean every item."""
        for key in sorted(self.model_fields_set):
            if not (values := self._values(key)) or not all(str(each).strip() for each in values):
                raise Invalid(f"filter.{key} is empty. Give it a value, or leave it out.")

    def _values(self, key: str) -> list[object]:
        value = getattr(self, key)
        return value if isinstance(value, list) else [] if value is None else [value]
