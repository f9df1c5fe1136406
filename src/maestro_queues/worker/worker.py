"""The queue trigger.

One thread owns every instance and writes to the database; handlers run on others and post their results to it.
Each transaction carries what has arrived since the last, up to the limit that `Pacing` sets, so a busy worker shares
its commits by itself.
"""

import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from typing import Any

from maestro_queues.handlers.hiding import hiding_secrets
from maestro_queues.handlers.invoke import capturing_logs
from maestro_queues.intake.moving import move_files
from maestro_queues.operations.sample_first import sample_retries_due
from maestro_queues.queues.claim import StaleClaim
from maestro_queues.runtime import takeover, waits
from maestro_queues.runtime.admission import RoomFreed
from maestro_queues.runtime.checkpoint import LeaseLost, check_epochs
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.hooks import DEFAULT_HOOKS, Hooks
from maestro_queues.runtime.parked import ParkedRuns
from maestro_queues.runtime.recovery import recover_instances
from maestro_queues.runtime.roster import WorkerReport
from maestro_queues.runtime.runnable import require_runnable
from maestro_queues.runtime.session_faults import forget_departed
from maestro_queues.runtime.settle import Settled
from maestro_queues.runtime.start import start_or_join
from maestro_queues.runtime.versions import Versions
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.connect import DatabaseUnavailable, LockBusy
from maestro_queues.store.migrate import NewerDatabase, check_format_later
from maestro_queues.store.transaction import Actor, Transaction
from maestro_queues.store.watch import watching
from maestro_queues.worker.bindings import Bindings
from maestro_queues.worker.commit import Commit
from maestro_queues.worker.dispatcher_log import DispatcherLog
from maestro_queues.worker.duties import Duties, Duty, housekeeping
from maestro_queues.worker.inbox import Inbox
from maestro_queues.worker.lane import Lane
from maestro_queues.worker.lanes import Lanes
from maestro_queues.worker.lease import Lease
from maestro_queues.worker.logins import Logins
from maestro_queues.worker.outages import WorkerWatch
from maestro_queues.worker.owned import OwnedInstances
from maestro_queues.worker.pacing import Pacing
from maestro_queues.worker.schedules import fire_schedules, schedules_of
from maestro_queues.worker.session_keeper import SessionKeeper
from maestro_queues.worker.slots import Slots
from maestro_queues.worker.tally import Tally

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_DRAIN_POLL_SECONDS = 0.1
_OUTAGE_PAUSE_SECONDS = 0.2
_GIVE_WAY_SECONDS = 0.005
_MAX_CONSECUTIVE_ERRORS = 5
_LONGEST_STALL = timedelta(minutes=5)


