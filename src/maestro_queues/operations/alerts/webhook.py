"""Requests as Standard Webhooks has them: one event each, signed with HMAC-SHA256."""

import base64
import hmac
import time
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx

from maestro_queues.errors import Invalid
from maestro_queues.jsondata import dumps
from maestro_queues.operations.alerts.failure import NotDelivered
from maestro_queues.outbound import http_client
from maestro_queues.project.secrets import Secret
from maestro_queues.project.settings import web_address
from maestro_queues.times import iso

_TIMEOUT_SECONDS = 15
_SHORTEST_KEY = 16
_UNAVAILABLE = (429, 502, 503, 504)


class Webhook:
    def __init__(self, name: str, address: str | Secret, secret: Secret, root: Path) -> None:
        setting = f"The alert '{name}'"
        try:
            self._url = httpx.URL(web_address(address if isinstance(address, str) else address.read(root, setting)))
        except (ValueError, httpx.InvalidURL):
            raise Invalid(f"{setting}: its webhook is not an http:// or https:// address.") from None
        self._key = _key_from(secret.read(root, setting))
        if len(self._key) < _SHORTEST_KEY:
            raise Invalid(
                f"{setting}: its secret must be at least {_SHORTEST_KEY} random bytes in Base64, with or without "
                "whsec_ in front. Make one with `openssl rand -base64 32`."
            )

    def connect(self) -> httpx.Client:
        return http_client(self._url, timeout=_TIMEOUT_SECONDS)

    def post(self, client: httpx.Client, key: str, event: str, at: datetime, data: dict[str, Any]) -> None:
        body, now = dumps({"type": event, "timestamp": iso(at), "data": data}).encode(), str(int(time.time()))
        signature = base64.b64encode(hmac.digest(self._key, f"{key}.{now}.".encode() + body, "sha256")).decode()
        headers = {"webhook-id": key, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        try:
            # The answer's body is never read, so its size does not matter.
            with client.stream(
                "POST", self._url, content=body, headers=headers | {"content-type": "application/json"}
            ) as answer:
                status = answer.status_code
        except httpx.TimeoutException:
            raise NotDelivered(f"No answer came within {_TIMEOUT_SECONDS}s.", target_is_down=True) from None
        except httpx.HTTPError as error:
            why = error if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise NotDelivered(f"The connection failed: {why}.", target_is_down=True) from None
        if not httpx.codes.is_success(status):
            raise NotDelivered(f"The receiver answered HTTP {status}.", target_is_down=status in _UNAVAILABLE)


def _key_from(secret: str) -> bytes:
    encoded = secret.strip().removeprefix("whsec_").rstrip("=")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return b""
