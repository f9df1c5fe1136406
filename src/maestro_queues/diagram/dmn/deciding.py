"""Evaluates decisions: their inputs' types, their rules, and the hit policy."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from maestro_queues.diagram.dmn.model import DataType, Decision, Fired, OutputColumn, Rule, Table
from maestro_queues.errors import did_you_mean
from maestro_queues.expressions.errors import EvaluationError, excerpt
from maestro_queues.expressions.feel.evaluation import Scope, evaluate, located, passes
from maestro_queues.expressions.feel.functions import extreme, total
from maestro_queues.expressions.feel.parser import INPUT, Feel
from maestro_queues.expressions.feel.values import NOW, as_text, describe, equal, from_json, read_as, to_json


class Decided(NamedTuple):
    values: dict[Decision, Any]
    """As JSON."""
    fired: list[Fired]


def decide(decisions: Sequence[Decision], inputs: Mapping[str, Any], now: datetime) -> Decided:
    """Each decision comes after those that it requires. Raises EvaluationError."""
    values: dict[Decision, Any] = {}
    decided = Decided({}, [])
    clock = NOW.set(now)
    try:
        for decision in decisions:
            with located(f"In the decision '{decision.name}'"):
                scope = {name: _input(name, kind, inputs) for name, kind in decision.inputs.items()}
                scope |= {name: each.column(column, values[each]) for name, (each, column) in decision.requires.items()}
                value, rules = value_of(decision.logic, scope)
                values[decision] = conformed(value, decision.type)
                decided.values[decision] = to_json(values[decision])
            if isinstance(decision.logic, Table):
                numbered = tuple((rule.number, rule.description) for rule in rules)
                decided.fired.append(Fired(decision.name, numbered, has_default(decision.logic) and not rules))
    finally:
        NOW.reset(clock)
    return decided


def _input(name: str, kind: DataType, inputs: Mapping[str, Any]) -> Any:
    if name not in inputs:
        # FEEL would take it for null, and a misspelt name would fire the rule for "anything else".
        raise EvaluationError(f"nothing gives the input '{name}'.{did_you_mean(name, inputs)}", code="MissingInput")
    with located(f"the input '{name}'"):
        return conformed(from_json(inputs[name]), kind)


def conformed(value: Any, kind: DataType, *, is_member: bool = False) -> Any:
    """The value as its declared type. Raises EvaluationError if it is of another, or is not allowed."""
    if value is None:
        return None
    if kind.is_list and not is_member:
        return [conformed(each, kind, is_member=True) for each in (value if isinstance(value, list) else [value])]
    if kind.kind is str and isinstance(value, Decimal):
        value = as_text(value)
    elif kind.kind is not None:
        value = read_as(kind.kind, value)
    if kind.is_whole and value != value.to_integral_value():
        raise EvaluationError(f"{describe(value)} is not a whole number.", code="WrongType")
    if kind.fields:
        value = value | {name: conformed(value[name], each) for name, each in kind.fields.items() if name in value}
    if kind.allowed and not passes(kind.allowed.term, value, {INPUT: value}):
        raise EvaluationError(f"{describe(value)} is not one of {excerpt(kind.allowed.text)}.", code="NotAllowed")
    return value


def has_default(table: Table) -> bool:
    return any(column.default for column in table.outputs)


def value_of(logic: Table | Feel, scope: Scope) -> tuple[Any, list[Rule]]:
    """The value, and the rules that gave it."""
    if not isinstance(logic, Table):
        return evaluate(logic.term, scope), []
    hits = [(rule, _outputs(logic, rule, scope)) for rule in _matching(logic, scope)]
    if not hits and has_default(logic):
        defaults = [_output(column, column.default, scope) for column in logic.outputs]
        return _shaped(logic, defaults), []
    hits = _chosen(logic, hits)
    rules, results = [rule for rule, _ in hits], [_shaped(logic, outputs) for _, outputs in hits]
    match logic.aggregation:
        case "COUNT":
            return Decimal(len(results)), rules
        case "SUM":
            return total([each for each in results if each is not None]), rules
        case "MIN" | "MAX":
            return extreme("<" if logic.aggregation == "MIN" else ">", [e for e in results if e is not None]), rules
    return results if logic.gives_list else next(iter(results), None), rules


def _matching(table: Table, scope: Scope) -> list[Rule]:
    subjects = []
    for column in table.inputs:
        with located(f"the column '{column.label}'"):
            subject = conformed(evaluate(column.expression.term, scope), column.type)
        subjects.append((column.label, subject, {**scope, INPUT: subject}))
    matching = []
    for rule in table.rules:
        for test, (label, subject, known) in zip(rule.tests, subjects, strict=True):
            with located(f"rule {rule.number}, column '{label}'"):
                if not passes(test.term, subject, known):
                    break
        else:
            matching.append(rule)
            if table.hit_policy == "FIRST":
                break
    return matching


def _outputs(table: Table, rule: Rule, scope: Scope) -> list[Any]:
    with located(f"the output of rule {rule.number}"):
        return [_output(column, entry, scope) for column, entry in zip(table.outputs, rule.outputs, strict=True)]


def _output(column: OutputColumn, entry: Feel | None, scope: Scope) -> Any:
    return None if entry is None else conformed(evaluate(entry.term, scope), column.type)


def _shaped(table: Table, outputs: list[Any]) -> Any:
    return outputs[0] if len(outputs) == 1 else {c.name: each for c, each in zip(table.outputs, outputs, strict=True)}


def _chosen(table: Table, hits: list[tuple[Rule, list[Any]]]) -> list[tuple[Rule, list[Any]]]:
    policy = table.hit_policy
    if policy in ("PRIORITY", "OUTPUT ORDER"):
        ranked = sorted(hits, key=lambda hit: list(map(_rank, table.outputs, hit[1])))
        return ranked[:1] if policy == "PRIORITY" else ranked
    for rule, outputs in hits[1:]:
        if policy == "UNIQUE" or (policy == "ANY" and not equal(outputs, hits[0][1])):
            both = f"rules {hits[0][0].number} and {rule.number} both match" + " and disagree" * (policy == "ANY")
            raise EvaluationError(f"{both}, which the hit policy {policy} forbids.", code="HitPolicyViolation")
    return hits


def _rank(column: OutputColumn, value: Any) -> int:
    tests = column.type.allowed.term.parts if column.type.allowed else ()
    return next((rank for rank, test in enumerate(tests) if passes(test, value, {INPUT: value})), len(tests))
