"""A business rule task that runs a decision in FEEL. It has no effect, so it is simply done again after a crash."""

from typing import Any

from maestro_queues.diagram.dmn.deciding import decide
from maestro_queues.diagram.dmn.model import Decision, Table
from maestro_queues.diagram.model import MultiInstance, Node
from maestro_queues.diagram.vocabulary import ITEM, OUTCOME, VERDICT
from maestro_queues.engine.element import Loading
from maestro_queues.engine.evaluation import names_at
from maestro_queues.engine.refusals import REFUSING
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.specs.tasks import Arguments
from maestro_queues.engine.tokens import Token
from maestro_queues.errors import Invalid
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.jsondata import plain


class DecisionTask(Activity):
    # After a refusal its inputs may never have been set, and its failure would hide the refusal.
    has_effect = True

    def load(self, node: Node, loading: Loading) -> None:
        self.call = loading.diagram.decisions[node.id]
        self.arguments = Arguments(node.inputs, loading.compiler)
        self.has_arguments = any(row.data not in (None, "", {}) for row in node.inputs)
        self.maps_outcome = any(row.variable in self.variables.outcome_ids for row in self.rows.rows)
        loops = (each.loop for each in (node, *loading.diagram.ancestors(node.id)))
        self.aliases = [loop.element for loop in loops if isinstance(loop, MultiInstance) and loop.element]

    def begin(self, token: Token) -> bool | None:
        top = token.top
        values, fired = decide(self.call.decisions, self._given(token), top.now.astimezone(top.zone))
        top.decided += [(self.bpmn_id, each) for each in fired]
        assert self.node.decision is not None
        columns = {name: each.column(column, values[each]) for name, (each, column) in self.call.results.items()}
        result: Any = columns
        if self.node.decision.variable:
            result = _shaped(self.call.wanted[0], values[self.call.wanted[0]], self.node.decision.shape)
        try:
            result = plain(result, f"The result of '{self.node.label}'")
            verdict = plain({name: columns[name] for name in VERDICT if name in columns}, "The verdict")
        except Invalid as error:
            raise EvaluationError(str(error)) from error
        self._report_refusal(token, verdict)
        return self.resume(token, result)

    def _report_refusal(self, token: Token, verdict: dict[str, Any]) -> None:
        """A table that refuses means it, as a handler does, whatever the task's rows map."""
        outcome = verdict.get(OUTCOME)
        if isinstance(outcome, list):
            # Several rules fired, and the worst of them stands.
            outcome = next((each for each in REFUSING if each in outcome), None)
            rule = verdict[OUTCOME].index(outcome) if outcome else 0
            lists = {name: each for name, each in verdict.items() if isinstance(each, list) and rule < len(each)}
            verdict = {name: each[rule] for name, each in lists.items()}
        # Any other word is a misspelling that the write reports, unless a row translates it.
        if outcome in REFUSING or not (outcome in (None, "success") or self.maps_outcome):
            self.variables.write_named(token, verdict)

    def _given(self, token: Token) -> dict[str, Any]:
        names = names_at(token)
        if self.has_arguments:
            return self.arguments.evaluate(names)
        variables = self.variables.by_name(names["vars"])
        item = variables.get(ITEM)
        fields = item if isinstance(item, dict) else {}
        # A variable that is declared and not yet set must not hide the item's field of the same name.
        inputs = variables | {name: value for name, value in fields.items() if variables.get(name) is None}
        return inputs | {alias: names[alias] for alias in self.aliases if alias in names}


def _shaped(decision: Decision, value: Any, shape: str) -> Any:
    """As Camunda 7's `mapDecisionResult` has it."""
    if shape == "value":
        return value
    table = decision.logic if isinstance(decision.logic, Table) else None
    rows = value if table and table.gives_list and isinstance(value, list) else [] if value is None else [value]
    if table is None or len(table.outputs) == 1:
        rows = [{next(iter(decision.columns), decision.name): each} for each in rows]
    if shape == "resultList":
        return rows
    if shape != "singleResult" and any(len(row) > 1 for row in rows):
        raise EvaluationError(f"'{decision.name}' has several outputs, so it cannot be mapped as {shape}.")
    results = rows if shape == "singleResult" else [each for row in rows for each in row.values()]
    if shape != "collectEntries" and len(results) > 1:
        raise EvaluationError(f"'{decision.name}' gave {len(results)} results, so it cannot be mapped as {shape}.")
    return results if shape == "collectEntries" else next(iter(results), None)
