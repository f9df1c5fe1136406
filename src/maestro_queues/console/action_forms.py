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
from maestro_queues.operations.filters import parse_choice
from maestro_queues.queues.intervene import KEEP, Review
from maestro_queues.queues.item import Priority
from maestro_queues.times import parse_when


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
        return Retry(changes={path: parse_json(value)} if path else {})
    except BadValue:
        return Retry(changes={path: value})


def _fix(visit: Visit, now: datetime) -> Action:
    try:
        payload: Any = parse_json(visit.raw("payload"))
    except BadValue as error:
        raise Invalid(f"The payload {error}.") from error
    if payload is None:
        raise Invalid("The payload must be a JSON object.")
    return Retry(payload=payload)


def _postpone(visit: Visit, now: datetime) -> Action:
    until = visit.text("until")
    return Postpone(until=None if until.lower() == "now" else parse_when(until, visit.workspace.project.zone, now))


def _change(visit: Visit, now: datetime) -> Action:
    name, deadline = visit.text("new_priority"), visit.text("deadline")
    priority = parse_choice(Priority, name, "priority") if name else None
    if deadline.lower() in ("", "none"):
        return Change(priority=priority, deadline=None if deadline else KEEP)
    return Change(priority=priority, deadline=parse_when(deadline, visit.workspace.project.zone, now, end_of_day=True))


def _review(visit: Visit, now: datetime) -> Action:
    states: dict[str, Review | None] = {"verified": "verified", "in_review": "in_review", "none": None}
    if visit.text("mark") not in states:
        raise Invalid(f"Choose from: {', '.join(states)}.")
    return MarkReviewed(review=states[visit.text("mark")])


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
