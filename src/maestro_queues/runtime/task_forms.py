"""What a task asks, and the check of the answers, which is the same wherever they were given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.jsondata import bounded, dumps
from maestro_queues.queues.contract import schema_errors
from maestro_queues.queues.form_schema import ACTION, COMPLETED_AT, COMPLETED_BY
from maestro_queues.runtime.human_tasks import TaskRecord

if TYPE_CHECKING:
    from jsonschema import ValidationError

Kind = Literal["text", "long_text", "date", "number", "integer", "boolean", "choice", "json"]

# By the type of an output row, or of a form's field.
_KINDS: dict[str, Kind] = {
    "boolean": "boolean",
    "integer": "integer",
    **dict.fromkeys(("number", "double", "float"), "number"),
    **dict.fromkeys(("json", "jsonSchema", "object", "array"), "json"),
}
_TYPES: dict[Kind, tuple[type, ...]] = {"boolean": (bool,), "integer": (int,), "number": (int, float)}
_TYPE_WORDS = {
    "number": "a number, such as 1234.50",
    "integer": "a whole number",
    "string": "text",
    "boolean": "true or false",
}
_FORMAT_WORDS = {"date": "a date, such as 2030-12-31", "email": "a mail address"}
_LIMITS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "needs at least {} characters",
    "maxLength": "may have at most {} characters",
    "pattern": "must match the pattern {}",
}
_LONGEST_LINE = 200


class BadAnswers(Invalid):
    """The answers do not fit the task's form."""

    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__(" ".join(problems.values()))
        self.problems = problems
        """A sentence for each field that is wrong, by its name."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Question:
    name: str
    title: str
    kind: Kind
    description: str = ""
    required: bool = False
    choices: Sequence[tuple[Any, str]] = ()
    """Each value with its label."""
    default: Any = None

    @property
    def is_comment(self) -> bool:
        return self.kind in ("text", "long_text") and "comment" in self.name.casefold()


def questions_of(form: Mapping[str, Any] | None, fields: Mapping[str, str]) -> list[Question]:
    """The form's fields, and then any others that the diagram reads."""
    described = form["properties"] if form else {}
    required = form.get("required", ()) if form else ()
    asked = [_question(name, field, name in required) for name, field in described.items()]
    others = (name for name in fields if name not in described)
    return asked + [Question(name=name, title=name, kind=_KINDS.get(fields[name], "long_text")) for name in others]


def checked_result(task: TaskRecord, action: str | None, answers: Mapping[str, Any], *, asked_only: bool) -> Any:
    """The answers with the action. Unless `asked_only`, a task without a form also takes those it did not ask for."""
    questions = {question.name: question for question in questions_of(task.form, task.fields)}
    result = bounded(dict(answers), "the answer")
    # The diagram reads `Comment`, so an answer typed as `comment` would be lost.
    spelling = {name.casefold(): name for name in (ACTION, *questions)} if task.options or questions else {}
    for name in [name for name in result if name not in questions]:
        if (known := spelling.get(name.casefold(), name)) not in result:
            result[known] = result.pop(name)
    for name in result:
        if name.casefold() in (COMPLETED_BY.casefold(), COMPLETED_AT.casefold()):
            raise Invalid(f"{name} is recorded with the decision, and cannot be given as an answer.")
        if (asked_only or task.form) and name not in questions and name != ACTION:
            raise Invalid(f"Task {task.id} does not ask for '{name:.80}'.{did_you_mean(name[:80], questions)}")
    if (chosen := _chosen(task, action if action is not None else result.get(ACTION))) is not None:
        result[ACTION] = bounded(chosen, "the action")
    _check_declared_types(task, questions, result)
    return _checked_against(task.form, questions, result) if task.form else result


def _chosen(task: TaskRecord, action: Any) -> Any:
    if not task.options:
        return action
    chosen = next((option for option in task.options if option.casefold() == str(action).casefold()), None)
    if action is None or chosen is None:
        hint = did_you_mean(str(action or ""), task.options)
        raise Invalid(f"Task {task.id} needs one of these actions: {', '.join(task.options)}.{hint}")
    return chosen


