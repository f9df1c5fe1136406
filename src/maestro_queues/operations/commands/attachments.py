"""The files on items: list them, open one, and add or remove one."""

from dataclasses import dataclass
from datetime import datetime
from typing import IO, Any

from pydantic import Field

from maestro_queues.access.principal import Forbidden
from maestro_queues.access.roles import Right
from maestro_queues.attachable import checked_name
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.command import Command, Query, Update
from maestro_queues.operations.fields import Id
from maestro_queues.operations.mask import NO_MASK
from maestro_queues.operations.views import RecordView, View
from maestro_queues.queues.attachments import (
    Attachment,
    UnknownAttachment,
    attach,
    attachments_of,
    detach,
    get_attachment,
)
from maestro_queues.queues.claim import outside_claim
from maestro_queues.queues.item import Item
from maestro_queues.queues.lookup import get_item

_PREVIEWED = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class AttachmentView(RecordView):
    id: int
    name: str
    size: int
    """In bytes."""
    sha256: str | None
    """Null if the caller may not open it."""
    item_id: int
    """The attempt that it was attached to. Of files with one name, the last listed is the one that handlers read."""
    created_at: datetime
    may_open: bool

    @property
    def looks_like_image(self) -> bool:
        return self.name.lower().endswith(_PREVIEWED)


@dataclass(frozen=True, kw_only=True)
class OpenedFile:
    name: str
    size: int
    content: IO[bytes]
    """The caller closes it."""


def attachment_views(context: Context, item: Item, *, may_open: bool = False) -> list[AttachmentView]:
    """`may_open` is for those who may whatever the queue hides: the item's performer, and its task's approvers."""
    found = attachments_of(context.tx, [item.first_attempt])
    may_open = may_open or (bool(found) and _hides_nothing(context, item.id))
    names = (each.file_name for each in context.viewer.show(found))
    return [_view(each, name, may_open) for each, name in zip(found, names, strict=True)]


def _view(attachment: Attachment, name: str, may_open: bool) -> AttachmentView:
    facts = {field: getattr(attachment, field) for field in ("id", "size", "item_id", "created_at")}
    return AttachmentView(name=name, sha256=attachment.sha256 if may_open else None, may_open=may_open, **facts)


def _hides_nothing(context: Context, item_id: int) -> bool:
    """A file cannot be masked, and may show whatever the item's work has had in hand."""
    return context.viewer.mask(item_id) is NO_MASK


def _held(context: Context, item_id: int, claim_token: str) -> Item:
    """Locks the item. Raises unless this claim holds it."""
    context.principal.require(Right.PERFORM)
    context.item(item_id)
    return outside_claim(context.tx, item_id, claim_token).item


def _visible(context: Context, attachment_id: int) -> Attachment:
    attachment = get_attachment(context.tx, attachment_id)
    if not context.principal.sees(attachment.queue_id):
        raise UnknownAttachment(attachment_id)
    return attachment


def _opened(caller: Caller, attachment: Attachment, name: str) -> OpenedFile:
    content = caller.workspace.attachments.files.open(attachment.place)
    return OpenedFile(name=name, size=attachment.size, content=content)


class ListAttachments(Command[list[AttachmentView]]):
    """Those of every attempt, oldest first."""

    item_id: Id
    claim_token: str | None = None

    right = Right.READ

    def perform(self, caller: Caller) -> list[AttachmentView]:
        with caller.read() as context:
            if self.claim_token is None:
                return attachment_views(context, context.item(self.item_id))
            item = _held(context, self.item_id, self.claim_token)
            return [_view(each, each.file_name, True) for each in attachments_of(context.tx, [item.first_attempt])]


class ListTaskAttachments(Query[list[AttachmentView]]):
    """Those of a human task's item."""

    task_id: Id

    right = Right.INBOX

    def answer(self, context: Context) -> list[AttachmentView]:
        task = context.principal.task(context.tx, self.task_id)
        if task.item_id is None:
            return []
        return attachment_views(context, context.item(task.item_id), may_open=context.principal.is_approver_of(task))


class OpenAttachment(Command[OpenedFile]):
    """Where the item has sensitive fields, this needs an admin, or the claim that holds the item."""

    item_id: Id
    attachment_id: Id
    claim_token: str | None = None

    right = Right.READ

    def perform(self, caller: Caller) -> OpenedFile:
        with caller.read() as context:
            item, attachment = context.item(self.item_id), _visible(context, self.attachment_id)
            if attachment.first_attempt != item.first_attempt:
                raise UnknownAttachment(self.attachment_id)
            if self.claim_token is not None:
                _held(context, item.id, self.claim_token)
            elif not _hides_nothing(context, item.id):
                raise _sensitive()
        return _opened(caller, attachment, attachment.file_name)


class OpenTaskAttachment(Command[OpenedFile]):
    """A file of a human task's item. The task's own approvers may open it even where the item has sensitive fields."""

    task_id: Id
    attachment_id: Id

    right = Right.INBOX

    def perform(self, caller: Caller) -> OpenedFile:
        with caller.read() as context:
            listed = {each.id: each for each in ListTaskAttachments(task_id=self.task_id).answer(context)}
            if (view := listed.get(self.attachment_id)) is None:
                raise UnknownAttachment(self.attachment_id)
            if not view.may_open:
                raise _sensitive()
            attachment = get_attachment(context.tx, view.id)
        return _opened(caller, attachment, view.name)


def _sensitive() -> Forbidden:
    return Forbidden("The item has sensitive fields, so only an admin or an approver of its task may open its files.")


class AttachFile(Command[AttachmentView]):
    """Add a file to an item. Only the claim that holds the item may replace a file with another of the same name."""

    item_id: Id
    name: str
    file: Any
    """Open for reading bytes."""
    claim_token: str | None = None

    right = Right.FEED
    # The same file sent again changes nothing.
    is_remembered = False

    def perform(self, caller: Caller) -> AttachmentView:
        with caller.read() as context:
            queue = context.queue(context.item(self.item_id).queue)
        upload = caller.workspace.attachments.upload(queue, self.name, self.file)
        with caller.write() as context:
            if self.claim_token is None:
                item = get_item(context.tx, self.item_id, lock=True)
            else:
                item = _held(context, self.item_id, self.claim_token)
            attachment = attach(context.tx, item, upload, may_replace=self.claim_token is not None)
            return _view(attachment, self.name, self.claim_token is not None or _hides_nothing(context, item.id))


class DetachFile(Update[None]):
    """For the performer that holds the item. Earlier attempts' files of the same name go too."""

    item_id: Id
    name: str = Field(max_length=1000, examples=["draft.pdf"])
    token: str = Field(min_length=1, max_length=100)
    """From the claim."""

    right = Right.PERFORM

    def apply(self, context: Context) -> None:
        detach(context.tx, _held(context, self.item_id, self.token), checked_name(self.name))


class UploadView(View):
    upload: str
    """Name it under `attachments` when you add the item, within a day."""


class UploadAttachment(Command[UploadView]):
    """Store a file for an item that is yet to be added, so that the item is never without it."""

    queue: str
    name: str
    file: Any

    right = Right.FEED
    is_remembered = False

    def perform(self, caller: Caller) -> UploadView:
        with caller.read() as context:
            queue = context.queue(self.queue)
        return UploadView(upload=caller.workspace.attachments.upload(queue, self.name, self.file).key)
