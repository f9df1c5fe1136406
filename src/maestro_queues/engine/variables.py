"""A diagram's variables: their first values, reading and writing them by name, and what writing the outcome does."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.literals import typed
from maestro_queues.diagram.vocabulary import OUTCOME, severity
from maestro_queues.engine.refusals import REFUSING, Carried, Stage
from maestro_queues.engine.requests import RoutedError, StepError
from maestro_queues.engine.tokens import Token
from maestro_queues.engine.trail import Note
from maestro_queues.errors import did_you_mean
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.values import to_text

_REFUSAL_DETAILS = ("failureType", "failureReason", "failureDetail", "postponeUntil", "postponeDeadline")
_NOTES: dict[str, Note] = {"failure": "refused", "defer": "deferred"}


class Variables:
    def __init__(self, diagram: Diagram) -> None:
        self.declared = declared = diagram.variables
        self.analysis = analysis = diagram.analysis
        self._defaults = {each.id: typed(each.default, each.type) for each in declared.values()}
        self._outputs = [each for each in declared.values() if each.direction == "output" and each.scope is None]
        self._ids = analysis.written_ids
        self._input_ids = analysis.input_ids
        self._outcomes = analysis.outcome_words
        self._harmless = tuple(word for word in self._outcomes if word not in REFUSING)
        self.outcome_ids = analysis.outcome_ids
        self.refusal_ids = self.outcome_ids.union(*map(analysis.ids_of, _REFUSAL_DETAILS))
        """The variables that a refusal sets: the outcome, and its reason or date."""
        self._success = dict.fromkeys(self.refusal_ids) | dict.fromkeys(self.outcome_ids, "success")

    def initial(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        values = self._defaults.copy()
        for key, value in inputs.items():
            for variable in self._input_ids.get(key) or (key,):
                values[variable] = value
        return values

    def outputs(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {each.name: values.get(each.id) for each in self._outputs}

    def by_name(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """As they pass from one process to another, which knows nothing of this one's ids."""
        undeclared = {key: value for key, value in values.items() if key not in self.declared}
        return undeclared | {name: values.get(ids[0]) for name, ids in self._ids.items()}

    def id_of(self, name: str) -> str:
        return self._ids.get(name, (name,))[0]

    def read(self, values: Mapping[str, Any], name: str) -> Any:
        """A variable by name, declared or not. Empty text counts as unset."""
        value = values.get(self._ids[name][0]) if name in self._ids else None
        if value is None:
            value = values.get(name)
        return None if value == "" else value

    def after_success(self, names: Mapping[str, Any]) -> dict[str, Any]:
        """An expression's names as they would be had the step succeeded instead of refusing."""
        return {**names, "vars": names["vars"] | self._success}

    def write(self, token: Token, variable: str, value: Any, *, copied: bool = False) -> None:
        """Set one variable, as an output row does. A `copied` value is the outcome itself, read back."""
        if variable not in self.refusal_ids:
            token.assign(variable, value)
        elif variable in self.outcome_ids and not only_restates(token, value, copied):
            self._report_one(token, variable, value)
        else:
            self._assign(token, {variable: value})

    def write_named(self, token: Token, values: Mapping[str, Any]) -> None:
        """Set variables by name or id, as a step's result does: all of them, or none if its outcome is invalid."""
        others, verdict = {}, {}
        outcomes: list[Any] = []
        for key, value in values.items():
            for variable in self._ids.get(key) or (key,):
                if variable not in self.refusal_ids:
                    others[variable] = value
                    continue
                verdict[variable] = value
                if variable in self.outcome_ids:
                    self._check(value)
                    # The outcome may be given under several ids. A refusal under any of them counts.
                    outcomes.insert(0 if value in REFUSING else len(outcomes), value)
        if outcomes:
            self._report(token, outcomes[0], verdict)
        elif verdict:
            self._assign(token, verdict)
        for variable, value in others.items():
            token.assign(variable, value)

    def adopt_stored_outcome(self, token: Token) -> None:
        """For an outcome that came past `write`: an input, or one that a Spiff program put in `task.data`."""
        refusals, store = token.top.refusals, token.data
        for variable in self.outcome_ids:
            value = store.get(variable)
            if variable in refusals.unrefused:
                if value != refusals.values_for(refusals.worst)[variable]:
                    refusals.show_worst()
                    self._report_one(token, variable, value)
            elif value is not None and value != self._defaults.get(variable) and value not in self._harmless:
                store[variable] = self._defaults.get(variable)
                self._report_one(token, variable, value)

    def report_success(self, token: Token) -> None:
        self.write_named(token, {OUTCOME: "success"})

    def is_reported(self, values: Mapping[str, Any], variable: str) -> bool:
        """Whether an outcome variable holds a refusal that is not just its declared default."""
        return values.get(variable) in REFUSING and values[variable] != self._defaults.get(variable)

    def _report_one(self, token: Token, variable: str, outcome: Any) -> None:
        self._check(outcome)
        self._report(token, outcome, {variable: outcome})

    def _report(self, token: Token, outcome: Any, values: dict[str, Any]) -> None:
        """A step says how the item stands. `values` are the outcome and its details, by id."""
        refusals, carried, element = token.top.refusals, token.standing, token.task_spec.bpmn_id
        if element in token.top.always and (carried is not None or outcome in REFUSING):
            if outcome in REFUSING:
                self._record_ignored(token, outcome, values)
            return
        if carried is not None and carried.stage is Stage.ON_BRANCH:
            # A step that only reports the refusal may well return success(). The mark after it still needs the reason.
            if outcome in REFUSING or token.task_spec.in_net:
                earlier = carried.refusal.values
                values = {key: earlier[key] for key in earlier.keys() - self.outcome_ids} | values
            refusals.overrule(carried.refusal)
            token.carried = carried = None
        if outcome in REFUSING:
            token.top.trail.note(element, _NOTES[outcome])
            if carried is None or severity(outcome) > severity(carried.refusal.outcome):
                carried = refusals.merge((carried, Carried(refusals.add(outcome, element, values), Stage.UNREAD)))
            token.carried = carried and Carried(carried.refusal, Stage.UNREAD)
        elif carried is None:
            self._assign(token, values)

    def _record_ignored(self, token: Token, outcome: str, values: dict[str, Any]) -> None:
        """A clean-up step cannot change the outcome, but its refusal must be seen."""
        element = token.task_spec.bpmn_id
        reason = to_text(self.read(values, "failureReason")) or f'It set {OUTCOME} to "{outcome}".'
        error = StepError(code="Refused", message=reason, detail=to_text(self.read(values, "failureDetail")))
        token.top.trail.note(element, _NOTES[outcome])
        token.top.errors.append(
            RoutedError(element=element, occurrence=token.occurrence, error=error, named=False, secondary=True)
        )

    def _assign(self, token: Token, values: dict[str, Any]) -> None:
        if not token.top.refusals.standing:
            for variable, value in values.items():
                token.assign(variable, value)
        elif token.refusal is None or token.task_spec.bpmn_id not in token.top.always:
            token.top.refusals.assign(token.refusal, values)

    def _check(self, outcome: Any) -> None:
        # A gateway's default branch would turn a misspelt "failed" into a success.
        if outcome is not None and outcome not in self._outcomes:
            shown = json.dumps(outcome, ensure_ascii=False)
            raise EvaluationError(
                f"{OUTCOME} was set to {shown:.80}, which is not one of: {', '.join(self._outcomes)}."
                + (did_you_mean(outcome[:80], self._outcomes) if isinstance(outcome, str) else ""),
                code="InvalidOutcome",
            )

    def misspelt_outcome(self, keys: Iterable[str]) -> str | None:
        """A key such as `item_outcome`, which is meant for the gateway and which nothing in the diagram reads."""
        for key in keys:
            if key != OUTCOME and key.replace("_", "").casefold() == "itemoutcome" and not self._is_known(key):
                return key
        return None

    def _is_known(self, key: str) -> bool:
        return key in self.declared or key in self._ids or key in self.analysis.variables_read

    def type_of(self, variable: str) -> str:
        return self.declared[variable].type if variable in self.declared else ""

    def is_list(self, variable: str) -> bool:
        if variable not in self.declared:
            return False
        schema = typed(self.declared[variable].schema, "json")
        return self.type_of(variable) == "array" or (isinstance(schema, dict) and schema.get("type") == "array")


def only_restates(token: Token, outcome: Any, copied: bool) -> bool:
    """A row may repeat the token's own refusal. Elsewhere on the refusal's branch, the same word is a new refusal."""
    if token.refusal is None or token.refusal.outcome != outcome:
        return False
    return copied or token.is_held_back or token.task_spec.in_net
