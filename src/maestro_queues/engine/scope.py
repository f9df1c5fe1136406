"""A running process or subprocess: the tokens in it, and when it ends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from SpiffWorkflow import TaskState
from SpiffWorkflow.bpmn.util.subworkflow import BpmnBaseWorkflow, BpmnSubWorkflow

from maestro_queues.engine.refusals import Carried, beside_others
from maestro_queues.engine.tokens import Caught, Reply, Token

if TYPE_CHECKING:
    from maestro_queues.engine.called_variables import CalledVariables
    from maestro_queues.engine.element import Element
    from maestro_queues.engine.process import ProcessSpec
    from maestro_queues.engine.undo_log import Finished
    from maestro_queues.engine.workflow import MaestroWorkflow


class Scope(BpmnBaseWorkflow):
    """What the workflow and its subworkflows share."""

    spec: ProcessSpec
    top_workflow: MaestroWorkflow
    data: dict[str, Any]
    """The instance's one store of variables. Its values are replaced, and never changed in place."""
    completed: bool

    host: Token | None = None
    call: CalledScope | None = None
    """The innermost called process that it is, or is in."""
    undoing: Finished | None = None
    """The step whose compensation handler runs in it."""
    interrupted = False
    """An interrupting event subprocess has taken over, so no other one can start."""
    caught: Caught | None = None
    """The error path on which a token last ended here. The token that leaves the subprocess is still on it."""
    carried: Carried | None = None
    """The worst refusal among the tokens that have ended here. In the process itself, only an unread one counts."""
    ended_clear = False
    """Some token has ended in the subprocess with no refusal."""
    own: dict[str, Any] | None = None
    """In one of several parallel iterations, its own values of the variables that the subprocess declares."""

    def plant(self, root_id: int) -> None:
        self.active = 0
        self.visits: dict[str, int] = {}
        self.joins: dict[str, Token] = {}
        self.state: dict[str, Any] = {}
        """In a Python diagram: its data objects, its correlations, and the data of its tokens that have ended."""
        self.task_tree = Token(self, self.spec.start, None, TaskState.COMPLETED, root_id)

    def begin(self, start: Element, caught: Caught | None = None, carried: Carried | None = None) -> Token:
        token = self.spawn(start, caught, carried)
        # After the start, so that a watcher's correlation can read what the start event maps.
        for watch in self.spec.watches:
            self.spawn(watch, None, carried)
        return token

    def spawn(
        self, spec: Element, caught: Caught | None, carried: Carried | None, parent: Token | None = None
    ) -> Token:
        token = self.add(spec, parent, TaskState.READY)
        if carried is not None:
            token.carried = carried
        if caught is not None and caught.activity != spec.name:
            token.caught = caught
        # Spiff's hooks for updating a task would only pass data down, and every token shares the one store.
        token.top.ready.append(token)
        return token

    def add(self, spec: Element, parent: Token | None, state: int, id: int = 0) -> Token:
        top = self.top_workflow
        if not id:
            id = top.last_token = top.last_token + 1
        token = top.live[id] = Token(self, spec, parent or self.task_tree, state, id)
        token.touch()
        if not spec.watching:
            self.active += 1
        if top.task_data is not None:
            top.task_data.inherit(token, top.stepping)
        return token

    def remove(self, token: Token) -> None:
        top = self.top_workflow
        token.touch()
        del self.tasks[token._parent]._children[token.id], self.tasks[token.id], top.live[token.id]
        if not token.task_spec.watching:
            self.active -= 1
        if self.joins:
            if self.joins.get(token.task_spec.name) is token:
                del self.joins[token.task_spec.name]
            top.unsettled[self] = None

    def token_ended(self, token: Token) -> None:
        """No flow leads on from the token. What it carried goes with the token that leaves the subprocess."""
        if token.top.task_data is not None:
            token.top.task_data.token_ended(token)
        if token.caught is not None:
            self.caught = token.caught
        if self.host is None and not (token.carried and token.is_held_back):
            return
        if token.standing is None:
            self.ended_clear = True
        else:
            self.carried = self.top_workflow.refusals.merge((self.carried, token.carried))

    def carried_within(self) -> Carried | None:
        """The worst refusal in the scope, for the token that interrupts it."""
        held = [token.carried_within() for token in self.task_tree.children]
        return self.top_workflow.refusals.merge((self.carried, *held))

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
        if self.state and (task_data := self.top_workflow.task_data) is not None:
            task_data.scope_ended(self)
        self.completed = True
        if self.task_tree._children:
            self.discard_all()
        if self.host is None:
            self.top_workflow.finish()
        elif self.undoing is not None:
            self.host.wake(Reply())
        else:
            self.host.caught = self.caught
            self.host.carry_on_with(beside_others(self.carried) if self.ended_clear else self.carried)
            self.host.wake(Reply())

    def visit(self, element: str) -> str:
        """A name for this visit that depends only on the way here, and not on the order in which branches ran."""
        count = self.visits.get(element, 0)
        self.visits[element] = count + 1
        if self.undoing is not None:
            return f"{self.undoing.element} {self.undoing.occurrence}/{count}"
        return str(count) if self.host is None else f"{self.host.occurrence}/{count}"

    def forget_visit(self, token: Token) -> None:
        """A visit in which everything was skipped must not change the name of the next, real one."""
        name, visits = token.task_spec.name, (self.anchor if token.task_spec.keeps_keys else self).visits
        if token.internal_data.get("visit", token.occurrence).rpartition("/")[2] == str(visits.get(name, 0) - 1):
            visits[name] -= 1

    @property
    def anchor(self) -> Scope:
        """Where the visits to its loops over lists are counted."""
        host = self.host
        if host is None or not host.task_spec.is_plain_holder or self.top_workflow.keys_by_position:
            return self
        return host.workflow.anchor

    def variables(self, refused: dict[str, Any] | None = None) -> dict[str, Any]:
        """The variables as a step in this scope sees them. `refused` holds the outcome as its token sees that."""
        if self.host is None:
            return self.data | refused if refused else self.data
        outer = self.host.workflow.variables(refused)
        if self.own is None:
            return outer
        return outer | self.own | refused if refused and self.call is None else outer | self.own

    @property
    def outside_calls(self) -> Scope:
        """The nearest scope of the outermost process."""
        return self if self.call is None else self.call.host.workflow.outside_calls

    def assign(self, variable: str, value: Any) -> None:
        self.data[variable] = value
        scope = self
        while scope.host is not None and scope is not self.call:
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
        self.data, self.call = host.workflow.data, host.workflow.call
        self.plant(-1 - host.id)
        host.top.subprocesses[host.id] = self

    @property
    def parent_workflow(self) -> Scope:
        return self.host.workflow


class CalledScope(Subworkflow):
    """A called process, with a store of variables that is its own."""

    def __init__(self, spec: ProcessSpec, host: Token, call: str | None = None) -> None:
        """`call` is the call activity, where `spec` is only a part of its process."""
        super().__init__(spec, host)
        self.data, self.call = {}, self
        call, program = call or spec.name, host.top.program
        self.called: CalledVariables = host.top.subprocess_specs[call].called
        self.bindings = program.bindings(host.top.binding_overrides, program.diagram.called[call])

    def variables(self, refused: dict[str, Any] | None = None) -> dict[str, Any]:
        return self.data | self.called.shared(self.outside_calls.variables(refused))
