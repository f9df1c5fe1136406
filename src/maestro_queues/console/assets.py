"""The stylesheet, the script and the logo. An address holds its content's digest, so browsers keep it for good."""

import hashlib
from functools import cache
from importlib.resources import files

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from maestro_queues.drawing.figure import stylesheet

_TYPES = {"console.css": "text/css", "console.js": "text/javascript", "logo.svg": "image/svg+xml"}


@cache
def _content(name: str) -> bytes:
    own = files(__package__).joinpath("static", name).read_bytes()
    return own + stylesheet().encode() if name == "console.css" else own


@cache
def asset_address(name: str) -> str:
    return f"/static/{name}?v={hashlib.sha256(_content(name)).hexdigest()[:10]}"


async def serve_asset(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _TYPES:
        raise HTTPException(404)
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "X-Content-Type-Options": "nosniff"}
    return Response(_content(name), media_type=_TYPES[name], headers=headers)
