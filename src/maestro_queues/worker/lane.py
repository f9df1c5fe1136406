"""One queue's performer, or one dispatcher, within a worker: its slots, and where its next work comes from.

Each lane has slots and threads of its own, so a busy or hung queue cannot starve another.
"""

import logging
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any

from maestro_queues.project.settings import QueueSettings
from maestro_queues.queues.claim import PROMOTED_AT_ONCE, any_ready, next_due, promote_due
from maestro_queues.queues.queue import Queue, get_queue
from maestro_queues.runtime import takeover
from maestro_queues.runtime.admission import admit, closed, has_work, holding_back, limit_lifts_at, worth_waiting_for
from maestro_queues.runtime.busy_keys import report_lingering
from maestro_queues.runtime.hooks import Hooks
from maestro_queues.runtime.progress import FAN_OUT
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.start import start_performers
from maestro_queues.runtime.survey import Survey
from maestro_queues.runtime.takeover import Stored
from maestro_queues.runtime.versions import Versions
from maestro_queues.runtime.waits import next_wait_due
from maestro_queues.store.transaction import Transaction
from maestro_queues.worker.bindings import Bindings
from maestro_queues.worker.execution import Execution, Finished
from maestro_queues.worker.logins import Logins
from maestro_queues.worker.sessions import Sessions, needs_of
from maestro_queues.worker.threads import AsyncLoop, Threads

logger = logging.getLogger(__name__)

SUSPECT = 2
"""An instance with this many recoveries may be what kills its worker."""
_DISPATCHER_SLOTS = 4
_ANY = 2**31 - 1


