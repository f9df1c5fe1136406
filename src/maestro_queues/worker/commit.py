"""One transaction of a worker: store what its instances have done, and fill the slots that frees.

When a transaction fails, memory has run ahead of the database. Nothing is undone by hand: the worker reads its
instances back, and offers them the same results again. Those that an unconfirmed commit did store are ignored.
"""

import logging
import traceback
from collections import defaultdict
from collections.abc import Iterable

from maestro_queues.engine.requests import HttpCall
from maestro_queues.queues import history
from maestro_queues.queues.chain import ChainEnded
from maestro_queues.queues.expiry import has_expired
from maestro_queues.queues.item import Failure, FailureType
from maestro_queues.queues.mark import Marked, fail
from maestro_queues.runtime import takeover, waits
from maestro_queues.runtime.cancel import fail_instance
from maestro_queues.runtime.checkpoint import LeaseLost, note
from maestro_queues.runtime.dispatched_rows import source_taken
from maestro_queues.runtime.effects import keep_late_result
from maestro_queues.runtime.parked import ParkedRuns
from maestro_queues.runtime.settle import Settled, accept, settle, show_progress
from maestro_queues.sentences import Sentence
from maestro_queues.store.connect import is_lock_busy, is_outage
from maestro_queues.store.transaction import Transaction
from maestro_queues.worker.execution import Finished
from maestro_queues.worker.lane import Lane
from maestro_queues.worker.owned import OwnedInstance, OwnedInstances, late_results

logger = logging.getLogger(__name__)


