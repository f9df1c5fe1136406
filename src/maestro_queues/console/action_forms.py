"""The forms with which the console offers actions on items. Their fields are the actions' own."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from maestro_queues.console.visit import Visit
from maestro_queues.errors import Invalid
from maestro_queues.operations.actions import ACTIONS, Action
from maestro_queues.operations.corrections import TypedText
from maestro_queues.operations.forms import FormField, form_fields
from maestro_queues.operations.sample_pace import SamplePace

# For an action whose verb alone would not do in a menu.
_LABELS = {
    "edit": "Edit the payload",
    "change": "Change priority or deadline",
    "comment": "Comment",
    "review": "Mark as reviewed",
}


@dataclass(frozen=True)
class ActionForm:
    name: str
    action_name: str
    label: str

    @property
    def action(self) -> type[Action]:
        return ACTIONS[self.action_name]

    def by_default(self) -> Action | None:
        """What it does if nothing is filled in, unless something must be."""
        try:
            return self.action.parse({})
        except Invalid:
            return None

    def fields(self, *, single: bool) -> list[FormField]:
        """One item's payload is edited whole, and those of many by setting a field."""
        if self.name == "sample":
            return list(form_fields(SamplePace).values())
        unused = "set" if single and self.name != "retry" else "payload"
        shown = (field for name, field in form_fields(self.action).items() if name != unused)
        return [replace(field, required=True) if field.name == "payload" else field for field in shown]


FORMS = {
    "retry": ActionForm("retry", "retry", "Retry"),
    "sample": ActionForm("sample", "retry", "Retry a sample first"),
    "fix": ActionForm("fix", "retry", "Fix and retry"),
} | {name: ActionForm(name, name, _LABELS.get(name, action.verb)) for name, action in ACTIONS.items()}


def filled_in(visit: Visit, fields: Iterable[FormField]) -> dict[str, Any]:
    """What was typed into the fields that `inputs.html` shows. An empty one is left out."""
    values: dict[str, Any] = {}
    for field in fields:
        name = f"do.{field.name}"
        if field.kind == "assignments":
            path, value = visit.text(f"{name}.path"), visit.text(f"{name}.value")
            if value and not path:
                raise Invalid("Name the field that is to get this value.")
            if path and not value:
                raise Invalid(f'Give {path:.80} its new value. To empty it, write "" or null.')
            if path:
                values[field.name] = {path: TypedText(value, may_add=bool(visit.text(f"{name}.add")))}
        elif visit.text(name) or (field.required and field.kind in ("text", "object")):
            values[field.name] = field.read(visit.text(name))
    return values
