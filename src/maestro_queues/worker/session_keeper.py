"""A worker's part in its lanes' sessions: open one where there is work for it, and store why one does not open."""

import logging
from collections.abc import Iterable, Sequence

from maestro_queues.runtime.session_faults import SessionFault, Subject, is_asked_to_try_again, store_fault
from maestro_queues.store.transaction import Transaction
from maestro_queues.worker.commit import Commit
from maestro_queues.worker.lane import Lane
from maestro_queues.worker.logins import Logins
from maestro_queues.worker.owned import OwnedInstances
from maestro_queues.worker.sessions import Sessions

logger = logging.getLogger(__name__)


class SessionKeeper:
    def __init__(self, lanes: Sequence[Lane], owned: OwnedInstances, logins: Logins, worker_id: str) -> None:
        self._lanes = [(lane, lane.sessions) for lane in lanes if lane.sessions is not None]
        self._attended: list[tuple[Lane, Sessions]] = []
        """Those that each commit looks at."""
        self._attends_to_all = False
        self._turns = dict.fromkeys(lanes, 0)
        self._owned, self._logins, self._worker_id = owned, logins, worker_id
        self._polling = False
        self._wanted: list[Lane] = []
        self._stored: dict[Lane, SessionFault | None] = {}
        self._unconfirmed: dict[Lane, SessionFault | None] = {}
        logins.recall(worker_id)
        for problem in self.given_up:
            logger.warning("%s", problem)

    @property
    def given_up(self) -> list[str]:
        faults = ((lane, sessions.fault) for lane, sessions in self._lanes)
        return [
            f"{lane.name}: {fault.with_cure(lane.name, of_queue=lane.is_performer)}"
            for lane, fault in faults
            if fault is not None and fault.gave_up
        ]

    def attend_to(self, active: Iterable[Lane]) -> None:
        """Before these lanes take work."""
        before = dict(self._attended)
        now = {lane: lane.sessions for lane in active if lane.sessions is not None}
        for lane in now.keys() - before.keys():
            now[lane].tend(self._held_by(lane), stopping=False)
        self._attended = list((now | {lane: each for lane, each in before.items() if each.is_opening}).items())

    def attend_to_all(self) -> None:
        """For one commit. An idle lane's sessions time out too, and it may share a login that has failed."""
        self._attends_to_all = True

    def tend(self, *, stopping: bool) -> None:
        owned = self._owned
        for lane, sessions in self._lanes if self._attends_to_all else self._attended:
            for instance_id in sessions.tend(self._held_by(lane), stopping=stopping):
                if not owned.by_id[instance_id].advancing:
                    owned.unsettled[instance_id] = owned.by_id[instance_id]

    def review(self, commit: Commit, *, polling: bool) -> None:
        """At the end of a transaction, when the open sessions have been given all the work that they can take."""
        self._wanted, self._polling = [], polling or self._attends_to_all
        for lane, sessions in self._lanes if self._attends_to_all else self._attended:
            if not lane.is_performer:
                self._store_fault(commit.tx, lane, lane.name, self._polling)
            elif lane.queue is not None:
                self._store_fault(commit.tx, lane, lane.queue.id, self._polling)
            if commit.starting and sessions.may_open(lane.slots_in_service()):
                held = sum(each.lane is lane for each in self._owned.by_id.values()) + commit.running[lane]
                if sessions.is_awaited or (held >= sessions.usable and lane.could_start_more(commit.tx)):
                    self._wanted.append(lane)

    def committed(self, *, stopping: bool) -> None:
        if not self._lanes:
            return
        self._logins.keep_up(self._worker_id, polling=self._polling)
        self._stored, self._unconfirmed = self._stored | self._unconfirmed, {}
        # Queues may share a login, and one whose sessions keep failing must not always be first.
        for lane in sorted(self._wanted, key=self._turns.__getitem__):
            sessions = lane.sessions
            if sessions and sessions.may_open(lane.slots_in_service()) and sessions.open_one(self._worker_id):
                self._turns[lane] = max(self._turns.values()) + 1
        self.tend(stopping=stopping)
        self._attends_to_all = False

    def close(self) -> bool:
        """False if a session has not finished closing."""
        self._logins.keep_up(self._worker_id, polling=False)
        for _, sessions in self._lanes:
            sessions.close()
        closed = [sessions.wait_until_closed() for _, sessions in self._lanes]
        return all(closed)

    def _held_by(self, lane: Lane) -> set[str]:
        return {instance_id for instance_id, held in self._owned.by_id.items() if held.lane is lane}

    def _store_fault(self, tx: Transaction, lane: Lane, subject: Subject, polling: bool) -> None:
        assert lane.sessions is not None
        if polling and self._stored.get(lane) and is_asked_to_try_again(tx, subject, self._worker_id):
            lane.sessions.start_over()
        if (fault := lane.sessions.fault) != self._stored.get(lane) or lane in self._unconfirmed:
            store_fault(tx, subject, self._worker_id, fault, lane.sessions.secret_sources)
            self._unconfirmed[lane] = fault
