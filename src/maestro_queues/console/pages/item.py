"""One item, and the comments on it."""

from starlette.responses import Response

from maestro_queues.access.roles import Right
from maestro_queues.console.action_forms import FORMS
from maestro_queues.console.pictures import performer_of, picture_of_run
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.drawing.figure import draw
from maestro_queues.operations.comments import UnknownComment, add_comment, delete_comment, edit_comment, get_comment
from maestro_queues.operations.conditions import cause_key_of
from maestro_queues.operations.detail import item_detail
from maestro_queues.operations.masking import Masking

pages = Pages()


@pages.get("/items/{item_id}")
def item_page(visit: Visit) -> Response:
    with visit.read() as tx:
        stored = visit.principal.item(tx, visit.id("item_id"))
        queue = visit.principal.queue_by_id(tx, stored.queue_id)
        detail = item_detail(tx, stored.id, reveal=visit.reveal)
        instance = next(iter(detail.instances), None)
        picture: str | None
        if instance is not None:
            picture = picture_of_run(tx, instance)
        else:
            diagram = performer_of(visit.workspace.project, queue) if stored.status == "new" else None
            picture = draw(diagram) if diagram else None
        cause = cause_key_of(Masking(tx).item(stored)) if stored.status == "failed" else None
    unfit = ("retry", "fix", "delete") if stored.in_doubt else ("resolve",)
    offered = {
        name: form
        for name, form in FORMS.items()
        if stored.status in form.action.statuses and name not in ("sample", "comment", *unfit)
    }
    return visit.page(
        "item.html",
        queue=queue,
        detail=detail,
        item=detail.item,
        instance=instance,
        picture=picture,
        cause=cause,
        forms=offered,
    )


@pages.post("/items/{item_id}/comments", Right.OPERATE)
def comment(visit: Visit) -> Response:
    """Add one, or change or remove the one that the form names."""
    with visit.write() as tx:
        item, comment_id = visit.principal.item(tx, visit.id("item_id")), visit.number("comment_id")
        if comment_id is None:
            add_comment(tx, item.id, visit.text("comment"))
        elif not visit.principal.sees(get_comment(tx, comment_id).queue_id):
            raise UnknownComment(f"There is no comment {comment_id}.")
        elif visit.text("remove"):
            delete_comment(tx, comment_id)
        else:
            edit_comment(tx, comment_id, visit.text("comment"))
    return visit.redirect(f"/items/{item.id}#comments")
