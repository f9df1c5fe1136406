"""The Spiff workflow that runs a Maestro diagram.

Invariants, between calls: every live token is ready, waits on one request, holds other tokens (a subprocess, a loop,
an event gateway), listens, or waits at a join.
Answers apply in the order given, and each runs as far as it can before the next.
"""

from collections import deque
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING, Any, TypeVar

from SpiffWorkflow.bpmn import BpmnEvent, BpmnWorkflow
from SpiffWorkflow.bpmn.util import PendingBpmnEvent
from SpiffWorkflow.exceptions import TaskNotFoundException, WorkflowException
from SpiffWorkflow.task import Task, TaskState

from maestro_queues.diagram.model import Behaviour
from maestro_queues.engine.evaluation import SCRIPT_ENGINE
from maestro_queues.engine.failures import Incident, StepFailed
from maestro_queues.engine.listeners import CONDITION, THROWING, Listeners, is_marking
from maestro_queues.engine.program import Program
from maestro_queues.engine.refusals import Carried, Refusals, still_standing
from maestro_queues.engine.requests import (
    AddItems,
    AwaitMessage,
    Fault,
    HumanTask,
    Request,
    RoutedError,
    RunScript,
    Timer,
)
from maestro_queues.engine.round_keys import LoopPass, RoundAliases
from maestro_queues.engine.routing import deadlock_fault, incident_fault, route_error, runaway_fault
from maestro_queues.engine.scope import Scope
from maestro_queues.engine.tokens import STEP_LIMIT, Reply, Token
from maestro_queues.engine.trail import Trail
from maestro_queues.engine.undo_log import UndoLog
from maestro_queues.engine.verdicts import unread_fault
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.values import to_text
from maestro_queues.jsondata import plain

if TYPE_CHECKING:
    from maestro_queues.diagram.dmn.model import Fired

_R = TypeVar("_R", bound=Request)
_Observer = Callable[[Token], object] | None
_WAITING_STATES = {HumanTask: TaskState.READY, Timer: TaskState.WAITING, AwaitMessage: TaskState.WAITING}


def _system_clock() -> datetime:
    return datetime.now(UTC)