class Worker:
    """Runs once. Making one checks its deployments and reads their secrets, and changes nothing."""

    def __init__(
        self,
        workspace: Workspace,
        deployments: Sequence[Deployment],
        *,
        concurrency: int | None = None,
        hooks: Hooks = DEFAULT_HOOKS,
        process_index: int = 0,
    ) -> None:
        """`concurrency` overrides every queue's. `process_index` tells the workers of one supervisor apart."""
        for deployment in deployments:
            require_runnable(workspace, deployment)
        workspace.attachments.require_library()
        self._bindings = Bindings(deployments, read_secrets=hooks.reads_secrets)
        self.tally = Tally()
        self.dispatch_ids: dict[str, int] = {}
        self.given_up: list[str] = []
        """After a drain: each resource that could not be opened, and why."""
        self._sessions_closed = True
        self._workspace, self._deployments, self._concurrency = workspace, deployments, concurrency
        self._hooks, self._process_index = hooks, process_index
        self._schedules = schedules_of(deployments)
        self._actor = Actor.local(f"worker-{os.getpid()}")
        self._owned = OwnedInstances(workspace.attachments)
        self._parked = ParkedRuns()
        self._pacing = Pacing()
        self._inbox = Inbox(self._owned, self._pacing)
        self._watch = WorkerWatch()
        self._lanes: list[Lane] = []
        self._stop_by: float | None = None
        self._poll_at = self._refresh_at = 0.0
        self._worked_at = time.monotonic()
        self._synced_term: int | None = None
        """The lease's term in which the owned instances are known to match the database."""
        self._consecutive_errors = 0
        self._more_to_admit = False
        self._failed_after = timedelta()
        """How long the last transaction took, if it failed."""
        self._unconfirmed: list[Settled] = []

    @property
    def has_hung_handlers(self) -> bool:
        return self._owned.running_steps > 0 or not self._sessions_closed

    def stop(self, grace: timedelta | None = None) -> None:
        """Claim no more, let running steps finish for a while, and release the rest. Safe in a signal handler."""
        grace = self._workspace.project.settings.shutdown_grace if grace is None else grace
        self._stop_by = min(self._stop_by or float("inf"), time.monotonic() + grace.total_seconds())
        self._inbox.wake()

    def run(
        self,
        *,
        drain: bool = False,
        patience: timedelta = timedelta(),
        dispatch: Mapping[str, Mapping[str, Any]] | None = None,
        on_marks: Callable[[Tally], None] | None = None,
    ) -> Tally:
        """Work until stopped or, with `drain`, until nothing is ready or running. A drain fires no schedule.

        `patience`: a drain also waits for automatic retries that are due within this time.
        `dispatch`: dispatchers to start on this worker, with their inputs. See `dispatch_ids` afterwards.
        `on_marks`: called after the first commit, and after each that adds to the tally.
        """
        with ExitStack() as stack:
            stack.enter_context(hiding_secrets(self._bindings.redactor))
            self._set_up(stack, dispatch or {}, drain)
            is_over, reported = False, None
            while not (is_over or self._is_stopped()):
                self._receive()
                is_over = self._commit(drain, patience)
                if on_marks is not None and self.tally.marks != reported:
                    on_marks(self.tally)
                    reported = self.tally.marks
            self.given_up = self._sessions.given_up if drain else []
        return self.tally

    def _set_up(self, stack: ExitStack, dispatch: Mapping[str, Mapping[str, Any]], drain: bool) -> None:
        for deployment in self._deployments:
            if deployment.name in dispatch:
                deployment.check_source()
        database, length = self._workspace.database, self._workspace.project.settings.lease
        write = partial(database.write, self._actor, stall_limit=length / 2)
        with database.write(self._actor) as tx:
            logins = Logins(write, retries=self._hooks.retries_logins)
            # Every worker takes the queues' locks in one order.
            for deployment in sorted(self._deployments, key=lambda each: (each.role, each.name)):
                versions = Versions(tx, deployment)
                lane = Lane(
                    versions,
                    self._concurrency,
                    self._inbox.post,
                    self._hooks,
                    self._bindings,
                    logins,
                    self._process_index,
                )
                self._lanes.append(lane)
                stack.callback(lane.close)
            performers = [lane.name for lane in self._lanes if lane.is_performer]
            forget_departed(tx, performers, [lane.name for lane in self._lanes if not lane.is_performer])
        lease = self._lease = Lease(database, self._actor, length, self._report, self._inbox.wake)
        self._polled = Lanes(self._lanes, lease.worker_id)
        self._slots = Slots(self._polled, lease.worker_id, length.total_seconds())
        self._sessions = SessionKeeper(self._lanes, self._owned, logins, lease.worker_id)
        stack.callback(self._close_sessions)
        lease.start()
        stack.callback(self._leave)
        for lane in self._lanes:
            if not lane.is_performer and lane.name in dispatch:
                with database.write(self._actor) as tx:
                    self.dispatch_ids[lane.name] = start_or_join(
                        tx, lane.versions.current, dispatch[lane.name], lease.worker_id
                    )
        recovery = Duty(name="recover", every=min(_POLL_SECONDS, length.total_seconds() / 4), run=self._recover)
        stack.enter_context(capturing_logs())
        stack.enter_context(watching(database, self._inbox.wake))
        duties = [recovery, *housekeeping(self._workspace, self._actor)]
        if self._schedules and not drain:
            fire = partial(fire_schedules, database, self._schedules, self._actor)
            duties.append(Duty(name="fire schedules", every=_POLL_SECONDS, run=fire))
        dispatchers = {each.name: each.dispatcher for each in self._deployments if each.dispatcher is not None}
        if dispatchers and not drain and self._process_index == 0:
            log = DispatcherLog(database, list(dispatchers))
            duties.append(Duty(name="log dispatchers' troubles", every=2 * _POLL_SECONDS, run=log.tell))
        moving = [name for name, each in dispatchers.items() if each.move_to or each.quarantine]
        if moving and self._hooks.tends_drop_folders:
            move = partial(move_files, database, self._workspace.project.root, moving, self._actor)
            duties.append(Duty(name="move files", every=_POLL_SECONDS / 2, run=move, at_exit=True))
        stack.enter_context(Duties(duties))

    def _is_stopped(self) -> bool:
        if self._stop_by is None:
            return False
        if not self._lease.stopping:
            self._lease.stopping = True
            self._lease.beat_now()
        return self._synced_term is not None and not self._owned.by_id

    def _receive(self) -> None:
        until = min(self._poll_at, self._owned.next_deadline, self._stop_by or float("inf"))
        if self._owned.unsettled or self._more_to_admit:
            until, self._more_to_admit = 0.0, False
        woken, timed_out = self._inbox.receive(self._polled.active, until)
        if woken:
            self._poll_at = 0.0
        if timed_out:
            self._lease.beat_now()

    def _commit(self, drain: bool, patience: timedelta) -> bool:
        """True when the work is over."""
        lease, began = self._lease, time.monotonic()
        releasing = self._stop_by is not None and began >= self._stop_by
        # Work that outlasts the limit, such as a large batch under a short lease, would be cut off for ever.
        stall_limit = max(lease.length / 2, min(self._failed_after * 2, _LONGEST_STALL))
        commit = None
        self._sessions.tend(stopping=self._stop_by is not None)
        try:
            with self._workspace.database.write(self._actor, stall_limit=stall_limit) as tx:
                # Read only now, since the wait for SQLite's lock can outlast the lease.
                term, now = lease.term, tx.now
                commit = Commit(
                    tx,
                    lease.worker_id,
                    self._parked,
                    # A step stored as started, but never run, would be "outcome unknown" to the next worker.
                    starting=self._stop_by is None and term is not None,
                    releasing=releasing,
                    use_savepoints=self._consecutive_errors > 0,
                )
                self._write(commit, term, releasing)
                idle = drain and not commit.settled and not self._owned.by_id
                drained = idle and self._is_drained(tx, patience)
        except Exception as error:
            self._failed_after = timedelta(seconds=time.monotonic() - began)
            self._unconfirmed += [settled for _, settled in commit.settled] if commit else []
            self._after_failure(error)
            return releasing and not isinstance(error, LockBusy)
        self._consecutive_errors, self._failed_after = 0, timedelta()
        self._owned.late_results.clear()
        if commit.settled:
            self._worked_at = began
            self._pacing.commit_took(time.monotonic() - began)
        # The commit may be long past, if this process was frozen: the instances may be another worker's by now.
        may_start = term is not None and lease.term == term
        self._synced_term = term if may_start else None
        self.tally.failed_business += commit.expired
        for held, settled in commit.settled:
            if settled.marked is not None:
                self.tally.count(settled.marked)
            self._owned.committed(held, settled, now, may_start=may_start)
        self._sessions.committed(stopping=self._stop_by is not None)
        if not may_start:
            # Without a lease there is nothing to do but wait for one.
            time.sleep(_DRAIN_POLL_SECONDS)
            self._poll_at = 0.0
        elif idle:
            # It may wait long for other workers, and each look costs them the queue's lock.
            pause = max(_DRAIN_POLL_SECONDS, (began - self._worked_at) / 5)
            self._poll_at = min(self._poll_at, time.monotonic() + pause)
        elif drain and not self._owned.by_id:
            self._poll_at = 0.0
        return drained or releasing

    def _write(self, commit: Commit, term: int | None, releasing: bool) -> None:
        tx, owned, now = commit.tx, self._owned, time.monotonic()
        if now >= self._refresh_at or self._synced_term is None:
            self._refresh(tx)
        if term != self._synced_term or term is None or releasing:
            # What it reads back may be of a lane that is not active.
            self._poll_at = 0.0
            commit.reload(owned, self._lanes)
            for marked in commit.stored_marks(self._unconfirmed):
                self.tally.count(marked)
            self._unconfirmed = []
        polling = now >= self._poll_at
        if polling:
            waiting = [held for held in owned.by_id.values() if held.run.steps.waits and not held.advancing]
            for run in waits.collect_due(tx, [held.run for held in waiting]):
                owned.unsettled[run.id] = owned.by_id[run.id]
        check_epochs(tx, [held.run for held in owned.unsettled.values()])
        for held in owned.unsettled.values():
            commit.include(held, new=False)
        commit.keep_late_results(owned.late_results)
        commit.keep_keys(owned, self._polled.active, polling=polling)
        if polling or tx.wakes or any(isinstance(each, RoomFreed) for each in tx.announced):
            self._poll(tx)
        if term is not None and self._stop_by is None:
            self._more_to_admit = self._slots.fill(commit, owned)
        self._sessions.review(commit, polling=polling)
        dues = [self._polled.next_due, *(settled.next_due for _, settled in commit.settled)]
        for due in filter(None, dues):
            self._poll_at = min(self._poll_at, now + (due - tx.now).total_seconds())

    def _poll(self, tx: Transaction) -> None:
        self._polled.poll(tx, {held.lane for held in self._owned.by_id.values()})
        self._sessions.attend_to(self._polled.active)
        self._poll_at = time.monotonic() + _POLL_SECONDS

    def _refresh(self, tx: Transaction) -> None:
        """Catch up with other processes: an upgrade, changed settings, other diagram versions, cancelled instances."""
        # These two share the next statement's round trip, since every slot that comes free waits meanwhile.
        check_format_later(tx)
        if self._owned.by_id:
            takeover.held_ids_later(tx, self._lease.worker_id, self._compare_with_owned)
        self._parked.expire()
        self._refresh_at = time.monotonic() + _POLL_SECONDS
        self._polled.adopt_settings(tx)
        self._sessions.attend_to_all()
        self._discover(tx)

    def _compare_with_owned(self, stored: set[str]) -> None:
        if stored != self._owned.by_id.keys():
            self._synced_term = None

    def _discover(self, tx: Transaction) -> None:
        if self._polled.discover_versions(tx):
            self._lease.beat_now()

    def _is_drained(self, tx: Transaction, patience: timedelta) -> bool:
        if sample_retries_due(tx, [lane.name for lane in self._lanes if lane.is_performer]):
            return False
        # One that runs elsewhere may yet need recovering.
        # In this order, an instance that is being recovered is seen either as running or as ready.
        if takeover.any_running(tx, self._deployments):
            return False
        self._discover(tx)
        return all(lane.is_drained(tx, patience) for lane in self._polled.with_work(tx))

    def _after_failure(self, error: Exception) -> None:
        first, self._synced_term, self._poll_at = self._synced_term is not None, None, 0.0
        self._parked.clear()
        if isinstance(error, LockBusy):
            time.sleep(_GIVE_WAY_SECONDS)
            return
        if isinstance(error, DatabaseUnavailable):
            if first:
                logger.warning("%s Trying again.", error)
            time.sleep(_OUTAGE_PAUSE_SECONDS)
            return
        self._consecutive_errors += 1
        if self._consecutive_errors >= _MAX_CONSECUTIVE_ERRORS or isinstance(error, NewerDatabase):
            raise error
        # A refused write is logged with its instance, when the owned instances are read back.
        if not isinstance(error, (LeaseLost, StaleClaim)):
            logger.error("A commit failed. Trying again, one instance at a time.", exc_info=error)

    def _recover(self) -> int:
        with self._workspace.database.write(self._actor, stall_limit=self._lease.length / 2) as tx:
            # Judged first: if this process freezes after the check, it must not judge by a later time.
            silent = self._watch.silent_workers(tx)
            return recover_instances(tx, self._lease.worker_id, silent) if self._lease.may_judge_others() else 0

    def _report(self) -> WorkerReport:
        return WorkerReport(
            queues={lane.name: lane.slots for lane in self._lanes if lane.is_performer},
            dispatchers=[lane.name for lane in self._lanes if not lane.is_performer],
            deployments=[each for lane in self._lanes for each in lane.versions.served],
            steps=self._owned.longest_steps(),
        )

    def _close_sessions(self) -> None:
        self._sessions_closed = self._sessions.close()

    def _leave(self) -> None:
        for held in list(self._owned.by_id.values()):
            self._owned.drop(held)
        self._lease.close()
