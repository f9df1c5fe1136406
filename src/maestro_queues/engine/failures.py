"""The two ways a step goes wrong, and the error object that diagrams read."""

from typing import Any, Self

from maestro_queues.engine.requests import StepError
from maestro_queues.expressions.errors import EvaluationError


class StepFailed(Exception):
    """An error that drawn handlers may catch."""

    def __init__(self, error: StepError) -> None:
        super().__init__(error.message)
        self.error = error

    @classmethod
    def of(cls, cause: EvaluationError, *, repeatable: bool = True) -> Self:
        return cls(StepError(code=cause.code, message=str(cause), detail=cause.detail, repeatable=repeatable))


class Incident(Exception):
    """The diagram cannot say where a token goes next. It reaches no handler, and faults the instance."""

    def __init__(self, message: str, *, code: str, detail: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.detail = detail


def error_object(error: StepError, element: str) -> dict[str, Any]:
    """What `=Error` reads."""
    return {
        "code": error.code,
        "message": error.message,
        "detail": error.detail,
        "category": "User" if error.business else "System",
        "status": error.status,
        "element": element,
        "response": error.response,
    }
