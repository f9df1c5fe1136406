"""Comments on items. An item's own view lists them."""

from maestro_queues.operations.caller import Context
from maestro_queues.operations.command import Input, Query, Update
from maestro_queues.operations.comments import (
    Comment,
    CommentText,
    UnknownComment,
    add_comment,
    check_comment,
    delete_comment,
    edit_comment,
    get_comment,
)
from maestro_queues.operations.corrections import unmasked_text
from maestro_queues.operations.fields import Id


class PostComment(Update[Comment]):
    """Add a comment, in the caller's name."""

    item_id: Id
    text: CommentText

    def apply(self, context: Context) -> Comment:
        return add_comment(context.tx, context.item(self.item_id).id, self.text)


class AboutComment(Input):
    comment_id: Id

    def comment(self, context: Context) -> Comment:
        comment = get_comment(context.tx, self.comment_id)
        if not context.principal.sees(comment.queue_id):
            raise UnknownComment(f"There is no comment {self.comment_id}.")
        return comment


class GetComment(AboutComment, Query[Comment]):
    """One comment."""

    def answer(self, context: Context) -> Comment:
        return self.comment(context)


class EditComment(AboutComment, Update[Comment]):
    """Change a comment. Only its author may. A masked value left as it was shown is kept."""

    text: CommentText

    def apply(self, context: Context) -> Comment:
        stored = self.comment(context)
        text = unmasked_text(self.text, stored.text, context.viewer.mask(stored.item_id))
        return edit_comment(context.tx, stored.id, check_comment(text))


class DeleteComment(AboutComment, Update[None]):
    """Remove a comment. Only its author may."""

    def apply(self, context: Context) -> None:
        delete_comment(context.tx, self.comment(context).id)
