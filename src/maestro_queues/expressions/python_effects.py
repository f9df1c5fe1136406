"""Whether a Python script only computes, or may act on the world outside its instance.

Only what is listed here counts as computing, so a doubt falls on the safe side. It is no sandbox: it tells an honest
script that pays from one that adds up, and does not keep a hostile one in.
"""

import ast
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal

COMPUTING_BUILTINS = frozenset(
    {"abs", "all", "any", "bin", "bool", "chr", "dict", "dir", "divmod", "enumerate", "filter", "float", "format"}
    | {"frozenset", "globals", "hasattr", "hex", "int", "isinstance", "iter", "len", "list", "locals", "map", "max"}
    | {"min", "next", "ord", "pow", "print", "range", "repr", "reversed", "round", "set", "sorted", "str", "sum"}
    | {"tuple", "type", "vars", "zip", "Exception", "KeyError", "RuntimeError", "TypeError", "ValueError"}
)
COMPUTING_MODULES = frozenset(
    {"base64", "calendar", "collections", "copy", "datetime", "decimal", "fractions", "functools", "hashlib"}
    | {"itertools", "json", "math", "random", "re", "statistics", "string", "textwrap", "unicodedata", "uuid"}
    | {"zoneinfo"}
)
_OUTCOMES = frozenset({"BusinessError", "TechnicalError"})
# Script engines commonly supply these without an import.
_SUPPLIED = frozenset({"date", "datetime", "timedelta", "Decimal"})
_REACHING = frozenset({"open", "eval", "exec", "compile", "getattr", "setattr", "input", "exit", "quit"})
_METHODS = frozenset(
    {"group", "groups", "groupdict", "hexdigest", "decode", "most_common"}.union(
        *(dir(kind) for kind in (str, list, dict, set, float, datetime, timedelta, Decimal))
    )
)
_DECLARATION = re.compile(r"^[ \t]*#[ \t]*effect[ \t]*:[ \t]*(\S*)", re.MULTILINE | re.IGNORECASE)


def declared_effect(script: str) -> str | None:
    """Comments that disagree give a word that is neither `idempotent` nor `once`."""
    return " and ".join(sorted({word.casefold() for word in _DECLARATION.findall(script)})) or None


def why_it_acts(nodes: list[ast.AST]) -> str | None:
    """The first thing among a script's nodes that may have an effect, such as "imports requests"."""
    return next(_reasons(nodes), None)


def _reasons(nodes: list[ast.AST]) -> Iterator[str]:
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    for node in nodes:
        match node:
            case ast.Import(names):
                yield from (f"imports {each.name}" for each in names if each.name not in COMPUTING_MODULES)
            case ast.ImportFrom("maestro_queues", names) if all(each.name in _OUTCOMES for each in names):
                pass
            case ast.ImportFrom(module) if module not in COMPUTING_MODULES:
                yield f"imports {module}"
            case ast.Name(name) | ast.Attribute(_, name) if name.startswith("__"):
                yield f"uses {name}"
            case ast.Name(name, ast.Load()) if name in _REACHING:
                yield f"uses {name}"
            case ast.Call(ast.Name(name)) if name not in own | COMPUTING_BUILTINS | _SUPPLIED:
                yield f"calls {name}"
            case ast.Call(ast.Attribute(target, name)) if name not in _METHODS:
                if not (isinstance(target, ast.Name) and target.id in own | COMPUTING_MODULES):
                    yield f"calls {name}"
