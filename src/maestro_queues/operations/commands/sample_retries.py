"""Start, follow and cancel a sample-first retry."""

from typing import Annotated, get_args

from pydantic import AwareDatetime, Field

from maestro_queues.access.roles import Right
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.command import Command, Input, Query, Update
from maestro_queues.operations.fields import LARGEST_ID, MANY, Id, PageSize, one_of
from maestro_queues.operations.filters import ItemConditions
from maestro_queues.operations.sample_first import (
    MemberState,
    SampleRetry,
    SampleRetryItem,
    UnknownSampleRetry,
    cancel_sample_retry,
    get_sample_retry,
    list_sample_retries,
    sample_retry_items,
    start_sample_retry,
)
from maestro_queues.operations.sample_pace import SamplePace


class StartSampleRetry(SamplePace, Command[SampleRetry]):
    """Retry a few of the matches, and the rest in batches only while they succeed."""

    queue: str
    filter: ItemConditions
    """`{}` is every item of the queue."""
    as_of: AwareDatetime | None = None
    """From a preview of the retry."""

    right = Right.OPERATE

    def perform(self, caller: Caller) -> SampleRetry:
        with caller.read() as context:
            queue, wanted = context.queue(self.queue), self.filter.within(context, self.queue, self.as_of)
        sizes = self.model_dump(include=set(SamplePace.model_fields))
        return start_sample_retry(
            caller.workspace.database, queue, wanted, **sizes, actor=caller.actor, reader=caller.principal
        )


class ListSampleRetries(Query[list[SampleRetry]]):
    """Newest first."""

    queue: str | None = None
    under_way: bool = False
    """Only those that have not ended."""
    limit: PageSize = 50

    def answer(self, context: Context) -> list[SampleRetry]:
        queue_ids = context.queue_ids(self.queue)
        return list_sample_retries(context.tx, queue_ids=queue_ids, under_way=self.under_way, limit=self.limit)


class AboutSampleRetry(Input):
    sample_retry_id: Id

    def sample_retry(self, context: Context) -> SampleRetry:
        found = get_sample_retry(context.tx, self.sample_retry_id)
        if not context.principal.sees(found.queue_id):
            raise UnknownSampleRetry(f"There is no sample-first retry {self.sample_retry_id}.")
        return found


class GetSampleRetry(AboutSampleRetry, Query[SampleRetry]):
    """It has ended once `ended_at` is set."""

    def answer(self, context: Context) -> SampleRetry:
        return self.sample_retry(context)


class ListSampleRetryItems(AboutSampleRetry, Query[list[SampleRetryItem]]):
    """In the order of release. For the next page, pass the last `position` as `after`."""

    state: Annotated[tuple[Annotated[MemberState, one_of(get_args(MemberState), "state")], ...] | None, MANY] = None
    after: int = Field(default=0, ge=0, le=LARGEST_ID)
    limit: PageSize = 100

    def answer(self, context: Context) -> list[SampleRetryItem]:
        found = self.sample_retry(context)
        return sample_retry_items(context.tx, found.id, states=self.state or (), after=self.after, limit=self.limit)


class CancelSampleRetry(AboutSampleRetry, Update[SampleRetry]):
    """Release no more. Retries that are out already go on."""

    def apply(self, context: Context) -> SampleRetry:
        return cancel_sample_retry(context.tx, self.sample_retry(context).id)
