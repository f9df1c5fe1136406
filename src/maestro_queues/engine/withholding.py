"""Requests that use a secret, whose value the engine never has.

Such a request is stored unfinished: with the value of each expression that needs no secret, and with whatever else the
other expressions read. The host finishes it just before the step runs. So no checkpoint holds a secret, a restored
instance uses today's value, and no text in an item can pose as one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from maestro_queues.engine.urls import Url
from maestro_queues.expressions.closures import Names
from maestro_queues.expressions.errors import EvaluationError, excerpt
from maestro_queues.expressions.expression import Expression, JsonTemplate, compile_value
from maestro_queues.project.secrets import reaches_secret

Part = JsonTemplate | Url
ValueOf = Callable[[Part], Any]


class Outgoing:
    """The parts of a step's request that may use secrets."""

    def __init__(self, *parts: Part) -> None:
        self._parts = parts
        self._expressions = [each for part in parts for each in _expressions(part)]
        self._reads_bindings = any("bindings" in each.usage.names for each in self._expressions)

    def withhold(self, names: Names) -> dict[str, Any] | None:
        """What to store in the request's place. None if it uses no secret."""
        if not self._reads_bindings:
            return None
        later = [each for each in self._expressions if _reads_secret(each, names["bindings"])]
        if not later:
            return None
        known = {str(n): each.evaluate(names) for n, each in enumerate(self._expressions) if each not in later}
        return {"values": known, "names": _read_by(later, names)}

    def finish(self, withheld: Mapping[str, Any], bindings: Mapping[str, Any]) -> ValueOf:
        known, names = withheld["values"], {**withheld["names"], "bindings": bindings}
        values = (
            known[str(n)] if str(n) in known else _evaluate(each, names) for n, each in enumerate(self._expressions)
        )
        done = {id(part): next(values) if isinstance(part, Url) else _fill(part.source, values) for part in self._parts}
        return lambda part: done[id(part)]


def _expressions(part: Part) -> Iterable[Expression | Url]:
    return [part] if isinstance(part, Url) else part.expressions


def _reads_secret(expression: Expression | Url, bindings: Mapping[str, Any]) -> bool:
    return any(path[0] == "bindings" and reaches_secret(bindings, path[1:]) for path in expression.usage.reads)


def _read_by(expressions: list[Expression | Url], names: Names) -> dict[str, Any]:
    wanted = {name for each in expressions for name in each.usage.names} - {"bindings"}
    read = {name: value for name, value in names.items() if name in wanted}
    if "vars" in read:
        keys = {path[1:2] for each in expressions for path in each.usage.reads if path[0] == "vars"}
        read["vars"] = {key: value for key, value in read["vars"].items() if () in keys or (key,) in keys}
    return read


def _evaluate(expression: Expression | Url, names: Names) -> Any:
    try:
        return expression.evaluate(names)
    except EvaluationError as error:
        if error.code == "InvalidRequest" and isinstance(expression, Url):
            raise
        # The reason may quote a part of the value, which could not be recognised afterwards.
        message = f"Cannot evaluate '{excerpt(expression.text)}'. It reads a secret, so the reason is not shown."
        raise EvaluationError(message, code=error.code) from None


def _fill(source: Any, values: Iterator[Any]) -> Any:
    """In the order in which a template lists its expressions."""
    if isinstance(source, dict):
        return {key: _fill(each, values) for key, each in source.items()}
    if isinstance(source, list):
        return [_fill(each, values) for each in source]
    if not (isinstance(source, str) and source.startswith("=")):
        return source
    expression = compile_value(source)
    return expression.evaluate({}) if expression.is_literal else next(values)
