"""What Python text reads, compares and assigns. It is parsed here, and never run.

A Python name is a variable, so `order["total"]` is the path `vars.order.total`, as in the other languages.
"""

import ast
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, reduce

from maestro_queues.expressions.errors import AssignmentNotAllowed, ExpressionSyntaxError, excerpt
from maestro_queues.expressions.python_effects import COMPUTING_BUILTINS, declared_effect, why_it_acts
from maestro_queues.expressions.tree import Binary, Constant, Function, ListOf, Parts, Path, Tree, Unary
from maestro_queues.expressions.usage import Comparison, Usage

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Is: "==",
    ast.IsNot: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "&&",
    ast.Or: "||",
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
}
_WHOLE_DATA = ("locals", "globals", "vars", "dir")
_STEADY_METHODS = frozenset({"get", "lower", "upper", "strip", "startswith", "endswith", "keys", "values", "items"})
_UNKNOWN = Path(("python",))
"""Stands for what a tree cannot say. It is under no variable, so the validator takes it to be anything."""


@dataclass(frozen=True, kw_only=True, slots=True)
class PythonCode:
    usage: Usage
    names: frozenset[str]
    """Every name that it mentions."""
    writes: frozenset[str]
    """The variables that it may assign or delete, as far as its text shows."""
    sees_all: bool
    """It reaches the variables without naming them, as through `locals()`."""
    acts: str | None
    """What in it may have an effect outside the instance. None if it only computes."""
    effect: str | None
    """The word of its `# effect:` comment."""
    tree: Tree | None


@lru_cache(maxsize=4096)
def read_python(text: str, *, script: bool) -> PythonCode:
    """Raises ExpressionSyntaxError."""
    with _as_syntax_error(text, script):
        module = ast.parse(text, mode="exec" if script else "eval")
        # Only the compiler refuses a `return` or a `break` in the wrong place.
        compile(text, "<diagram>", "exec" if script else "eval")
        nodes = list(ast.walk(module))
        if not script and any(isinstance(node, ast.NamedExpr) for node in nodes):
            raise AssignmentNotAllowed("it assigns. Compare with ==, or set the variable in a script.")
        names = frozenset(node.id for node in nodes if isinstance(node, ast.Name))
        reads = frozenset(_reads(module, frozenset()))
        compares = frozenset(each for node in nodes for each in _comparisons(node) if each.path in reads)
        return PythonCode(
            usage=Usage(reads=reads, names=frozenset({"vars"} if reads else ()), compares=compares),
            names=names | {str(path[1]) for path in reads},
            writes=frozenset(_writes(module)),
            sees_all=not names.isdisjoint(_WHOLE_DATA),
            acts=why_it_acts(nodes),
            effect=declared_effect(text),
            tree=_tree(module.body) if isinstance(module, ast.Expression) else None,
        )


@contextmanager
def _as_syntax_error(text: str, script: bool) -> Iterator[None]:
    subject = "The script" if script else f"'{excerpt(text)}'"
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except SyntaxError as error:
        place = f", on its line {error.lineno}" if script else ""
        raise ExpressionSyntaxError(f"{subject} is not valid Python: {error.msg}{place}.") from None
    except (ValueError, RecursionError, MemoryError):
        raise ExpressionSyntaxError(f"{subject} is too long or too deeply nested. Split it.") from None


def _path(node: ast.AST) -> Parts | None:
    match node:
        case ast.Name(name):
            return ("vars", name)
        case ast.Call(ast.Name("locals" | "globals" | "vars"), []):
            return ("vars",)
        case (
            ast.Attribute(target, key)
            | ast.Subscript(target, ast.Constant(str(key) | int(key)))
            | ast.Call(ast.Attribute(target, "get"), [ast.Constant(str(key))], [])
        ):
            return (*before, key) if (before := _path(target)) else None
    return None


def _bound_by(node: ast.AST) -> set[str]:
    """The names that are a function's or a comprehension's own."""
    if isinstance(node, (ast.FunctionDef, ast.Lambda)):
        arguments = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        return arguments | {each for child in ast.iter_child_nodes(node) for each in _writes(child)}
    targets = (each for loop in getattr(node, "generators", ()) for each in ast.walk(loop.target))
    return {each.id for each in targets if isinstance(each, ast.Name)}


