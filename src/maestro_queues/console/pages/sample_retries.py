"""Follow a sample-first retry."""

from starlette.responses import Response

from maestro_queues.access.roles import Right
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.operations import sample_first
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.health import queue_health
from maestro_queues.operations.sample_first import SampleRetry, UnknownSampleRetry, get_sample_retry, sample_retry_items
from maestro_queues.operations.search import search_items
from maestro_queues.store.transaction import Transaction

pages = Pages()

_PAGE = 50


@pages.get("/sample-retries/{sample_retry_id}")
def sample_retry_page(visit: Visit) -> Response:
    with visit.read() as tx:
        run = _run(tx, visit)
        queue = visit.principal.queue_by_id(tx, run.queue_id)
        states, after = visit.texts("state"), visit.number("after") or 0
        members = sample_retry_items(tx, run.id, states=states, after=after, limit=_PAGE + 1)
        wanted = ItemFilter().but(id=tuple(member.item_id for member in members))
        items = search_items(tx, wanted, limit=_PAGE + 1, reveal=visit.reveal).items
        standstill = None if run.ended_at else queue_health(tx, queue, reveal=visit.reveal).standstill
    return visit.page(
        "sample_retry.html",
        queue=queue,
        run=run,
        members=members[:_PAGE],
        items={item.id: item for item in items},
        standstill=standstill,
        more=len(members) > _PAGE and visit.next_page(after=members[_PAGE - 1].position),
    )


@pages.post("/sample-retries/{sample_retry_id}/cancel", Right.OPERATE)
def cancel_sample_retry(visit: Visit) -> Response:
    with visit.write() as tx:
        run = sample_first.cancel_sample_retry(tx, _run(tx, visit).id)
    return visit.redirect(f"/sample-retries/{run.id}")


def _run(tx: Transaction, visit: Visit) -> SampleRetry:
    run = get_sample_retry(tx, visit.id("sample_retry_id"))
    if not visit.principal.sees(run.queue_id):
        raise UnknownSampleRetry(f"There is no sample-first retry {run.id}.")
    return run
