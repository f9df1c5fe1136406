"""Which fields a JSON Schema knows, as far as that can be told without a value."""

from collections.abc import Iterator, Sequence
from typing import Any

from maestro_queues.expressions.tree import Parts

_SIZES = ("Count", "Length", "length")
_OPEN = ("patternProperties", "$dynamicRef")
_CONDITIONAL = ("anyOf", "oneOf", "if", "dependentRequired", "dependentSchemas")

Schema = dict[str, Any]


def first_unknown(root: Schema, path: Parts) -> tuple[int, list[str]] | None:
    """The position of the first step that the schema lacks, and the fields that it has there."""
    schemas: Sequence[Any] = [root]
    for position, step in enumerate(path):
        parts = list(_parts(root, schemas, ("allOf", "anyOf", "oneOf", "then", "else")))
        if any(map(_is_open, parts)):
            return None
        if isinstance(step, int):
            schemas = [part.get("items") for part in parts]
            continue
        listed = [part["properties"] for part in parts if isinstance(part.get("properties"), dict)]
        known = [name for fields in listed for name in fields] + [name for part in parts for name in _required(part)]
        if step not in known:
            return (position, known) if listed and step not in _SIZES else None
        schemas = [fields[step] for fields in listed if step in fields]
    return None


def is_always_set(root: Schema, path: Parts) -> bool | None:
    """False for a field that is listed and optional, or may be null. None where the schema does not plainly say."""
    schemas: Sequence[Any] = [root]
    for step in path:
        parts = list(_parts(root, schemas, ("allOf",)))
        schemas = [each[step] for part in parts if isinstance(each := part.get("properties"), dict) and step in each]
        inner = list(_parts(root, schemas, ("allOf",)))
        types = [part["type"] for part in inner if "type" in part]
        if not types or any(key in part for part in parts for key in _CONDITIONAL):
            return None
        if all("null" in each for each in types) or not any(step in _required(part) for part in parts):
            return False
    return True if path else None


def required_fields(root: Schema) -> list[str]:
    return list(dict.fromkeys(name for part in _parts(root, [root], ("allOf",)) for name in _required(part)))


def field_paths(root: Schema, schemas: Sequence[Any] | None = None, depth: int = 3) -> dict[str, str]:
    """The type of each field, and of the fields of objects within it: `{"address.city": "string"}`."""
    found: dict[str, str] = {}
    for part in _parts(root, [root] if schemas is None else schemas, ("allOf", "anyOf", "oneOf")) if depth else ():
        for name, inner in fields.items() if isinstance(fields := part.get("properties"), dict) else ():
            kind = next((each["type"] for each in _parts(root, [inner], ("allOf",)) if "type" in each), "")
            found[name] = " or ".join(map(str, kind)) if isinstance(kind, list) else str(kind)
            found |= {f"{name}.{path}": each for path, each in field_paths(root, [inner], depth - 1).items()}
    return found


def _required(part: Schema) -> list[str]:
    names = part.get("required")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _is_open(part: Schema) -> bool:
    elsewhere = not str(part.get("$ref", "#/")).startswith("#/")
    return elsewhere or isinstance(part.get("additionalProperties"), dict) or any(key in part for key in _OPEN)


def _parts(root: Schema, schemas: Sequence[Any], keywords: tuple[str, ...]) -> Iterator[Schema]:
    """The schemas, and those that they combine or refer to within the file."""
    pending, seen = list(schemas), set()
    while pending:
        part = pending.pop()
        if isinstance(part, list):
            pending += part
        elif isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            yield part
            pending += [part.get(keyword) for keyword in keywords]
            if str(part.get("$ref")).startswith("#/"):
                pending.append(_pointed_at(root, part["$ref"]))


def _pointed_at(root: Schema, reference: str) -> Any:
    found: Any = root
    for step in reference.split("/")[1:]:
        found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
    return found
