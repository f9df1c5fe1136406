"""The steps that mark the instance's item, or report its progress."""

from functools import partial
from typing import Any

from maestro_queues.diagram.model import Node
from maestro_queues.engine.element import Loading
from maestro_queues.engine.evaluation import names_at
from maestro_queues.engine.refusals import Stage
from maestro_queues.engine.requests import Mark, Progress
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.tokens import Token
from maestro_queues.engine.verdicts import (
    Read,
    as_refused,
    failed_mark,
    not_overruled,
    postponed_mark,
    reader,
    successful_mark,
    without_branch,
)
from maestro_queues.expressions.closures import Names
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
        drawn = self.node.mark or self._status(token)
        token.top.ask(token, Mark, **(self._despite_drawing(token, drawn) or self._as_drawn(token, drawn)))

    def _as_drawn(self, token: Token, drawn: str) -> dict[str, Any]:
        # The worst outcome stands, so a failed mark gives that reason even if another branch reported it.
        read = reader(token, token.top.refusals.worst)
        if self.given:
            read = partial(self._given_or, read, names_at(token))
        if drawn == "failed":
            return failed_mark(read, token.caught.first_error if token.caught else {}, self.node.label)
        return successful_mark(read) if drawn == "successful" else postponed_mark(read)

    def _despite_drawing(self, token: Token, drawn: str) -> dict[str, Any] | None:
        """The mark to make instead, if a refusal stands that the drawn one would be untrue to."""
        refusals = token.top.refusals
        if not refusals.standing:
            return None
        own = token.standing
        if drawn == "successful" and own and own.is_approved:
            refusals.overrule(own.refusal)
            own = None
        if (worst := refusals.worst) is None:
            return None
        if own is None or own.refusal.outcome != worst.outcome or own.stage is Stage.READ:
            is_untrue = drawn == "successful" or (drawn == "postponed" and worst.outcome == "failure")
            return as_refused(token, worst) if is_untrue else None
        if drawn == "successful":
            flaw = without_branch if own.stage is Stage.UNREAD else not_overruled
            return flaw(token, own.refusal)
        # Gateways that read what skipped steps would have written have led the token here by chance.
        astray = own.stage is Stage.UNREAD and own.refusal.skipped and token.caught is None
        return as_refused(token, own.refusal) if astray else None

    def _check_item(self, named: Any, names: Names) -> None:
        """A mark meant for another item, such as one that this instance added, must not land on its own."""
        own, given = names["metadata"].get("QueueItem"), names["vars"].get("queueItem")
        # A payload may have an Id too, or even be the record of an item in another system.
        is_record = isinstance(named, dict) and "QueueDefinitionId" in named and named != given
        if is_record and isinstance(own, dict) and named.get("Id") != own.get("Id"):
            message = f"The QueueItem of '{self.node.label}' is another item. A performer marks only its own."
            raise EvaluationError(message, code="InvalidItem")

    def _given_or(self, read: Read, names: Names, name: str) -> Any:
        if name in self.given and (value := self.given[name].evaluate(names)) not in (None, ""):
            return value
        return read(name)

    def _status(self, token: Token) -> str:
        status = to_text(self.status and self.status.evaluate(names_at(token)))
        if (outcome := status.strip().casefold()) not in ("successful", "failed"):
            message = f"The Status of '{self.node.label}' is '{status:.80}'. It must be Successful or Failed."
            raise EvaluationError(message, code="InvalidStatus")
        return outcome


class ProgressTask(Activity):
    def load(self, node: Node, loading: Loading) -> None:
        self.text = loading.compiler.template(node.argument("Progress"))

    def begin(self, token: Token) -> None:
        token.top.ask(token, Progress, text=to_text(self.text.evaluate(names_at(token))) or self.node.label)
