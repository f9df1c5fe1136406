"""Take an action on one item, or count what a filter matches and then take it on all of them."""

from itertools import islice
from typing import Annotated, Self

from pydantic import AwareDatetime, Field, model_validator

from maestro_queues.access.roles import Right
from maestro_queues.errors import Invalid
from maestro_queues.operations.actions import ACTIONS, ActionResult, AnyAction, Correction, act
from maestro_queues.operations.bulk import MOST_NAMED, BulkReport, Preview, act_on_matches, eligible, preview_action
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.changes import ItemChange, changes_to
from maestro_queues.operations.command import Command, Input, Query, Update
from maestro_queues.operations.fields import Id, one_of
from maestro_queues.operations.filters import ItemConditions, ItemFilter
from maestro_queues.operations.health import overview
from maestro_queues.operations.search import matching_ids
from maestro_queues.operations.views import ItemView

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


class PreviewChanges(Update[list[ItemChange]]):
    """What an action would make of a few items. It changes nothing."""

    item_ids: list[Id] = Field(max_length=_EXAMPLES)
    do: NamedAction

    def apply(self, context: Context) -> list[ItemChange]:
        return changes_to(context, self.item_ids, self.do.with_fixed_times(context.project.zone, context.tx.now))


class ActionPreview(Preview):
    changes: list[ItemChange]
    """The oldest few that are eligible, before and after."""


class PreviewAction(PlannedAction, Command[ActionPreview]):
    """How many items an action would reach, and what it would make of the oldest few. It changes nothing."""

    examples: int = Field(default=_EXAMPLES, ge=0, le=_EXAMPLES)
    """How many to show before and after."""

    right, is_remembered = Right.OPERATE, False

    def perform(self, caller: Caller) -> ActionPreview:
        with caller.read() as context:
            if self.queue is None:
                for item_id in self.filter.id or ():
                    context.item(item_id)
            wanted, reader = self.filter.within(context, self.queue), context.principal
            counted = preview_action(context.tx, wanted, self.do, reader=reader)
            oldest = _oldest(context, counted, eligible(wanted, self.do))[: self.examples]
        changes = PreviewChanges(item_ids=oldest, do=self.do).run(caller) if oldest else []
        return ActionPreview(**dict(counted), changes=changes)


def _oldest(context: Context, counted: Preview, wanted: ItemFilter) -> list[int]:
    ids = matching_ids(context.tx, wanted, reader=context.principal) if counted.ids is None else counted.ids
    return list(islice(ids, _EXAMPLES))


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
        counted = preview_action(context.tx, wanted, kind, reader=context.principal)
        oldest = [context.item(each) for each in _oldest(context, counted, eligible(wanted, kind))]
        return Candidates(**dict(counted), examples=context.show_all(ItemView, oldest))


class ActOnMatches(PlannedAction, Command[BulkReport]):
    """Act on everything that a preview counted, and report on each item."""

    as_of: AwareDatetime | None = Field(default=None, examples=["2030-01-31T09:00:00Z"])
    """From the preview. Items added or changed since are left alone. Only a filter that names ids can do without."""
    counted: int = Field(default=0, ge=0)
    """The preview's `eligible`, so that the report accounts for each of them."""
    counted_ids: list[Id] | None = Field(default=None, max_length=MOST_NAMED)
    """The preview's `ids`, so that the report also names those that it left alone. No other item is reached."""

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
        report = act_on_matches(
            caller.workspace.database,
            wanted,
            action,
            actor=caller.actor,
            reader=caller.principal,
            counted_ids=self.counted_ids,
            progress=caller.progress,
        )
        left_alone = max(report.left_alone, self.counted - len(report.items))
        return report.model_copy(update={"left_alone": left_alone, "warnings": self._standstills(caller, report)})

    def _standstills(self, caller: Caller, report: BulkReport) -> list[str]:
        if not (retries := [each.retry_id for each in report.items if each.retry_id]):
            return []
        with caller.read() as context:
            queue_ids = context.queue_ids(self.queue) if self.queue else {context.item(i).queue_id for i in retries}
            healths = overview(context.tx, queue_ids, reader=context.principal).queues
        return [each.standstill.sentence for each in healths if each.standstill and each.standstill.needs_attention]
