"""Turns a syntax tree into nested closures, so that evaluating it inspects no tree."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, assert_never

from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.expressions import tree as nodes
from maestro_queues.expressions.errors import EvaluationError, ExpressionSyntaxError
from maestro_queues.expressions.functions import CLASSES, CONSTANTS, FUNCTIONS
from maestro_queues.expressions.methods import METHOD_NAMES, METHODS
from maestro_queues.expressions.values import OPERATORS, describe, step, truth

Names: TypeAlias = Mapping[str, Any]
"""What paths start from: `vars`, `bindings` and so on."""
Closure: TypeAlias = Callable[[Names], Any]


def read_root(names: Names, name: str) -> Any:
    value = names.get(name)
    if name != "iterator" or not value or (isinstance(value, dict) and "0" in value):
        return value
    # `iterator.item` is the innermost loop's element, and `iterator[0].item` the outermost's.
    loops = value if isinstance(value, list) else [value]
    return {**loops[-1], **{str(depth): loop for depth, loop in enumerate(loops)}}


def build(tree: nodes.Tree) -> Closure:
    match tree:
        case nodes.Constant(value):
            return lambda names: value
        case nodes.Path(parts):
            return _path(str(parts[0]), parts[1:])
        case nodes.Index():
            target, key = build(tree.target), build(tree.key)
            return lambda names: step(target(names), key(names))
        case nodes.Method():
            return _method(tree)
        case nodes.Function(name, arguments):
            if name not in FUNCTIONS:
                raise _unknown(name, FUNCTIONS)
            function, values = FUNCTIONS[name], _each(arguments)
            return lambda names: _call(name, function, values(names))
        case nodes.Unary():
            operand = build(tree.operand)
            if tree.operator == "!":
                return lambda names: not truth(operand(names))
            return lambda names: OPERATORS["*"](operand(names), -1)
        case nodes.Binary():
            return _binary(tree.operator, build(tree.left), build(tree.right))
        case nodes.Conditional():
            test, then, otherwise = build(tree.test), build(tree.then), build(tree.otherwise)
            return lambda names: then(names) if truth(test(names)) else otherwise(names)
        case nodes.ListOf(elements):
            return _each(elements)
        case nodes.ObjectOf(keys):
            fields = _each(tree.values)
            return lambda names: dict(zip(keys, fields(names), strict=True))
        case _:
            assert_never(tree)


def _each(trees: tuple[nodes.Tree, ...]) -> Callable[[Names], list[Any]]:
    closures = [build(tree) for tree in trees]
    return lambda names: [closure(names) for closure in closures]


def _path(root: str, keys: nodes.Parts) -> Closure:
    if root in CLASSES and keys:
        raise _unknown(f"{root}.{keys[0]}", CONSTANTS)

    def follow(names: Names) -> Any:
        value = read_root(names, root)
        if value is None and root == "datafabric":
            raise EvaluationError("Data Fabric is a cloud service. Read the record in a Python handler.")
        for key in keys:
            value = value[key] if type(value) is dict and key in value else step(value, key)
        return value

    return follow


def _binary(operator: str, left: Closure, right: Closure) -> Closure:
    if operator == "&&":
        return lambda names: truth(left(names)) and truth(right(names))
    if operator == "||":
        return lambda names: truth(left(names)) or truth(right(names))
    if operator == "??":
        return lambda names: right(names) if (value := left(names)) is None else value
    apply = OPERATORS[operator]
    return lambda names: apply(left(names), right(names))


def _method(tree: nodes.Method) -> Closure:
    name, optional = tree.name, tree.optional
    if name not in METHOD_NAMES:
        raise _unknown(name, METHOD_NAMES)
    read_target, arguments = build(tree.target), _each(tree.arguments)

    def call(names: Names) -> Any:
        target = read_target(names)
        if target is None:
            if optional:
                return None
            raise EvaluationError(f"{name}() is called on null. Write ?.{name}() if the value may be unset.")
        method = METHODS.get(type(target), {}).get(name)
        if method is None:
            raise EvaluationError(f"{describe(target)} has no method {name}().")
        return _call(name, method, [target, *arguments(names)])

    return call


def _call(name: str, function: Callable[..., Any], values: list[Any]) -> Any:
    try:
        return function(*values)
    except (TypeError, ValueError, ArithmeticError, RecursionError, Invalid) as error:
        given = ", ".join(map(describe, values)) or "no arguments"
        raise EvaluationError(f"{name}() cannot work with these values ({given}).") from error


def _unknown(name: str, known: Iterable[str]) -> ExpressionSyntaxError:
    cure = did_you_mean(name, sorted(known)) or " For full JavaScript, start the expression with =js:"
    return ExpressionSyntaxError(f"plain expressions have no '{name}'.{cure}")