class MaestroWorkflow(Scope, BpmnWorkflow):
    """One run of a program. Work for the outside world shows as a task with a `request`."""

    now: datetime
    """The time at which the present steps are taken."""
    stepping: Token | None = None
    keys_by_position = False
    """Whether a round over a list is known by its index, as it was for work that release 0.1.0 began."""
    touched: set[int] | None = None
    """While a `Journal` is kept: the tokens that may have changed since its last entry, those that have gone too."""

    def __init__(
        self,
        program: Program,
        *,
        inputs: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        bindings: Mapping[str, Any] | None = None,
        zone: tzinfo = UTC,
        message: str | None = None,
        start: str | None = None,
        clock: Callable[[], datetime] = _system_clock,
        always: Collection[str] = (),
        deserializing: bool = False,
    ) -> None:
        BpmnWorkflow.__init__(self, program.spec, program.subprocess_specs, SCRIPT_ENGINE, deserializing=True)
        self.program = program
        self.task_data = program.task_data
        self.zone = zone
        self.clock = clock
        self.binding_overrides = bindings
        self.names = {"vars": self.data, "bindings": program.bindings(bindings), "metadata": metadata or {}}
        self.fault: Fault | None = None
        self.always = always
        self.diagram_size = len(program.diagram.nodes)
        self.trail = Trail()
        self.refusals = Refusals(self.data)
        self.errors: list[RoutedError] = []
        self.decided: list[tuple[str, Fired]] = []
        self.loop_passes: list[LoopPass] = []
        self.round_aliases: RoundAliases = {}
        self.steps = self.last_token = self.last_request = 0
        self.loop_steps: dict[str, int] = {}
        """By multi-instance loop, the steps that its longest run is allowed on top of the step limit."""
        self.live: dict[int, Token] = {}
        self.ready: deque[Token] = deque()
        self.answers: deque[tuple[Token, Reply]] = deque()
        self.unsettled: dict[Scope, None] = {}
        self.requests: dict[str, Request] = {}
        self.askers: dict[str, Token] = {}
        self.passive: set[str] = set()
        self.opened: dict[str, Request] = {}
        self.withdrawn: list[str] = []
        if program.listens:
            self.listeners = Listeners()
        if program.compensates:
            self.undo_log = UndoLog()
        self.plant(-1)
        if not deserializing:
            self.start(plain(inputs or {}, "the inputs"), message, start)

    def start(self, inputs: Mapping[str, Any], message: str | None, start: str | None) -> None:
        self.data.update(self.program.variables.initial(inputs))
        first = self.program.start_for(message, start)
        if self.program.compensates and any(step.owed for step in self.undo_log.steps.values()):
            token = self.spawn(self.program.owed_compensation, None, None)
            token.internal_data["start"] = {"start": first.name, "inputs": dict(inputs), "message": message}
        else:
            self.begin_at(first.name, inputs, message)

    def begin_at(
        self, start: str, inputs: Mapping[str, Any], message: str | None, carried: Carried | None = None
    ) -> None:
        first = self.spec.task_specs[start]
        token = self.begin(first, None, carried)
        if first.rows.rows or self.task_data is not None:
            token.internal_data["payload"] = dict(inputs)
        if first.node.behaviour is Behaviour.CATCH_EVENT:
            token.internal_data["message"] = message

    @property
    def path(self) -> list[str]:
        return self.trail.path

    @property
    def flows(self) -> set[str]:
        return self.trail.flows

    # Spiff's own interface.

    def do_engine_steps(self, will_complete_task: _Observer = None, did_complete_task: _Observer = None) -> None:
        """Run until every token waits for the outside world, firing the timers that are due on the way."""
        self.advance(self.clock(), will_complete_task, did_complete_task)
        # A loop through timers that come due as fast as it runs waits for nothing, so it gets a limit too.
        for _ in range(STEP_LIMIT):
            self.refresh_timers()
            if self.task_data is not None:
                self._run_scripts()
            if not self.answers:
                return
            self.advance(self.clock(), will_complete_task, did_complete_task)
        self.stop(runaway_fault(self.path[-1], STEP_LIMIT))

    def _run_scripts(self) -> None:
        """Spiff runs every script by itself. Only a host that keeps a record of effects needs them as requests."""
        from maestro_queues.engine.python.runner import step_error

        if script := next((each for each in self.requests.values() if isinstance(each, RunScript)), None):
            try:
                reply = Reply(self.program.run_script(script, self.askers[script.id].variables()))
            except Exception as error:
                reply = Reply(error=step_error(error, f"a script of '{script.element}'"))
            self.answer(script.id, reply)

    def run_all(self, use_last_task: bool = True, halt_on_manual: bool = True) -> None:
        self.do_engine_steps()

    def refresh_timers(self) -> None:
        now = self.clock()
        due = [request for request in self.requests.values() if isinstance(request, Timer) and request.due <= now]
        for timer in sorted(due, key=lambda timer: timer.due):
            self.answer(timer.id, Reply())

    def waiting_events(self) -> list[PendingBpmnEvent]:
        return [
            PendingBpmnEvent(request.element, "Timer", request.due)
            if isinstance(request, Timer)
            else PendingBpmnEvent(request.name, "Message", request.correlation)
            for request in self.requests.values()
            if isinstance(request, (Timer, AwaitMessage))
        ]

    def send_event(self, event: BpmnEvent) -> None:
        """Deliver a message by name. A wait with a correlation needs it as `correlations={"Reference": ...}`."""
        name, reference = event.event_definition.name, to_text(event.correlations.get("Reference"))
        for request in self.requests.values():
            if isinstance(request, AwaitMessage) and request.name == name and request.correlation in (None, reference):
                self.askers[request.id].complete(event.payload)
                return
        raise WorkflowException(f"No step is waiting for the message '{name}' with that reference")

    def catch(self, event: BpmnEvent) -> None:
        self.send_event(event)

    def get_task_from_id(self, task_id: int) -> Token:
        if task_id not in self.live:
            raise TaskNotFoundException(f"No live task has the id {task_id}", task_spec=self.spec)
        return self.live[task_id]

    def reset_from_task_id(self, task_id: int, data: object = None, remove_subprocess: bool = True) -> list[Task]:
        raise WorkflowException("A Maestro workflow keeps no finished tasks to go back to. Restore a snapshot instead")

    def cancel(self, workflow: object = None) -> list[Token]:
        cancelled = list(self.live.values())
        self.success = False
        self.completed = True
        self.discard_all()
        self.answers.clear()
        return cancelled

    # Steps.

    def advance(self, now: datetime, before: _Observer = None, after: _Observer = None) -> None:
        self.now = now
        ready, answers = self.ready, self.answers
        while not self.completed:
            if ready:
                token = ready.popleft()
                if token._state == TaskState.READY and token.request is None:
                    if before is not None:
                        before(token)
                    self._step(token)
                    if after is not None:
                        after(token)
            elif self.unsettled:
                self._reconsider_joins()
            elif self.program.listens and (thrower := self.listeners.first(THROWING)) and not is_marking(self):
                self._throw(thrower)
            elif answers:
                self._deliver(*answers.popleft())
            else:
                may_hear = self.requests and self.program.listens and self.listeners.could_go_on
                if len(self.requests) == len(self.passive) and not may_hear:
                    self.stop(deadlock_fault(self.live.values()))
                return
        ready.clear()
        answers.clear()

    def step(self, token: Token) -> bool | None:
        """One step out of turn, for a program that runs tasks itself."""
        if token._state != TaskState.READY:
            raise WorkflowException(f"'{token.task_spec.bpmn_id}' is not ready to run")
        self.now = self.clock()
        done = self._step(token)
        self._reconsider_joins()
        return done

    def resolve(self, token: Token, answer: Reply) -> None:
        """Answer a token's request and take its step at once, as completing a task does in Spiff."""
        if token.request is None or not self.answer(token.request.id, answer):
            raise WorkflowException(f"'{token.task_spec.bpmn_id}' is not waiting for an answer")
        self._deliver(*self.answers.pop())
        self.step(token)

    def _step(self, token: Token) -> bool | None:
        spec = token.task_spec
        if token.answer is None:
            self.steps += 1
            if self.steps > STEP_LIMIT and self.steps > STEP_LIMIT + sum(self.loop_steps.values()):
                self.stop(runaway_fault(spec.bpmn_id, STEP_LIMIT, token))
                return False
        done = self._run(token)
        if self.program.listens:
            self._check_conditions()
        return done

    def _throw(self, token: Token) -> None:
        token.touch()
        try:
            token.task_spec.throw(token)
        except EvaluationError as incident:
            self.stop(incident_fault(token, incident))

    def _check_conditions(self) -> None:
        heard = []
        for token in self.listeners.of(CONDITION):
            try:
                heard += [(token, None)] * token.task_spec.has_happened(token)
            except Incident as incident:
                self.stop(incident_fault(token, incident))
                return
        self.listeners.wake(heard)

    def _run(self, token: Token) -> bool | None:
        self.stepping = token
        token.touch()
        try:
            try:
                done: bool | None = Task.run(token)
            except StepFailed as failed:
                if (fault := route_error(token, failed.error)) is not None:
                    self.stop(fault)
                return False
        except (Incident, EvaluationError) as incident:
            self.stop(incident_fault(token, incident))
            return False
        finally:
            self.stepping = None
        if token.request is not None:
            token._state = _WAITING_STATES.get(type(token.request), TaskState.STARTED)
        return done

    def _reconsider_joins(self) -> None:
        while self.unsettled:
            scope, _ = self.unsettled.popitem()
            for join in list(scope.joins.values()):
                join.task_spec.reconsider(join)

    def _deliver(self, token: Token, answer: Reply) -> None:
        # An earlier answer may have cancelled the token, or sent its subprocess back for another try.
        if token.id not in self.live:
            return
        request = token.request
        waited = type(request) in _WAITING_STATES or (isinstance(request, AddItems) and request.wait)
        if waited and not token.internal_data.pop("due_at_once", False):
            self.steps = 0
        token.wake(answer)

    def finish(self) -> None:
        """The last token has ended. With no mark to tell of it, a refusal that nothing read must not pass for done."""
        if self.carried is not None and (carried := still_standing(self.carried)) is not None:
            marks = {mark.id for mark in self.program.diagram.having(Behaviour.MARK)}
            if marks.isdisjoint(self.path):
                self.success = False
                self.fault = unread_fault(carried.refusal, self.program.variables)
        self.completed_event(self)

    def stop(self, fault: Fault) -> None:
        self.fault = fault
        self.cancel()

    # Requests.

    def ask(self, token: Token, kind: type[_R], **fields: Any) -> None:
        self.last_request += 1
        request = kind(
            id=str(self.last_request), element=token.task_spec.bpmn_id, occurrence=token.occurrence, **fields
        )
        if isinstance(request, Timer) and request.due <= self.now:
            # It is no wait, so a loop through it stays under the step limit.
            token.internal_data["due_at_once"] = True
        self.opened[request.id] = token.request = request
        self.register(token, request)

    def register(self, token: Token, request: Request) -> None:
        self.requests[request.id] = request
        self.askers[request.id] = token
        if token.task_spec.passive:
            self.passive.add(request.id)

    def answer(self, request_id: str, answer: Reply) -> bool:
        if request_id not in self.requests:
            return False
        self.opened.pop(request_id, None)
        self.answers.append((self._close(request_id), answer))
        return True

    def withdraw(self, request_id: str) -> None:
        if request_id in self.requests:
            self._close(request_id)
            if self.opened.pop(request_id, None) is None:
                self.withdrawn.append(request_id)

    def _close(self, request_id: str) -> Token:
        del self.requests[request_id]
        self.passive.discard(request_id)
        return self.askers.pop(request_id)
