"""The type that a queue's JSON Schema gives each top-level field of the payload."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_TIMES = ("date-time", "date", "time")
_DEEPEST = 8


@dataclass(frozen=True, kw_only=True, slots=True)
class Field:
    name: str
    kind: str
    """A JSON type, or `date`, `date-time` or `time`."""
    required: bool
    nullable: bool


def schema_fields(schema: dict[str, Any] | None) -> list[Field]:
    return _fields(schema, schema) if schema else []


def element_fields(schema: dict[str, Any] | None, name: str) -> list[Field]:
    """The fields of each object in a top-level list."""
    root = schema or {}
    lists = [inner for part in _parts(root, root) for inner in _parts(part.get("properties", {}).get(name), root)]
    return _fields({"allOf": [part.get("items") for part in lists]}, root)


def _fields(schema: dict[str, Any], root: dict[str, Any]) -> list[Field]:
    required = [name for part in _parts(schema, root, ("allOf",)) for name in _listed(part.get("required"))]
    described: dict[str, list[dict[str, Any]]] = {name: [] for name in required}
    for part in _parts(schema, root):
        for name, inner in part.get("properties", {}).items():
            described.setdefault(name, []).extend(_parts(inner, root))
    return [_field(name, parts, name in required) for name, parts in described.items()]


def _field(name: str, parts: list[dict[str, Any]], required: bool) -> Field:
    types: set[str | None] = set()
    for part in parts:
        choices = [part["const"]] if "const" in part else part.get("enum", [])
        types.update(_listed(part.get("type")) or [_JSON_TYPES.get(type(choice)) for choice in choices])
    # Where text is allowed, a cell stays text: choosing another of the allowed types would be a guess.
    kind = next((k for k in ("string", "number", "integer", "boolean", "object", "array") if k in types), "string")
    if kind == "string":
        kind = next((part["format"] for part in parts if part.get("format") in _TIMES), kind)
    return Field(name=name, kind=kind, required=required, nullable="null" in types)


def _listed(value: object) -> list[str]:
    return [value] if isinstance(value, str) else value if isinstance(value, list) else []


def _parts(
    schema: Any, root: dict[str, Any], joins: tuple[str, ...] = ("allOf", "anyOf", "oneOf"), depth: int = 0
) -> Iterator[dict[str, Any]]:
    """The schema, and those that it is composed of."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return
    yield schema
    if str(schema.get("$ref")).startswith("#/"):
        target: Any = root
        for step in schema["$ref"].split("/")[1:]:
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
        yield from _parts(target, root, joins, depth + 1)
    for join in joins:
        for inner in schema.get(join, []):
            yield from _parts(inner, root, joins, depth + 1)
