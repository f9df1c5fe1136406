"""Feed and drain queues over HTTP."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from datetime import date
from typing import Any, Self
from urllib.parse import quote
from weakref import WeakSet

from maestro_queues.attachable import Content
from maestro_queues.client.batch import ClaimedBatch
from maestro_queues.client.claimed import ClaimedItem
from maestro_queues.client.connection import ClaimLost, Connection
from maestro_queues.client.files import attached_files, send_file
from maestro_queues.errors import Invalid
from maestro_queues.handlers.attached import AttachedFiles

_POLL_SECONDS = 30
# Short, since other performers may take the last items meanwhile.
_RATE_POLL_SECONDS = 3


class Client:
    """Safe to share between threads."""

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = 900) -> None:
        """The defaults are MAESTRO_QUEUES_URL and MAESTRO_QUEUES_TOKEN.

        `patience` is how many seconds a request is sent again for, while the server does not answer.
        """
        token = token or os.environ.get("MAESTRO_QUEUES_TOKEN")
        if not token:
            raise Invalid("Pass a token, or set MAESTRO_QUEUES_TOKEN. Make one: maestro-queues token create")
        url = url or os.environ.get("MAESTRO_QUEUES_URL") or "http://127.0.0.1:8000"
        self._connection = Connection(url, token, patience)
        self._batches: WeakSet[ClaimedBatch] = WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """It first closes any batch that is still open, so that no mark is left unsent."""
        with ExitStack() as stack:
            stack.callback(self._connection.close)
            for batch in list(self._batches):
                stack.callback(batch.close)

    def add(
        self,
        queue: str,
        specific_data: Mapping[str, Any],
        *,
        reference: str | None = None,
        priority: str = "normal",
        deadline: date | str | None = None,
        postpone_until: date | str | None = None,
        attachments: Mapping[str, Content] | None = None,
    ) -> dict[str, Any]:
        """Returns the stored item. A duplicate raises Refused with the code `duplicate_reference`."""
        controls: dict[str, Any] = {
            "reference": reference,
            "priority": priority,
            "deadline": deadline,
            "postpone_until": postpone_until,
        }
        if attachments:
            sent = (send_file(self._connection, _of(queue, "attachments"), *each) for each in attachments.items())
            controls["attachments"] = [each["upload"] for each in sent]
        return dict(self._connection.post(_of(queue, "items"), {"specific_data": specific_data, **controls}))

    def add_many(
        self, queue: str, items: Iterable[Mapping[str, Any]], *, all_or_nothing: bool = False
    ) -> dict[str, Any]:
        """Up to 15,000 source items. Returns `{read, added, duplicates, rejected, warnings}`."""
        body = {"items": list(items), "commit": "all-or-nothing" if all_or_nothing else "per-item"}
        return dict(self._connection.post(_of(queue, "items/bulk"), body))

    def get_item(self, item_id: int) -> dict[str, Any]:
        """With its attempts, history and comments."""
        return dict(self._connection.get(f"/items/{item_id:d}"))

    def attach(self, item_id: int, name: str, content: Content) -> dict[str, Any]:
        """Add a file to a stored item. To be sure that its performer finds the file, give it to `add` instead."""
        return dict(send_file(self._connection, f"/items/{item_id:d}/attachments", name, content))

    def attachments(self, item_id: int) -> AttachedFiles:
        return attached_files(self._connection, item_id)

    def claim(
        self, queue: str, *, wait: float = 0, reference: str | None = None, await_rate: bool = False
    ) -> ClaimedItem | None:
        """The next ready item, waiting up to `wait` seconds (at most 60) for one. Its heartbeat runs until its mark.

        With `await_rate`, it also waits for as long as the queue's `rate_limit` holds ready items back.
        """
        claim, _ = self._ask(_of(queue, "claim"), {"wait": wait, "reference": reference}, await_rate)
        return ClaimedItem(self._connection, claim) if claim["item"] else None

    def claim_many(self, queue: str, count: int, *, wait: float = 0, await_rate: bool = False) -> ClaimedBatch:
        """Up to `count` ready items (at most 100), waiting for the first as `claim` does. It may be empty."""
        answer, asked_at = self._ask(_of(queue, "claims"), {"count": count, "wait": wait}, await_rate)
        self._batches.add(batch := ClaimedBatch(self._connection, answer, asked_at))
        return batch

    def _ask(self, route: str, wanted: dict[str, Any], await_rate: bool) -> tuple[dict[str, Any], float]:
        """A claim's answer, and when it was asked for."""
        while True:
            # A claim whose answer was lost for so long that it has lapsed is simply made anew.
            with suppress(ClaimLost):
                asked_at, answer = time.time(), self._connection.post(route, wanted)
                if not (await_rate and answer.get("limit") == "rate_limit"):
                    return answer, asked_at
                wanted = wanted | {"wait": _RATE_POLL_SECONDS}

    def items(self, queue: str, *, drain: bool = False, batch: int = 1) -> Iterator[ClaimedItem]:
        """Claim one item after another: for ever or, with `drain`, until none is ready. It waits for a `rate_limit`.

        With `batch`, that many are claimed at once, and their marks are sent together, within a second.
        """
        return self._one_by_one(queue, drain) if batch == 1 else self._in_batches(queue, drain, batch)

    def _in_batches(self, queue: str, drain: bool, count: int) -> Iterator[ClaimedItem]:
        wait = 0 if drain else _POLL_SECONDS
        while (batch := self.claim_many(queue, count, wait=wait, await_rate=True)) or not drain:
            with batch:
                for item in batch:
                    yield item
                    if not (item.is_marked or item.is_lost):
                        item._fail_unmarked()

    def _one_by_one(self, queue: str, drain: bool) -> Iterator[ClaimedItem]:
        wait = 0 if drain else _POLL_SECONDS
        while (item := self.claim(queue, wait=wait, await_rate=True)) is not None or not drain:
            if item is None:
                continue
            try:
                yield item
            finally:
                if not (item.is_marked or item.is_lost):
                    with suppress(ClaimLost):
                        item._fail_unmarked()


def _of(queue: str, what: str) -> str:
    return f"/queues/{quote(queue, safe='')}/{what}"
