"""The instances that a worker holds, with the steps running for them and the results not stored yet."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from maestro_queues.runtime.attachment_store import AttachmentStore
from maestro_queues.runtime.effects import Ending
from maestro_queues.runtime.roster import RunningStep
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.settle import Settled
from maestro_queues.runtime.takeover import Stored
from maestro_queues.worker.execution import Execution, Finished, Noted
from maestro_queues.worker.lane import Lane

logger = logging.getLogger(__name__)

_REPORTED_STEPS = 20


@dataclass(kw_only=True, eq=False, slots=True)
class OwnedInstance:
    run: Run
    lane: Lane
    stored: Stored | None = None
    """Set while the run has still to be restored from the database."""
    taken_over: bool = False
    """Whether steps stored as started were another worker's, or this one's in an earlier epoch."""
    executions: dict[str, Execution] = field(default_factory=dict)
    pending_results: list[Finished | Noted] = field(default_factory=list)
    """Kept until a commit that includes it has succeeded."""
    use_savepoint: bool = False
    """Its writes get a savepoint. This lasts, since with JavaScript the write that failed recurs a commit later."""
    advancing: bool = False
    broken: Exception | None = None


@dataclass(frozen=True, slots=True)
class Advanced:
    run: Run
    error: Exception | None = None


Event = Finished | Noted | Advanced


class OwnedInstances:
    """Used only by the worker's own thread, except for `longest_steps`."""

    def __init__(self, attachments: AttachmentStore) -> None:
        self._attachments = attachments
        self.by_id: dict[str, OwnedInstance] = {}
        self.unsettled: dict[str, OwnedInstance] = {}
        """Those that the next commit must include."""
        self.late_results: list[Finished] = []
        """Of steps that were cut off. Kept until a commit has put them in their items' history."""
        self._lanes: dict[Execution, Lane] = {}
        self._deadlines: dict[Execution, float] = {}
        self._started_by: dict[Execution, datetime] = {}
        """The time of the commit that started each running step."""
        self._last_ended_of: datetime | None = None

    @property
    def next_deadline(self) -> float:
        return min(self._deadlines.values(), default=float("inf"))

    @property
    def running_steps(self) -> int:
        return len(self._lanes)

    @property
    def expects_more(self) -> bool:
        """Whether a step that started together with the last one to end is still running."""
        return self._last_ended_of in self._started_by.values()

    def receive(self, event: Event) -> None:
        if isinstance(event, Advanced):
            held = self.by_id.get(event.run.id)
            if held is not None and held.run is event.run:
                held.advancing, held.broken = False, event.error
                self.unsettled[held.run.id] = held
            return
        execution = event.execution
        if isinstance(event, Finished):
            self._lanes.pop(execution).step_ended(event)
            self._deadlines.pop(execution, None)
            self._last_ended_of = self._started_by.pop(execution)
        self._route(event)

    def expire(self) -> bool:
        """Fail the steps that have run out of time."""
        now = time.monotonic()
        late = [execution for execution, deadline in self._deadlines.items() if deadline <= now]
        for execution in late:
            self._route(execution.timed_out())
            self._cancel(execution)
        return bool(late)

    def committed(self, held: OwnedInstance, settled: Settled, now: datetime, *, may_start: bool) -> None:
        """Act on a checkpoint that is now durable."""
        run = held.run
        held.pending_results.clear()
        self.unsettled.pop(run.id, None)
        if (earlier := self.by_id.get(run.id)) is not None and earlier is not held:
            self.keep_late(earlier.pending_results)
            self.drop(earlier)
        if settled.status != "running":
            if settled.status == "ready":
                _warn_of_cut_off_steps(held)
            self.drop(held)
            return
        self.by_id[run.id] = held
        for request_id in settled.stop:
            if (execution := held.executions.pop(request_id, None)) is not None:
                self._cancel(execution)
        for step in settled.start if may_start else ():
            execution = held.executions[step.id] = Execution(
                run, step, held.lane.loop, held.lane.deliver, held.lane.bindings, self._attachments
            )
            self._lanes[execution], self._started_by[execution] = held.lane, now
            if execution.timeout is not None:
                self._deadlines[execution] = execution.began + execution.timeout.total_seconds()
            held.lane.start_step(execution)
        if run.driver.can_advance and run.deployment.program.runs_scripts:
            held.advancing = True
            held.lane.script_threads.submit(partial(_advance, run, now))
        elif run.driver.can_advance or run.adds.feeding:
            self.unsettled[run.id] = held

    def drop(self, held: OwnedInstance) -> None:
        self.by_id.pop(held.run.id, None)
        self.unsettled.pop(held.run.id, None)
        for execution in held.executions.values():
            self._cancel(execution)
        held.executions.clear()

    def keep_late(self, events: Iterable[Finished | Noted]) -> None:
        self.late_results += late_results(events)

    def longest_steps(self) -> list[RunningStep]:
        now = time.monotonic()
        return [
            RunningStep(
                instance_id=execution.run.id,
                item_id=execution.run.item_id,
                name=execution.run.deployment.name,
                element=execution.step.element,
                seconds=round(now - execution.began, 1),
                hung=execution.task.cancelled,
            )
            for execution in list(self._lanes)[:_REPORTED_STEPS]
        ]

    def _route(self, event: Finished | Noted) -> None:
        """What a cancelled step says does not reach its instance."""
        execution = event.execution
        held = self.by_id.get(execution.run.id)
        if held is None or held.executions.get(execution.step.id) is not execution:
            self.keep_late([event])
            return
        if isinstance(event, Finished):
            del held.executions[execution.step.id]
        held.pending_results.append(event)
        if not held.advancing:
            self.unsettled[held.run.id] = held

    def _cancel(self, execution: Execution) -> None:
        self._deadlines.pop(execution, None)
        execution.cancel()
        self._lanes[execution].give_up_on(execution)


def late_results(events: Iterable[Finished | Noted]) -> list[Finished]:
    """Those that would tell a person whether an effect took place."""
    finished = (event for event in events if isinstance(event, Finished))
    return [event for event in finished if event.execution.effect is not None and event.ending is not Ending.CUT_OFF]


def _warn_of_cut_off_steps(held: OwnedInstance) -> None:
    """Nothing else tells of them until another worker takes the instance."""
    for execution in held.executions.values():
        if execution.effect is not None and execution.step.id in held.run.steps.started:
            logger.warning(
                "The stop has cut off the step '%s' of item %s, which will be in doubt. "
                "A longer shutdown_grace would let it finish.",
                execution.step.element,
                held.run.item_id,
            )


def _advance(run: Run, now: datetime) -> Advanced:
    try:
        run.advance(now)
    except Exception as error:
        return Advanced(run, error)
    return Advanced(run)
