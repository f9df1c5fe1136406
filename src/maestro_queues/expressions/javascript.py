"""`=js:` expressions and script tasks: checking their syntax, and choosing the data that they are sent."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from maestro_queues.expressions.closures import Names, read_root
from maestro_queues.expressions.errors import AssignmentNotAllowed, EvaluationError, ExpressionSyntaxError
from maestro_queues.expressions.lexer import NAME
from maestro_queues.expressions.script_usage import assigns_a_variable, script_classes, script_usage
from maestro_queues.expressions.usage import Usage

SECONDS = 30.0
MEGABYTES = 64


@dataclass(frozen=True, slots=True)
class Script:
    code: str
    """The text of a function that takes no arguments."""
    usage: Usage
    needs: dict[str, frozenset[str] | None] | None
    """Each word of the source, with the only fields read from it, or None for all. None if it may reach anything."""
    classes: frozenset[str]
    """Names used as classes. Data cannot be one, so the step's `Error` must not hide `new Error(...)`."""

    def run(self, names: Names, *, seconds: float | None = None) -> Any:
        # Imported here, since lint only parses.
        from maestro_queues.expressions.sandbox import shared_sandbox

        return shared_sandbox().run(self.code, self._data(names), seconds=seconds or SECONDS, megabytes=MEGABYTES)

    def _data(self, names: Names) -> dict[str, Any]:
        # Sending every variable would make a loop over a long list quadratic.
        if self.needs is None:
            return {name: read_root(names, name) for name in names if name not in self.classes}
        data = {}
        for name, fields in self.needs.items():
            if name in names and name not in self.classes:
                value = read_root(names, name)
                if fields is not None and isinstance(value, Mapping):
                    value = {field: value[field] for field in fields if field in value}
                data[name] = value
        return data


def compile_expression(source: str) -> Script:
    if not source.strip():
        raise ExpressionSyntaxError("nothing follows =js:")
    if assigns_a_variable(source):
        raise AssignmentNotAllowed
    code = f"(function () {{ return ({source.strip().rstrip(';')}\n); }})"
    if (problem := _syntax_problem(code)) is None:
        return _script(code, source)
    if _syntax_problem(source) is None:
        # Statements: the value is that of the last one.
        return _script(f"(function () {{ return eval({json.dumps(source)}); }})", source)
    if _syntax_problem(_body(source)) is None:
        return compile_script(source)
    raise ExpressionSyntaxError(f"{problem}.")


@lru_cache(maxsize=1024)
def compile_script(source: str) -> Script:
    """A script task's text, which is the body of a function. Raises ExpressionSyntaxError; runs nothing."""
    if problem := _syntax_problem(_body(source), with_line=True):
        raise ExpressionSyntaxError(f"The script is not valid JavaScript: {problem}.")
    return _script(_body(source), source)


def run_script(source: str, globals: Names, *, seconds: float | None = None) -> Any:
    """What the script returns. Whatever goes wrong with it is an EvaluationError."""
    try:
        script = compile_script(source)
    except ExpressionSyntaxError as error:
        raise EvaluationError(str(error), code="SyntaxError") from error
    return script.run(globals, seconds=seconds)


def _script(code: str, source: str) -> Script:
    classes, usage = script_classes(source), script_usage(source)
    return Script(code, replace(usage, names=usage.names - classes), _needs(source), classes)


def _body(source: str) -> str:
    # The source starts on the first line, so that errors give the author's line numbers.
    return f"(async function () {{ {source}\n}})"


def _needs(source: str) -> dict[str, frozenset[str] | None] | None:
    # This reads strings and comments too: sending too much is harmless, and sending too little is not.
    needs: dict[str, frozenset[str] | None] = {}
    for name, field, call in re.findall(rf"({NAME})(?=\??\.({NAME})(\s*(?:\?\.)?\()?|)", source):
        known = needs.get(name, frozenset())
        needs[name] = None if known is None or not field or call else known | {field}
    return None if needs.keys() & {"eval", "Function", "globalThis", "this"} or "\\u" in source else needs


def _syntax_problem(code: str, *, with_line: bool = False) -> str | None:
    try:
        import quickjs
    except ImportError:
        return "JavaScript needs the package quickjs-ng. Install it with pip, which may take a C compiler"

    if "\x00" in code:
        return "it holds a NUL character"
    context = quickjs.Context()
    context.set_memory_limit(MEGABYTES * 1024 * 1024)
    context.set_max_stack_size(256 * 1024)
    try:
        # The whole text is parsed before any of it runs, and then the first statement ends the run.
        context.eval(f"throw 'parsed'; {code}")
    except quickjs.JSException as error:
        message, _, stack = str(error).partition("\n")
        if message != "parsed":
            line = re.search(r"<input>:(\d+)", stack)
            return message.removeprefix("SyntaxError: ") + (f", on its line {line[1]}" if line and with_line else "")
    return None
