"""Follow a sample-first retry."""

from starlette.responses import Response

from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.operations.commands.health import GetQueueHealth
from maestro_queues.operations.commands.sample_retries import CancelSampleRetry, GetSampleRetry, ListSampleRetryItems

pages = Pages()

_PAGE = 50


@pages.get("/sample-retries/{sample_retry_id}")
def sample_retry_page(visit: Visit) -> Response:
    run = visit.run(GetSampleRetry)
    members = visit.run(
        ListSampleRetryItems, state=visit.texts("state") or None, after=visit.given("after"), limit=_PAGE + 1
    )
    return visit.page(
        "sample_retry.html",
        queue=visit.queue(run.queue),
        run=run,
        members=members[:_PAGE],
        items=visit.items_by_id(each for member in members for each in (member.item_id, member.retry_id)),
        standstill=None
        if run.ended_at and not run.in_flight
        else visit.run(GetQueueHealth, queue=run.queue).standstill,
        more=len(members) > _PAGE and visit.next_page(after=members[_PAGE - 1].position),
    )


@pages.post("/sample-retries/{sample_retry_id}/cancel", CancelSampleRetry.right)
def cancel_sample_retry(visit: Visit) -> Response:
    return visit.redirect(f"/sample-retries/{visit.run(CancelSampleRetry).id}")
