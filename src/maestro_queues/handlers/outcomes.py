"""How a handler says what became of its item."""

from datetime import date, timedelta
from typing import Any

from maestro_queues.jsondata import storable_text

OUTCOME_UNKNOWN = "OutcomeUnknown"
"""The code of an error after which nobody can tell whether the step took effect."""


def code_of(error: BaseException) -> str:
    """Its class's name. Our own code InvalidResult stops retries, so a class of that name goes by its full one."""
    kind = type(error)
    return f"{kind.__module__}.{kind.__name__}" if kind.__name__ == "InvalidResult" else kind.__name__


class StepFailure(Exception):
    """An error with a code, which an error boundary or event subprocess can name. The default is the class's name."""

    def __init__(self, message: str = "", *, code: str | None = None, detail: str = "") -> None:
        super().__init__(message)
        self.code = code or code_of(self)
        self.detail = detail


class BusinessError(StepFailure):
    """The item breaks a business rule. Trying again would not help, so the queue never does."""


class TechnicalError(StepFailure):
    """A system failed. Any other exception means the same; this one lets you choose the code."""


def success(output: Any = None, *, analytics: Any = None) -> dict[str, Any]:
    return {"itemOutcome": "success", "itemOutput": output, "itemAnalytics": analytics}


def failure(reason: object, *, detail: object = "", technical: bool = False) -> dict[str, Any]:
    """The reason may be anything that prints, such as a caught exception."""
    return {
        "itemOutcome": "failure",
        "failureType": "technical" if technical else "business",
        "failureReason": storable_text(str(reason)),
        "failureDetail": storable_text(str(detail or ""), 100_000),
    }


def defer(
    until: date | timedelta | str | None = None, *, deadline: date | timedelta | str | None = None
) -> dict[str, Any]:
    """Offer the item again at a time, after a while (`"2h"`), on the `"next working day"`, or after `postpone_for`."""
    return {"itemOutcome": "defer", "postponeUntil": _when(until), "postponeDeadline": _when(deadline)}


def _when(value: date | timedelta | str | None) -> date | str | None:
    # A delay stays a delay, so that it counts from the database's clock and not from this machine's.
    return f"{max(value.total_seconds(), 0):.3f}s" if isinstance(value, timedelta) else value
