"""Spiff's task, as a token that leaves the tree when it finishes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from SpiffWorkflow.task import Task, TaskState

from maestro_queues.engine.refusals import Carried, Refusal, Stage, still_standing
from maestro_queues.engine.requests import Request, StepError
from maestro_queues.jsondata import plain

if TYPE_CHECKING:
    from maestro_queues.engine.element import Element
    from maestro_queues.engine.scope import Scope
    from maestro_queues.engine.workflow import MaestroWorkflow

STEP_LIMIT = 100_000
"""How many elements an instance may enter between two waits, besides those of its multi-instance loops."""


class Reply(NamedTuple):
    """What wakes a waiting token: its request's result or error, or the end of the tokens that it held."""

    result: Any = None
    error: StepError | None = None


class Caught(NamedTuple):
    """The error that put a token on its path."""

    error: dict[str, Any]
    activity: str
    """Entering this activity again is a fresh try, which forgets the error."""
    repeatable: bool
    cause: dict[str, Any] | None = None
    """The error that led into the failure net where this one was raised."""

    @property
    def first_error(self) -> dict[str, Any]:
        return self.cause or self.error


class Token(Task):
    """One visit to one element.

    Spiff hangs each task under the one before it, so its tree grows with every step. A token hangs under its scope's
    root, or under the token that it watches or repeats for, and the tree holds only what is alive.
    """

    workflow: Scope
    task_spec: Element
    internal_data: dict[str, Any]
    """Plain JSON, saved in snapshots."""

    request: Request | None = None
    """What the token waits for."""
    answer: Reply | None = None
    caught: Caught | None = None
    carried: Carried | None = None
    """The refusal as the token took it up. `standing` says what has become of it."""
    heard: Carried | None = None
    """On a watcher that is about to act, the refusal of the token that threw its event."""
    from_rounds: Carried | None = None
    """On a loop's token, the worst refusal of the rounds that have ended. Later rounds do not start with it."""
    round_keys: list[str] | None = None
    """On a loop's token, what each round is known by. It is worked out again after a restore."""
    same_items: list[Any] | None = None
    """On a loop's token, a variable's value that is known to equal its list. A restore makes two objects of them."""
    enclosing: Token | None = None
    """In a Python diagram, the token of the loop or subprocess whose data lies under its own."""
    watchers: tuple[Token, ...] = ()
    """Those of its children that wait for an event. The others may be thousands of rounds."""
    occurrence = ""

    def __init__(self, scope: Scope, spec: Element, parent: Token | None, state: int, id: int) -> None:
        super().__init__(scope, spec, parent, state, id)
        self.top: MaestroWorkflow = scope.top_workflow
        self.data = scope.data
        # A dict, so that thousands of iterations each leave in constant time.
        self._children: dict[int, None] = {}

    @property
    def standing(self) -> Carried | None:
        return self.carried and still_standing(self.carried)

    @property
    def refusal(self) -> Refusal | None:
        standing = self.standing
        return None if standing is None else standing.refusal

    @property
    def is_held_back(self) -> bool:
        """It carries a refusal that no condition has read, so it passes the steps that have an effect."""
        standing = self.standing
        return standing is not None and standing.stage is Stage.UNREAD

    @property
    def refusal_on_branch(self) -> Refusal | None:
        """The refusal whose branch it came through, and which its step may therefore overrule."""
        standing = self.standing
        return standing.refusal if standing is not None and standing.stage is Stage.ON_BRANCH else None

    def touch(self) -> None:
        """Have the journal save it again, with all that holds it. Call this on changing any but the stepping token."""
        if (touched := self.top.touched) is None:
            return
        token: Token | None = self
        while token is not None and token.id not in touched:
            touched.add(token.id)
            # A scope's root has the id -1 - its host's.
            token = self.top.live.get(token._parent if token._parent > 0 else -1 - token._parent)

    def variables(self) -> dict[str, Any]:
        """The variables as this token sees them: with its own outcome, and not that of another round or branch."""
        refusals = self.top.refusals
        values = self.workflow.variables(refusals.values_for(self.refusal) if refusals.standing else None)
        return values if self.top.task_data is None else self.top.task_data.seen_by(self, values)

    def assign(self, variable: str, value: Any) -> None:
        if self.top.task_data is None:
            self.workflow.outside_calls.assign(variable, value)
        else:
            self.top.task_data.write(self, variable, value)

    def carried_within(self) -> Carried | None:
        """The worst refusal of the token and all that it holds, for the token that takes their place."""
        if not self.top.refusals.standing:
            return None
        inner = self.top.subprocesses.get(self.id)
        held = [child.carried_within() for child in self.children]
        if inner is not None:
            held.append(inner.carried_within())
        return self.top.refusals.merge((self.carried, self.from_rounds, *held))

    def carry_on_with(self, carried: Carried | None) -> None:
        """Take up the refusal with which the token's subprocess or loop has ended."""
        was_held_back = self.is_held_back
        self.carried = carried
        if was_held_back and self.is_held_back:
            self.workflow.forget_visit(self)

    def run(self) -> bool | None:
        """Take one step. Running a token that waits, such as a person's task, completes it."""
        if self.request is not None:
            self.complete()
            return True
        return self.top.step(self)

    def complete(self, result: Any = None) -> None:
        """Answer the token's request with its result."""
        # Spiff's `run` also calls this, to end the step being taken.
        if self.top.stepping is self:
            self._state = TaskState.COMPLETED
            self.task_spec._on_complete(self)
        else:
            self.top.resolve(self, Reply(plain(result, "the result")))

    def fail(self, error: StepError) -> None:
        """Answer the token's request with an error, which drawn handlers may catch."""
        self.top.resolve(self, Reply(error=error))

    def cancel(self) -> None:
        if self.id in self.top.live:
            loop = self.parent if self.task_spec.repeated else None
            if loop is not None:
                loop.task_spec.round_ended(loop, self)
            self.discard()
            self.workflow.settle()

    def wake(self, answer: Reply) -> None:
        self.touch()
        self.request = None
        self.answer = answer
        self._state = TaskState.READY
        self.top.ready.append(self)

    def discard(self) -> None:
        """Remove the token and all that it holds, without asking whether its scope has ended."""
        self.clear()
        # Spiff counts a step that raised as finished, but its spec has not been told that it has ended.
        if not self.has_state(TaskState.COMPLETED | TaskState.CANCELLED):
            self._state = TaskState.CANCELLED
            self.task_spec._on_cancel(self)
        self.workflow.remove(self)

    def clear(self) -> None:
        """Stop the token's work: its request, its subprocess, its watchers and its iterations."""
        self.stop_work()
        for child in self.children:
            child.discard()

    def stop_work(self) -> None:
        if "waits_for" in self.internal_data:
            self.top.listeners.remove(self)
        if self.request is not None:
            self.top.withdraw(self.request.id)
            self.request = None
        if (inner := self.top.subprocesses.pop(self.id, None)) is not None:
            inner.completed = True
            inner.discard_all()

    def _child_added_notify(self, child: Token) -> None:
        self._children[child.id] = None
        if child.task_spec.watching:
            self.watchers = (*(each for each in self.watchers if each.id in self._children), child)

    def _set_state(self, value: int) -> None:
        # Spiff builds a log record's fields here whether or not anyone listens, which costs more than the step.
        self._state = value
