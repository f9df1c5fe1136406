"""Request bodies: how large they may be, and reading them as JSON."""

from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from maestro_queues.api.problems import Malformed
from maestro_queues.intake.json_text import parse_json
from maestro_queues.intake.problems import BadValue
from maestro_queues.jsondata import TooLarge

MEGABYTE = 1024 * 1024
LARGEST = 100 * MEGABYTE
USUAL = 4 * MEGABYTE
"""Room for an output and analytics of the largest size, with every character escaped."""

# 100 MB of "{}," would take gigabytes once parsed.
_MOST_CONTAINERS = 2_000_000
_MOST_VALUES = 8_000_000


def accepting(size: int = LARGEST) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes larger bodies than the usual."""
    return {"x-max-bytes": size}


def limited(scope: Scope, receive: Receive, size: int) -> Receive:
    """Refuses a body by its declared length before reading any of it, and by its real length while reading."""
    declared = Headers(scope=scope).get("content-length", "")
    expected, taken = int(declared) if declared.isdecimal() and len(declared) < 30 else 0, 0

    async def counting() -> Message:
        nonlocal taken
        if expected <= size:
            message = await receive()
            taken += len(message.get("body", b""))
            if taken <= size:
                return message
        # FastAPI would turn any other exception into a 400 that does not name the cause.
        raise HTTPException(413, f"The request is larger than {size // MEGABYTE} MB, which is the limit here.")

    return counting


class BodyLimit:
    """Holds every route to the largest size, including those that are not the API's."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, limited(scope, receive, LARGEST) if scope["type"] == "http" else receive, send)


def parse_body(body: bytes) -> Any:
    if body.count(b"{") + body.count(b"[") > _MOST_CONTAINERS or body.count(b",") > _MOST_VALUES:
        raise TooLarge("The body holds millions of values. Send it in smaller batches.")
    try:
        return parse_json(body.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise Malformed(f"The body is not UTF-8, as JSON must be: see byte {error.start + 1}.") from error
    except BadValue as error:
        raise Malformed(f"The body {error}.") from error
