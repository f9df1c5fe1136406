"""The docs page: the OpenAPI document as plain HTML, which loads nothing and runs no script."""

import json
import re
from collections import defaultdict
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

Schema = dict[str, Any]

_SAMPLES = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}, "date-time": "2030-01-31T09:00:00Z"}


def render(document: dict[str, Any]) -> str:
    schemas = document["components"]["schemas"]
    groups = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            command = _command(method.upper(), path, operation, schemas)
            groups[operation["tags"][0]].append(operation | {"method": method, "path": path, "command": command})
    pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"type": _type, "prose": _prose}
    return pages.get_template("reference.html").render(info=document["info"], groups=groups, schemas=schemas)


def _type(schema: Schema) -> Markup:
    if "$ref" in schema:
        return Markup('<a href="#type-{0}">{0}</a>').format(schema["$ref"].rpartition("/")[2])
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return Markup(" or ").join(map(_type, options))
    if "enum" in schema or "const" in schema:
        return Markup(" | ").join(json.dumps(value) for value in schema.get("enum") or [schema["const"]])
    if schema.get("type") == "array":
        return Markup("list of ") + _type(schema.get("items", {}))
    return escape(schema.get("format") or schema.get("type", "any JSON"))


def _prose(text: str | None) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text or ""))))


def _command(method: str, path: str, operation: Schema, schemas: dict[str, Schema]) -> str:
    parts = [f'curl{"" if method == "GET" else f" -X {method}"} "$MAESTRO_QUEUES_URL{path}"']
    if "security" in operation:
        parts.append('-H "Authorization: Bearer $MAESTRO_QUEUES_TOKEN"')
    for media, content in operation.get("requestBody", {}).get("content", {}).items():
        if media == "application/json":
            parts.append(f"--json '{json.dumps(sample(content['schema'], schemas))}'")
        else:
            parts.append("-F file=@items.csv" if media == "multipart/form-data" else "--data-binary @diagram.bpmn")
    return " \\\n  ".join(parts)


def sample(schema: Schema, schemas: dict[str, Schema]) -> Any:
    if choices := schema.get("examples") or schema.get("enum"):
        return choices[0]
    if "$ref" in schema:
        return sample(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return sample(options[0], schemas)
    if "const" in schema:
        return schema["const"]
    if "properties" in schema:
        fields = schema["properties"].items()
        shown = {name: field for name, field in fields if name in schema.get("required", ()) or "examples" in field}
        return {name: sample(field, schemas) for name, field in shown.items()}
    return _SAMPLES.get(schema.get("format") or schema.get("type", ""), "...")