class Commit:
    def __init__(
        self,
        tx: Transaction,
        worker_id: str,
        parked: ParkedRuns,
        *,
        starting: bool,
        releasing: bool,
        use_savepoints: bool,
    ) -> None:
        """With `use_savepoints`, each instance gets a savepoint, so that the one whose writes fail fails alone."""
        self.tx = tx
        self.settled: list[tuple[OwnedInstance, Settled]] = []
        self.running: dict[Lane, int] = defaultdict(int)
        """How many more instances each lane holds after this commit."""
        self._worker_id, self._parked = worker_id, parked
        self.starting, self._releasing, self._use_savepoints = starting, releasing, use_savepoints

    def reload(self, owned: OwnedInstances, lanes: Iterable[Lane]) -> None:
        """Make the owned instances what the database says they are."""
        tx, rows = self.tx, takeover.held_by(self.tx, self._worker_id)
        epochs = {row.id: row.epoch for row in rows}
        for held in [held for held in owned.by_id.values() if epochs.get(held.run.id) != held.run.epoch]:
            if takeover.changed_hands(tx, held.run):
                logger.warning(
                    "Instance %s was recovered or cancelled elsewhere. This worker's writes are refused.", held.run.id
                )
                note(
                    tx,
                    held.run,
                    "refused",
                    Sentence("This worker no longer holds the instance. Its writes are refused."),
                    level="WARNING",
                )
                owned.keep_late(held.pending_results)
            owned.drop(held)
        for lane in lanes:
            its = [row for row in rows if row.deployment_id in lane.versions.served]
            for stored in takeover.as_stored(tx, its, lane.versions, lane.queue):
                held = owned.by_id.setdefault(stored.run.id, OwnedInstance(run=stored.run, lane=lane))
                held.run, held.stored, held.advancing = stored.run, stored, False
                owned.unsettled[stored.run.id] = held

    def stored_marks(self, unconfirmed: Iterable[Settled]) -> list[Marked]:
        """Which marks of a commit that was reported as failed were made all the same."""
        return [each.marked for each in unconfirmed if each.marked and takeover.has_marked(self.tx, each.run)]

    def keep_late_results(self, results: Iterable[Finished]) -> None:
        for finished in results:
            execution, answer = finished.execution, finished.answer
            assert execution.effect is not None
            if isinstance(execution.step, HttpCall) and isinstance(answer.result, dict):
                # They may hold a session's cookie, and history is shown to people.
                answer = answer._replace(result={key: part for key, part in answer.result.items() if key != "headers"})
            keep_late_result(self.tx, execution.run, execution.effect, answer)

    def keep_keys(self, owned: OwnedInstances, lanes: Iterable[Lane], *, polling: bool) -> None:
        """Call once the owned instances are included, and before anything is admitted."""
        for lane in (lane for lane in lanes if lane.is_exclusive):
            stopped = [held for held, settled in self.settled if settled.status != "running" and held.lane is lane]
            leaving = {held.run.item_id for held in stopped if held.executions}
            running = {held.run.item_id for held in owned.by_id.values() if held not in stopped}
            lane.keep_keys(self.tx, self._worker_id, leaving, running, polling=polling)

    @property
    def expired(self) -> int:
        """How many items its claims have failed for their deadlines."""
        return sum(isinstance(each, ChainEnded) and has_expired(each) for each in self.tx.announced)

    def include(self, held: OwnedInstance, *, new: bool) -> None:
        held.use_savepoint |= self._use_savepoints
        settled = self._guarded(held) if held.use_savepoint or held.broken else self._settle(held)
        self.settled.append((held, settled))
        if settled.status == "waiting":
            self._parked.keep(settled.run)
        self.running[held.lane] += new - (settled.status != "running")
        if held.lane.sessions is not None and settled.status != "running":
            held.lane.sessions.release(held.run.id)

    def _settle(self, held: OwnedInstance) -> Settled:
        tx, run = self.tx, held.run
        if held.broken is not None:
            raise held.broken
        reloaded = held.stored is not None
        if held.stored is not None:
            self._restore(held, held.stored)
        run.queue, run.hooks = held.lane.queue, held.lane.hooks
        for event in held.pending_results:
            element = event.execution.step.element
            if isinstance(event, Finished):
                answer = event.answer if event.source is None else source_taken(tx, run, event.answer, event.source)
                accept(tx, run, answer, event.ending, event.execution.used_key)
            elif event.kind == "progress":
                show_progress(tx, run, event.text, element)
            else:
                note(tx, run, history.LOG, event.text, element, event.kind)
        sessions = held.lane.sessions
        # With no session to come, the instance is left to another worker as if this one had stopped.
        starting = self.starting and not (sessions and sessions.is_lost)
        gate = sessions.gate(run) if sessions else None
        settled = settle(tx, run, self._worker_id, starting=starting, releasing=self._releasing, may_start=gate)
        if reloaded:
            # An unconfirmed commit may have withdrawn a step that is still running.
            settled.stop = list(held.executions.keys() - run.steps.started)
        return settled

    def _restore(self, held: OwnedInstance, stored: takeover.Stored) -> None:
        run = stored.restore(self.tx, self._parked.before(stored.run))
        if held.taken_over:
            takeover.resolve_interrupted(self.tx, run)
        else:
            # Only this worker has held it since these were stored as started, so it knows which never ran.
            finished = {event.answer.request_id for event in held.pending_results if isinstance(event, Finished)}
            takeover.restart_steps(run, run.steps.started - finished - held.executions.keys())
        if run.steps.waits:
            waits.collect_due(self.tx, [run])
        held.stored, held.taken_over = None, False

    def _guarded(self, held: OwnedInstance) -> Settled:
        tx, run, was_stored = self.tx, held.run, held.run.stored
        # A refusal of what came before, a deferred lock included, is no fault of this instance.
        tx.flush()
        try:
            with tx.savepoint():
                return self._settle(held)
        except Exception as error:
            if is_outage(error) or is_lock_busy(error):
                raise
            if takeover.changed_hands(tx, run):
                raise LeaseLost from error
            reason = f"The instance cannot go on: {type(error).__name__}: {str(error).partition(chr(10))[0]}"
            detail = traceback.format_exc()
        logger.error("Instance %s: %s", run.id, reason)
        marked: Marked | None = None
        if was_stored:
            self.keep_late_results(late_results(held.pending_results))
            marked = fail_instance(tx, run.id, run.epoch, reason, detail)
        elif run.claim is not None and run.queue is not None:
            failure = Failure(type=FailureType.TECHNICAL, reason=reason, detail=detail)
            marked = fail(tx, run.queue, run.claim, failure, retry=False)
        return Settled(run=run, status="faulted", marked=marked)
