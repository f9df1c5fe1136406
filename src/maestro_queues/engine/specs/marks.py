"""The steps that mark the instance's item, or report its progress."""

from typing import Any

from maestro_queues.diagram.model import Node
from maestro_queues.engine.evaluation import Names, names_at
from maestro_queues.engine.requests import Mark, Progress
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.specs.base import Loading
from maestro_queues.engine.tokens import Token
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.values import to_text

# Each variable that a bare mark reads, and the input that takes its place on a typed one.
_INPUTS = {
    "itemOutput": "Output",
    "itemAnalytics": "Analytics",
    "failureType": "ErrorType",
    "failureReason": "Reason",
    "failureDetail": "Details",
    "postponeUntil": "PostponeDate",
    "postponeDeadline": "DueDate",
}
_FAILURE_TYPES = dict.fromkeys(("business", "businessrule", "user"), "business") | dict.fromkeys(
    ("technical", "application", "system"), "technical"
)


class MarkTask(Activity):
    def load(self, node: Node, loading: Loading) -> None:
        given = {} if node.is_bare else {name: node.argument(row) for name, row in _INPUTS.items()}
        self.given = {name: loading.compiler.template(value) for name, value in given.items() if value is not None}
        self.status = loading.compiler.template(node.argument("Status")) if node.mark is None else None
        self.item = None if node.is_bare else loading.compiler.template(node.argument("QueueItem"))

    def begin(self, token: Token) -> None:
        if self.item is not None:
            names = names_at(token)
            self._check_item(self.item.evaluate(names), names)
        outcome = self.node.mark or self._status(token)
        if outcome == "successful" and (unheeded := self.variables.unheeded_outcome(token.workflow.variables())):
            outcome, fields = "failed", self._not_a_success(token, unheeded)
        elif outcome == "successful":
            fields = {"output": self._read(token, "itemOutput"), "analytics": self._read(token, "itemAnalytics")}
        elif outcome == "postponed":
            fields = {"until": self._read(token, "postponeUntil"), "deadline": self._read(token, "postponeDeadline")}
        else:
            fields = self._failure(token)
        token.top.ask(token, Mark, outcome=outcome, **fields)

    def _check_item(self, named: Any, names: Names) -> None:
        """A mark meant for another item, such as one that this instance added, must not land on its own."""
        own, given = names["metadata"].get("QueueItem"), names["vars"].get("queueItem")
        # A payload may have an Id too, or even be the record of an item in another system.
        is_record = isinstance(named, dict) and "QueueDefinitionId" in named and named != given
        if is_record and isinstance(own, dict) and named.get("Id") != own.get("Id"):
            message = f"The QueueItem of '{self.node.label}' is another item. A performer marks only its own."
            raise EvaluationError(message, code="InvalidItem")

    def _read(self, token: Token, name: str) -> Any:
        if name in self.given and (value := self.given[name].evaluate(names_at(token))) not in (None, ""):
            return value
        return self.variables.read(token.workflow.variables(), name)

    def _status(self, token: Token) -> str:
        status = to_text(self.status and self.status.evaluate(names_at(token)))
        if (outcome := status.strip().casefold()) not in ("successful", "failed"):
            message = f"The Status of '{self.node.label}' is '{status:.80}'. It must be Successful or Failed."
            raise EvaluationError(message, code="InvalidStatus")
        return outcome

    def _not_a_success(self, token: Token, outcome: str) -> dict[str, Any]:
        """A default branch must not turn work that was refused or put off into a success."""
        reason = f"itemOutcome is \"{outcome}\", and the diagram has no branch for it: it led to '{self.node.label}'. "
        return {
            "failure_type": "technical",
            "reason": reason + f'Draw one with the condition =vars.itemOutcome == "{outcome}".',
            "detail": to_text(self._read(token, "failureReason")),
            "error_code": "InvalidResult",
        }

    def _failure(self, token: Token) -> dict[str, Any]:
        error = token.caught.error if token.caught else {}
        written = to_text(self._read(token, "failureType") or error.get("category") or "business")
        kind = _FAILURE_TYPES.get("".join(written.casefold().split()).removesuffix("exception").removesuffix("error"))
        detail = to_text(self._read(token, "failureDetail") or error.get("detail"))
        if kind is None:
            # A mark cannot throw, and a business failure is the one that repeats no work.
            detail = f"{detail}\nThe failure type '{written:.80}' is neither business nor technical.".lstrip()
        return {
            "failure_type": kind or "business",
            "reason": to_text(self._read(token, "failureReason") or error.get("message")) or self.node.label,
            "detail": detail,
            "error_code": error.get("code"),
        }


class ProgressTask(Activity):
    def load(self, node: Node, loading: Loading) -> None:
        self.text = loading.compiler.template(node.argument("Progress"))

    def begin(self, token: Token) -> None:
        token.top.ask(token, Progress, text=to_text(self.text.evaluate(names_at(token))) or self.node.label)
