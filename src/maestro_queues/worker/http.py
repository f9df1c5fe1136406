"""Send the request of an HTTP task."""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import httpx

from maestro_queues.engine.requests import HttpCall, StepError
from maestro_queues.errors import Invalid
from maestro_queues.jsondata import dumps, plain, storable_text
from maestro_queues.outbound import http_client
from maestro_queues.runtime.effects import Ending

MAX_REPLY_BYTES = 5 * 1024 * 1024
_PACKINGS = ("", "identity", "none", "utf-8", "gzip", "deflate")
_BEFORE_SENDING = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.ProxyError,
    httpx.UnsupportedProtocol,
    httpx.InvalidURL,
    ValueError,
)
# Any other 5xx may come after the work, or from a gateway that gave up on the server behind it.
_SERVER_REFUSALS = (501, 503, 505, 511)
# How a server commonly answers a form that it has accepted.
_REDIRECTS_AFTER_WORK = (302, 303)


def send(
    call: HttpCall, timeout: timedelta, cancelled: Callable[[], bool]
) -> tuple[dict[str, Any] | StepError, Ending]:
    """Each request has a client of its own, so no cookie passes from one item to the next.

    Redirects are not followed: they would take the task's headers to an address that nobody drew.
    """
    target = call.method.upper()
    try:
        url = httpx.URL(call.url)
        url = url.copy_merge_params(_parameters(call.query)) if call.query else url
        # The message is stored and shown, and a webhook's secret is its path. So only the server is named.
        target += f" {url.scheme}://{url.netloc.decode()}"
        headers = httpx.Headers({"Accept-Encoding": "identity"}, encoding="utf-8")
        # A value with a space at either end would be refused, in an error that quotes it.
        headers.update(httpx.Headers({name: value.strip() for name, value in call.headers.items()}, encoding="utf-8"))
        body = _encoded(call.body, headers)
        with (
            http_client(url, timeout=timeout.total_seconds()) as client,
            client.stream(call.method, url, headers=headers, **body) as reply,
        ):
            unread = Ending.RESULT_LOST if reply.is_success else _ending_of_error(reply)
            # One layer of gzip grows a chunk a thousandfold at most. Other packings could outrun the cap.
            if (packing := reply.headers.get("content-encoding", "").casefold()) not in _PACKINGS:
                message = f"The reply to {target} is packed as {packing!r:.80}, which is not read."
                return StepError(code="HttpFailed", message=storable_text(message)), unread
            content = bytearray()
            for chunk in reply.iter_bytes():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    message = f"The reply to {target} is larger than {MAX_REPLY_BYTES // 2**20} MB."
                    return StepError(code="HttpReplyTooLarge", message=storable_text(message)), unread
                if cancelled():
                    break
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        ending = Ending.ANSWERED if isinstance(error, _BEFORE_SENDING) else Ending.CUT_OFF
        code = "Timeout" if isinstance(error, httpx.TimeoutException) else "HttpFailed"
        return StepError(code=code, message=storable_text(f"{target} failed: {error}")), ending
    result = {"statusCode": reply.status_code, "headers": dict(reply.headers), "body": _body(reply, bytes(content))}
    if reply.is_success:
        return result, Ending.ANSWERED
    message = storable_text(f"{target} was answered with {reply.status_code} {reply.reason_phrase}.")
    error_reply = StepError(code="HttpError", message=message, status=reply.status_code, response=result)
    return error_reply, _ending_of_error(reply)


def _ending_of_error(reply: httpx.Response) -> Ending:
    """Only a status that says that the request was not carried out leaves no doubt."""
    status = reply.status_code
    is_unclear = status in _REDIRECTS_AFTER_WORK or (status >= 500 and status not in _SERVER_REFUSALS)
    return Ending.CUT_OFF if is_unclear else Ending.ANSWERED


def _encoded(body: Any, headers: httpx.Headers) -> dict[str, Any]:
    """httpx's arguments for a body, in the form that its Content-Type announces."""
    kind = headers.get("content-type", "").partition(";")[0].strip().casefold()
    if isinstance(body, str):
        return {"content": body}
    if kind not in ("application/x-www-form-urlencoded", "multipart/form-data") or body is None:
        return {"json": body}
    if not isinstance(body, dict):
        raise ValueError("the body of a form must be an object of fields.")
    fields = httpx.QueryParams(_parameters({name: value for name, value in body.items() if value is not None}))
    if kind != "multipart/form-data":
        return {"content": str(fields)}
    # httpx writes the header itself, with the boundary.
    del headers["content-type"]
    return {"files": [(name, (None, value)) for name, value in fields.multi_items()]}


def _parameters(query: dict[str, Any]) -> dict[str, Any]:
    """A list repeats its name. An object goes as JSON, where httpx would send Python's spelling of it."""

    def text(value: Any) -> Any:
        return dumps(value) if isinstance(value, (dict, list)) else value

    return {name: list(map(text, value)) if isinstance(value, list) else text(value) for name, value in query.items()}


def _body(reply: httpx.Response, content: bytes) -> Any:
    try:
        text = content.decode(reply.encoding or "utf-8", errors="replace")
    except (LookupError, UnicodeError):  # A charset such as "base64". Raising would deny that the request was served.
        text = content.decode(errors="replace")
    if "json" in reply.headers.get("content-type", "").casefold():
        try:
            return plain(json.loads(text.removeprefix("\ufeff")))
        except (ValueError, RecursionError, Invalid):
            pass
    return storable_text(text, MAX_REPLY_BYTES)
