"""A worker's lanes, and which of them are active. A commit looks only at those, so idle queues cost it nothing."""

from datetime import datetime

from maestro_queues.queues.queue import list_queues, queues_as_stored
from maestro_queues.runtime.survey import Survey, survey
from maestro_queues.runtime.versions import discover_versions
from maestro_queues.store.transaction import Transaction
from maestro_queues.worker.lane import Lane


class Lanes:
    def __init__(self, lanes: list[Lane], worker_id: str) -> None:
        self.active: list[Lane] = []
        """Those that had work or held an instance at the last poll. Whatever gives work to another brings a poll."""
        self._places = {lane: place for place, lane in enumerate(lanes)}
        self._worker_id = worker_id
        self._stored_queues: object = None
        self._by_queue: dict[int, Lane] = {}
        self._by_version: dict[int, Lane] = {}
        self._idle_until: datetime | None = None

    @property
    def next_due(self) -> datetime | None:
        return min(filter(None, (self._idle_until, *(lane.next_due for lane in self.active))), default=None)

    def adopt_settings(self, tx: Transaction) -> None:
        if (stored := queues_as_stored(tx)) == self._stored_queues:
            return
        known = {queue.name.casefold(): queue for queue in list_queues(tx)}
        for lane in self._places:
            lane.adopt_settings(known)
        self._by_queue = {lane.queue.id: lane for lane in self._places if lane.is_performer and lane.queue}
        self._stored_queues = stored

    def discover_versions(self, tx: Transaction) -> bool:
        """True if there was a new one."""
        found = discover_versions(tx, [lane.versions for lane in self._places])
        self._by_version = {each: lane for lane in self._places for each in lane.versions.served}
        return found

    def poll(self, tx: Transaction, holding: set[Lane]) -> None:
        """`holding` are the lanes of the instances that the worker holds."""
        found = survey(tx, self._worker_id)
        lanes = self._mentioned(found).union(self.active, holding)
        for lane in sorted(lanes, key=self._places.__getitem__):
            lane.poll(tx, found)
        self.active = sorted((lane for lane in lanes if lane in holding or lane.is_busy), key=self._places.__getitem__)
        self._idle_until = min(filter(None, (lane.next_due for lane in lanes.difference(self.active))), default=None)

    def with_work(self, tx: Transaction) -> set[Lane]:
        """All that have anything to do, now or later."""
        return self._mentioned(survey(tx, self._worker_id)) | {lane for lane in self._places if lane.is_logging_in}

    def _mentioned(self, found: Survey) -> set[Lane]:
        queues = (*found.ready_items, *found.postponed_items, *found.lingering_steps)
        versions = (*found.ready_instances, *found.due_waits)
        return set(filter(None, (*map(self._by_queue.get, queues), *map(self._by_version.get, versions))))