class Lane:
    def __init__(
        self,
        versions: Versions,
        concurrency: int | None,
        deliver: Callable[[Any], None],
        hooks: Hooks,
        bindings: Bindings,
        logins: Logins,
        process_index: int,
    ) -> None:
        self.hooks, self.bindings = hooks, bindings
        self.versions = versions
        self.name = versions.current.name
        self.is_performer = versions.current.role == "performer"
        settings = versions.current.settings
        self.slots = (concurrency or settings.concurrency) if isinstance(settings, QueueSettings) else _DISPATCHER_SLOTS
        self.queue: Queue | None = None
        self.threads: Threads[Any] = Threads(self.name, deliver)
        self.script_threads: Threads[Any] = Threads(f"{self.name}-script", deliver)
        self.deliver = deliver
        self.loop = AsyncLoop(self.name)
        current = versions.current
        # Processes on one machine must not share a browser profile or an account.
        first_slot = process_index * self.slots + 1
        self.sessions = (
            Sessions(current, logins, bindings, self.loop, deliver, first_slot) if needs_of(current) else None
        )
        self.hung: set[Execution] = set()
        """Cancelled steps whose threads have not returned. They hold no slot, until there are too many."""
        self.next_due: datetime | None = None
        self.has_suspect = False
        self._handed_over = False
        # What the last poll left open. These spare a busy worker a query per commit for things that are not there.
        self._may_resume = self._may_claim = False
        self._is_listed_as_lingering = False
        self._held_until: datetime | None = None
        """Before then, the queue's hours or rate let no item start."""
        self._awaits_key = False
        """An instance could resume but for its key, which any commit may free."""
        self._lingering: set[int] = set()

    def close(self) -> None:
        self.threads.close()
        self.script_threads.close()
        self.loop.close()

    def capacity(self) -> int:
        slots = self.slots_in_service()
        return slots if self.sessions is None else min(slots, self.sessions.usable)

    def slots_in_service(self) -> int:
        return 0 if self._handed_over else self.slots - max(0, len(self.hung) - FAN_OUT)

    def start_step(self, execution: Execution) -> None:
        if self.sessions is None or not self.sessions.start(execution):
            self.threads.submit(execution)

    def step_ended(self, finished: Finished) -> None:
        self.hung.discard(finished.execution)
        if self.sessions is not None:
            self.sessions.finished(finished)

    def give_up_on(self, execution: Execution) -> None:
        self.hung.add(execution)
        if self.sessions is not None:
            self.sessions.cancelled(execution)
        if self.slots_in_service() == 0:
            logger.warning(
                "%s cancelled steps of '%s' have not returned. This worker takes no more of its work until one does.",
                len(self.hung),
                self.name,
            )

    def adopt_settings(self, known: Mapping[str, Queue]) -> None:
        name = self.name if self.is_performer else self.versions.current.source_queue
        if (queue := known.get(name.casefold()) if name else None) != self.queue:
            self.queue, self._held_until = queue, None
        project = self.versions.current.project.name
        owner = (self.queue.project if self.is_performer and self.queue else None) or project
        if owner != project and not self._handed_over:
            logger.warning("The queue '%s' now belongs to the project '%s', so this worker leaves it.", name, owner)
        self._handed_over = owner != project

    def poll(self, tx: Transaction, found: Survey) -> None:
        """Something may have changed: promote what is due, and note what there is to take and when to look again."""
        served = self.versions.served
        due: list[datetime | None] = [found.due_waits[each] for each in served if each in found.due_waits]
        has_ready = not found.ready_instances.keys().isdisjoint(served)
        self._may_resume, self._may_claim = has_ready, False
        if any(each and each <= tx.now for each in due):
            self._may_resume, due = True, [next_wait_due(tx, served)]
        if self.is_performer and self.queue is not None:
            due += self._poll_queue(tx, self.queue, found)
        self.next_due = min(filter(None, due), default=None)
        self.has_suspect = has_ready and takeover.any_to_take(tx, "ready", self.versions, least=SUSPECT, most=_ANY)
        self.has_suspect = self.has_suspect and not self._is_closed(tx)
        self._awaits_key &= self._may_resume

    def _poll_queue(self, tx: Transaction, queue: Queue, found: Survey) -> list[datetime | None]:
        has_items, first = queue.id in found.ready_items, found.postponed_items.get(queue.id)
        self._is_listed_as_lingering = queue.id in found.lingering_steps
        if first is not None and first <= tx.now:
            backlog = promote_due(tx, queue) == PROMOTED_AT_ONCE
            has_items, first = True, next_due(tx, queue)
            # What is still due is locked by another worker, which is promoting it.
            first = first if backlog or first is None else max(first, tx.now + timedelta(milliseconds=10))
        if not (has_items or self._may_resume):
            return [first]
        if self._held_until is None or self._held_until <= tx.now:
            self._held_until = limit_lifts_at(tx, queue)
        # A claim also fails the items that are overdue, whatever holds the others back.
        self._may_claim = has_items and (self._held_until is None or queue.policy.after_deadline == "fail")
        return [first, self._held_until]

    @property
    def is_busy(self) -> bool:
        """Just after a poll: whether commits have anything to do for it, besides the instances that it holds."""
        return self.may_have_work or self._is_listed_as_lingering or bool(self.hung or self._lingering)

    @property
    def is_exclusive(self) -> bool:
        return self.is_performer and self.queue is not None and self.queue.policy.exclusive_by is not None

    def keep_keys(
        self, tx: Transaction, worker_id: str, leaving: set[int | None], running: set[int | None], *, polling: bool
    ) -> None:
        """An item keeps its key while a step of it is still running. Those `leaving` their slots have such a step."""
        lingering = {item for item in leaving | {each.run.item_id for each in self.hung} if item is not None}
        if self.queue is not None and (polling or lingering != self._lingering):
            report_lingering(tx, self.queue, worker_id, lingering, running)
            self._lingering = lingering

    def take_suspect(self, tx: Transaction, worker_id: str) -> list[Stored]:
        taken = self._take(tx, "ready", worker_id, self._room(tx, 1), least=SUSPECT, most=_ANY)
        self.has_suspect = bool(taken)
        return taken

    def resume(self, tx: Transaction, worker_id: str, free: int) -> list[Stored]:
        """Instances that have begun come before new items."""
        if not (self._may_resume or self._awaits_key):
            return []
        free = self._room(tx, free)
        taken = self._take(tx, "ready", worker_id, free, least=0, most=SUSPECT - 1)
        taken += self._take(tx, "due", worker_id, free - len(taken))
        self._may_resume = bool(taken)
        self._awaits_key = self.is_exclusive and takeover.any_to_take(tx, "due", self.versions)
        return taken

    def claim(self, tx: Transaction, free: int) -> list[Run]:
        if not (self._may_claim or self.is_exclusive) or self.queue is None:
            return []
        runs = start_performers(tx, self.versions, self.queue, free)
        self._may_claim = len(runs) == free
        if not self._may_claim and (lifted := limit_lifts_at(tx, self.queue)) is not None:
            self.next_due = min(lifted, self.next_due or lifted)
        return runs

    @property
    def may_have_work(self) -> bool:
        return self._may_resume or self._may_claim

    def could_start_more(self, tx: Transaction) -> bool:
        """Whether another slot would get work now. It takes nothing."""
        has_begun = self._may_resume and (
            takeover.any_to_take(tx, "ready", self.versions, least=0, most=_ANY)
            or takeover.any_to_take(tx, "due", self.versions)
        )
        if not self.is_performer or self.queue is None:
            return has_begun
        has_item = self._may_claim and self.queue.pause is None and any_ready(tx, self.queue)
        return (has_begun or has_item) and holding_back(tx, self.queue, starting=not has_begun) is None

    @property
    def is_logging_in(self) -> bool:
        return self.sessions is not None and self.sessions.is_opening

    def is_drained(self, tx: Transaction, patience: timedelta) -> bool:
        """Whether nothing is ready: no instance, no answered wait and no item."""
        if self.is_logging_in:
            # Without the answer, a wrong password would go uncounted.
            return False
        if self._handed_over or (self.sessions is not None and self.sessions.is_lost) or self._is_closed(tx):
            return True
        queue = get_queue(tx, self.name) if self.is_performer else None
        awaited = worth_waiting_for(tx, queue) if queue else []
        if takeover.any_to_take(tx, "ready", self.versions, *awaited, least=0, most=_ANY):
            return False
        if takeover.any_to_take(tx, "due", self.versions, *awaited):
            return False
        return not (queue and has_work(tx, queue, patience, awaits_rate=self.hooks.awaits_rate))

    def _is_closed(self, tx: Transaction) -> bool:
        return self.is_performer and self.queue is not None and closed(tx, self.queue) is not None

    def _room(self, tx: Transaction, wanted: int) -> int:
        return admit(tx, self.queue, wanted) if self.is_performer and self.queue is not None else wanted

    def _take(self, tx: Transaction, choice: str, worker_id: str, limit: int, **which: int) -> list[Stored]:
        return takeover.take(tx, choice, self.versions, self.queue, worker_id, limit, **which)
