"""What people note on an item. Only its author changes or removes a comment."""

from collections.abc import Collection
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator
from sqlalchemy import Row, delete, insert, select, update

from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.jsondata import checked_text
from maestro_queues.operations.tables import comments
from maestro_queues.operations.views import View
from maestro_queues.queues import history
from maestro_queues.queues.lookup import get_item
from maestro_queues.sentences import Sentence
from maestro_queues.store.columns import is_id
from maestro_queues.store.transaction import Transaction

LONGEST_COMMENT = 10_000


class UnknownComment(NotFound):
    pass


class NotTheAuthor(Conflict):
    pass


class Comment(View):
    id: int
    queue_id: int
    item_id: int
    author: str
    text: str
    created_at: datetime
    edited_at: datetime | None


def add_comment(tx: Transaction, item_id: int, text: str, *, author: str | None = None) -> Comment:
    # The lock keeps retention from removing the item under its new comment.
    item = get_item(tx, item_id, lock=True)
    row = {"queue_id": item.queue_id, "item_id": item.id, "author": author or tx.actor.agent, "created_at": tx.now}
    added = tx.execute(insert(comments).returning(comments), row | {"text": text}).one()
    return _recorded(tx, added, Sentence("Added a comment."))


def has_commented(tx: Transaction, item_id: int, text: str, since: datetime) -> bool:
    """Whether this transaction's actor has said just this about the item since then."""
    c = comments.c
    said = select(c.id).where(c.item_id == item_id, c.author == tx.actor.agent, c.text == text, c.created_at >= since)
    return tx.execute(said.limit(1)).first() is not None


def edit_comment(tx: Transaction, comment_id: int, text: str) -> Comment:
    edit = update(comments).where(comments.c.id == _own(tx, comment_id).id)
    edited = tx.execute(edit.values(text=text, edited_at=tx.now).returning(comments)).one()
    return _recorded(tx, edited, Sentence("Edited a comment."))


def delete_comment(tx: Transaction, comment_id: int) -> None:
    row = _own(tx, comment_id)
    tx.execute(delete(comments).where(comments.c.id == row.id))
    _recorded(tx, row, Sentence("Removed a comment."))


def get_comment(tx: Transaction, comment_id: int) -> Comment:
    return Comment(**_stored(tx, comment_id, lock=False)._asdict())


def list_comments(tx: Transaction, *, item_ids: Collection[int]) -> list[Comment]:
    """Oldest first."""
    found = select(comments).where(comments.c.item_id.in_(item_ids)).order_by(comments.c.id)
    return [Comment(**row._asdict()) for row in tx.execute(found)]


def check_comment(text: str) -> str:
    text = checked_text(text, "The comment").strip()
    if not text:
        raise Invalid("A comment needs some text.")
    if len(text) > LONGEST_COMMENT:
        raise Invalid(f"The comment has {len(text):,} characters, and the limit is {LONGEST_COMMENT:,}.")
    return text


CommentText = Annotated[str, AfterValidator(check_comment)]


def _stored(tx: Transaction, comment_id: int, *, lock: bool) -> Row[Any]:
    found = select(comments).where(comments.c.id == comment_id)
    row = tx.execute(found.with_for_update() if lock else found).first() if is_id(comment_id) else None
    if row is None:
        raise UnknownComment(f"There is no comment {comment_id}.")
    return row


def _own(tx: Transaction, comment_id: int) -> Row[Any]:
    row = _stored(tx, comment_id, lock=True)
    if row.author != tx.actor.agent:
        raise NotTheAuthor(f"Comment {row.id} was written by {row.author}, and only its author can change it.")
    return row


def _recorded(tx: Transaction, row: Row[Any], message: str) -> Comment:
    history.record(tx, "commented", message, queue_id=row.queue_id, item_id=row.item_id)
    return Comment(**row._asdict())
