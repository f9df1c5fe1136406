"""Act on one item or on all that a filter matches: a count with a before-and-after, the deed, and a line for each."""

import hashlib
import re

from starlette.responses import Response

from maestro_queues.access.roles import Right
from maestro_queues.console.action_forms import FORMS, ActionForm, filled_in
from maestro_queues.console.filtering import conditions, filter_in_words, filter_pairs, item_conditions
from maestro_queues.console.links import queue_address
from maestro_queues.console.rendering import counted
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.operations.actions import Action
from maestro_queues.operations.commands.acting import ActOnMatches, CountEligible, PlannedAction, PreviewChanges
from maestro_queues.operations.commands.sample_retries import StartSampleRetry
from maestro_queues.operations.sample_first import SampleRetry
from maestro_queues.times import iso

pages = Pages()


@pages.get("/queues/{queue}/actions", Right.OPERATE)
def confirm_page(
    visit: Visit, error: Exception | None = None, *, recount: bool = False, unseen: Action | None = None
) -> Response:
    """`unseen` is what was sent, if its before-and-after has yet to be shown."""
    form, queue, single = _form(visit), visit.queue(), _is_single(visit)
    if form.name == "fix" and not single:
        raise Invalid("A payload is fixed on one item at a time. To mend many, retry them and set a field.")
    as_of = None if recount else visit.given("as_of")
    preview = visit.run(CountEligible, filter=conditions(visit), action=form.action_name, as_of=as_of)
    examples = [each.id for each in preview.examples]
    shown = unseen or (None if single or error else form.by_default())
    count = {"as_of": iso(preview.as_of), "counted": preview.eligible, "origin": visit.text("origin")}
    return visit.page(
        "confirm.html",
        error=error,
        queue=queue,
        form=form,
        fields=form.fields(single=single),
        preview=preview,
        item=preview.examples[0] if preview.examples and single else None,
        recounted=recount,
        changes=visit.run(PreviewChanges, item_ids=examples, do=shown) if shown and examples else [],
        previewed=_effect(shown) if shown else "",
        asks_again=unseen is not None,
        pairs=filter_pairs(visit),
        in_words=filter_in_words(visit),
        target=queue_address(queue.name, "actions", filter_pairs(visit), action=form.name, **count),
    )


@pages.post("/queues/{queue}/actions", Right.OPERATE)
def act(visit: Visit) -> Response:
    form, queue, single = _form(visit), visit.queue(), _is_single(visit)
    scope = {"filter": conditions(visit), "as_of": visit.given("as_of")}
    try:
        values = filled_in(visit, form.fields(single=single))
        do = {name: value for name, value in values.items() if name in form.action.model_fields}
        plan = {"queue": queue.name, "filter": conditions(visit), "do": {"action": form.action_name, **do}}
        action = PlannedAction.parse(plan).do
        if (not single or "set" in values) and visit.text("previewed") != _effect(action):
            return confirm_page(visit, unseen=action)
        if form.name == "sample":
            return _follow(visit, visit.run(StartSampleRetry, **scope, **values))
        ids = visit.text("counted_ids").split() or None
        report = visit.run(ActOnMatches, **scope, counted=visit.given("counted"), counted_ids=ids, do=action)
    except (Invalid, Conflict) as refusal:
        return confirm_page(visit, refusal)
    if not single:
        return visit.page("outcomes.html", queue=queue, action=action, report=report)
    (result,) = report.items
    if result.error is not None:
        # The page now shows the item as it is, so what was typed may be sent again.
        return confirm_page(visit, Conflict(result.error), recount=True)
    notice = f"{action.past}. This is the new attempt." if result.retry_id else f"{action.told('the item')}."
    return visit.redirect(f"/items/{result.retry_id or result.item_id}", " ".join([notice, *report.warnings]))


def _follow(visit: Visit, run: SampleRetry) -> Response:
    shown = visit.text("counted")
    left_alone = max(0, int(shown) - run.total) if re.fullmatch(r"[0-9]{1,18}", shown) else 0
    notice = f"Left alone: {counted(left_alone, 'item')} that changed after the count." if left_alone else ""
    return visit.redirect(f"/sample-retries/{run.id}", notice)


def _effect(action: Action) -> str:
    """An action is carried out only as it was last previewed. Its reason makes no difference to the items."""
    # A value of None that was given clears a field, and one that was left out keeps it.
    values = [(name, value) for name, value in action if value is not None or name in action.model_fields_set]
    return hashlib.sha256(repr([each for each in values if each[0] != "reason"]).encode()).hexdigest()


def _form(visit: Visit) -> ActionForm:
    if visit.text("action") not in FORMS:
        raise Invalid(f"Choose an action from: {', '.join(FORMS)}.")
    return FORMS[visit.text("action")]


def _is_single(visit: Visit) -> bool:
    return len(set(item_conditions(visit).id or ())) == 1
