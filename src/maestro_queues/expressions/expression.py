"""A diagram's values: literals, `=` expressions, `=js:` expressions, and JSON that holds any of them."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from maestro_queues.expressions.closures import Closure, Names, build
from maestro_queues.expressions.errors import EvaluationError, ExpressionSyntaxError, excerpt
from maestro_queues.expressions.javascript import compile_expression
from maestro_queues.expressions.python_text import PythonText, is_expression
from maestro_queues.expressions.tree import Binary, Constant, Parts, Path, Tree, Unary, levels, walk
from maestro_queues.expressions.usage import Usage, usage_of
from maestro_queues.jsondata import MAX_DEPTH

MAX_LENGTH = 100_000
MAX_NESTING = 150

# Most expressions are a variable, alone or compared with a word. These need no parser to be loaded.
_COMMON = re.compile(r'((?:vars|bindings|metadata|result)(?:\.[A-Za-z_]\w*)*)(?:\s*([=!]=)=?\s*"([^"\\]*)")?')
_LOGIC = frozenset({"!", "&&", "||"})
_COMPARISONS = frozenset({"==", "!=", "<", "<=", ">", ">="})


@dataclass(frozen=True, kw_only=True, slots=True)
class Expression:
    text: str
    is_literal: bool = False
    is_javascript: bool = False
    usage: Usage = field(default_factory=Usage)
    tree: Tree | None = None
    """For JavaScript, there is one only if it does no more than compare paths with literals."""
    closure: Closure = field(repr=False, compare=False)

    @property
    def reads(self) -> frozenset[Parts]:
        return self.usage.reads

    def evaluate(self, names: Names) -> Any:
        """The value, which may share lists and objects with the names. They are never changed."""
        try:
            return self.closure(names)
        except EvaluationError as error:
            message = f"Cannot evaluate '{excerpt(self.text)}': {error}"
            raise EvaluationError(message, code=error.code, detail=error.detail) from error


@dataclass(frozen=True, kw_only=True, slots=True)
class JsonTemplate:
    """A JSON value in which each string that starts with `=` is an expression."""

    source: Any = field(repr=False, compare=False)
    expressions: tuple[Expression, ...]
    evaluate: Closure = field(repr=False, compare=False)

    @property
    def is_literal(self) -> bool:
        return not self.expressions

    @property
    def is_javascript(self) -> bool:
        return any(expression.is_javascript for expression in self.expressions)

    @property
    def reads(self) -> frozenset[Parts]:
        return frozenset(path for expression in self.expressions for path in expression.reads)

    @property
    def names(self) -> frozenset[str]:
        return frozenset(name for expression in self.expressions for name in expression.usage.names)


@lru_cache(maxsize=4096, typed=True)
def compile_value(text: str) -> Expression:
    if isinstance(text, PythonText):
        return _python(text)
    if not text.startswith("="):
        return _literal(text, text)
    source = text[1:].strip()
    if source.startswith("jsonString:"):
        return _literal(text, source.removeprefix("jsonString:"))
    try:
        if len(source) > MAX_LENGTH:
            raise ExpressionSyntaxError(f"it is longer than {MAX_LENGTH:,} characters.")
        if source.startswith("js:"):
            return _javascript(text, source.removeprefix("js:").strip())
        return compile_tree(text, _parse(source))
    except ExpressionSyntaxError as error:
        raise type(error)(f"'{excerpt(text)}' is not a valid expression: {error}") from None


def compile_tree(text: str, tree: Tree) -> Expression:
    """A plain expression, or a part of one. Messages quote `text`."""
    return Expression(text=text, usage=usage_of(tree), tree=tree, closure=build(tree))


def compile_condition(text: str) -> Expression:
    expression = compile_value(f"={text.lower()}" if text.lower() in ("true", "false") else text)
    if expression.is_literal:
        raise ExpressionSyntaxError(f"The condition '{text:.80}' is plain text. Start it with =, as in =vars.x > 5.")
    return expression


def compile_template(value: Any) -> JsonTemplate:
    expressions: list[Expression] = []

    def compiled(part: Any, room: int) -> Closure:
        if room < 0:
            raise ExpressionSyntaxError(f"The JSON is nested more than {MAX_DEPTH} levels deep.")
        if isinstance(part, dict):
            fields = [(key, compiled(element, room - 1)) for key, element in part.items()]
            return lambda names: {key: closure(names) for key, closure in fields}
        if isinstance(part, list):
            closures = [compiled(element, room - 1) for element in part]
            return lambda names: [closure(names) for closure in closures]
        if not (isinstance(part, str) and is_expression(part)):
            return lambda names: part
        expression = compile_value(part)
        if not expression.is_literal:
            expressions.append(expression)
        return expression.evaluate

    evaluate = compiled(value, MAX_DEPTH)
    return JsonTemplate(source=value, expressions=tuple(expressions), evaluate=evaluate)


def _literal(text: str, value: str) -> Expression:
    return Expression(text=text, is_literal=True, tree=Constant(value), closure=lambda names: value)


def _python(text: str) -> Expression:
    """It can be examined, but not evaluated: only the engine holds a script engine to bind it to."""
    from maestro_queues.expressions.python_usage import read_python

    def unbound(names: Names) -> Any:
        raise EvaluationError("Python runs only in an instance.")

    code = read_python(text, script=False)
    return Expression(text=text, usage=code.usage, tree=code.tree, closure=unbound)


def _parse(source: str) -> Tree:
    if common := _COMMON.fullmatch(source):
        path = Path(tuple(common[1].split(".")))
        return Binary(common[2], path, Constant(common[3])) if common[2] else path
    from maestro_queues.expressions.grammar import parse

    tree = parse(source)
    if sum(1 for _ in levels(tree)) > MAX_NESTING:
        raise ExpressionSyntaxError(f"it nests more than {MAX_NESTING} operations. Split it, or use a script.")
    return tree


def _javascript(text: str, source: str) -> Expression:
    script = compile_expression(source)
    try:
        tree = _parse(source.rstrip(";"))
    except ExpressionSyntaxError:
        tree = None
    simple = tree if tree is not None and all(map(_only_compares, walk(tree))) else None
    return Expression(text=text, is_javascript=True, usage=script.usage, tree=simple, closure=script.run)


def _only_compares(node: Tree) -> bool:
    if isinstance(node, Binary) and node.operator in _COMPARISONS:
        return {type(node.left), type(node.right)} == {Path, Constant}
    return node.operator in _LOGIC if isinstance(node, (Unary, Binary)) else isinstance(node, (Path, Constant))
