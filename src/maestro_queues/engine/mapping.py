"""A node's output rows, which copy its result, its error or any other value into variables."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.engine.evaluation import Compiler, names_at, row_value
from maestro_queues.engine.patches import TrackedDict
from maestro_queues.engine.tokens import Token
from maestro_queues.engine.variables import Variables
from maestro_queues.errors import Invalid
from maestro_queues.expressions.closures import Names
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.expression import JsonTemplate
from maestro_queues.expressions.tree import Path
from maestro_queues.jsondata import dumps, plain

_RESERVED = frozenset({"vars", "bindings", "metadata", "iterator", "this", "Error"})
_WITHOUT_RESULT = frozenset(
    {Behaviour.END, Behaviour.PASS, Behaviour.ASSIGN, Behaviour.SUBPROCESS, Behaviour.EVENT_SUBPROCESS}
    | {Behaviour.THROW_ERROR, Behaviour.TERMINATE, Behaviour.LINK_THROW, Behaviour.LINK_CATCH}
)


class OutputRow(NamedTuple):
    variable: str
    type: str
    value: JsonTemplate
    reads_error: bool
    builds: bool
    """Whether it may make a list or object, which has to keep within the limit on depth."""
    as_text: bool
    copies_outcome: bool


class Outputs:
    def __init__(self, node: Node, compiler: Compiler, variables: Variables) -> None:
        self.variables = variables
        self.has_result = node.behaviour not in _WITHOUT_RESULT or node.may_call
        self.rows = tuple(self._compile(node, compiler))
        self.gathered = {row.variable for row in self.rows if variables.is_list(row.variable) and not row.reads_error}

    def _compile(self, node: Node, compiler: Compiler) -> Iterator[OutputRow]:
        for row in node.outputs:
            if row.var is None:
                continue
            kind = self.variables.type_of(row.var)
            source = row_value(row, kind)
            if self.has_result and not row.custom and row.value in (None, "", "."):
                chosen = node.behaviour is Behaviour.HUMAN and self.variables.analysis.is_compared_with_text(row.var)
                source = "=Action" if chosen else "=Error" if row.name == "Error" else "=result"
            elif row.value is None:
                continue
            value = compiler.template(source)
            # Maestro hands an event subprocess its error as JSON text. Paths read into such text as well.
            as_text = node.behaviour is Behaviour.CATCH_ERROR and kind == "string"
            builds = not isinstance(source, str) or any(not isinstance(each.tree, Path) for each in value.expressions)
            copies = any(value.reads == {("vars", each)} for each in self.variables.outcome_ids)
            yield OutputRow(row.var, row.type or kind, value, "Error" in value.names, builds, as_text, copies)

    def fields_read(self) -> dict[str, str]:
        """The fields of the result that rows read, each with the type of the row that reads it."""
        fields: dict[str, str] = {}
        for row in self.rows:
            for path in sorted(row.value.reads, key=str):
                steps = path[1:] if path[0] in ("result", "response") else path
                if steps and steps[0] not in _RESERVED:
                    fields.setdefault(str(steps[0]), (row.type or "any") if len(steps) == 1 else "json")
        return fields

    def apply(self, token: Token, result: Any = None, **own: Any) -> None:
        """Each row sees what the rows before it wrote. `own` are further names for them to read."""
        if self.has_result:
            own = _result_names(result) | own
        for row in self.rows:
            self._write(token, row, {**names_at(token), **own})

    def preview(self, token: Token, result: Any) -> dict[str, Any]:
        """What those rows that can be evaluated would write. Nothing is written."""
        names, values = {**names_at(token), **_result_names(result)}, {}
        for row in self.rows:
            with suppress(EvaluationError, Invalid):
                values[row.variable] = plain(row.value.evaluate(names), row.variable)
        return values

    def record_error(self, token: Token, error: dict[str, Any]) -> None:
        """A step that failed has no result, so only the rows that read its error apply."""
        for row in self.rows:
            if row.reads_error:
                try:
                    self._write(token, row, {**names_at(token), "Error": error})
                except EvaluationError:
                    # The step's own failure is the one to report.
                    continue

    def _write(self, token: Token, row: OutputRow, names: Names) -> None:
        value = row.value.evaluate(names)
        if row.builds and isinstance(value, (list, dict)):
            try:
                value = plain(value, f"The value for '{row.variable}'")
            except Invalid as error:
                raise EvaluationError(str(error)) from error
        if row.as_text and isinstance(value, dict):
            value = dumps(value)
        if row.variable in self.gathered and "index" in token.internal_data and not isinstance(value, list):
            gathered = TrackedDict.inside(token.parent.internal_data, "gathered")
            gathered.put(f"{token.internal_data['index']} {row.variable}", value)
        else:
            self.variables.write(token, row.variable, value, copied=row.copies_outcome)


def _result_names(result: Any) -> dict[str, Any]:
    fields = result if isinstance(result, dict) else {}
    shadowed = {name: value for name, value in fields.items() if name not in _RESERVED}
    return {"response": result, "this": {"result": result}, **shadowed, "result": result, "Error": None}
