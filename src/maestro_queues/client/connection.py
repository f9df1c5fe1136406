"""Requests that outlast a network blip: each is sent again under its Idempotency-Key until it is answered."""

import logging
import random
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from typing import IO, Any

import httpx

from maestro_queues.errors import MaestroError
from maestro_queues.jsondata import dumps, plain
from maestro_queues.outbound import http_client

logger = logging.getLogger("maestro_queues.client")

_TRY_AGAIN = {408, 429, 502, 503, 504}
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10
# Longer than the longest poll.
_TIMEOUT = httpx.Timeout(90, connect=10)


class Refused(MaestroError):
    """The server answered no."""

    def __init__(self, message: str, *, status: int, code: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class ClaimLost(Refused):
    """The item was abandoned while this performer held it, and may be with another by now."""


class Unreachable(MaestroError):
    """There was no answer within the client's patience, so the request may or may not have been carried out."""


class Connection:
    def __init__(self, url: str, token: str, patience: float) -> None:
        base = httpx.URL(f"{url.rstrip('/')}/api/v1")
        headers = {"Authorization": f"Bearer {token.strip()}"}
        self._http = http_client(base, base_url=base, headers=headers, timeout=_TIMEOUT)
        self._patience = patience
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, headers: dict[str, str] | None = None, **query: Any) -> Any:
        return self._send(self._http.build_request("GET", path, params=query, headers=headers), self._patience)

    def upload(self, path: str, name: str, file: IO[bytes], headers: dict[str, str]) -> Any:
        # The name is a field, since a part's own file name is escaped on the way.
        request = self._http.build_request(
            "POST", path, data={"name": name}, files={"file": ("file", file)}, headers=headers
        )
        return self._send(request, self._patience)

    def download(self, path: str, headers: dict[str, str]) -> IO[bytes]:
        return self._send(self._http.build_request("GET", path, headers=headers), self._patience, _as_file)  # type: ignore[no-any-return]

    def post(self, path: str, body: dict[str, Any], *, repeat: bool = True) -> Any:
        headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": str(uuid.uuid4())} if repeat else {})
        content = dumps(plain(body, "the request", wrapping=3))
        request = self._http.build_request("POST", path, content=content, headers=headers)
        return self._send(request, self._patience if repeat else 0)

    def _send(
        self, request: httpx.Request, patience: float, read: Callable[[httpx.Response], Any] | None = None
    ) -> Any:
        pause, give_up = _FIRST_PAUSE_SECONDS, None
        while True:
            try:
                with closing(self._http.send(request, stream=True)) as response:
                    self._has_answered = True
                    if response.status_code not in _TRY_AGAIN:
                        return read(response) if read and response.is_success else _content(response)
                    trouble = f"HTTP {response.status_code}"
            except httpx.TransportError as error:
                trouble = str(error) or type(error).__name__
                if not self._has_answered and isinstance(error, (httpx.ConnectError, httpx.UnsupportedProtocol)):
                    # A wrong address is likelier than a blip, and no work is at stake yet.
                    patience = 0
            give_up = give_up or time.monotonic() + patience
            if time.monotonic() >= give_up:
                raise Unreachable(f"{request.url.netloc.decode()} did not answer {request.url.path}: {trouble}")
            logger.warning("%s: %s. Trying again.", request.url.path, trouble)
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)


def _as_file(response: httpx.Response) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.writelines(response.iter_bytes())
    file.seek(0)
    return file


def _content(response: httpx.Response) -> Any:
    response.read()
    try:
        if response.is_success:
            return None if response.status_code == 204 else response.json()
        problem = response.json()["error"]
        code, message = problem["code"], problem["message"]
    except (ValueError, LookupError, TypeError):
        code, message = "unknown", f"HTTP {response.status_code}, and not an answer of maestro-queues. Check the URL."
    raise (ClaimLost if code == "stale_claim" else Refused)(message, status=response.status_code, code=code)
