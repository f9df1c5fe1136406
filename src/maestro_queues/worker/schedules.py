"""Start dispatchers whose cron schedule or timer start event is due.

Moving a schedule on and creating its instance are one transaction, and the move names the time that it expects to
find, so of several workers exactly one fires. The next time is counted from now, which turns any number of missed
firings into one. While the dispatcher is paused, or has an unfinished instance, the schedule stays due.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, select, update

from maestro_queues.diagram.timers import parse_timer
from maestro_queues.errors import MaestroError
from maestro_queues.expressions.expression import compile_value
from maestro_queues.intake.dispatches import hold_firing
from maestro_queues.intake.pauses import paused_dispatchers
from maestro_queues.intake.read_only import dispatches
from maestro_queues.project.working_calendar import WorkingCalendar
from maestro_queues.runtime.deployment import CannotDeploy, Deployment
from maestro_queues.runtime.start import start_dispatcher
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Actor, Transaction
from maestro_queues.worker.tables import schedules as table
from maestro_queues.worker.timetable import Cron, Timer


@dataclass(frozen=True, kw_only=True)
class Scheduled:
    deployment: Deployment
    times: Cron | Timer
    start: str | None = None
    """The id of the timer start event."""

    @property
    def key(self) -> tuple[str, str]:
        return self.deployment.name, f"{self.start or 'cron'} {self.times.text} {self.times.zone.key}"

    @property
    def calendar(self) -> WorkingCalendar:
        settings = self.deployment.dispatcher
        return WorkingCalendar(zone=self.times.zone, holidays=settings.holidays if settings else ())

    def next_on_working_day(self, since: datetime, due_at: datetime | None) -> datetime | None:
        """This firing or, if it falls on a holiday, the first that does not."""
        while due_at is not None and self.calendar.is_holiday(due_at):
            due_at = self.times.next_due(since, self.calendar.end_of_day(due_at) - timedelta(microseconds=1))
        return due_at


def schedules_of(deployments: Iterable[Deployment]) -> list[Scheduled]:
    """Raises CannotDeploy for a timer whose expression gives no time."""
    return [scheduled for deployment in deployments for scheduled in _schedules(deployment)]


def fire_schedules(database: Database, schedules: Sequence[Scheduled], actor: Actor | None = None) -> int:
    """One pass, which only reads unless something is new or due. Returns how many dispatchers it started."""
    if not schedules:
        return 0
    stall_limit = schedules[0].deployment.project.settings.lease / 2
    with database.read() as tx:
        stored = {(row.dispatcher, row.rule): row for row in tx.execute(select(table))}
        paused = paused_dispatchers(tx)
        due = [
            (scheduled, row, _unfinished(tx, scheduled.deployment.name))
            for scheduled in schedules
            if (row := stored.get(scheduled.key))
            and row.due_at is not None
            and row.due_at <= tx.now
            and not scheduled.calendar.is_holiday(tx.now)
            and scheduled.deployment.name not in paused
        ]
    if new := [scheduled for scheduled in schedules if scheduled.key not in stored]:
        with database.write(actor, stall_limit=stall_limit) as tx:
            for scheduled in sorted(new, key=lambda scheduled: scheduled.key):
                _set_up(tx, scheduled)
    fired = 0
    for scheduled, row, unfinished in due:
        if unfinished is not None and unfinished.holds_firing_since is not None:
            continue
        with database.write(actor, stall_limit=stall_limit) as tx:
            if unfinished is None:
                fired += _fire(tx, scheduled, row.created_at, row.due_at)
            else:
                hold_firing(tx, unfinished.id, row.due_at)
    return fired


def _schedules(deployment: Deployment) -> Iterator[Scheduled]:
    if deployment.dispatcher is None:
        return
    zone, program = deployment.project.zone, deployment.program
    if deployment.dispatcher.schedule is not None:
        yield Scheduled(deployment=deployment, times=Cron(text=deployment.dispatcher.schedule, zone=zone))
    for node in program.diagram.starts(None):
        for event in (event for event in node.events if event.kind == "timer"):
            try:
                # No instance exists yet, so bindings are all that an expression can read.
                scope = {"bindings": program.bindings(deployment.bindings), "vars": {}}
                text = str(compile_value(event.timer_text or "").evaluate(scope) or "")
                timer = Timer(text=text, zone=zone, schedule=parse_timer(event.timer_kind, text, zone))
            except MaestroError as error:
                raise CannotDeploy(f"{program.diagram.name}:{node.line}: the start '{node.label}': {error}") from error
            yield Scheduled(deployment=deployment, times=timer, start=node.id)


def _set_up(tx: Transaction, scheduled: Scheduled) -> None:
    dispatcher, rule = scheduled.key
    due_at = scheduled.times.next_due(tx.now, None)
    tx.execute(tx.insert_new(table), {"dispatcher": dispatcher, "rule": rule, "due_at": due_at, "created_at": tx.now})


def _fire(tx: Transaction, scheduled: Scheduled, since: datetime, due_at: datetime) -> bool:
    dispatcher, rule = scheduled.key
    # Two schedules of one dispatcher are two rows, so only a lock on its name keeps them apart.
    tx.lock(f"dispatcher/{dispatcher}")
    if _unfinished(tx, dispatcher) or dispatcher in paused_dispatchers(tx):
        return False
    this = update(table).where(table.c.dispatcher == dispatcher, table.c.rule == rule, table.c.due_at == due_at)
    # Holidays are skipped only now, so that a change to them applies to the firing that is stored.
    if (first := scheduled.next_on_working_day(since, due_at)) is None or first > tx.now:
        tx.execute(this.values(due_at=first))
        return False
    if not tx.execute(this.values(due_at=scheduled.times.next_due(since, max(tx.now, due_at)))).rowcount:
        return False
    start_dispatcher(
        tx, scheduled.deployment, trigger="timer" if scheduled.start else "schedule", start=scheduled.start
    )
    return True


def _unfinished(tx: Transaction, dispatcher: str) -> Row[Any] | None:
    c = dispatches.c
    unfinished = select(c.id, c.holds_firing_since).where(c.dispatcher == dispatcher, c.ended_at.is_(None))
    return tx.execute(unfinished.order_by(c.id).limit(1)).first()
