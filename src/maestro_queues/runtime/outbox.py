"""The stored alerts of one target: take those that are due, and record what came of them.

Taking one only moves its due time on, so it is sent again if its sender dies.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from sqlalchemy import ColumnElement, Row, Update, and_, case, delete, func, literal, or_, select, update

from maestro_queues.jsondata import storable_text
from maestro_queues.runtime.tables import alerts
from maestro_queues.store.columns import Instant
from maestro_queues.store.transaction import Transaction

AlertStatus = Literal["pending", "sent", "skipped", "given_up"]

MOST_ATTEMPTS = 80
TAKEN_FOR = timedelta(minutes=2)
_KEPT_FOR = timedelta(days=30)
_BACK_OFF = [timedelta(seconds=5 * 2**attempts) for attempts in range(10)]
_LONGEST_BACK_OFF = timedelta(hours=1)
_REMOVED_AT_ONCE = 5000


@dataclass(frozen=True)
class Outbox:
    project: str
    target: str

    @property
    def _own(self) -> ColumnElement[bool]:
        return and_(alerts.c.project == self.project, alerts.c.target == self.target)

    def oldest_due(self, tx: Transaction, by: datetime) -> dict[str, datetime]:
        """For each event that has alerts due, when the oldest of them was stored."""
        found = select(alerts.c.event, func.min(alerts.c.created_at).label("at")).where(
            self._own, alerts.c.due_at <= by
        )
        return {row.event: row.at for row in tx.execute(found.group_by(alerts.c.event))}

    def has_due(self, tx: Transaction, by: datetime) -> bool:
        return tx.execute(select(alerts.c.id).where(self._own, alerts.c.due_at <= by).limit(1)).first() is not None

    def sendings_since(self, tx: Transaction, event: str, since: datetime) -> Sequence[datetime]:
        """Oldest first. Alerts that were sent together count as one."""
        found = select(alerts.c.ended_at).where(self._own, alerts.c.event == event, alerts.c.ended_at >= since)
        return tx.execute(found.distinct().order_by(alerts.c.ended_at)).scalars().all()

    def take(self, tx: Transaction, by: datetime, limit: int, event: str | None = None) -> Sequence[Row[Any]]:
        self._lock(tx)
        due = select(alerts).where(self._own, alerts.c.due_at <= by, *([alerts.c.event == event] if event else []))
        rows = tx.execute(due.order_by(alerts.c.due_at, alerts.c.id).limit(limit)).all()
        tx.execute(self._pending([row.id for row in rows]).values(due_at=tx.now + TAKEN_FOR))
        return rows

    def give_back(self, tx: Transaction, rows: Sequence[Row[Any]]) -> None:
        """Those that were taken and not tried."""
        self._lock(tx)
        for row in rows:
            tx.execute(self._pending([row.id]).values(due_at=row.due_at))

    def end(self, tx: Transaction, ids: Collection[int], status: AlertStatus = "sent") -> None:
        self._lock(tx)
        ended = {"status": status, "due_at": None, "ended_at": tx.now, "error": None, "reached": None}
        tx.execute(self._pending(ids).values(attempts=alerts.c.attempts + 1, **ended))

    def fail(self, tx: Transaction, ids: Collection[int], error: str, *, target_is_down: bool = False) -> None:
        """If the target is down, everything that is due fails with them, untried."""
        self._lock(tx)
        if target_is_down:
            others = update(alerts).where(self._own, alerts.c.due_at <= tx.now, alerts.c.id.not_in(ids))
            _back_off(tx, others, error, tx.now)
        # These go behind the others, in case it is they that the receiver cannot stand.
        _back_off(tx, self._pending(ids), error, tx.now + timedelta(milliseconds=1))

    def note_reached(self, tx: Transaction, alert_id: int, addresses: Collection[str]) -> None:
        self._lock(tx)
        tx.execute(self._pending([alert_id]).values(reached=sorted(addresses)))

    def send_again(self, tx: Transaction, condition: ColumnElement[bool]) -> int:
        self._lock(tx)
        afresh = {"status": "pending", "attempts": 0, "due_at": tx.now, "ended_at": None, "error": None}
        return tx.execute(update(alerts).where(self._own, condition).values(afresh)).rowcount

    def told_of(self, tx: Transaction, event: str, queue_id: int) -> set[str]:
        """The `once` of each state that the target has been told of."""
        found = select(alerts.c.once).where(self._own, alerts.c.once >= f"{event}/", alerts.c.event == event)
        return set(tx.execute(found.where(alerts.c.queue_id == queue_id)).scalars())

    def forget(self, tx: Transaction, once: str) -> None:
        """The state is over, so it is news if it comes back."""
        self._lock(tx)
        tx.execute(update(alerts).where(self._own, alerts.c.once == once).values(once=None))

    def _pending(self, ids: Collection[int]) -> Update:
        return update(alerts).where(alerts.c.id.in_(ids), alerts.c.status == "pending")

    def _lock(self, tx: Transaction) -> None:
        tx.lock(f"alerts/{self.project}/{self.target}")


def remove_old_alerts(tx: Transaction, project: str, targets: Collection[str]) -> int:
    """Those that ended long ago, and those that have waited as long for a target that maestro.toml no longer has."""
    cutoff = tx.now - _KEPT_FOR
    orphaned = and_(alerts.c.target.not_in(targets), alerts.c.due_at < cutoff)
    old = select(alerts.c.id).where(alerts.c.project == project, or_(alerts.c.ended_at < cutoff, orphaned))
    tx.lock(f"alerts/{project}")
    return tx.execute(delete(alerts).where(alerts.c.id.in_(old.limit(_REMOVED_AT_ONCE)))).rowcount


def _back_off(tx: Transaction, chosen: Update, error: str, since: datetime) -> None:
    c = alerts.c
    failed = chosen.values(attempts=c.attempts + 1, error=storable_text(error, 300))
    tx.execute(failed.where(c.attempts >= MOST_ATTEMPTS - 1).values(status="given_up", due_at=None, ended_at=tx.now))
    times = {attempts: literal(since + delay, Instant) for attempts, delay in enumerate(_BACK_OFF)}
    tx.execute(failed.values(due_at=case(times, value=c.attempts, else_=literal(since + _LONGEST_BACK_OFF, Instant))))
