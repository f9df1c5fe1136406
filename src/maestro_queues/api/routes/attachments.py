"""The files on items. These routes carry bytes, so they are not made from their commands as the others are."""

from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, Form, Header, Response, UploadFile
from fastapi.responses import StreamingResponse

from maestro_queues.access.roles import Right
from maestro_queues.api.bodies import accepting
from maestro_queues.api.caller import ApiCaller, Feeder, Needs, PathId, Reader
from maestro_queues.api.command_routes import Route
from maestro_queues.api.guard import api_router
from maestro_queues.operations.commands import attachments as commands
from maestro_queues.operations.commands.attachments import AttachmentView, OpenedFile, UploadView

router = api_router()

ClaimToken = Annotated[str | None, Header(max_length=100, description="From the claim, if the caller holds the item.")]
Name = Annotated[str | None, Form(description="By default, the name that the file was sent with.")]
_BYTES: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": {"application/octet-stream": {}}}},
}
_TAGS: list[Any] = ["Attachments"]
_PIECE = 256 * 1024


def send_file(file: OpenedFile, shown_as: str | None = None) -> Response:
    """As a download, unless `shown_as` gives a media type that cannot run anything."""

    def pieces() -> Iterator[bytes]:
        with file.content:
            while piece := file.content.read(_PIECE):
                yield piece

    disposition = "inline" if shown_as else "attachment"
    headers = {
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(file.name, safe='')}",
        "Content-Length": str(file.size),
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(pieces(), media_type=shown_as or "application/octet-stream", headers=headers)


@router.get("/items/{item_id}/attachments", tags=_TAGS, description=commands.ListAttachments.__doc__)
def list_attachments(caller: Reader, item_id: PathId, claim_token: ClaimToken = None) -> list[AttachmentView]:
    return commands.ListAttachments(item_id=item_id, claim_token=claim_token).run(caller)


@router.get(
    "/items/{item_id}/attachments/{attachment_id}", tags=_TAGS, description=commands.OpenAttachment.__doc__, **_BYTES
)
def open_attachment(caller: Reader, item_id: PathId, attachment_id: PathId, claim_token: ClaimToken = None) -> Response:
    command = commands.OpenAttachment(item_id=item_id, attachment_id=attachment_id, claim_token=claim_token)
    return send_file(command.run(caller))


@router.post(
    "/items/{item_id}/attachments",
    description=commands.AttachFile.__doc__,
    status_code=201,
    tags=_TAGS,
    openapi_extra=accepting(),
)
def attach_file(
    caller: Feeder, item_id: PathId, file: UploadFile, name: Name = None, claim_token: ClaimToken = None
) -> AttachmentView:
    name = name or file.filename or ""
    return commands.AttachFile(item_id=item_id, name=name, file=file.file, claim_token=claim_token).run(caller)


@router.post(
    "/queues/{queue}/attachments",
    description=commands.UploadAttachment.__doc__,
    status_code=201,
    tags=_TAGS,
    openapi_extra=accepting(),
)
def upload_attachment(caller: Feeder, queue: str, file: UploadFile, name: Name = None) -> UploadView:
    return commands.UploadAttachment(queue=queue, name=name or file.filename or "", file=file.file).run(caller)


@router.get(
    "/tasks/{task_id}/attachments/{attachment_id}",
    tags=_TAGS,
    description=commands.OpenTaskAttachment.__doc__,
    **_BYTES,
)
def open_task_attachment(
    caller: Annotated[ApiCaller, Depends(Needs(Right.INBOX))], task_id: PathId, attachment_id: PathId
) -> Response:
    return send_file(commands.OpenTaskAttachment(task_id=task_id, attachment_id=attachment_id).run(caller))


for route in (
    Route("GET /tasks/{task_id}/attachments", commands.ListTaskAttachments),
    Route("POST /items/{item_id}/detach", commands.DetachFile, 204),
):
    route.add_to(router, "Attachments")
