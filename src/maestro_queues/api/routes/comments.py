"""Comments on items. An item's own answer lists them."""

from maestro_queues.api.caller import Caller, Operator
from maestro_queues.api.guard import api_router
from maestro_queues.api.item_shapes import CommentReply
from maestro_queues.api.shapes import Body, Id, Text
from maestro_queues.operations import comments
from maestro_queues.operations.comments import UnknownComment, get_comment
from maestro_queues.store.transaction import Transaction

router = api_router("Operating")


class Remark(Body):
    text: Text


@router.post("/items/{item_id}/comments", response_model=CommentReply, status_code=201)
def add_comment(caller: Operator, item_id: Id, body: Remark) -> object:
    """In the token's name."""
    return caller.act(lambda tx: comments.add_comment(tx, caller.principal.item(tx, item_id).id, body.text).as_json())


@router.put("/comments/{comment_id}", response_model=CommentReply)
def edit_comment(caller: Operator, comment_id: Id, body: Remark) -> object:
    """Only its author may."""
    return caller.act(lambda tx: comments.edit_comment(tx, _visible(caller, tx, comment_id), body.text).as_json())


@router.delete("/comments/{comment_id}", status_code=204)
def delete_comment(caller: Operator, comment_id: Id) -> None:
    """Only its author may."""
    caller.act(lambda tx: comments.delete_comment(tx, _visible(caller, tx, comment_id)))


def _visible(caller: Caller, tx: Transaction, comment_id: int) -> int:
    if not caller.principal.sees(get_comment(tx, comment_id).queue_id):
        raise UnknownComment(f"There is no comment {comment_id}.")
    return comment_id
