"""The fields of a mark: from the variables, from a caught error, or from a refusal that stands."""

from collections.abc import Callable
from functools import partial
from typing import Any

from maestro_queues.diagram.vocabulary import failure_type
from maestro_queues.engine.refusals import Refusal
from maestro_queues.engine.requests import Fault, StepError
from maestro_queues.engine.tokens import Token
from maestro_queues.engine.variables import Variables
from maestro_queues.expressions.values import to_text

Read = Callable[[str], Any]
"""Gives a variable that marks read, by name."""


def successful_mark(read: Read) -> dict[str, Any]:
    return {"outcome": "successful", "output": read("itemOutput"), "analytics": read("itemAnalytics")}


def postponed_mark(read: Read) -> dict[str, Any]:
    return {"outcome": "postponed", "until": read("postponeUntil"), "deadline": read("postponeDeadline")}


def failed_mark(read: Read, error: dict[str, Any], label: str) -> dict[str, Any]:
    """What the variables leave unset comes from the caught error, which may be empty."""
    written = to_text(read("failureType") or error.get("category") or "business")
    kind = failure_type(written)
    detail = to_text(read("failureDetail") or error.get("detail"))
    if kind is None:
        # A mark cannot throw, and a business failure is the one that repeats no work.
        detail = f"{detail}\nThe failure type '{written:.80}' is neither business nor technical.".lstrip()
    return {
        "outcome": "failed",
        "failure_type": kind or "business",
        "reason": to_text(read("failureReason") or error.get("message")) or label,
        "detail": detail,
        "error_code": error.get("code"),
    }


def as_refused(token: Token, refusal: Refusal) -> dict[str, Any]:
    """The mark that the refusing step asked for, wherever this token has come to since."""
    read, program = reader(token, refusal), token.top.program
    if refusal.outcome == "failure":
        return failed_mark(read, {}, program.diagram.nodes[refusal.element].label)
    return postponed_mark(read) if program.postpones else without_branch(token, refusal)


def without_branch(token: Token, refusal: Refusal) -> dict[str, Any]:
    """A default branch must not turn work that was refused or put off into a success."""
    return _flawed(
        token,
        refusal,
        f'itemOutcome is "{refusal.outcome}", and the diagram has no branch for it: '
        f"it led to '{token.task_spec.node.label}'. "
        f'Draw one with the condition =vars.itemOutcome == "{refusal.outcome}".',
    )


def not_overruled(token: Token, refusal: Refusal) -> dict[str, Any]:
    skipped = f" It made the run skip '{next(iter(refusal.skipped))}'." if refusal.skipped else ""
    return _flawed(
        token,
        refusal,
        f"'{refusal.element}' set itemOutcome to \"{refusal.outcome}\", and its branch led to "
        f"'{token.task_spec.node.label}' with no step overruling that.{skipped} "
        'If the item is done, have a step on the branch return success() or set itemOutcome to "success".',
    )


def unread_fault(refusal: Refusal, variables: Variables) -> Fault:
    """How a run ends that has no mark to make, such as a dispatcher's."""
    if refusal.outcome == "defer":
        message = f"'{refusal.element}' returned defer(), and the run ended with no item postponed."
        error = StepError(code="InvalidResult", message=message)
    else:
        mark = failed_mark(partial(variables.read, refusal.values), {}, f"'{refusal.element}' reported a failure.")
        business = mark["failure_type"] == "business"
        error = StepError(code="Refused", message=mark["reason"], detail=mark["detail"], business=business)
    return Fault(kind="error", element=refusal.element, error=error)


def reader(token: Token, refusal: Refusal | None) -> Read:
    """The variables as this refusal, or none, has left them."""
    refusals = token.top.refusals
    values = token.workflow.variables(refusals.values_for(refusal) if refusals.standing else None)
    return lambda name: token.task_spec.variables.read(values, name)


def _flawed(token: Token, refusal: Refusal, reason: str) -> dict[str, Any]:
    """The diagram is at fault, so a retry would only do the work again and end alike."""
    return {
        "outcome": "failed",
        "failure_type": "technical",
        "reason": reason,
        "detail": to_text(reader(token, refusal)("failureReason")),
        "error_code": "InvalidResult",
    }
