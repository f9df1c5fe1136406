"""The form of each action on items, and the action that it stands for."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from maestro_queues.console.visit import Visit
from maestro_queues.errors import Invalid
from maestro_queues.intake.json_text import parse_json
from maestro_queues.intake.problems import BadValue
from maestro_queues.operations.actions import Abandon, Action, AddComment, Change, Delete, MarkReviewed, Postpone, Retry


@dataclass(frozen=True)
class ActionForm:
    label: str
    blank: Action
    """Stands in for the action while its items are counted, before the form is filled in."""
    read: Callable[[Visit, datetime], Action]


def _retry(visit: Visit, now: datetime) -> Action:
    path, value = visit.text("set_field"), visit.text("set_value")
    if value and not path:
        raise Invalid("Name the field that is to get this value.")
    try:
        return Retry(set={path: parse_json(value)} if path else {})
    except BadValue:
        return Retry(set={path: value})


def _fix(visit: Visit, now: datetime) -> Action:
    try:
        payload: Any = parse_json(visit.raw("payload"))
    except BadValue as error:
        raise Invalid(f"The payload {error}.") from error
    if payload is None:
        raise Invalid("The payload must be a JSON object.")
    return Retry(payload=payload)


def _postpone(visit: Visit, now: datetime) -> Action:
    return Postpone(until=visit.text("until")).with_fixed_times(visit.workspace.project.zone, now)


def _change(visit: Visit, now: datetime) -> Action:
    given = {"priority": visit.text("new_priority"), "deadline": visit.text("deadline")}
    change = Change.parse({name: value for name, value in given.items() if value})
    return change.with_fixed_times(visit.workspace.project.zone, now)


def _review(visit: Visit, now: datetime) -> Action:
    return MarkReviewed.parse({"review": visit.text("mark")})


FORMS = {
    "retry": ActionForm("Retry", Retry(), _retry),
    "sample": ActionForm("Retry a sample first", Retry(), _retry),
    "fix": ActionForm("Fix and retry", Retry(), _fix),
    "postpone": ActionForm("Postpone", Postpone(until=None), _postpone),
    "change": ActionForm("Change priority or deadline", Change(deadline=None), _change),
    "comment": ActionForm("Comment", AddComment(text="-"), lambda visit, _: AddComment(text=visit.text("comment"))),
    "review": ActionForm("Mark as reviewed", MarkReviewed(), _review),
    "abandon": ActionForm("Abandon", Abandon(), lambda visit, _: Abandon(reason=visit.text("reason"))),
    "delete": ActionForm("Delete", Delete(), lambda visit, _: Delete(reason=visit.text("reason"))),
}
