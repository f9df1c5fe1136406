"""QueueItemComments and QueueItemEvents."""

from collections.abc import Sequence
from typing import Any

from fastapi import Request
from sqlalchemy import ColumnElement, Row, case, select, true

from maestro_queues.api.caller import Operator, Reader
from maestro_queues.api.orchestrator.bodies import Wire
from maestro_queues.api.orchestrator.filters import Property, choices
from maestro_queues.api.orchestrator.items import STATUSES, known_item
from maestro_queues.api.orchestrator.protocol import CommitDeadline, existing, id_from, odata_router
from maestro_queues.api.orchestrator.query import Query, Record
from maestro_queues.errors import NotFound
from maestro_queues.operations.caller import Context
from maestro_queues.operations.commands.comments import DeleteComment, EditComment, GetComment, PostComment
from maestro_queues.operations.comments import Comment
from maestro_queues.operations.read_only import comments
from maestro_queues.queues.history import LOG, Event
from maestro_queues.queues.item import Status
from maestro_queues.queues.lookup import attempts_of
from maestro_queues.queues.orchestrator_shape import STATUS_NAMES
from maestro_queues.queues.read_only import events
from maestro_queues.times import iso

router = odata_router()

_ACTION = case(
    (events.c.kind == "added", "Create"),
    (events.c.kind == "retried", "Retry"),
    (events.c.kind == "deleted", "Delete"),
    (events.c.status.is_not(None), "Status"),
    else_="Edit",
)
_COMMENT_FIELDS = ("Id", "QueueItemId", "Text", "CreationTime", "UserId", "UserName")
_COMMENT_PROPERTIES = {
    "Id": Property(comments.c.id, "integer"),
    "QueueItemId": Property(comments.c.item_id, "integer"),
    "CreationTime": Property(comments.c.created_at, "time"),
    "UserName": Property(comments.c.author, "text"),
}
_EVENT_FIELDS = ("Id", "QueueItemId", "Timestamp", "Action", "Data", "Status", "ReviewStatus", "UserId", "UserName")
_EVENT_PROPERTIES = {
    "Id": Property(events.c.id, "integer"),
    "QueueItemId": Property(events.c.item_id, "integer"),
    "Timestamp": Property(events.c.at, "time"),
    "Action": choices(_ACTION, {name: [name] for name in ("Create", "Edit", "Delete", "Status", "Retry")}),
    "Status": choices(events.c.status, STATUSES),
    "UserName": Property(events.c.agent, "text"),
}


class CommentText(Wire):
    text: str


class NewComment(CommentText):
    queue_item_id: int


@router.get("/QueueItemComments")
@router.get("/QueueItemComments/$count")
@router.get("/QueueItemComments/UiPath.Server.Configuration.OData.GetQueueItemCommentsHistory(queueItemId={item_id})")
def list_comments(caller: Reader, request: Request) -> object:
    with caller.read() as context:

        def shown(rows: Sequence[Row[Any]]) -> list[Record]:
            found = [Comment(**row._asdict()) for row in rows]
            return [_comment_record(each) for each in context.viewer.show(found)]

        rows = select(comments).where(_within(context, request, comments.c))
        return Query(request, _COMMENT_PROPERTIES, context.project.zone).page(context.tx, rows, _COMMENT_FIELDS, shown)


@router.post("/QueueItemComments", status_code=201)
def add_comment(caller: Operator, body: NewComment) -> object:
    def add(context: Context) -> object:
        item = known_item(context, str(body.queue_item_id))
        return _comment_record(PostComment(item_id=item.id, text=body.text).run_in(context))

    with CommitDeadline(caller, add) as work:
        return caller.commit(work)


@router.get("/QueueItemComments({comment_id})")
def get_comment(caller: Reader, request: Request, comment_id: str) -> object:
    with caller.read() as context:
        return Query(request, {}, context.project.zone).one(_comment_record(_comment(context, comment_id)))


@router.put("/QueueItemComments({comment_id})")
def edit_comment(caller: Operator, comment_id: str, body: CommentText) -> object:
    return caller.commit(
        lambda context: _comment_record(
            EditComment(comment_id=_comment(context, comment_id).id, text=body.text).run_in(context)
        )
    )


@router.delete("/QueueItemComments({comment_id})", status_code=204)
def delete_comment(caller: Operator, comment_id: str) -> None:
    caller.commit(lambda context: DeleteComment(comment_id=_comment(context, comment_id).id).run_in(context))


@router.get("/QueueItemEvents")
@router.get("/QueueItemEvents/$count")
@router.get("/QueueItemEvents/UiPath.Server.Configuration.OData.GetQueueItemEventsHistory(queueItemId={item_id})")
def list_events(caller: Reader, request: Request) -> object:
    with caller.read() as context:

        def shown(rows: Sequence[Row[Any]]) -> list[Record]:
            found = [Event.from_row(row) for row in rows]
            masked = context.viewer.show(found)
            return [_event_record(event, row.action) for event, row in zip(masked, rows, strict=True)]

        rows = select(events, _ACTION.label("action")).where(
            events.c.item_id.is_not(None),
            events.c.kind.not_in([LOG, "commented"]),
            _within(context, request, events.c),
        )
        return Query(request, _EVENT_PROPERTIES, context.project.zone).page(context.tx, rows, _EVENT_FIELDS, shown)


def _within(context: Context, request: Request, columns: Any) -> ColumnElement[bool]:
    """The retry chain that the path names, or else all of the caller's queues."""
    within: ColumnElement[bool] = true()
    if "item_id" in request.path_params:
        first = known_item(context, request.path_params["item_id"]).first_attempt
        within = columns.item_id.in_([attempt.id for attempt in attempts_of(context.tx, first)])
    elif context.principal.queue_ids is not None:
        within = columns.queue_id.in_(context.principal.queue_ids)
    return within


def _comment(context: Context, comment_id: str) -> Comment:
    with existing(f"Comment {comment_id}"):
        if not (number := id_from(comment_id)):
            raise NotFound
        return GetComment(comment_id=number).run_in(context)


def _comment_record(comment: Comment) -> Record:
    values = (comment.id, comment.item_id, comment.text, iso(comment.created_at), None, comment.author)
    return dict(zip(_COMMENT_FIELDS, values, strict=True))


def _event_record(event: Event, action: str) -> Record:
    status = event.status and STATUS_NAMES[Status(event.status)]
    values = (event.id, event.item_id, iso(event.at), action, event.message, status, None, None, event.agent)
    return dict(zip(_EVENT_FIELDS, values, strict=True))
