"""The ways in which an expression or a script can be wrong."""

from maestro_queues.errors import Invalid, MaestroError


class ExpressionSyntaxError(Invalid):
    """The text is not an expression, or not a script."""


class AssignmentNotAllowed(ExpressionSyntaxError):
    """The expression writes a variable, usually because `=` was typed for `==`."""

    def __init__(self, message: str = "it assigns. Compare with ==, or set the variable in an output mapping.") -> None:
        super().__init__(message)


class EvaluationError(MaestroError):
    """The expression is well formed, but has no value for this data."""

    def __init__(self, message: str, *, code: str = "ExpressionError", detail: str = "") -> None:
        super().__init__(message)
        self.code = code
        """What an error boundary matches. For a script, the `code` or else the `name` of what it threw."""
        self.detail = detail


def excerpt(text: str, limit: int = 80) -> str:
    """Users' text, short enough to quote in a one-line message."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
