"""Keeps the designer to the one browser that opened its link.

The link's key is in its fragment, and is exchanged once for a token, which the page sends in a header. A cookie would
also go to every other server on this machine, whatever its port.
"""

import secrets
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from maestro_queues.diagram.document import MAX_BYTES

_LARGEST_BODY = 5 * MAX_BYTES
"""A save holds three versions of a diagram, as JSON."""
_HEADERS = {
    # The modelers set styles on their elements, and their icon fonts are embedded.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "font-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, url: str) -> None:
        self._url = url
        self._key: str | None = secrets.token_urlsafe(24)
        self._token = secrets.token_urlsafe(32)
        self.link = f"{url}/#key={self._key}"

    async def __call__(self, request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._answer(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    def _answer(self, request: Request) -> Response | None:
        """None for a request that may go on."""
        headers, path = request.headers, request.scope["path"]
        is_read = request.method in ("GET", "HEAD")
        if f"http://{headers.get('host')}" != self._url:
            return _refusal(403, f"The designer answers only at {self._url}.")
        if headers.get("origin", self._url if is_read else None) != self._url:
            return _refusal(403, "The designer answers only its own page.")
        if is_read and not path.startswith("/api/"):
            return None
        given = headers.get("authorization", "").removeprefix("Bearer ").encode()
        if (request.method, path) == ("POST", "/api/session") and self._key and _same(given, self._key):
            self._key = None
            return JSONResponse({"token": self._token})
        if not _same(given, self._token):
            return _refusal(401, "The designer's link works once. Start `maestro-queues design` again for a new one.")
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _LARGEST_BODY:
            return _refusal(413, "The diagram is larger than 10 MB, which is the limit.")
        return None


def _same(given: bytes, secret: str) -> bool:
    return secrets.compare_digest(given, secret.encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"message": message}, status)
