"""A command's fields as a person fills them in. Options and form fields are both made from these."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from maestro_queues.errors import Invalid
from maestro_queues.intake.json_text import parse_json, typed_value
from maestro_queues.intake.problems import BadValue
from maestro_queues.operations.command import Input

Kind = Literal["text", "number", "switch", "choice", "value", "object", "assignments"]
"""A `value` is any JSON, or plain text. `assignments` are values by name, and an `object` is written whole."""


@dataclass(frozen=True, kw_only=True)
class FormField:
    name: str
    title: str
    description: str
    kind: Kind
    choices: tuple[str, ...]
    required: bool
    is_list: bool
    default: Any
    example: str

    def read(self, text: str) -> Any:
        """Only JSON is read here. The command reads all other text itself."""
        if self.kind == "value":
            return typed_value(text, f"The {self.title.lower()}")
        if self.kind != "object":
            return text
        try:
            value = parse_json(text)
        except BadValue as error:
            raise Invalid(f"The {self.title.lower()} {error}.") from error
        if not isinstance(value, dict):
            raise Invalid(f"The {self.title.lower()} must be a JSON object.")
        return value


@cache
def form_fields(model: type[Input]) -> dict[str, FormField]:
    """Without a field that has only one possible value, such as an action's name."""
    fields = (_form_field(field.alias or name, field) for name, field in model.model_fields.items())
    return {field.name: field for field in fields if len(field.choices) != 1}


def _form_field(name: str, field: FieldInfo) -> FormField:
    types = list(_alternatives(field.annotation))
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    choices = [str(each) for each in types if isinstance(each, str)]
    if choices and NoneType in types and default is not None:
        choices.append("none")
    kind: Kind = "text"
    if choices:
        kind = "choice"
    elif dict in types:
        kind = "assignments" if default == {} else "object"
    elif Any in types:
        kind = "value"
    elif bool in types:
        kind = "switch"
    elif int in types:
        kind = "number"
    return FormField(
        name=name,
        title=field.title or name.replace("_", " ").capitalize(),
        description=" ".join((field.description or "").split()),
        kind=kind,
        choices=tuple(choices),
        required=field.is_required(),
        is_list=get_origin(field.annotation) is list,
        default=default,
        example=str(field.examples[0]) if field.examples else "",
    )


def _alternatives(annotation: Any) -> Iterator[Any]:
    """The types and the fixed words that a field, or each of its elements, may be."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, tuple, list):
        yield from _alternatives(arguments[0])
    elif origin in (Union, UnionType, Literal):
        for each in arguments:
            yield from _alternatives(each)
    elif isinstance(annotation, type) and issubclass(annotation, Enum):
        yield from (member.value for member in annotation)
    else:
        yield origin or annotation
