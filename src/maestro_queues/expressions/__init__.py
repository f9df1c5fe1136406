"""`=` and `=js:` expressions, and scripts. A diagram's text never reaches Python's `eval` or `exec`."""

from maestro_queues.expressions.errors import AssignmentNotAllowed, EvaluationError, ExpressionSyntaxError
from maestro_queues.expressions.expression import Expression, Template, compile_template, compile_value
from maestro_queues.expressions.javascript import compile_script, run_script, script_reads
from maestro_queues.expressions.values import to_text, truth

__all__ = [
    "AssignmentNotAllowed",
    "EvaluationError",
    "Expression",
    "ExpressionSyntaxError",
    "Template",
    "compile_script",
    "compile_template",
    "compile_value",
    "run_script",
    "script_reads",
    "to_text",
    "truth",
]
