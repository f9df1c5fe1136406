"""Events that undo finished steps: one at a time, latest first, each by its compensation handler."""

from typing import Any

from maestro_queues.diagram.model import Node
from maestro_queues.engine.element import Element, Loading
from maestro_queues.engine.tokens import Reply, Token
from maestro_queues.engine.undo_log import Finished
from maestro_queues.engine.undoing import as_left_by, open_scope, round_keys


class Compensate(Element):
    """Its handlers run whatever the token's refusal, since an item that fails must not keep what was paid for it."""

    def load(self, node: Node, loading: Loading) -> None:
        self.steps = set(loading.diagram.compensation.steps_of(node))

    def begin(self, token: Token) -> bool | None:
        log, live = token.top.undo_log, token.top.live
        reached = {step.key: step for step in self._reached(token)}
        # A subprocess that has a handler of its own answers for the steps inside it.
        chosen = [step for step in reached.values() if not any(tuple(each) in reached for each in step.within)]
        for step in chosen:
            if step.taken_by not in live:
                log.owe(step, token.id)
        return self._undo_next(token)

    def _reached(self, token: Token) -> list[Finished]:
        scope, log = token.workflow, token.top.undo_log
        while scope.undoing is None and scope.host is not None and scope.host.task_spec.beside_the_flow:
            scope = scope.host.workflow
        if scope.undoing is not None:
            candidates = log.inside(scope.undoing)
        elif scope.host is not None:
            candidates = log.in_scope(scope.host.id, round_keys(scope.host)[::-1])
        else:
            candidates = list(log.steps.values())
        return [step for step in candidates if step.element in self.steps]

    def _undo_next(self, token: Token) -> bool | None:
        top = token.top
        if (step := top.undo_log.next_taken_by(token.id)) is None:
            return self.resume(token, None)
        scope = open_scope(token, step)
        handler = scope.spec.task_specs[top.program.diagram.compensation.handlers[step.element].id]
        first = scope.spawn(handler, token.caught, None)
        if top.task_data is not None:
            top.task_data.recall(first, *as_left_by(step, token.variables(), self.variables))
        return None

    def answered(self, token: Token, answer: Reply) -> bool | None:
        scope = token.top.subprocesses.pop(token.id)
        if token.top.refusals.merge((scope.carried,)) is not None:
            # The handler refused. Its step stands, and so do those before it.
            token.carried = token.top.refusals.merge((token.carried, scope.carried))
            return self.resume(token, None)
        if scope.undoing.key in token.top.undo_log.steps:
            token.top.undo_log.undone(token.top.undo_log.steps[scope.undoing.key])
        return self._undo_next(token)


class CancelEnd(Compensate):
    """Stops the rest of its transaction, undoes what had finished there, and leaves by the cancel boundary event."""

    boundary: Element

    def begin(self, token: Token) -> bool | None:
        for other in token.workflow.task_tree.children:
            if other is not token:
                token.carried = token.top.refusals.merge((token.carried, other.carried_within()))
                other.discard()
        return super().begin(token)

    def resume(self, token: Token, result: Any) -> None:
        super().resume(token, result)
        host = token.workflow.host
        assert host is not None
        host = host.parent if host.task_spec.repeated else host
        refusals = token.top.refusals
        carried = refusals.merge((token.carried, token.workflow.carried)) or host.carried_within()
        host.discard()
        host.workflow.spawn(self.boundary, token.caught, carried)


class OwedCompensation(Compensate):
    """Before the start event: finishes the undoing that an earlier delivery of the item began."""

    # Nothing that is drawn has begun, so no drawn handler takes its errors.
    beside_the_flow = True

    def _reached(self, token: Token) -> list[Finished]:
        return [step for step in token.top.undo_log.steps.values() if step.owed]

    def resume(self, token: Token, result: Any) -> bool:
        return True

    def leave(self, token: Token) -> None:
        token.top.begin_at(**token.internal_data["start"], carried=token.carried)

    def _run_hook(self, token: Token) -> bool | None:
        return super()._run_hook(token) if token.answer is not None else self.begin(token)
