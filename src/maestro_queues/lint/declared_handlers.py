"""The `@handler(...)` lines of a project's Python, found by reading it.

Nothing is imported: a check in CI or in a commit hook must not run the project's code, nor need its libraries.
"""

import ast
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from maestro_queues.diagram.model import Node
from maestro_queues.errors import Invalid


class UnreadableHandlers(Invalid):
    """The file that `handlers` names is missing, or is not Python."""


@dataclass(frozen=True, kw_only=True)
class HandlerOptions:
    """An option that is computed counts as set, so that it raises no false alarm."""

    idempotent: bool
    once: bool
    always: bool
    file: str
    line: int
    code: str
    """The function with its decorators, or else the call alone."""


@dataclass
class DeclaredHandlers:
    steps: dict[str, HandlerOptions] = field(default_factory=dict)
    types: dict[str, HandlerOptions] = field(default_factory=dict)
    certain: bool = True
    """False if there may be more: under computed names, or in an installed module."""

    def find(self, node: Node) -> HandlerOptions | None:
        """By id, else by name, else by type, as the runtime does."""
        by_id = self.steps.get(node.id) or self.steps.get(node.own_id)
        return by_id or self.steps.get(node.name) or self.types.get(node.type or "")


def declared_handlers(root: Path, name: str) -> DeclaredHandlers:
    """Those of a file or module, and of the project's own modules that it imports from."""
    found = DeclaredHandlers()
    first = root / name if name.endswith(".py") else _module_file(root, name)
    if first is None:
        return DeclaredHandlers(certain=False)
    pending, seen = [first], set()
    while pending:
        if (file := pending.pop()) not in seen:
            seen.add(file)
            tree = _parsed(file)
            _collect(tree, os.path.relpath(file, root), found)
            pending += _imported(tree, file, (first.parent, root), found)
    return found


def _parsed(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), file.name)
    except OSError as error:
        raise UnreadableHandlers(f"{file.name} cannot be read: {error.strerror}.") from error
    except (SyntaxError, ValueError, RecursionError) as error:
        raise UnreadableHandlers(f"{file.name} is not valid Python: {error}.") from error


def _module_file(folder: Path, dotted: str) -> Path | None:
    stem = folder.joinpath(*dotted.split("."))
    return next((file for file in (Path(f"{stem}.py"), stem / "__init__.py") if file.is_file()), None)


def _imported(tree: ast.Module, file: Path, folders: tuple[Path, ...], found: DeclaredHandlers) -> Iterator[Path]:
    """Only `from ... import` brings a function into the module, which is where the runtime looks for handlers."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            bases = tuple(file.parents[node.level - 1 : node.level]) if node.level else folders
            files = [each for base in bases if (each := _module_file(base, node.module))]
            yield from files[:1]
            foreign = not files and node.module.partition(".")[0] not in (*sys.stdlib_module_names, "maestro_queues")
            # A name that is imported and never used may well be a handler.
            if foreign and any((alias.asname or alias.name) not in used for alias in node.names):
                found.certain = False


def _collect(tree: ast.Module, file: str, found: DeclaredHandlers) -> None:
    nodes = list(ast.walk(tree))
    spellings = {"handler", *(node.asname for node in nodes if isinstance(node, ast.alias) and node.name == "handler")}
    decorated = {call: node for node in nodes for call in getattr(node, "decorator_list", ())}
    for node in nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "id", getattr(node.func, "attr", "")) in spellings:
            arguments = [("element", value) for value in node.args] + [(each.arg, each.value) for each in node.keywords]
            for keyword, value in arguments:
                if keyword not in ("element", "type", None):
                    continue
                if isinstance(value, ast.Constant) and isinstance(value.value, str):
                    (found.types if keyword == "type" else found.steps)[value.value] = _options(
                        node, file, decorated.get(node, node)
                    )
                else:
                    found.certain = False


def _options(call: ast.Call, file: str, definition: ast.AST) -> HandlerOptions:
    def is_set(name: str) -> bool:
        given = (each.value for each in call.keywords if each.arg in (name, None))
        return any(not isinstance(value, ast.Constant) or value.value for value in given)

    return HandlerOptions(
        idempotent=is_set("idempotent"),
        once=is_set("once"),
        always=is_set("always"),
        file=file,
        line=call.lineno,
        code=ast.unparse(definition),
    )
