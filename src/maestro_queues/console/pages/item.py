"""One item, and the comments on it."""

from typing import Any
from urllib.parse import quote

from starlette.responses import Response

from maestro_queues.console.action_forms import FORMS
from maestro_queues.console.once import run_once
from maestro_queues.console.pictures import performer_of, picture_of_run
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.drawing.figure import draw
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.operations.command import Update
from maestro_queues.operations.commands.comments import DeleteComment, EditComment, PostComment
from maestro_queues.operations.commands.items import GetItem
from maestro_queues.operations.comments import UnknownComment

pages = Pages()


@pages.get("/items/{item_id}")
def item_page(visit: Visit, error: Exception | None = None) -> Response:
    item = visit.run(GetItem)
    queue, instance = visit.queue(item.queue), next(iter(item.instances), None)
    picture: str | None
    if instance is not None:
        picture = picture_of_run(visit, instance)
    else:
        diagram = performer_of(visit.workspace.project, queue) if item.status == "new" else None
        picture = draw(diagram) if diagram else None
    fitting = (form for name, form in FORMS.items() if name not in ("sample", "comment"))
    offered = {form.name: form for form in fitting if form.action.is_offered_for(item)}
    return visit.page(
        "item.html", error=error, queue=queue, item=item, instance=instance, picture=picture, forms=offered
    )


@pages.post("/items/{item_id}/comments", PostComment.right)
def comment(visit: Visit) -> Response:
    """Add one, or change or remove the one that the form names."""
    back = (f"/items/{quote(visit.part('item_id'), safe='')}#comments", "")
    try:
        return run_once(visit, _asked(visit), lambda _: back)
    except (Invalid, Conflict, UnknownComment) as refusal:
        return item_page(visit, refusal)


def _asked(visit: Visit) -> Update[Any]:
    if not (comment_id := visit.text("comment_id")):
        return visit.parse(PostComment, text=visit.text("comment"))
    if visit.text("remove"):
        return visit.parse(DeleteComment, comment_id=comment_id)
    return visit.parse(EditComment, comment_id=comment_id, text=visit.text("comment"))
