"""An item in a performer's hands: its heartbeat, and its one mark."""

import threading
import traceback
from datetime import date, timedelta
from types import TracebackType
from typing import Any, Self

from maestro_queues.attachable import Content
from maestro_queues.client.connection import ClaimLost, Connection, Refused, Unreachable, logger
from maestro_queues.client.files import attached_files, send_file
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.handlers.attached import AttachedFiles, TroubleWatch
from maestro_queues.handlers.outcomes import OUTCOME_UNKNOWN, BusinessError, defer
from maestro_queues.jsondata import bounded, storable_text

_LONGEST_BEAT_SECONDS = 30.0
_MOST_DETAIL = 100_000


def beat_seconds(abandon_after: float) -> float:
    return min(abandon_after / 4, _LONGEST_BEAT_SECONDS)


class AlreadyMarked(Conflict):
    pass


class ClaimedItem:
    """Work on it inside `with item:`. Unless it is marked there, it fails, by an exception or at the end."""

    def __init__(self, connection: Connection, claim: dict[str, Any]) -> None:
        self.record: dict[str, Any] = claim["item"]
        """The whole item, as the API shows it."""
        self.id: int = self.record["id"]
        self.key: str = self.record["key"]
        """The same for every attempt: give it to other systems to make their writes idempotent."""
        self.reference: str | None = self.record["reference"]
        self.specific_data: dict[str, Any] = self.record["specific_data"]
        self.attempt: int = self.record["attempt"]
        self.is_marked = False
        """True from the moment that a mark is chosen, whether or not the server has it yet."""
        self.is_lost = False
        """True once the server has said that the item is no longer this performer's. Long work should look."""
        self._connection, self._token = connection, claim["token"]
        self._troubles: list[str] = []
        self._watch = TroubleWatch(self._troubles.append)
        self._over = threading.Event()
        self._keep_alive(claim)

    def progress(self, text: str) -> None:
        """Raises ClaimLost if the item has been taken away."""
        with self._watch.over("Its progress was not stored"):
            self._post("progress", {"progress": storable_text(text)})

    @property
    def attachments(self) -> AttachedFiles:
        """The item's files by name, those of earlier attempts included."""
        return self._watch.reading(lambda: attached_files(self._connection, self.id, self._token))

    def attach(self, name: str, content: Content) -> None:
        """Store bytes, a Path's file or an open file with the item, in place of any of this name."""
        with self._watch.over(f"The attachment {name} was not stored"):
            send_file(self._connection, f"/items/{self.id}/attachments", name, content, self._token)

    def detach(self, name: str) -> None:
        with self._watch.over(f"The attachment {name} was not removed"):
            self._post("detach", {"name": name})

    def succeed(self, output: Any = None, *, analytics: Any = None) -> dict[str, Any]:
        """Returns what became of the item, as the other marks do: `{status, failure, retry_id}`."""
        try:
            body = {"output": bounded(output, "the output"), "analytics": bounded(analytics, "the analytics")}
        except Invalid as error:
            # The work itself is done. As a technical failure it would be retried, and done twice.
            return self.fail(f"The work was reported as successful, but {error}")
        return self._mark("succeed", body)

    def fail(self, reason: str, *, detail: str = "", technical: bool = False) -> dict[str, Any]:
        """Only a technical failure is retried. After a call for its files or progress has raised, it is in doubt."""
        return self._fail("technical" if technical else "business", reason, detail)

    def postpone(
        self, until: date | timedelta | str | None = None, *, deadline: date | timedelta | str | None = None
    ) -> dict[str, Any]:
        """Offer the item again at a time, after a while (`"2h"`), or after the queue's `postpone_for`."""
        if self._troubles:
            return self._fail("technical", "The item was not postponed, as its work may have been done.")
        when = defer(until, deadline=deadline)
        return self._mark("postpone", {"until": when["postponeUntil"], "deadline": when["postponeDeadline"]})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        failed_by_it = error is not None and not self.is_marked
        try:
            if self.is_lost or self.is_marked:
                pass
            elif error is None:
                self._fail_unmarked()
            else:
                self._fail_for(error)
        except ClaimLost:
            pass
        finally:
            self._over.set()
        if self.is_lost:
            logger.warning("Item %s was taken away while it was being worked on, so it was not marked.", self.id)
        return isinstance(error, ClaimLost) or (failed_by_it and isinstance(error, Exception))

    def _fail_unmarked(self) -> None:
        """As when a diagram ends unmarked: the work may have been done, so it is not retried."""
        reason = "The performer left the item without marking it. Call item.succeed(), item.fail() or item.postpone()."
        logger.warning("Item %s failed: %s", self.id, reason)
        self._fail("technical", reason, retry=False)

    def _fail_for(self, error: BaseException) -> None:
        if isinstance(error, BusinessError):
            self.fail(str(error), detail=error.detail)
            return
        reason = f"{type(error).__name__}: {error}".removesuffix(": ")
        logger.warning("Item %s failed: %s", self.id, reason)
        # Ctrl-C or an exit can land anywhere in the work, even after its effect.
        was_cut_off = not isinstance(error, Exception) or getattr(error, "code", None) == OUTCOME_UNKNOWN
        self._fail("technical", reason, "".join(traceback.format_exception(error)), retry=not was_cut_off)

    def _fail(self, kind: str, reason: str, detail: str = "", *, retry: bool = True) -> dict[str, Any]:
        if self._troubles:
            retry, detail = False, f"It is not retried, as its work may have been done. {self._troubles[0]}\n{detail}"
        reason, detail = storable_text(reason or "No reason was given."), storable_text(detail, _MOST_DETAIL)
        return self._mark("fail", {"type": kind, "reason": reason, "detail": detail, "retry": retry})

    def _mark(self, verb: str, body: dict[str, Any]) -> dict[str, Any]:
        if self.is_marked:
            raise AlreadyMarked(f"Item {self.id} has been marked already.")
        # Set first: if a success cannot be delivered, the error must not be answered with a failure.
        self.is_marked = True
        try:
            marked = self._deliver(verb, body)
        except Refused as refusal:
            # A time that the server cannot read has marked nothing, and is an error like any other.
            self.is_marked = not (verb == "postpone" and refusal.status == 422)
            raise
        finally:
            if self.is_marked:
                self._over.set()
        return marked

    def _deliver(self, verb: str, body: dict[str, Any]) -> dict[str, Any]:
        return dict(self._post(verb, body))

    def _post(self, verb: str, body: dict[str, Any]) -> Any:
        try:
            return self._connection.post(f"/items/{self.id}/{verb}", {"token": self._token, **body})
        except ClaimLost:
            self.is_lost = True
            raise

    def _keep_alive(self, claim: dict[str, Any]) -> None:
        every = beat_seconds(claim["abandon_after"])
        threading.Thread(target=self._beat, args=[every], name=f"heartbeat-{self.id}", daemon=True).start()

    def _beat(self, every: float) -> None:
        while not self._over.wait(every):
            try:
                self._connection.post(f"/items/{self.id}/heartbeat", {"token": self._token}, repeat=False)
            except ClaimLost:
                # A beat that crosses this performer's own mark is refused too.
                self.is_lost = self.is_lost or not self.is_marked
                return
            except (Refused, Unreachable) as error:
                logger.warning("A heartbeat for item %s was missed: %s", self.id, error)
            except RuntimeError:  # The client has been closed.
                return