def _check_declared_types(task: TaskRecord, questions: Mapping[str, Question], result: dict[str, Any]) -> None:
    """For the answers that only an output row describes."""
    for name, declared in task.fields.items():
        if task.form and name in task.form["properties"]:
            continue
        value, types = result.get(name), _TYPES.get(questions[name].kind)
        if declared == "string" and isinstance(value, int):
            # `--answer account=1234` arrives as a number.
            result[name] = dumps(value)
        elif value is not None and types and type(value) not in types:
            raise Invalid(f"The answer '{name}' must be of type {declared}, not {value!r:.80}.")


def _checked_against(form: dict[str, Any], questions: Mapping[str, Question], result: dict[str, Any]) -> Any:
    given = {}
    for name, value in result.items():
        question = questions.get(name)
        if question and name in form["properties"] and isinstance(value, int):
            is_text = question.kind in ("text", "long_text") or dumps(value) in (each for each, _ in question.choices)
            value = dumps(value) if is_text else value
        # A field that was left blank has no answer, so blanks cannot satisfy `required`.
        if value is not None and not (isinstance(value, str) and not value.strip()):
            given[name] = value
    # The action is there for the form's conditions to read. Answers that nothing asks for were refused above.
    schema = {key: value for key, value in form.items() if key not in ("additionalProperties", "unevaluatedProperties")}
    problems: dict[str, str] = {}
    for error in schema_errors(schema, given):
        for name, problem in _problems(error, questions):
            label = f"'{questions[name].title}'" if name in questions else "The answers"
            if name in questions and questions[name].title.casefold() != name.casefold():
                label += f" ({name})"
            problems.setdefault(name, f"{label} {problem}.")
    if problems:
        raise BadAnswers({name: problems[name] for name in (*questions, *problems) if name in problems})
    return given


def _problems(error: "ValidationError", questions: Mapping[str, Question]) -> Iterator[tuple[str, str]]:
    """Each field's name, and what is wrong with it. An answer may be sensitive, so none is quoted."""
    rule = str(error.validator)
    wanted: Any = error.validator_value
    answers: Any = error.instance
    if not error.absolute_path:
        if rule == "required":
            yield from ((name, "is required") for name in wanted if name not in answers)
        elif rule == "dependentRequired":
            needed = (name for other, names in wanted.items() if other in answers for name in names)
            yield from ((name, "is required") for name in needed if name not in answers)
        else:
            yield "", f"do not meet the form's rule '{rule}'"
        return
    name = str(error.absolute_path[0])
    question = questions.get(name)
    if len(error.absolute_path) > 1:
        yield name, f"has a part that does not meet the form's rule '{rule}'"
    elif rule == "oneOf" and question and question.choices:
        yield name, f"must be one of: {', '.join(str(value) for value, _ in question.choices)}"
    elif rule == "enum":
        yield name, f"must be one of: {', '.join(map(str, wanted))}"
    elif rule == "const":
        yield name, f"must be {dumps(wanted)}"
    elif rule == "type":
        yield name, f"must be {_TYPE_WORDS.get(_type_of(wanted), f'a JSON {_type_of(wanted)}')}"
    elif rule == "format":
        yield name, f"must be {_FORMAT_WORDS.get(wanted, wanted)}"
    else:
        yield name, _LIMITS[rule].format(wanted) if rule in _LIMITS else f"does not meet the form's rule '{rule}'"


def _question(name: str, field: Mapping[str, Any], required: bool) -> Question:
    labelled = (each for each in field.get("oneOf", ()) if isinstance(each, dict) and "const" in each)
    choices = [(each["const"], str(each.get("title", each["const"]))) for each in labelled]
    choices += [(value, str(value)) for value in field.get("enum", ()) if value is not None]
    kind = _KINDS.get(_type_of(field.get("type", "json")), "text")
    if choices:
        kind = "choice"
    elif kind == "text" and field.get("format") == "date":
        kind = "date"
    elif kind == "text" and (field.get("format") == "textarea" or field.get("maxLength", 0) > _LONGEST_LINE):
        kind = "long_text"
    return Question(
        name=name,
        title=field.get("title") or name,
        kind=kind,
        description=field.get("description", ""),
        required=required,
        choices=choices,
        default=field.get("default"),
    )


def _type_of(declared: str | list[str]) -> str:
    return declared if isinstance(declared, str) else next((each for each in declared if each != "null"), "null")
