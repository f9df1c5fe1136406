"""What operators do: to one item, to all that a filter matches, and sample first."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import AwareDatetime, Field

from maestro_queues.api.caller import Caller, Operator, Reader
from maestro_queues.api.guard import api_router
from maestro_queues.api.routes.health import Why
from maestro_queues.api.shapes import LARGEST_ID, Body, Id, PageSize, Reply
from maestro_queues.operations import sample_first
from maestro_queues.operations.actions import ActionResult, StepChoice
from maestro_queues.operations.bulk import BulkReport, Preview
from maestro_queues.operations.commands.acting import ActOnItem, ActOnMatches, NamedAction, PreviewAction
from maestro_queues.operations.filters import ItemConditions
from maestro_queues.operations.sample_first import (
    LARGEST_BATCH,
    SampleRetry,
    SampleRetryItem,
    SampleStatus,
    UnknownSampleRetry,
    sample_retry_items,
)
from maestro_queues.runtime.cancel import cancel_instance
from maestro_queues.store.transaction import Transaction

router = api_router("Operating")


class Selected(Body):
    filter: ItemConditions
    """`{}` is every item of the queue."""


class Intended(Selected):
    do: NamedAction


class Confirmed(Intended):
    as_of: AwareDatetime


class NewSampleRetry(Selected):
    sample: int = Field(5, ge=1, le=LARGEST_BATCH)
    batch: int = Field(100, ge=1, le=LARGEST_BATCH)
    tolerate: int = Field(0, ge=0, le=1_000_000, description="Failures allowed after the sample.")
    finished_steps: StepChoice = None
    as_of: AwareDatetime | None = None
    """From a preview of the retry."""


class SampleRetryReply(Reply):
    id: int
    queue: str
    status: SampleStatus
    note: str | None
    sample: int
    batch: int
    tolerate: int
    total: int
    held: int
    """Not retried so far."""
    skipped: int
    released: int
    in_flight: int
    succeeded: int
    failed: int
    agent: str
    started_at: datetime
    ended_at: datetime | None


@router.post("/items/{item_id}/actions", response_model=ActionResult)
def act_on_item(caller: Operator, item_id: Id, body: NamedAction) -> object:
    """Take one action on one item."""
    return caller.act(lambda tx: ActOnItem(item_id=item_id, do=body).apply(caller.context(tx)).model_dump(mode="json"))


@router.post("/queues/{queue}/actions/preview", response_model=Preview)
def preview_action(caller: Operator, queue: str, body: Intended) -> object:
    """How many items an action would reach. It changes nothing."""
    return PreviewAction(queue=queue, **dict(body)).run(caller.asking)


@router.post("/queues/{queue}/actions", response_model=BulkReport)
def act_on_matches(caller: Operator, queue: str, body: Confirmed) -> object:
    """Act on everything that a preview counted, and report on each item."""
    command = ActOnMatches(queue=queue, **dict(body))
    return caller.act_in_steps(lambda: command.run(caller.asking).model_dump(mode="json"))


@router.post("/queues/{queue}/sample-retries", response_model=SampleRetryReply, status_code=202)
def start_sample_retry(caller: Operator, queue: str, body: NewSampleRetry) -> object:
    """Retry a few of the matches, and the rest in batches only while they succeed."""
    with caller.read() as tx:
        target, wanted = caller.principal.queue(tx, queue), body.filter.within(caller.context(tx), queue, body.as_of)
    sizes, reveal = (
        body.model_dump(include={"sample", "batch", "tolerate", "finished_steps"}),
        caller.principal.sees_sensitive,
    )
    return caller.act_in_steps(
        lambda: sample_first.start_sample_retry(
            caller.workspace.database, target, wanted, **sizes, actor=caller.actor, reveal=reveal
        ).as_json()
    )


@router.get("/queues/{queue}/sample-retries", response_model=list[SampleRetryReply])
def list_sample_retries(caller: Reader, queue: str, limit: PageSize = 50) -> object:
    """Newest first."""
    with caller.read() as tx:
        queue_ids = [caller.principal.queue(tx, queue).id]
        return [run.as_json() for run in sample_first.list_sample_retries(tx, queue_ids=queue_ids, limit=limit)]


@router.get("/sample-retries/{sample_retry_id}", response_model=SampleRetryReply)
def get_sample_retry(caller: Reader, sample_retry_id: Id) -> object:
    """It has ended once `ended_at` is set."""
    with caller.read() as tx:
        return _visible(caller, tx, sample_retry_id).as_json()


@router.get("/sample-retries/{sample_retry_id}/items")
def list_sample_retry_items(
    caller: Reader, sample_retry_id: Id, after: Annotated[int, Query(ge=0, le=LARGEST_ID)] = 0, limit: PageSize = 100
) -> list[SampleRetryItem]:
    """In the order of release. For the next page, pass the last `position` as `after`."""
    with caller.read() as tx:
        return sample_retry_items(tx, _visible(caller, tx, sample_retry_id).id, after=after, limit=limit)


@router.post("/sample-retries/{sample_retry_id}/cancel", response_model=SampleRetryReply)
def cancel_sample_retry(caller: Operator, sample_retry_id: Id) -> object:
    """Release no more. Retries that are out already go on."""
    return caller.act(
        lambda tx: sample_first.cancel_sample_retry(tx, _visible(caller, tx, sample_retry_id).id).as_json()
    )


@router.post("/instances/{instance_id}/cancel", status_code=204, name="cancel_instance")
def cancel(caller: Operator, instance_id: str, body: Why | None = None) -> None:
    """End an instance. An item that it has not marked yet is abandoned."""
    reason = body.reason if body else ""
    caller.act(lambda tx: cancel_instance(tx, caller.principal.instance(tx, instance_id).id, reason))


def _visible(caller: Caller, tx: Transaction, sample_retry_id: int) -> SampleRetry:
    run = sample_first.get_sample_retry(tx, sample_retry_id)
    if not caller.principal.sees(run.queue_id):
        raise UnknownSampleRetry(f"There is no sample-first retry {sample_retry_id}.")
    return run
