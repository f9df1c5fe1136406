"""What a JSON Schema must be like to serve as a form."""

from typing import Any

from maestro_queues.queues.contract import BadSchema, check_schema

ACTION, COMPLETED_BY, COMPLETED_AT = "Action", "CompletedBy", "CompletedAt"
# jsonschema passes over a format that it has no check for, and then a wrong answer would be taken.
_FORMATS = ("date", "email", "textarea")


def form_problem(form: Any, task: str) -> str | None:
    """None if there is no form, or it can be used."""
    try:
        if form is not None:
            _check_form(form, f"The form of '{task}'")
    except BadSchema as error:
        return str(error)
    return None


def _check_form(form: Any, what: str) -> None:
    if not isinstance(form, dict) or not isinstance(form.get("properties"), dict):
        raise BadSchema(f'{what} must be a JSON Schema with "properties", written out in the diagram.')
    check_schema(form, what)
    for name, field in form["properties"].items():
        if name.casefold() in map(str.casefold, (ACTION, COMPLETED_BY, COMPLETED_AT)):
            raise BadSchema(f"{what} has the field '{name}', which every task's result has already. Remove it.")
        if not isinstance(field, dict) or not field.keys() & {"type", "enum", "oneOf"}:
            raise BadSchema(f'{what} must give the field \'{name}\' a "type", an "enum" or a "oneOf".')
        if field.get("format", "date") not in _FORMATS:
            known = ", ".join(_FORMATS)
            raise BadSchema(f"{what} gives '{name}' the format '{field['format']}'. Write a pattern, or use: {known}.")
    for name in form.get("required", ()):
        if name not in form["properties"] and name != ACTION:
            raise BadSchema(f"{what} requires '{name}', which is not one of its properties.")
