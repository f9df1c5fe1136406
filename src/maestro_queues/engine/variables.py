"""A diagram's variables: their ids and names, their first values, and the rule on `itemOutcome`."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Variable
from maestro_queues.engine.evaluation import typed
from maestro_queues.engine.siblings import steps_with_siblings
from maestro_queues.engine.tokens import Token
from maestro_queues.errors import did_you_mean
from maestro_queues.expressions.errors import EvaluationError

OUTCOME = "itemOutcome"
OUTCOMES = ("success", "failure", "defer")

_GRAVITY = ("success", "defer", "failure")
_QUOTED = re.compile(r""""([^"\\]*)"|'([^'\\]*)'""")


class Variables:
    """Expressions use ids, while callers, handlers and marks use names. This is where the two meet."""

    def __init__(self, diagram: Diagram) -> None:
        self.declared = declared = diagram.variables
        self._text = "\n".join(_texts(diagram))
        self._defaults = {each.id: typed(each.default, each.type) for each in declared.values()}
        self._outputs = [each for each in declared.values() if each.direction == "output" and each.scope is None]
        self._ids: dict[str, tuple[str, ...]] = {}
        self._input_ids: dict[str, tuple[str, ...]] = {}
        named: dict[str, list[Variable]] = {}
        for each in declared.values():
            named.setdefault(each.name, []).append(each)
        read = set(re.findall(r"vars\??\.(\w+)", self._text))
        for name, holders in named.items():
            working = min(holders, key=lambda each: (each.direction != "inputOutput", each.direction == "input"))
            # Some files read a variable by its name where they should use its id.
            ids = (name,) if name in declared else (working.id, name) if name in read else (working.id,)
            self._ids[name] = ids
            self._input_ids[name] = (*ids, *(each.id for each in holders if each.direction == "input"))
        triggered = [each for each in declared.values() if each.direction == "input" and each.scope is None]
        self._input_ids["queueItem"] = (
            *self._input_ids.get("queueItem", ("queueItem",)),
            *(each.id for each in triggered if each.name.casefold() == "queueitem"),
        )
        self.outcome_ids = frozenset({OUTCOME, *(each.id for each in named.get(OUTCOME, ()))})
        self._outcomes = tuple(dict.fromkeys((*OUTCOMES, *_named_outcomes(diagram, self.outcome_ids))))
        # A diagram that tests for "success" has told every other outcome apart from it.
        quoted = set(re.findall(r"""["'`](success|failure|defer)\\?["'`]""", self._text))
        self._unheeded = () if "success" in quoted else tuple({"failure", "defer"} - quoted)
        self._with_siblings = steps_with_siblings(diagram, self.outcome_ids)

    def unheeded_outcome(self, values: Mapping[str, Any]) -> str | None:
        """The present outcome, if it is `failure` or `defer` and the diagram never tests for it."""
        outcome = self._reported(values)
        return str(outcome) if outcome in self._unheeded else None

    def is_outweighed(self, token: Token, outcome: Any) -> bool:
        """Whether a step beside this one has reported worse. Otherwise the last to finish would decide the mark."""
        if token.task_spec.bpmn_id not in self._with_siblings or outcome not in _GRAVITY:
            return False
        return self._reported(token.workflow.variables()) in _GRAVITY[_GRAVITY.index(outcome) + 1 :]

    def _reported(self, values: Mapping[str, Any]) -> Any:
        outcome = self.read(values, OUTCOME)
        return None if outcome == self._defaults.get(self.id_of(OUTCOME)) else outcome

    def misspelt_outcome(self, keys: Iterable[str]) -> str | None:
        """A key such as `item_outcome`, which is meant for the gateway and which nothing in the diagram reads."""
        alike = (key for key in keys if key != OUTCOME and key.replace("_", "").casefold() == "itemoutcome")
        return next((key for key in alike if key not in (*self.declared, *self._ids) and key not in self._text), None)

    def initial(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        values = self._defaults.copy()
        for key, value in inputs.items():
            for variable in self._input_ids.get(key) or (key,):
                values[variable] = value
        return values

    def outputs(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {each.name: values.get(each.id) for each in self._outputs}

    def id_of(self, name: str) -> str:
        return self._ids.get(name, (name,))[0]

    def read(self, values: Mapping[str, Any], name: str) -> Any:
        """A variable by name, declared or not. Empty text counts as unset."""
        value = values.get(self._ids[name][0]) if name in self._ids else None
        if value is None:
            value = values.get(name)
        return None if value == "" else value

    def write(self, token: Token, variable: str, value: Any) -> None:
        if variable in self.outcome_ids:
            self.check_outcome(value)
        token.workflow.assign(variable, value)

    def write_named(self, token: Token, values: Mapping[str, Any]) -> None:
        """Set variables by name or id: all of them, or none if the outcome among them is refused."""
        for key in self.outcome_ids:
            if key in values:
                self.check_outcome(values[key])
        scope = token.workflow
        for key, value in values.items():
            for variable in self._ids.get(key) or (key,):
                scope.assign(variable, value)

    def check_stored_outcome(self, token: Token) -> None:
        """For a value that came past `write`: an input, or one that a Spiff program put in `task.data`."""
        for variable in self.outcome_ids:
            value = token.data.get(variable)
            if value not in self._outcomes and value != self._defaults.get(variable):
                token.data[variable] = None
                self.check_outcome(value)

    def check_outcome(self, value: Any) -> None:
        # A gateway's default branch would turn a misspelt "failed" into a success.
        if value is not None and value not in self._outcomes:
            shown = json.dumps(value, ensure_ascii=False)
            raise EvaluationError(
                f"{OUTCOME} was set to {shown:.80}, which is not one of: {', '.join(self._outcomes)}."
                + (did_you_mean(value[:80], self._outcomes) if isinstance(value, str) else ""),
                code="InvalidOutcome",
            )

    def type_of(self, variable: str) -> str:
        return self.declared[variable].type if variable in self.declared else ""

    def is_list(self, variable: str) -> bool:
        if variable not in self.declared:
            return False
        schema = typed(self.declared[variable].schema, "json")
        return self.type_of(variable) == "array" or (isinstance(schema, dict) and schema.get("type") == "array")

    def is_parsed_as_json(self, variable: str) -> bool:
        return re.search(rf"JSON\.parse\(\s*vars\.{re.escape(variable)}\s*\)", self._text) is not None

    def is_compared_with_text(self, variable: str) -> bool:
        return re.search(rf"""vars\.{re.escape(variable)}\s*[=!]==?\s*["']""", self._text) is not None


def _texts(diagram: Diagram) -> Iterator[str]:
    yield from (flow.condition or "" for flow in diagram.flows.values())
    for node in diagram.nodes.values():
        yield from (node.script or "", node.skip_condition or "", str(node.loop or ""))
        yield from (event.timer_text or "" for event in node.events)
        yield from (row.value or "" for row in (*node.context, *node.inputs, *node.outputs))


def _named_outcomes(diagram: Diagram, ids: frozenset[str]) -> Iterator[str]:
    mention = re.compile(rf"\b(?:{'|'.join(map(re.escape, ids))})\b")
    conditions = [flow.condition for flow in diagram.flows.values()]
    for node in diagram.nodes.values():
        loop = node.loop
        conditions += [
            node.skip_condition,
            getattr(loop, "condition", None),
            getattr(loop, "completion_condition", None),
        ]
    for condition in filter(None, conditions):
        # Clause by clause: a word that another variable is compared with is no outcome.
        for clause in filter(mention.search, re.split(r"&&|\|\||\b(?:AndAlso|OrElse)\b", condition)):
            yield from (double or single for double, single in _QUOTED.findall(clause))
