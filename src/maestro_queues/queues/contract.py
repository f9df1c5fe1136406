"""A queue's data contract: JSON Schemas for payload, output and analytics."""

import json
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from maestro_queues.errors import Invalid
from maestro_queues.jsondata import dumps
from maestro_queues.project.field_names import is_sensitive, sensitive_names
from maestro_queues.queues.schema_patterns import in_python, matcher
from maestro_queues.sentences import Sentence, joined, public

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator


_PLAIN_KEYWORDS = frozenset(
    {"type", "enum", "format", "pattern", "minimum", "maximum", "minLength", "maxLength", "title", "description"}
)
_FRAGMENT_ID = re.compile(r'"\$id":"[^"#]*#[^"]')


class BadSchema(Invalid):
    """The contract itself is not a usable JSON Schema."""


class ContractViolation(Invalid):
    """A value does not match the queue's schema."""


class Contract:
    def __init__(self, schema: dict[str, Any] | None, what: str, sensitive: tuple[str, ...] = ()) -> None:
        self._validator = None if schema is None else _validator(dumps(schema))
        self._what = what
        self._sensitive = sensitive_names(sensitive)

    def check(self, value: object) -> None:
        if self._validator is None:
            return
        errors = list(self._validator.iter_errors(value))  # type: ignore[arg-type]
        if errors:
            from jsonschema.exceptions import best_match

            how = self._describe(best_match(errors))
            raise ContractViolation(
                Sentence("{what} breaks the queue's schema: {how}", what=public(self._what), how=how)
            )

    def _describe(self, error: "ValidationError") -> Sentence:
        path = [str(part) for part in error.absolute_path]
        # jsonschema gives only prose, with the value in it as Python writes it.
        before, value, after = error.message.partition(repr(error.instance))
        # A reason also reaches logs and files, so it never quotes a secret, or an object that may hold one.
        if value and (
            isinstance(error.instance, (dict, list)) or any(is_sensitive(part, self._sensitive) for part in path)
        ):
            value = public("the value")
        place = f"{'.'.join(path)}: " if path else ""
        return joined("", [public(place + _shortened(before)), _shortened(value), public(_shortened(after))])


def schema_errors(schema: dict[str, Any], value: Any) -> list["ValidationError"]:
    return list(_validator(dumps(schema)).iter_errors(value))


def _shortened(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:100]} … {text[-90:]}"


def check_schema(schema: dict[str, Any], what: str) -> None:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    from maestro_queues.queues.schema_formats import FORMATS

    def follow_references(resource: Resource[Any], resolver: Any) -> None:
        resolver = resolver.in_subresource(resource)
        if isinstance(resource.contents, dict) and isinstance(resource.contents.get("$ref"), str):
            resolver.lookup(resource.contents["$ref"])
        for inner in resource.subresources():
            follow_references(inner, resolver)

    try:
        if not isinstance(schema.get("$schema", ""), str):
            raise SchemaError("$schema must be text")
        schema = _with_draft(schema)
        draft: Any = validators.validator_for(schema, default=Draft202012Validator)
        draft.check_schema(schema, format_checker=FORMATS)
        root = Resource.from_contents(schema, default_specification=DRAFT202012)
        follow_references(root, Registry().resolver_with_root(root))
        _validator(dumps(schema)).is_valid({})
    except SchemaError as error:
        raise BadSchema(f"{what} is not a valid JSON Schema: {error.json_path}: {error.message:.300}") from error
    except re.error as error:
        raise BadSchema(f"{what} has a pattern that cannot be used: {error}.") from error
    except Unresolvable as error:
        raise BadSchema(f"{what} has a $ref to '{error.ref}', which is not inside the schema itself.") from error
    except RecursionError as error:
        raise BadSchema(f"{what} refers to itself without end.") from error


def _with_draft(schema: dict[str, Any]) -> dict[str, Any]:
    """Generators give each property an `$id` such as #/properties/total, which no draft after the seventh allows."""
    if "$schema" not in schema and _FRAGMENT_ID.search(dumps(schema)):
        return {"$schema": "http://json-schema.org/draft-07/schema#"} | schema
    return schema


def _with_python_patterns(part: dict[str, Any]) -> dict[str, Any]:
    """jsonschema gives these keys straight to the `re` module."""
    if isinstance(patterns := part.get("patternProperties"), dict):
        part["patternProperties"] = {in_python(key): inner for key, inner in patterns.items()}
    return part


@lru_cache(maxsize=256)
def _validator(schema_text: str) -> "Validator":
    from decimal import Decimal
    from fractions import Fraction

    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    from maestro_queues.queues.schema_formats import FORMATS

    def multiple_of(validator: Any, step: float, value: Any, _schema: object) -> Any:
        # In binary floating point, 19.99 is no multiple of 0.01.
        if validator.is_type(value, "number") and Fraction(Decimal(repr(value))) % Fraction(Decimal(repr(step))):
            yield ValidationError(f"{value!r} is not a multiple of {step}")

    def pattern(validator: Any, expression: str, value: Any, _schema: object) -> Any:
        if validator.is_type(value, "string") and not matcher(expression)(value):
            yield ValidationError(f"{value!r} does not match {expression!r}")

    def properties(validator: Any, described: dict[str, Any], value: Any, parent: object) -> Any:
        # Descending builds a validator for each field of each item, which is a quarter of a large batch's time.
        def passes(inner: Any, field: Any) -> bool:
            if not (isinstance(inner, dict) and inner.keys() <= _PLAIN_KEYWORDS):
                return False
            for word, wanted in inner.items():
                if word == "type" and isinstance(wanted, str):
                    if not validator.is_type(field, wanted):
                        return False
                elif word in checks and next(iter(checks[word](validator, wanted, field, inner)), None) is not None:
                    return False
            return True

        checks = validator.VALIDATORS
        if isinstance(value, dict):
            described = {
                name: inner for name, inner in described.items() if not (name in value and passes(inner, value[name]))
            }
        return stock.VALIDATORS["properties"](validator, described, value, parent)

    schema = _with_draft(json.loads(schema_text, object_hook=_with_python_patterns))
    stock = validators.validator_for(schema, default=Draft202012Validator)
    keywords = {"multipleOf": multiple_of, "pattern": pattern, "properties": properties}
    exact = validators.extend(stock, keywords)  # type: ignore[no-untyped-call]
    # An empty registry: by default, jsonschema fetches a $ref over the network.
    validator: Validator = exact(schema, registry=Registry(), format_checker=FORMATS)
    return validator
