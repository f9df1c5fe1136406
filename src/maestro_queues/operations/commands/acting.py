"""Take an action on one item, or count what a filter matches and then take it on all of them."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AwareDatetime, Field, model_validator

from maestro_queues.access.roles import Right
from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.jsondata import dumps
from maestro_queues.operations.actions import ACTIONS, ActionResult, AnyAction, Correction, act
from maestro_queues.operations.bulk import BulkReport, Preview, act_on_matches, eligible, preview_action
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.command import Command, Input, Query, Update
from maestro_queues.operations.corrections import MISSING, value_at
from maestro_queues.operations.fields import Id, one_of
from maestro_queues.operations.filters import ItemConditions
from maestro_queues.operations.health import overview
from maestro_queues.operations.search import search_items
from maestro_queues.operations.views import ItemView, View
from maestro_queues.queues.add import check_payload
from maestro_queues.queues.queue import queue_by_id

_EXAMPLES = 5

NamedAction = Annotated[AnyAction, Field(discriminator="action")]


class ActOnItem(Update[ActionResult]):
    """Take one action on one item."""

    item_id: Id
    do: NamedAction

    def apply(self, context: Context) -> ActionResult:
        action = self.do.with_fixed_times(context.project.zone, context.tx.now)
        return act(context.tx, context.item(self.item_id).id, action, reader=context.principal)


class Selection(Input):
    queue: str | None = None
    """It may be left out if the filter names ids."""
    filter: ItemConditions
    """`{}` is every item of the queue."""

    @model_validator(mode="after")
    def _require_a_target(self) -> Self:
        if self.queue is None and self.filter.id is None:
            raise Invalid("Name the items by id, or name their queue.")
        return self


class PlannedAction(Selection):
    do: NamedAction

    @model_validator(mode="after")
    def _keep_a_payload_to_one_item(self) -> Self:
        if isinstance(self.do, Correction) and self.do.payload is not None and len(self.filter.id or ()) != 1:
            raise Invalid("A whole payload replaces that of one item only. To mend many, set single fields.")
        return self


class PreviewAction(PlannedAction, Query[Preview]):
    """How many items an action would reach. It changes nothing."""

    right = Right.OPERATE

    def answer(self, context: Context) -> Preview:
        if self.queue is None:
            for item_id in self.filter.id or ():
                context.item(item_id)
        wanted, reader = self.filter.within(context, self.queue), context.principal
        return preview_action(context.tx, wanted, self.do, reader=reader)


class Candidates(Preview):
    examples: list[ItemView]
    """The oldest few that are eligible."""


class CountEligible(Selection, Query[Candidates]):
    """A preview for a form, which knows only the action's name until it has been filled in."""

    action: Annotated[str, one_of(ACTIONS, "known action")]
    as_of: AwareDatetime | None = None
    """Of the first count, when the form is shown again."""

    right = Right.OPERATE

    def answer(self, context: Context) -> Candidates:
        wanted, kind = self.filter.within(context, self.queue, self.as_of), ACTIONS[self.action]
        reader = context.principal
        counted = preview_action(context.tx, wanted, kind, reader=reader)
        oldest = search_items(context.tx, eligible(wanted, kind), limit=_EXAMPLES, reader=reader).items
        return Candidates(**dict(counted), examples=ItemView.of_found(oldest, context.tx.now))


class FieldChange(View):
    item_id: int
    path: str
    before: str | None
    """As JSON. None if the payload lacks the field."""
    after: str | None = None
    error: str | None = None


class PreviewCorrection(Query[list[FieldChange]]):
    """What setting fields would make of a few items. It changes nothing."""

    item_ids: list[Id] = Field(max_length=_EXAMPLES)
    do: NamedAction

    right = Right.OPERATE

    def answer(self, context: Context) -> list[FieldChange]:
        return [change for item_id in self.item_ids for change in self._changes(context, item_id)]

    def _changes(self, context: Context, item_id: int) -> Iterator[FieldChange]:
        if not isinstance(self.do, Correction):
            return
        item, mask = context.item(item_id), context.viewer.mask(item_id)
        after, error = None, None
        try:
            corrected = self.do.corrected(context.tx, item, mask.own) or {}
            after = mask.own.value(check_payload(queue_by_id(context.tx, item.queue_id), corrected))
        except MaestroError as refusal:
            error = mask.text(str(refusal))
        for path in self.do.set:
            before = _written(mask.own.value(item.specific_data), path)
            yield FieldChange(item_id=item_id, path=path, before=before, after=_written(after, path), error=error)


def _written(payload: Any, path: str) -> str | None:
    return None if (value := value_at(payload, path)) is MISSING else dumps(value)


class ActOnMatches(PlannedAction, Command[BulkReport]):
    """Act on everything that a preview counted, and report on each item."""

    as_of: AwareDatetime | None = Field(default=None, examples=["2030-01-31T09:00:00Z"])
    """From the preview. Items added or changed since are left alone. Only a filter that names ids can do without."""
    counted: int = Field(default=0, ge=0)
    """The preview's `eligible`, so that the report accounts for each of them."""

    right = Right.OPERATE

    @model_validator(mode="after")
    def _require_a_count(self) -> Self:
        if self.as_of is None and self.filter.id is None:
            raise Invalid("An action on a filter's matches is counted first. Give the as_of of its preview.")
        return self

    def perform(self, caller: Caller) -> BulkReport:
        with caller.read() as context:
            wanted = self.filter.within(context, self.queue, self.as_of)
            action = self.do.with_fixed_times(context.project.zone, context.tx.now)
        database, reader = caller.workspace.database, caller.principal
        report = act_on_matches(database, wanted, action, actor=caller.actor, reader=reader, progress=caller.progress)
        left_alone = max(0, self.counted - len(report.items))
        return report.model_copy(update={"left_alone": left_alone, "warnings": self._standstills(caller, report)})

    def _standstills(self, caller: Caller, report: BulkReport) -> list[str]:
        if not (retries := [each.retry_id for each in report.items if each.retry_id]):
            return []
        with caller.read() as context:
            queue_ids = context.queue_ids(self.queue) if self.queue else {context.item(i).queue_id for i in retries}
            healths = overview(context.tx, queue_ids, reader=context.principal).queues
        return [each.standstill.sentence for each in healths if each.standstill and each.standstill.needs_attention]
