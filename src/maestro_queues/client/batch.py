"""Several items from one claim. Their marks and heartbeats share requests too.

An item is started once iteration has handed it out. Only one that is not started is ever given back to the queue.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

from maestro_queues.client.claimed import ClaimedItem, beat_seconds
from maestro_queues.client.connection import Connection, Refused, Unreachable, logger
from maestro_queues.errors import MaestroError
from maestro_queues.jsondata import dumps

_SEND_SECONDS = 1.0
"""How long a mark may wait for others. If the program is killed meanwhile, its item is abandoned."""
# With one more mark of the largest size, a request stays within the server's 4 MB.
_MOST_BYTES = 2 * 1024 * 1024


class ClaimedBatch:
    """Iterate over it inside `with batch:`. At the end every mark is sent, and items not reached are given back."""

    def __init__(self, connection: Connection, answer: dict[str, Any], asked_at: float) -> None:
        self._connection, self._abandon_after = connection, answer["abandon_after"] or 0
        self._items = [_BatchedItem(self, connection, claim) for claim in answer["claims"]]
        self._unstarted = deque(self._items)
        self._unsent: deque[tuple[_BatchedItem, dict[str, Any], int]] = deque()
        self._sending = threading.Lock()
        self._heard_at = asked_at
        self._trouble: MaestroError | None = None
        self._closed = threading.Event()
        if self._items:
            threading.Thread(target=self._tend, name=f"heartbeat-{self._items[0].id}", daemon=True).start()

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[ClaimedItem]:
        while self._unstarted:
            if self._trouble is not None:
                raise self._trouble
            # After a long silence, as in an outage, the next item may be with another performer.
            if time.time() - self._heard_at > self._abandon_after / 2:
                self._beat(repeat=True)
            if not (item := self._unstarted.popleft()).is_lost:
                yield item

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Raises if a mark could not be delivered, or was refused for any reason but a lost claim."""
        if self._closed.is_set():
            return
        try:
            unstarted, self._unstarted = set(self._unstarted), deque()
            for item in self._items:
                if item.is_marked or item.is_lost:
                    continue
                if item in unstarted:
                    item._mark("release", {})
                else:
                    item._fail_unmarked()
            self._send()
        finally:
            self._closed.set()
        if self._trouble is not None:
            raise self._trouble

    def _queue(self, item: "_BatchedItem", entry: dict[str, Any]) -> None:
        self._unsent.append((item, entry, len(dumps(entry).encode())))

    def _send(self) -> None:
        with self._sending:
            while self._unsent:
                items, entries, total = [], [], 0
                while self._unsent and total < _MOST_BYTES:
                    item, entry, size = self._unsent.popleft()
                    items.append(item)
                    entries.append(entry)
                    total += size
                try:
                    results = self._connection.post("/marks", {"marks": entries})["results"]
                except MaestroError as error:
                    self._trouble = self._trouble or error
                else:
                    for item, result in zip(items, results, strict=True):
                        self._take(item, result)

    def _take(self, item: "_BatchedItem", result: dict[str, Any]) -> None:
        if (error := result["error"]) is None:
            item.outcome.update({name: result[name] for name in item.outcome})
        elif error["code"] == "stale_claim":
            item.is_lost = True
            logger.warning("Item %s was taken away before its mark arrived, so it was not marked.", item.id)
        else:
            status = 404 if error["code"] == "unknown_item" else 422
            self._trouble = self._trouble or Refused(error["message"], status=status, code=error["code"])

    def _beat(self, *, repeat: bool) -> None:
        sent_at, held = time.time(), [each for each in self._items if not (each.is_marked or each.is_lost)]
        body = {"items": [{"item_id": each.id, "token": each._token} for each in held]}
        for item, result in zip(
            held, self._connection.post("/heartbeats", body, repeat=repeat)["results"], strict=True
        ):
            # A beat that crosses this performer's own mark is refused too.
            if result["error"] is not None and not item.is_marked:
                item.is_lost = True
        self._heard_at = sent_at

    def _tend(self) -> None:
        every = beat_seconds(self._abandon_after)
        beat_at = time.monotonic() + every
        # The client has been closed.
        with suppress(RuntimeError):
            while not self._closed.wait(min(every, _SEND_SECONDS)):
                self._send()
                if time.monotonic() >= beat_at:
                    beat_at = time.monotonic() + every
                    try:
                        self._beat(repeat=False)
                    except (Refused, Unreachable) as error:
                        logger.warning("A heartbeat for a batch of items was missed: %s", error)


class _BatchedItem(ClaimedItem):
    def __init__(self, batch: ClaimedBatch, connection: Connection, claim: dict[str, Any]) -> None:
        self._batch = batch
        self.outcome: dict[str, Any] = {"status": "in_progress", "failure": None, "retry_id": None}
        """What its mark returns. It is filled in when the server has the mark."""
        super().__init__(connection, claim)

    def _keep_alive(self, claim: dict[str, Any]) -> None:
        """Its batch does."""

    def _deliver(self, verb: str, body: dict[str, Any]) -> dict[str, Any]:
        # Only the server can read a time, and the performer must hear at once if it cannot.
        if verb == "postpone":
            return super()._deliver(verb, body)
        self._batch._queue(self, {"item_id": self.id, "token": self._token, "mark": verb, **body})
        return self.outcome
