"""What tasks and subprocesses add to an element: they fail, map their errors, and are tried again."""

from dataclasses import replace
from typing import Any

from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.diagram.timers import retry_schedule
from maestro_queues.engine.element import Element, Loading
from maestro_queues.engine.evaluation import names_at
from maestro_queues.engine.failures import StepFailed, error_object
from maestro_queues.engine.requests import StepError, Timer
from maestro_queues.engine.tokens import Reply, Token
from maestro_queues.engine.undoing import step_answered
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.values import to_text


class Activity(Element):
    """Only a task throws, which is what the validator assumes. Anywhere else a bad value is an incident."""

    asks = True

    def __init__(self, node: Node, loading: Loading, role: str = "") -> None:
        super().__init__(node, loading, role)
        compiler = loading.compiler
        self.throws = node.is_task and node.behaviour is not Behaviour.MARK
        self.by_person = node.behaviour is Behaviour.HUMAN or node.kind == "manualTask"
        self.retry = node.retry and retry_schedule(node.retry)
        self.error_mappings = [
            (row, compiler.condition(row.condition) if row.condition else None, compiler.template(row.detail))
            for row in node.error_mappings
        ]

    def attempt(self, token: Token) -> bool | None:
        try:
            return self.begin(token)
        except EvaluationError as error:
            if not self.throws:
                raise
            raise StepFailed.of(error) from error

    def resume(self, token: Token, result: Any) -> bool | None:
        if self.by_person and (refusal := token.refusal_on_branch) is not None:
            refusal.reviewed = True
        return super().resume(token, result)

    def answered(self, token: Token, answer: Reply) -> bool | None:
        if token.internal_data.pop("backing_off", False):
            return self.attempt(token)
        if not self.throws:
            return super().answered(token, answer)
        if self.undoable:
            step_answered(token, answer)
        if answer.error is not None:
            raise StepFailed(answer.error)
        try:
            self.variables.adopt_stored_outcome(token)
            return self.resume(token, answer.result)
        except EvaluationError as error:
            # The work itself was done, and must not be done again.
            raise StepFailed.of(error, repeatable=False) from error

    def absorb(self, token: Token, error: StepError, origin: str) -> StepError | None:
        error, retryable = self._mapped(token, error, origin)
        policy, tries = self.node.retry, token.internal_data.get("retries", 0) + 1
        if policy and self.retry and error.repeatable and tries <= self.retry.retries:
            listed = error.code in policy.codes if retryable is None else retryable
            if listed or policy.all_errors:
                # Another try is no branch for a refusal that the last one made before it failed.
                token.carried = token.carried_within()
                token.stop_work()
                token.internal_data.update(retries=tries, backing_off=True)
                token.top.ask(token, Timer, due=token.top.now + self.retry.delay(tries))
                return None
        self.rows.record_error(token, self.shown_error(error_object(error, origin)))
        return error

    def shown_error(self, error: dict[str, Any]) -> dict[str, Any]:
        return error

    def _mapped(self, token: Token, error: StepError, origin: str) -> tuple[StepError, bool | None]:
        """The error after `uipath:errorMapping`, and whether that calls it retryable."""
        if not self.error_mappings:
            return error, None
        seen, outer = error_object(error, origin), names_at(token)
        names = {**outer, "vars": {**outer["vars"], "error": seen}, "Error": seen}
        for row, condition, detail in self.error_mappings:
            if condition is None or condition.holds(names):
                said = to_text(detail.evaluate(names))
                return replace(error, code=row.code or error.code, detail=said or error.detail), row.retryable
        return error, None
