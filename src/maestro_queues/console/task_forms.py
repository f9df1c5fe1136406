"""A task's questions as the fields of a page, and what was typed in them as answers."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from maestro_queues.console.visit import Visit
from maestro_queues.intake.json_text import parse_json
from maestro_queues.intake.problems import BadValue
from maestro_queues.jsondata import dumps
from maestro_queues.operations.commands.tasks import TaskView
from maestro_queues.runtime.task_forms import BadAnswers, Kind, Question, questions_of


@dataclass(frozen=True, kw_only=True, slots=True)
class PageField:
    key: str
    """Its name in the page's form."""
    name: str
    title: str
    kind: Kind
    description: str = ""
    required: bool = False
    choices: tuple[tuple[str, str], ...] = ()
    start: str = ""


def page_fields(task: TaskView) -> list[PageField]:
    """A reviewer can always leave a comment on the item, whether or not the diagram asks for one."""
    questions = questions_of(task.form, task.fields)
    fields = [_field(question) for question in questions]
    if task.item_id is not None and not any(question.is_comment for question in questions):
        fields.append(PageField(key="comment", name="comment", title="Comment", kind="long_text"))
    return fields


def typed_decision(visit: Visit, task: TaskView) -> dict[str, Any]:
    """The values of a `Decision`."""
    typed = ((question, visit.text(_key(question))) for question in questions_of(task.form, task.fields))
    answers = {question.name: _answer(question, text) for question, text in typed if text}
    return {"action": visit.given("action"), "answers": answers, "comment": visit.given("comment")}


def _field(question: Question) -> PageField:
    choices = ((True, "Yes"), (False, "No")) if question.kind == "boolean" else question.choices
    return PageField(
        key=_key(question),
        name=question.name,
        title=question.title,
        kind=question.kind,
        description=question.description,
        required=question.required,
        choices=tuple((_as_text(value), label) for value, label in choices),
        start="" if question.default is None else _as_text(question.default),
    )


def _answer(question: Question, text: str) -> Any:
    """Text that is not of the question's type is passed on as it is, for the one check to refuse."""
    if question.kind == "choice":
        return next((value for value, _ in question.choices if _as_text(value).strip() == text), text)
    if question.kind == "json":
        try:
            return parse_json(text)
        except BadValue as error:
            raise BadAnswers({question.name: f"'{question.title}' must be JSON, but it {error}."}) from error
    if question.kind in ("boolean", "integer", "number"):
        with suppress(BadValue):
            return parse_json(text)
    return text


def _key(question: Question) -> str:
    return f"answer.{question.name}"


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value)
