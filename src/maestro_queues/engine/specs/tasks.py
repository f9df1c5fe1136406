"""Tasks done by a Python handler, by a script, or by a person."""

from collections.abc import Iterable, Iterator
from typing import Any

from maestro_queues.diagram.behaviour import is_named
from maestro_queues.diagram.literals import typed
from maestro_queues.diagram.model import Node, Row
from maestro_queues.diagram.people import ASSIGNEE, EXCLUDE, maestro_assignee, named_people, shown_rows, task_form
from maestro_queues.diagram.vocabulary import OUTCOME, SOURCE, VERDICT
from maestro_queues.engine.element import Loading
from maestro_queues.engine.evaluation import Compiler, names_at, row_value
from maestro_queues.engine.refusals import REFUSING
from maestro_queues.engine.requests import Call, HumanTask
from maestro_queues.engine.results import Results
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.tokens import Reply, Token
from maestro_queues.engine.withholding import Outgoing, ValueOf
from maestro_queues.expressions.closures import Names
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.javascript import compile_script
from maestro_queues.expressions.values import describe, to_text
from maestro_queues.queues.form_schema import ACTION, COMPLETED_AT, COMPLETED_BY, form_problem


class Arguments:
    """A node's input rows as one object. A row that is the whole body gives its fields, and any other its name."""

    def __init__(self, rows: Iterable[Row], compiler: Compiler) -> None:
        self._rows = [(row.name, row.is_body, compiler.template(row_value(row))) for row in rows]
        self.templates = [template for _, _, template in self._rows]

    def evaluate(self, names: Names) -> dict[str, Any]:
        return self.assemble(lambda template: template.evaluate(names))

    def assemble(self, value_of: ValueOf) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        for name, is_body, template in self._rows:
            value = value_of(template)
            if is_body and isinstance(value, dict):
                arguments.update(value)
            elif not (is_body and value is None):
                arguments[name] = value
        return arguments


class HandledTask(Activity):
    """A task that a Python handler runs, or may run in its place. Its result may be a refusal."""

    has_effect = True
    outgoing: Outgoing

    def __init__(self, node: Node, loading: Loading, role: str = "") -> None:
        super().__init__(node, loading, role)
        self.results = Results(node, self.rows, self.variables)

    def request_fields(self, value_of: ValueOf) -> dict[str, Any]:
        """Those that are made from its `outgoing` parts."""
        raise NotImplementedError

    def answered(self, token: Token, answer: Reply) -> bool | None:
        done = super().answered(token, answer)
        # The step that refused has been tried again, and has finished. Whatever it returned, a cycle must end here.
        if done and token.carried and (refusal := token.refusal_on_branch) and refusal.element == self.bpmn_id:
            self.variables.report_success(token)
        return done

    def report_refusal(self, token: Token, result: Any) -> bool:
        """A handler that refuses means it, whatever the task's rows map."""
        if (refusal := self.results.refusal(result)) is not None:
            self.report(token, refusal)
        return refusal is not None

    def report(self, token: Token, result: dict[str, Any]) -> None:
        self.write(token, {key: result[key] for key in VERDICT if key in result})

    def write(self, token: Token, values: dict[str, Any]) -> None:
        cleans_up = self.bpmn_id in token.top.always and values.get(OUTCOME) not in REFUSING
        if cleans_up and self.variables.read(token.variables(), OUTCOME) is not None:
            # Its success() must not replace the output of the step that did the work.
            values = {key: value for key, value in values.items() if key not in VERDICT}
        self.variables.write_named(token, values)


class HandlerTask(HandledTask):
    def load(self, node: Node, loading: Loading) -> None:
        self.arguments = Arguments(node.inputs, loading.compiler)
        self.settings = loading.compiler.rows(row for row in node.context if row.name != "inputSchema")
        self.outgoing = Outgoing(*self.arguments.templates, self.settings)
        self.is_bare = node.is_bare
        self.fetches_source = is_named(node, "fetch_source")
        self.maps_outcome = any(row.variable in self.variables.outcome_ids for row in self.rows.rows)

    def begin(self, token: Token) -> None:
        names = names_at(token)
        loops = names.get("iterator")
        withheld = self.outgoing.withhold(names)
        fields = {"withheld": withheld} if withheld else self.request_fields(lambda part: part.evaluate(names))
        token.top.ask(token, Call, iterator=loops[-1] if loops else None, **fields)

    def request_fields(self, value_of: ValueOf) -> dict[str, Any]:
        return {"inputs": self.arguments.assemble(value_of), "settings": value_of(self.settings)}

    def resume(self, token: Token, result: Any) -> bool | None:
        if isinstance(result, dict):
            self._take_object(token, result)
        elif self.report_refusal(token, result):
            pass
        elif self.fetches_source and isinstance(result, list) and (self.is_bare or not self.rows.rows):
            self.variables.write_named(token, {SOURCE: result})
        elif self.is_bare and result is not None:
            raise EvaluationError(
                f"The handler of '{self.node.label}' returned {describe(result)}. "
                "Return a dict of variables, success(), failure(), defer() or nothing.",
                code="InvalidResult",
            )
        return super().resume(token, result)

    def _take_object(self, token: Token, result: dict[str, Any]) -> None:
        key = self.variables.misspelt_outcome(result)
        if key and (self.is_bare or (result[key] in REFUSING and key not in self.rows.fields_read())):
            message = f"The handler of '{self.node.label}' returned '{key}', which nothing reads. Write {OUTCOME}."
            raise EvaluationError(message, code="InvalidResult")
        if self.is_bare:
            self.write(token, result)
        elif not self.report_refusal(token, result) and OUTCOME in result and not self.maps_outcome:
            self.report(token, result)


