"""A running process or subprocess: the tokens in it, and when it ends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from SpiffWorkflow import TaskState
from SpiffWorkflow.bpmn.util.subworkflow import BpmnBaseWorkflow, BpmnSubWorkflow

from maestro_queues.engine.tokens import Answer, Caught, Token

if TYPE_CHECKING:
    from maestro_queues.engine.specs.base import Element
    from maestro_queues.engine.specs.process import ProcessSpec
    from maestro_queues.engine.workflow import MaestroWorkflow


class Scope(BpmnBaseWorkflow):
    """What the workflow and its subworkflows share."""

    spec: ProcessSpec
    top_workflow: MaestroWorkflow
    data: dict[str, Any]
    """The instance's one store of variables. Its values are replaced, and never changed in place."""
    completed: bool

    host: Token | None = None
    interrupted = False
    """An interrupting event subprocess has taken over, so no other one can start."""
    caught: Caught | None = None
    """The error path on which a token last ended here. The token that leaves the subprocess is still on it."""
    own: dict[str, Any] | None = None
    """In one of several parallel iterations, its own values of the variables that the subprocess declares."""

    def plant(self, root_id: int) -> None:
        self.active = 0
        self.visits: dict[str, int] = {}
        self.joins: dict[str, Token] = {}
        self.task_tree = Token(self, self.spec.start, None, TaskState.COMPLETED, root_id)

    def begin(self, start: Element, caught: Caught | None = None) -> Token:
        token = self.spawn(start, caught)
        # After the start, so that a watcher's correlation can read what the start event maps.
        for watch in self.spec.watches:
            self.spawn(watch)
        return token

    def spawn(self, spec: Element, caught: Caught | None = None, parent: Token | None = None) -> Token:
        token = self.add(spec, parent, TaskState.FUTURE)
        if caught is not None and caught.activity != spec.name:
            token.caught = caught
        spec._update(token)
        return token

    def add(self, spec: Element, parent: Token | None, state: int, id: int = 0) -> Token:
        top = self.top_workflow
        if not id:
            id = top.last_token = top.last_token + 1
        token = top.live[id] = Token(self, spec, parent or self.task_tree, state, id)
        if not spec.watching:
            self.active += 1
        return token

    def remove(self, token: Token) -> None:
        top = self.top_workflow
        del self.tasks[token._parent]._children[token.id], self.tasks[token.id], top.live[token.id]
        if not token.task_spec.watching:
            self.active -= 1
        if self.joins:
            if self.joins.get(token.task_spec.name) is token:
                del self.joins[token.task_spec.name]
            top.unsettled[self] = None

    def discard_all(self) -> None:
        for token in self.task_tree.children:
            token.discard()

    def interrupt(self) -> None:
        self.discard_all()
        self.interrupted = True

    def settle(self) -> None:
        """End the scope if no token is left in it. Event subprocesses that never fired do not keep it open."""
        if self.active or self.completed:
            return
        self.completed = True
        self.discard_all()
        if self.host is None:
            self.completed_event(self)
        else:
            self.host.caught = self.caught
            self.host.wake(Answer())

    def visit(self, element: str) -> str:
        """A name for this visit that depends only on the way here, and not on the order in which branches ran."""
        count = self.visits.get(element, 0)
        self.visits[element] = count + 1
        return str(count) if self.host is None else f"{self.host.occurrence}/{count}"

    def variables(self) -> dict[str, Any]:
        """The variables as a step in this scope sees them."""
        if self.host is None:
            return self.data
        outer = self.host.workflow.variables()
        return outer if self.own is None else outer | self.own

    def assign(self, variable: str, value: Any) -> None:
        self.data[variable] = value
        scope = self
        while scope.host is not None:
            if scope.own is not None and variable in scope.own:
                scope.own[variable] = value
            scope = scope.host.workflow

    def is_completed(self) -> bool:
        return self.completed

    def update_waiting_tasks(self) -> None:
        """Nothing is polled: a waiting token is woken by its answer."""

    def _task_completed_notify(self, token: Token) -> None:
        self.remove(token)
        if not self.active:
            self.settle()


class Subworkflow(Scope, BpmnSubWorkflow):
    host: Token

    def __init__(self, spec: ProcessSpec, host: Token) -> None:
        self.host = host
        BpmnSubWorkflow.__init__(self, spec, host.id, host.top, deserializing=True)
        self.data = host.top.data
        self.plant(-1 - host.id)
        host.top.subprocesses[host.id] = self

    @property
    def parent_workflow(self) -> Scope:
        return self.host.workflow
