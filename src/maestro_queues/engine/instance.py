"""One run of a diagram, as a host drives it: advance, answer the requests, advance again."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING, Any, Literal, Self

from maestro_queues.engine.evaluation import round_number
from maestro_queues.engine.expiry import task_expiry
from maestro_queues.engine.journal import Journal
from maestro_queues.engine.loop_keys import is_in_numbered_round
from maestro_queues.engine.program import Program
from maestro_queues.engine.requests import Fault, Request, RoutedError, StepError
from maestro_queues.engine.round_keys import LoopPass, RoundAliases
from maestro_queues.engine.snapshot import restore_snapshot, take_snapshot
from maestro_queues.engine.tokens import Reply
from maestro_queues.engine.trail import Trail
from maestro_queues.engine.undo_log import Finished, Key, UndoLog
from maestro_queues.engine.undoing import step_answered
from maestro_queues.engine.workflow import MaestroWorkflow

if TYPE_CHECKING:
    from maestro_queues.diagram.dmn.model import Fired


class Instance:
    """Values pass in and out without being copied: give plain JSON, and change nothing that you are shown."""

    __slots__ = ("_workflow",)

    def __init__(self, workflow: MaestroWorkflow) -> None:
        self._workflow = workflow

    def __del__(self) -> None:
        # Spiff's workflow and its tasks refer to one another. Collecting those cycles is 5% of a busy worker's time.
        self._workflow.__dict__.clear()

    @classmethod
    def start(
        cls,
        program: Program,
        *,
        inputs: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        bindings: Mapping[str, Any] | None = None,
        zone: tzinfo = UTC,
        message: str | None = None,
        start: str | None = None,
        always: Collection[str] = (),
        keys_by_position: bool = False,
        round_aliases: RoundAliases | None = None,
        undo_log: UndoLog | None = None,
    ) -> Self:
        """A new instance that has run nothing yet.

        `message` chooses its start event, or `start` does: an id or "timer".
        `always` holds the ids of the clean-up steps, which run even after a refusal.
        `keys_by_position` is for an item that release 0.1.0 began, whose loops must keep the keys they had.
        `round_aliases` gives some elements of its loops the keys of earlier ones.
        `undo_log` holds what earlier runs for the same work have left for compensation to undo.
        """
        workflow = MaestroWorkflow(
            program, metadata=metadata, bindings=bindings, zone=zone, always=always, deserializing=True
        )
        workflow.keys_by_position = keys_by_position
        if round_aliases:
            workflow.round_aliases = round_aliases
        if undo_log is not None:
            workflow.undo_log = undo_log
        workflow.start(inputs or {}, message, start)
        return cls(workflow)

    @classmethod
    def restore(
        cls,
        program: Program,
        snapshot: dict[str, Any],
        *,
        metadata: Mapping[str, Any] | None = None,
        bindings: Mapping[str, Any] | None = None,
        zone: tzinfo = UTC,
        always: Collection[str] = (),
        undo_log: UndoLog | None = None,
    ) -> Self:
        settings = {"metadata": metadata, "bindings": bindings, "zone": zone, "always": always}
        return cls(restore_snapshot(program, snapshot, undo_log=undo_log, **settings))

    def advance(self, now: datetime) -> None:
        """Apply the answers, and run until every token waits on a request or the instance ends."""
        self._workflow.advance(now)

    def complete(self, request_id: str, result: Any = None, *, reused: bool = False) -> bool:
        """Record a request's result, `reused` if it is an earlier run's. False if it is no longer open."""
        if reused and request_id in self.requests:
            self.trail.note(self.requests[request_id].element, "reused")
        return self._workflow.answer(request_id, Reply(result))

    def expect(self, request_id: str, result: Any) -> None:
        """A step has returned, and waits its turn. Should another answer cut it short first, it can still be undone."""
        token = self._workflow.askers.get(request_id)
        if token is not None and token.task_spec.undoable and "script" not in token.internal_data:
            token.touch()
            step_answered(token, Reply(result))

    def fail(self, request_id: str, error: StepError) -> bool:
        """Record a request's failure. False if it is no longer open."""
        return self._workflow.answer(request_id, Reply(None, error))

    def stop(self, fault: Fault) -> None:
        """End the instance now, where no drawn handler can catch it. Its requests are withdrawn."""
        self._workflow.stop(fault)

    def take_changes(self) -> tuple[list[Request], list[str]]:
        """The requests opened and still open, and the ids of those withdrawn, since the last call."""
        workflow = self._workflow
        changes = list(workflow.opened.values()), workflow.withdrawn
        workflow.opened, workflow.withdrawn = {}, []
        return changes

    def take_errors(self) -> list[RoutedError]:
        """What became of the errors that steps raised since the last call."""
        errors, self._workflow.errors = self._workflow.errors, []
        return errors

    def take_loop_passes(self) -> list[LoopPass]:
        """The multi-instance loops that have begun since the last call."""
        passes, self._workflow.loop_passes = self._workflow.loop_passes, []
        return passes

    def take_undo_changes(self) -> dict[Key, Finished | None]:
        """Since the last call: the steps that have become undoable or are to be undone, and as None those undone."""
        log = self._workflow.undo_log
        changes, log.changed = log.changed, {}
        return changes

    def take_decisions(self) -> "list[tuple[str, Fired]]":
        """Each table that has been decided since the last call, with the id of its task."""
        decided, self._workflow.decided = self._workflow.decided, []
        return decided

    def snapshot(self, *, with_undo_log: bool = True, with_payload: bool = True) -> dict[str, Any]:
        return take_snapshot(self._workflow, with_undo_log=with_undo_log, with_payload=with_payload)

    def journal(self) -> Journal:
        """In place of snapshots, for a state that is large. An instance can have only one."""
        return Journal(self._workflow)

    def task_expiry(self, request_id: str) -> datetime | None:
        """When a timer will withdraw the person's task with this request."""
        return task_expiry(self._workflow.askers[request_id])

    def variables_for(self, request_id: str) -> dict[str, Any]:
        """The variables as the step with this request sees them: parallel iterations each have some of their own."""
        token = self._workflow.askers.get(request_id)
        return self.variables if token is None else token.variables()

    def round_of(self, request_id: str) -> int | None:
        """Which round of its innermost multi-instance loop the step with this request is in, counting from 1."""
        token = self._workflow.askers.get(request_id)
        return round_number(token) if token else None

    def is_in_numbered_round(self, request_id: str) -> bool:
        return is_in_numbered_round(self._workflow.askers[request_id])

    def error_for(self, request_id: str) -> dict[str, Any] | None:
        """The caught error, if the step with this request is on an error path."""
        token = self._workflow.askers.get(request_id)
        return token.caught.error if token is not None and token.caught is not None else None

    @property
    def program(self) -> Program:
        return self._workflow.program

    @property
    def requests(self) -> dict[str, Request]:
        return self._workflow.requests

    @property
    def has_refusal(self) -> bool:
        """Whether a step has refused or deferred, and nothing has overruled it."""
        return bool(self._workflow.refusals.standing)

    @property
    def requests_made(self) -> int:
        return self._workflow.last_request

    @property
    def status(self) -> Literal["running", "completed", "faulted"]:
        if not self._workflow.completed:
            return "running"
        return "completed" if self._workflow.fault is None else "faulted"

    @property
    def fault(self) -> Fault | None:
        return self._workflow.fault

    @property
    def variables(self) -> dict[str, Any]:
        return self._workflow.data

    @property
    def outputs(self) -> dict[str, Any]:
        """The process's declared outputs, by name."""
        return self.program.variables.outputs(self.variables)

    @property
    def trail(self) -> Trail:
        return self._workflow.trail

    @property
    def path(self) -> list[str]:
        """Element ids in the order entered. A long run keeps each distinct element, then its latest steps."""
        return self._workflow.path

    @property
    def flows(self) -> set[str]:
        return self._workflow.flows
