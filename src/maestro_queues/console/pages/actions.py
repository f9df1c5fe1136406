"""Act on one item or on all that a filter matches: first the count, then the deed, then a line for each item."""

from typing import cast

from starlette.responses import Response

from maestro_queues.access.roles import Right
from maestro_queues.console.action_forms import FORMS
from maestro_queues.console.filtering import filter_pairs, item_filter
from maestro_queues.console.links import queue_address
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.operations.actions import AnyAction
from maestro_queues.operations.bulk import act_on_matches, eligible, preview_action
from maestro_queues.operations.commands.acting import PlannedAction
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.sample_first import start_sample_retry
from maestro_queues.operations.search import search_items
from maestro_queues.queues.queue import Queue
from maestro_queues.times import iso

pages = Pages()

_EXAMPLES = 5


@pages.get("/queues/{queue}/actions", Right.OPERATE)
def confirm_page(visit: Visit, error: Exception | None = None) -> Response:
    name = _action_name(visit)
    action = FORMS[name].blank
    with visit.read() as tx:
        queue = visit.queue(tx)
        wanted = item_filter(visit, [queue.id], tx.now)
        preview = preview_action(tx, wanted, action, reveal=visit.reveal)
        examples = search_items(tx, eligible(wanted, action), limit=_EXAMPLES, reveal=visit.reveal).items
    if name == "fix" and not _is_single(wanted):
        raise Invalid("A payload is fixed on one item at a time. To mend many, retry them and set a field.")
    pairs = [(key, value) for key, value in filter_pairs(visit) if key != "as_of"]
    return visit.page(
        "confirm.html",
        error=error,
        queue=queue,
        name=name,
        form=FORMS[name],
        preview=preview,
        examples=examples,
        item=examples[0] if examples and _is_single(wanted) else None,
        pairs=pairs,
        target=queue_address(queue.name, "actions", pairs, action=name, as_of=iso(wanted.as_of or preview.as_of)),
    )


@pages.post("/queues/{queue}/actions", Right.OPERATE)
def act(visit: Visit) -> Response:
    name = _action_name(visit)
    with visit.read() as tx:
        queue, now = visit.queue(tx), tx.now
    wanted = item_filter(visit, [queue.id], now)
    if wanted.as_of is None:
        raise Invalid("An action is confirmed on the page that counts its items.")
    try:
        if name == "sample":
            return _start_sample(visit, queue, wanted)
        action = FORMS[name].read(visit, now)
        PlannedAction(queue=queue.name, filter=wanted, do=cast(AnyAction, action))
        report = act_on_matches(visit.workspace.database, wanted, action, actor=visit.actor, reveal=visit.reveal)
    except (Invalid, Conflict) as refusal:
        return confirm_page(visit, refusal)
    if not _is_single(wanted):
        return visit.page("outcomes.html", queue=queue, action=action, report=report)
    (outcome,) = report.items
    if outcome.error is not None:
        return confirm_page(visit, Conflict(outcome.error))
    notice = "Retried. This is the new attempt." if outcome.retry_id else f"{action.past} the item."
    return visit.redirect(f"/items/{outcome.retry_id or outcome.item_id}", notice)


def _start_sample(visit: Visit, queue: Queue, wanted: ItemFilter) -> Response:
    plan = {key: number for key in ("sample", "batch", "tolerate") if (number := visit.number(key)) is not None}
    started = start_sample_retry(
        visit.workspace.database, queue, wanted, actor=visit.actor, reveal=visit.reveal, **plan
    )
    return visit.redirect(f"/sample-retries/{started.id}")


def _action_name(visit: Visit) -> str:
    if visit.text("action") not in FORMS:
        raise Invalid(f"Choose an action from: {', '.join(FORMS)}.")
    return visit.text("action")


def _is_single(wanted: ItemFilter) -> bool:
    return len(set(wanted.id or ())) == 1