class ScriptTask(Activity):
    def load(self, node: Node, loading: Loading) -> None:
        source = node.script or ""
        # A lone word can do nothing but fail. Sketches and editor fixtures use one as a label.
        placeholder = not source.strip() or (not self.rows.rows and source.strip().replace("_", "").isalnum())
        self.script = None if placeholder else compile_script(source)
        loading.compiler.runs_scripts |= self.script is not None
        self.arguments = Arguments(node.inputs, loading.compiler)
        # The designer's scripts return the value, and Maestro wraps it. Older ones return {response: value}.
        self.always_wraps = node.script_version == "v3" and node.type != "BPMN.ScriptTask"
        reads = (path for row in self.rows.rows for path in row.value.reads)
        self.reads_response = any(("result", "response") in (path[:2], path[1:3]) for path in reads)

    def begin(self, token: Token) -> bool:
        names = names_at(token)
        value = self.script.run({**names, **self.arguments.evaluate(names)}) if self.script else None
        if self.rows.rows:
            wrapped = isinstance(value, dict) and "response" in value
            wraps = self.always_wraps or (self.reads_response and not wrapped)
            self.rows.apply(token, {"response": value} if wraps else value, this={"result": value})
        return True

    def shown_error(self, error: dict[str, Any]) -> dict[str, Any]:
        # Maestro capitalises the keys in a script task's own Error row, and files read both spellings.
        return error | {key.capitalize(): value for key, value in error.items()}


class PersonTask(Activity):
    has_effect = True

    def load(self, node: Node, loading: Loading) -> None:
        self.manual = True
        self.arguments = Arguments(shown_rows(node), loading.compiler)
        self.title = loading.compiler.template(node.setting("taskTitle", "HitlTaskTitle", "title"))
        self.priority = loading.compiler.template(node.setting("priority"))
        written = {name: named_people(node, name) for name in (ASSIGNEE, EXCLUDE)}
        self.people = {name: loading.compiler.template(value) for name, value in written.items() if value}
        self.recipient = loading.compiler.template(maestro_assignee(node))
        self.form_problem = form_problem(task_form(node), node.label)
        self.options = _options(node)
        not_asked = (ACTION, COMPLETED_BY, COMPLETED_AT, "hitlTask")
        self.fields = {name: kind for name, kind in self.rows.fields_read().items() if name not in not_asked}

    def begin(self, token: Token) -> None:
        if self.form_problem:
            raise EvaluationError(self.form_problem, code="BadForm")
        names = names_at(token)
        people = {row: list(_names_of(template.evaluate(names))) for row, template in self.people.items()}
        for row in (row for row, named in people.items() if not all(named)):
            # Otherwise a missing value would quietly open the task to everyone.
            message = f"The {row} of '{self.node.label}' has a value that is no name. To name nobody, give []."
            raise EvaluationError(message, code="MissingName")
        assignees = people.get(ASSIGNEE, filter(None, _names_of(self.recipient.evaluate(names))))
        token.top.ask(
            token,
            HumanTask,
            title=to_text(self.title.evaluate(names)) or self.node.label,
            options=self.options,
            inputs=self.arguments.evaluate(names),
            fields=self.fields,
            assignee=", ".join(assignees) or None,
            exclude=people.get(EXCLUDE, []),
            priority=to_text(self.priority.evaluate(names)) or None,
        )

    def resume(self, token: Token, result: Any) -> bool | None:
        if self.node.is_bare and not self.rows.rows and isinstance(result, dict):
            self.variables.write_named(token, result)
        return super().resume(token, result)


def _names_of(value: Any) -> Iterator[str]:
    """The names in a value, with an empty one for each part that is no name."""
    if isinstance(value, list):
        for each in value:
            yield from _names_of(each)
    elif isinstance(value, dict):
        yield from _names_of(value.get("Value") or value.get("value"))
    else:
        text = "" if isinstance(value, bool) else to_text(value).strip()
        yield text if any(map(str.isalnum, text)) else ""


def _options(node: Node) -> tuple[str, ...]:
    rows = sorted(node.outputs, key=lambda row: "Action" not in (row.value or ""))
    listed = next((typed(row.options, "json") for row in rows if row.options), None)
    options = listed or typed(node.setting("actions"), "json") or []
    if not isinstance(options, list):
        options = to_text(options).split(",")
    texts = (to_text(each.get("value") if isinstance(each, dict) else each).strip() for each in options)
    return tuple(dict.fromkeys(filter(None, texts)))