def _reads(node: ast.AST, bound: frozenset[str]) -> Iterator[Parts]:
    children = list(ast.iter_child_nodes(node))
    if isinstance(getattr(node, "ctx", None), ast.Store):
        pass
    elif (path := _path(node)) is not None:
        yield from [path] if len(path) > 1 and path[1] not in bound else []
        return
    elif isinstance(node, ast.Call):
        # The name of a function or a method is no variable.
        match node.func:
            case ast.Attribute(ast.Call(ast.Name("locals" | "globals" | "vars")), "get"):
                keys = (each.value for each in node.args[:1] if isinstance(each, ast.Constant))
                yield from (("vars", key) for key in keys if isinstance(key, str))
                del children[0]
            case ast.Attribute(target):
                children[0] = target
            case ast.Name():
                del children[0]
    bound |= _bound_by(node)
    for child in children:
        yield from _reads(child, bound)


def _writes(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif isinstance(node, ast.FunctionDef):
        yield from (name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names)
    else:
        for child in ast.iter_child_nodes(node):
            yield from () if isinstance(node, ast.comprehension) and child is node.target else _writes(child)


def _comparisons(node: ast.AST) -> Iterator[Comparison]:
    sides: list[ast.expr]
    match node:
        case ast.Compare(left, _, others):
            sides = [left, *others]
        case ast.Call(ast.Attribute(target, "startswith" | "endswith"), [argument]):
            sides = [target, argument]
        case _:
            return
    literals = [each for side in sides for each in getattr(side, "elts", [side])]
    words = [each.value for each in literals if isinstance(each, ast.Constant) and isinstance(each.value, str)]
    for side in sides:
        yield from (each for word in words for each in _compared(side, word))


def _compared(side: ast.expr, word: str) -> Iterator[Comparison]:
    """The paths whose value one side of a comparison stands for, trimmed, converted or given a default."""
    if (path := _path(side)) is not None:
        yield Comparison(path, word)
        return
    match side:
        case ast.Call(ast.Attribute(target, "get"), [ast.Constant(str(key)), _]) if before := _path(target):
            yield Comparison((*before, key), word)
        case ast.Call(ast.Attribute(target, method)):
            yield from _compared(target, word.lower() if method == "upper" else word)
        case ast.Call(ast.Name(), [argument]):
            yield from _compared(argument, word)
        case ast.BoolOp(_, values):
            yield from (each for value in values for each in _compared(value, word))


def _tree(node: ast.expr) -> Tree:
    """The expression as the validator reasons about it."""
    if (path := _path(node)) is not None and len(path) > 1:
        return Path(path)
    match node:
        case ast.Constant(str() | int() | float() | None as value):
            return Constant(value)
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return Constant(-number)
        case ast.UnaryOp(ast.Not(), operand):
            return Unary("!", _tree(operand))
        case ast.BoolOp(operator, values):
            return _joined(_OPERATORS[type(operator)], [_tree(each) for each in values])
        case ast.Compare(left, operators, others):
            return _joined("&&", list(map(_comparison, [left, *others], operators, others)))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return Binary(_OPERATORS[type(operator)], _tree(left), _tree(right))
        case ast.List(elements) | ast.Tuple(elements) if not any(isinstance(each, ast.Starred) for each in elements):
            return ListOf(tuple(map(_tree, elements)))
        case ast.Call(ast.Name("len"), [argument], []) if path := _path(argument):
            return Path((*path, "Count"))
    return _computed(node)


def _comparison(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Tree:
    if type(operator) in _OPERATORS:
        return Binary(_OPERATORS[type(operator)], _tree(left), _tree(right))
    if isinstance(right, (ast.List, ast.Tuple, ast.Set)) and right.elts:
        among = _joined("||", [Binary("==", _tree(left), _tree(each)) for each in right.elts])
    else:
        among = _computed(ast.Compare(left, [ast.In()], [right]))
    return among if isinstance(operator, ast.In) else Unary("!", among)


def _computed(node: ast.expr) -> Tree:
    """A value known only to be the same for as long as the variables are, if that much is sure."""
    nodes = list(ast.walk(node))
    called = (each.func for each in nodes if isinstance(each, ast.Call))
    steady = all(
        each.id in COMPUTING_BUILTINS and each.id not in _WHOLE_DATA
        if isinstance(each, ast.Name)
        else isinstance(each, ast.Attribute) and each.attr in _STEADY_METHODS
        for each in called
    )
    paths = tuple(Path(parts) for parts in sorted(set(_reads(node, frozenset())), key=str))
    # The validator works out what a function of the outcome gives, which it cannot do for Python's.
    if not steady or not paths or any(each.parts[1] == "itemOutcome" for each in paths):
        return _UNKNOWN
    return Function(ast.unparse(node), paths)


def _joined(operator: str, parts: list[Tree]) -> Tree:
    return reduce(lambda left, right: Binary(operator, left, right), parts)
