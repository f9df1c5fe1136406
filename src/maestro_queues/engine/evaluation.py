"""What an expression can read at a token, and diagram text compiled for it."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from maestro_queues.diagram.literals import typed
from maestro_queues.diagram.model import Row
from maestro_queues.engine.failures import Incident
from maestro_queues.engine.tokens import Token
from maestro_queues.expressions.closures import Names
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.expression import (
    Expression,
    JsonTemplate,
    compile_condition,
    compile_template,
    compile_value,
)
from maestro_queues.expressions.javascript import run_script
from maestro_queues.expressions.python_text import PythonText
from maestro_queues.expressions.values import truth

if TYPE_CHECKING:
    from maestro_queues.engine.python.runner import PythonRunner


def names_at(token: Token) -> Names:
    """The root names of expressions, as this token sees them."""
    names = token.top.names
    if token.workflow.host is None and token.caught is None and not token.task_spec.repeated:
        return {**names, "vars": token.variables()} if token.top.refusals.standing or token.top.task_data else names
    if (call := token.workflow.call) is not None:
        names = {**names, "bindings": call.bindings}
    loops = list(reversed(list(iterations(token, call and call.host))))
    aliases = {alias: loop["item"] for alias, loop in loops if alias}
    return {
        **aliases,
        **names,
        "vars": token.variables(),
        "iterator": [loop for _, loop in loops] or None,
        "Error": token.caught and token.caught.error,
    }


def iterations(start: Token, inside: Token | None = None) -> Iterable[tuple[str | None, dict[str, Any]]]:
    """The rounds that a token is in, innermost first, each with its loop's name for the element."""
    token: Token | None = start
    while token is not None and token is not inside:
        if (index := token.internal_data.get("index")) is not None:
            loop = token.parent
            items = loop.internal_data.get("items")
            yield loop.task_spec.alias, {"item": index if items is None else items[index], "loopCounter": index}
        if (step := token.workflow.undoing) is not None:
            own = token.task_spec.node.call
            yield from ((alias, loop) for alias, loop, _, call in step.rounds if inside is None or call == own)
            return
        token = token.workflow.host


def round_number(token: Token) -> int | None:
    """In its innermost multi-instance loop, counting from 1."""
    return next((loop["loopCounter"] + 1 for _, loop in iterations(token)), None)


class Condition:
    """A test that steers a token. One that cannot be evaluated is an incident, which no handler catches."""

    def __init__(self, expression: Expression, refusal_ids: frozenset[str] = frozenset()) -> None:
        self.expression = expression
        reads = self.expression.usage.reads
        self.reads_outcome = any(path[0] == "vars" and not refusal_ids.isdisjoint(path[1:2]) for path in reads)
        self._truth: Callable[[Any], bool] = _javascript_truth if self.expression.is_javascript else truth

    def holds(self, names: Names) -> bool:
        try:
            value = self.expression.evaluate(names)
        except EvaluationError as error:
            raise Incident(str(error), code=error.code, detail=error.detail) from error
        try:
            return self._truth(value)
        except EvaluationError as error:
            raise Incident(f"In the condition '{self.expression.text:.80}', {error}", code=error.code) from error

    def would_hold(self, names: Names) -> bool:
        """For values that are only supposed, which the condition's author need not have provided for."""
        try:
            return self.holds(names)
        except Incident:
            return False


def _javascript_truth(value: Any) -> bool:
    return isinstance(value, (list, dict)) or bool(value)


class Compiler:
    """Compiles one diagram's text, and notes whether any of it is JavaScript or Python, which may be slow."""

    python: "PythonRunner"
    """Only a Python diagram has one."""

    def __init__(self, refusal_ids: frozenset[str]) -> None:
        self._refusal_ids = refusal_ids
        self.runs_scripts = False

    def condition(self, text: str) -> Condition:
        expression = compile_condition(text)
        if isinstance(expression.text, PythonText):
            expression = self.python.bound(expression, as_truth=True)
            self.runs_scripts = True
        condition = Condition(expression, self._refusal_ids)
        self.runs_scripts |= condition.expression.is_javascript
        return condition

    def template(self, value: Any) -> JsonTemplate:
        if isinstance(value, PythonText):
            expression = self.python.bound(compile_value(value))
            self.runs_scripts = True
            return JsonTemplate(expressions=(expression,), evaluate=expression.evaluate, source=value)
        template = compile_template(value)
        self.runs_scripts |= template.is_javascript
        return template

    def rows(self, rows: Iterable[Row]) -> JsonTemplate:
        """Rows as one object, by name."""
        return self.template({row.name: row_value(row) for row in rows})


def row_value(row: Row, kind: str = "") -> Any:
    """A row's value, ready to be compiled as a template."""
    if row.value is None or row.value.startswith("=") or row.is_json:
        return row.data
    return typed(row.value, row.type or kind)


class MaestroScriptEngine:
    """Stands where Spiff expects its Python engine, so that no diagram text can reach `eval` or `exec`."""

    def evaluate(self, task: Token, expression: str, external_context: Names | None = None) -> Any:
        return compile_value(expression).evaluate({**names_at(task), **(external_context or {})})

    def execute(self, task: Token, script: str, external_context: Names | None = None) -> Any:
        return run_script(script, {**names_at(task), **(external_context or {})})


SCRIPT_ENGINE = MaestroScriptEngine()
