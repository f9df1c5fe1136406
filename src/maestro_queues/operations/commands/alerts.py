"""List alerts, send them again, and try their targets."""

from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import ColumnElement, and_, select

from maestro_queues.access.roles import Right
from maestro_queues.errors import Invalid, MaestroError, NotFound, did_you_mean
from maestro_queues.jsondata import storable_text
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.command import Command, Query, Update
from maestro_queues.operations.fields import LONGEST_PAGE
from maestro_queues.operations.views import RecordView, View
from maestro_queues.project.settings import AlertEvent
from maestro_queues.queues.read_only import queues
from maestro_queues.runtime.outbox import AlertStatus, Outbox
from maestro_queues.runtime.read_only import alerts
from maestro_queues.store.columns import is_id

_LARGEST_ID = 2**63 - 1


class AlertView(RecordView):
    """One event for one target. It holds nothing of an item's data."""

    id: int
    key: str
    """A webhook's `webhook-id`."""
    target: str
    event: str
    queue: str | None
    subject_id: int | None
    """The id of the item, dispatch or task that the event's name speaks of."""
    status: AlertStatus
    attempts: int
    error: str | None
    created_at: datetime
    due_at: datetime | None
    ended_at: datetime | None


class AlertPage(View):
    alerts: list[AlertView]
    next_cursor: int | None


class Resent(View):
    count: int


class TargetTrial(View):
    target: str
    error: str | None
    """Null if the target took the test."""


class ListAlerts(Query[AlertPage]):
    """The alerts of the last 30 days, and what came of each. Newest first."""

    queue: str | None = None
    target: str | None = None
    event: AlertEvent | None = None
    status: AlertStatus | None = None
    cursor: int | None = Field(default=None, ge=1, le=_LARGEST_ID)
    limit: int = Field(default=50, ge=1, le=LONGEST_PAGE)

    def answer(self, context: Context) -> AlertPage:
        found = select(alerts, queues.c.name.label("queue")).outerjoin(queues, queues.c.id == alerts.c.queue_id)
        found = found.where(_matching(context, self.queue, target=self.target, event=self.event, status=self.status))
        found = found if self.cursor is None else found.where(alerts.c.id < self.cursor)
        rows = context.tx.execute(found.order_by(alerts.c.id.desc()).limit(self.limit + 1)).all()
        page = AlertView.of_found(rows[: self.limit], context.tx.now)
        return AlertPage(alerts=page, next_cursor=page[-1].id if len(rows) > self.limit else None)


class ResendAlerts(Update[Resent]):
    """Make alerts due now, whatever came of them. A webhook keeps its id."""

    ids: tuple[int, ...] = Field(default=(), max_length=LONGEST_PAGE)
    undelivered: bool = False
    """In place of `ids`: every alert that is pending or was given up."""
    target: str | None = None

    def apply(self, context: Context) -> Resent:
        if bool(self.ids) == self.undelivered:
            raise Invalid("Give either the ids of alerts, or `undelivered`.")
        which = alerts.c.id.in_(filter(is_id, self.ids)) if self.ids else alerts.c.status.in_(("pending", "given_up"))
        chosen = and_(which, _matching(context, None, target=self.target))
        if self.ids:
            known = set(context.tx.execute(select(alerts.c.id).where(chosen)).scalars())
            if missing := set(self.ids) - known:
                raise NotFound(f"There is no alert {min(missing)}.")
        targets = sorted(context.tx.execute(select(alerts.c.target).where(chosen).distinct()).scalars())
        return Resent(count=sum(Outbox(context.project.name, each).send_again(context.tx, chosen) for each in targets))


class TryAlertTargets(Command[list[TargetTrial]]):
    """Send a test to each target of maestro.toml, now. Nothing is stored."""

    target: str | None = None

    right, beyond_queues = Right.ADMINISTER, "test alerts"

    def perform(self, caller: Caller) -> list[TargetTrial]:
        from maestro_queues.operations.alerts.sending import sender_for

        names = list(caller.workspace.project.settings.alert_targets)
        if not names:
            raise Invalid("maestro.toml has no [[alerts]].")
        if self.target is not None and self.target not in names:
            raise NotFound(f"There is no target '{self.target:.100}'.{did_you_mean(self.target[:100], names)}")
        trials = []
        for name in names if self.target is None else [self.target]:
            try:
                sender_for(caller.workspace, name).send_test()
                trials.append(TargetTrial(target=name, error=None))
            except MaestroError as error:
                trials.append(TargetTrial(target=name, error=str(error)))
        return trials


def _matching(context: Context, queue: str | None, **values: Any) -> ColumnElement[bool]:
    conditions = [alerts.c[name] == storable_text(value) for name, value in values.items() if value is not None]
    if (queue_ids := context.queue_ids(queue)) is not None:
        conditions.append(alerts.c.queue_id.in_(queue_ids))
    return and_(alerts.c.project == context.project.name, *conditions)
