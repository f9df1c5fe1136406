"""What an expression can read at a token, and diagram text compiled for it."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from maestro_queues.diagram.model import Row
from maestro_queues.engine.failures import Incident
from maestro_queues.engine.tokens import Token
from maestro_queues.expressions.errors import EvaluationError, ExpressionSyntaxError
from maestro_queues.expressions.expression import Template, compile_template, compile_value
from maestro_queues.expressions.javascript import run_script
from maestro_queues.expressions.values import truth

Names = Mapping[str, Any]

_NUMBERS = frozenset({"integer", "number", "double", "float"})
_DOCUMENTS = frozenset({"json", "jsonSchema", "object", "array", "file"})


def names_at(token: Token) -> Names:
    """The root names of expressions, as this token sees them."""
    names = token.top.names
    if token.workflow.host is None and token.caught is None and not token.task_spec.repeated:
        return names
    loops = list(reversed(list(_iterations(token))))
    aliases = {alias: loop["item"] for alias, loop in loops if alias}
    return {
        **aliases,
        **names,
        "vars": token.workflow.variables(),
        "iterator": [loop for _, loop in loops] or None,
        "Error": token.caught and token.caught.error,
    }


def _iterations(start: Token) -> Iterable[tuple[str | None, dict[str, Any]]]:
    token: Token | None = start
    while token is not None:
        if (index := token.internal_data.get("index")) is not None:
            loop = token.parent
            items = loop.internal_data.get("items")
            yield loop.task_spec.alias, {"item": index if items is None else items[index], "loopCounter": index}
        token = token.workflow.host


def typed(text: str | None, kind: str) -> Any:
    """A literal, read as its declared type. One that does not fit the type stays text."""
    if text is None or not (kind == "boolean" or kind in _NUMBERS or kind in _DOCUMENTS):
        return text
    if not text.strip():
        return None
    if kind == "boolean":
        return {"true": True, "false": False}.get(text.strip().lower(), text)
    try:
        value = json.loads(text, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError):
        return text
    return text if kind in _NUMBERS and type(value) not in (int, float) else value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


class Condition:
    """A test that steers a token. One that cannot be evaluated is an incident, which no handler catches."""

    def __init__(self, text: str) -> None:
        self.expression = compile_value(f"={text.lower()}" if text.lower() in ("true", "false") else text)
        if self.expression.is_literal:
            raise ExpressionSyntaxError(
                f"The condition '{text:.80}' is plain text. Start it with =, as in =vars.x > 5."
            )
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


def _javascript_truth(value: Any) -> bool:
    return isinstance(value, (list, dict)) or bool(value)


class Compiler:
    """Compiles one diagram's text, and notes whether any of it needs JavaScript."""

    def __init__(self) -> None:
        self.runs_javascript = False

    def condition(self, text: str) -> Condition:
        condition = Condition(text)
        self.runs_javascript |= condition.expression.is_javascript
        return condition

    def template(self, value: Any) -> Template:
        template = compile_template(value)
        self.runs_javascript |= template.is_javascript
        return template

    def rows(self, rows: Iterable[Row]) -> Template:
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
