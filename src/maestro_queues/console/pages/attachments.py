"""Open an item's file. Only what its first bytes prove to be a plain picture is shown; all else is a download."""

import re

from starlette.responses import Response

from maestro_queues.api.routes.attachments import send_file
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.operations.commands.attachments import OpenAttachment, OpenedFile, OpenTaskAttachment

pages = Pages()

# Not SVG, which can hold scripts.
_PICTURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
}


@pages.get("/items/{item_id}/attachments/{attachment_id}")
def item_file(visit: Visit) -> Response:
    return _send(visit.run(OpenAttachment))


@pages.get("/tasks/{task_id}/attachments/{attachment_id}", OpenTaskAttachment.right)
def task_file(visit: Visit) -> Response:
    return _send(visit.run(OpenTaskAttachment))


def _send(file: OpenedFile) -> Response:
    start = file.content.read(12)
    file.content.seek(0)
    return send_file(file, next((kind for kind, mark in _PICTURES.items() if re.match(mark, start, re.DOTALL)), None))
