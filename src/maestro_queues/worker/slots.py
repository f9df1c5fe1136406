"""Which work fills a worker's free slots.

A recovered instance may be what killed its last worker. So while one runs, no new item joins it; and one that
has been recovered twice, a suspect, runs alone. Each precaution lasts one lease at most, so that none stalls the
worker. But no suspect is recovered beside another: a slow, innocent one would lose its last recoveries that way.
"""

import time
from collections import defaultdict

from maestro_queues.runtime.run import Run
from maestro_queues.runtime.takeover import Stored
from maestro_queues.runtime.waits import look_for_item_waits
from maestro_queues.worker.commit import Commit
from maestro_queues.worker.lane import SUSPECT, Lane
from maestro_queues.worker.lanes import Lanes
from maestro_queues.worker.owned import OwnedInstance, OwnedInstances


class Slots:
    def __init__(self, lanes: Lanes, worker_id: str, caution: float) -> None:
        self._lanes, self._worker_id, self._caution = lanes, worker_id, caution
        self._suspect_seen: float | None = None
        self._probation: list[tuple[Run, float]] = []

    def fill(self, commit: Commit, owned: OwnedInstances) -> bool:
        """True if slots are still free and there may be more work, since what was taken ended at once."""
        look_for_item_waits(commit.tx)
        held_before: dict[Lane, int] = defaultdict(int)
        for held in owned.by_id.values():
            held_before[held.lane] += 1

        def free(lane: Lane) -> int:
            return lane.capacity() - held_before[lane] - commit.running[lane]

        if self._on_probation(commit, owned, SUSPECT):
            return False
        suspicious = [lane for lane in self._lanes.active if lane.has_suspect]
        if suspicious and not any(run.recoveries >= SUSPECT for run in _running(commit, owned).values()):
            now = time.monotonic()
            self._suspect_seen = self._suspect_seen or now
            overdue = now - self._suspect_seen > self._caution
            if not overdue and len(owned.by_id) + sum(commit.running.values()):
                return False
            for lane in suspicious:
                if free(lane) > 0 and self._admit(commit, lane, lane.take_suspect(commit.tx, self._worker_id)):
                    self._suspect_seen = None
                    return True
        else:
            self._suspect_seen = None
        for lane in self._lanes.active:
            if (slots := free(lane)) > 0:
                self._admit(commit, lane, lane.resume(commit.tx, self._worker_id, slots))
        if self._on_probation(commit, owned, 1):
            return False
        for lane in self._lanes.active:
            for run in lane.claim(commit.tx, slots) if (slots := free(lane)) > 0 else ():
                commit.include(OwnedInstance(run=run, lane=lane), new=True)
        return any(free(lane) > 0 and lane.may_have_work for lane in self._lanes.active)

    def _admit(self, commit: Commit, lane: Lane, taken: list[Stored]) -> bool:
        for stored in taken:
            commit.include(OwnedInstance(run=stored.run, lane=lane, stored=stored, taken_over=True), new=True)
            if stored.run.recoveries and stored.steps.get("started"):
                self._probation.append((stored.run, time.monotonic() + self._caution))
        return bool(taken)

    def _on_probation(self, commit: Commit, owned: OwnedInstances, recoveries: int) -> bool:
        if not self._probation:
            return False
        now, running = time.monotonic(), _running(commit, owned)
        self._probation = [(run, end) for run, end in self._probation if end > now and run.id in running]
        return any(run.recoveries >= recoveries for run, _ in self._probation)


def _running(commit: Commit, owned: OwnedInstances) -> dict[str, Run]:
    """What the worker will hold after this commit, as far as it has got."""
    running = {instance_id: held.run for instance_id, held in owned.by_id.items()}
    for held, settled in commit.settled:
        if settled.status == "running":
            running[held.run.id] = held.run
        else:
            running.pop(held.run.id, None)
    return running
