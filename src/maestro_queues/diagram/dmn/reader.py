"""Reads the decisions of a DMN file that are wanted, and those that they require. What we do not run is refused."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from maestro_queues.diagram.dmn.deciding import conformed, value_of
from maestro_queues.diagram.dmn.document import DecisionFile
from maestro_queues.diagram.dmn.model import (
    AGGREGATIONS,
    MULTIPLE_HIT,
    SINGLE_HIT,
    DataType,
    Decision,
    InputColumn,
    OutputColumn,
    Rule,
    Table,
)
from maestro_queues.diagram.document import Element, line_of, local_name, tag_of, text_of
from maestro_queues.errors import did_you_mean
from maestro_queues.expressions.errors import EvaluationError, ExpressionSyntaxError, excerpt
from maestro_queues.expressions.feel.functions import Function
from maestro_queues.expressions.feel.parser import INPUT, Feel, Vocabulary, parse_expression, parse_tests
from maestro_queues.expressions.feel.values import Months

_WHOLE = ("integer", "long", "int")
_TYPES: dict[str, type | None] = {
    **dict.fromkeys(("number", "double", "decimal", *_WHOLE), Decimal),
    **dict.fromkeys(("date", "datetime", "dateandtime"), date),
    **dict.fromkeys(("daytimeduration", "daysandtimeduration"), timedelta),
    **dict.fromkeys(("yearmonthduration", "yearsandmonthsduration"), Months),
    "string": str,
    "boolean": bool,
    "time": time,
    "context": dict,
    "list": list,
    "any": None,
    "": None,
}
_OTHER_LOGIC = ("context", "invocation", "relation", "list", "functionDefinition", "conditional", "filter")
_DEEPEST = 64


def read_decisions(file: DecisionFile, wanted: Collection[str] | None = None) -> list[Decision]:
    """Those with these ids, or all. Each comes after those that it requires. Raises DiagramError."""
    if not file.decisions:
        raise file.refusal(file.root, "The file holds no decision. Draw one, with a table.")
    reader = _Reader(file)
    for each in file.decisions:
        if wanted is None or each.id in wanted:
            reader.decision(each.element)
    return list(reader.decisions.values())


class _Reader:
    def __init__(self, file: DecisionFile) -> None:
        self.file = file
        self.decisions: dict[Element, Decision] = {}
        self._functions: dict[Element, Function] = {}
        self._types: dict[str, DataType] = {}
        self._open: list[Element] = []
        self._by_id = {each.get("id"): each for each in file.root}
        self._definitions = {file.name_of(each): each for each in file.children(file.root, "itemDefinition")}
        self._fields = [each.get("name", "") for each in file.root.iter("{*}itemComponent", "{*}output")]
        data = file.children(file.root, "inputData")
        self._data = {name: each for each in data for name in self._names(each)}
        # Camunda's modelers draw input data only as a picture, with no variable.
        self._declares_inputs = bool(data) and all(file.child(each, "variable") is not None for each in data)

    def _names(self, element: Element) -> list[str]:
        named = (element, *self.file.children(element, "variable"))
        return [self.file.name_of(each) for each in named if each.get("name")]

    def decision(self, element: Element) -> Decision:
        if element in self.decisions:
            return self.decisions[element]
        name = self.file.name_of(element)
        if any(each.name == name for each in self.decisions.values()):
            raise self.file.refusal(element, f"Two decisions are named '{name}'. Give each a name of its own.")
        self._enter(element)
        required = {each: self.decision(each) for each in self._required(element, "requiredDecision", "decision")}
        # Camunda 7 reads a required decision by its output columns, and Camunda 8 by its id.
        offered: dict[str, tuple[Decision, str | None]] = {
            column: (each, column) for each in required.values() for column in each.columns if column not in self._data
        }
        offered |= {key: (each, None) for held, each in required.items() for key in (each.id, *self._names(held))}
        self._required(element, "requiredInput", "inputData")
        cells = _Cells(self, element, element, [*self._data, *offered], is_closed=self._declares_inputs)
        logic = cells.logic()
        self._open.pop()
        declared = self._type_of(self.file.child(element, "variable"))
        self.decisions[element] = Decision(
            id=element.get("id") or name,
            name=name,
            logic=logic,
            # A table's columns have their own types, and modelers are lax about whether the whole is a list.
            type=DataType() if isinstance(logic, Table) else declared,
            inputs={
                each: self._type_of(self.file.child(self._data.get(each), "variable"))
                for each in sorted(cells.reads - offered.keys())
            },
            requires={key: each for key, each in offered.items() if key in cells.reads},
        )
        return self.decisions[element]

    def _enter(self, element: Element) -> None:
        if element in self._open:
            circle = " > ".join(map(self.file.name_of, (*self._open[self._open.index(element) :], element)))
            raise self.file.refusal(element, f"'{self.file.name_of(element)}' requires itself: {circle}.")
        if len(self._open) > _DEEPEST:
            raise self.file.refusal(element, f"Requirements may be at most {_DEEPEST} deep.")
        self._open.append(element)

    def _required(self, element: Element, tag: str, kind: str) -> list[Element]:
        found = []
        for requirement in self.file.children(element, "informationRequirement", "knowledgeRequirement"):
            for each in self.file.children(requirement, tag):
                home, _, key = each.get("href", "").rpartition("#")
                target = self._by_id.get(key) if home in ("", self.file.root.get("namespace")) else None
                if target is None or tag_of(target) != kind:
                    reason = f"'{self.file.name_of(element)}' requires '{each.get('href')}', which is no {kind}"
                    raise self.file.refusal(each, f"{reason} of this file. Imports and services are not supported.")
                found.append(target)
        return found

    def vocabulary(self, element: Element, names: Iterable[str]) -> Vocabulary:
        models = self._required(element, "requiredKnowledge", "businessKnowledgeModel")
        return Vocabulary([*names, *self._fields], {self.file.name_of(each): self._function(each) for each in models})

    def _function(self, element: Element) -> Function:
        """A business knowledge model."""
        if element not in self._functions:
            self._enter(element)
            body = self.file.child(element, "encapsulatedLogic")
            if body is None or body.get("kind", "FEEL") != "FEEL":
                raise self.file.refusal(element, f"'{self.file.name_of(element)}' has no logic in FEEL.")
            kinds = {self.file.name_of(e): self._type_of(e) for e in self.file.children(body, "formalParameter")}
            logic = _Cells(self, element, body, list(kinds), is_closed=True).logic()
            self._open.pop()

            def run(*values: Any) -> Any:
                return value_of(logic, dict(zip(kinds, map(conformed, values, kinds.values()), strict=True)))[0]

            self._functions[element] = Function(run, (len(kinds),))
        return self._functions[element]

    def column_type(self, typed: Element | None, values: Element | None) -> DataType:
        kind = self._type_of(typed)
        return replace(kind, allowed=self._allowed(values) or kind.allowed)

    def _type_of(self, element: Element | None) -> DataType:
        if element is None:
            return DataType()
        written = local_name(element.get("typeRef") or text_of(self.file.child(element, "typeRef")) or "")
        if written in self._definitions:
            if written not in self._types:
                # Where a type holds itself, the inner values are left as they are.
                self._types[written] = DataType()
                self._types[written] = self._defined(self._definitions[written])
            return self._types[written]
        if (key := written.casefold().replace(" ", "")) not in _TYPES:
            cure = did_you_mean(written, [*self._definitions, "number", "string", "boolean", "date"])
            raise self.file.refusal(element, f"The type '{written}' is not defined in this file.{cure}")
        return DataType(kind=_TYPES[key], is_whole=key in _WHOLE)

    def _defined(self, element: Element) -> DataType:
        fields = {self.file.name_of(each): self._defined(each) for each in self.file.children(element, "itemComponent")}
        kind = self.column_type(element, self.file.child(element, "allowedValues", "typeConstraint"))
        if element.get("isCollection") == "true":
            kind = DataType(is_list=True) if kind.is_list else replace(kind, is_list=True)
        return replace(kind, kind=dict, fields=fields) if fields else kind

    def _allowed(self, element: Element | None) -> Feel | None:
        if element is None or not self.file.text(element):
            return None
        allowed = self.parsed(element, "The list of allowed values", parse_tests, Vocabulary())
        if names := sorted(allowed.names - {INPUT}):
            raise self.file.refusal(element, f'The allowed values hold the name {names[0]}. Write "{names[0]}".')
        return allowed

    def parsed(self, element: Element, place: str, parse: Callable[[str, Vocabulary], Feel], known: Vocabulary) -> Feel:
        language = element.get("expressionLanguage") or self.file.root.get("expressionLanguage") or "FEEL"
        text = self.file.text(element)
        if text and "feel" not in language.casefold():
            raise self.file.refusal(element, f"{place} is written in {language}. Write it in FEEL.")
        try:
            return parse(text or ("-" if parse is parse_tests else "null"), known)
        except ExpressionSyntaxError as error:
            raise self.file.refusal(element, f"{place} is `{excerpt(text)}`. {error}") from error


class _Cells:
    """Reads the logic of one decision or knowledge model, and notes the names that it reads."""

    def __init__(self, reader: _Reader, owner: Element, body: Element, names: list[str], *, is_closed: bool) -> None:
        self.reader, self.file, self.body = reader, reader.file, body
        self.name = self.file.name_of(owner)
        self.vocabulary = reader.vocabulary(owner, names)
        self.known = set(names) if is_closed else None
        self.reads: set[str] = set()

    def logic(self) -> Table | Feel:
        if (table := self.file.child(self.body, "decisionTable")) is not None:
            return self._table(table)
        if self.file.text(literal := self.file.child(self.body, "literalExpression")) and literal is not None:
            return self._cell(literal, "the expression")
        other = self.file.child(self.body, *_OTHER_LOGIC, "for", "some", "every")
        has = "no logic" if other is None else f"a boxed {tag_of(other)}, which is not supported"
        reason = f"'{self.name}' has {has}. Give it a decision table or a literal expression."
        raise self.file.refusal(self.body if other is None else other, reason)

    def _cell(self, element: Element, place: str, *, is_test: bool = False) -> Feel:
        place = f"In '{self.name}', {place}"
        cell = self.reader.parsed(element, place, parse_tests if is_test else parse_expression, self.vocabulary)
        names = cell.names - {INPUT} if is_test else cell.names
        for name in sorted(names):
            if name == INPUT or (self.known is not None and name not in self.known):
                cure = did_you_mean(name, self.known or ()) or f' If it is text, write "{name}".'
                reason = f"{place} reads '{name}', which is neither input data nor a decision that it requires.{cure}"
                raise self.file.refusal(element, reason)
        self.reads |= names
        return cell

    def _table(self, element: Element) -> Table:
        policy, aggregation = element.get("hitPolicy", "UNIQUE").upper().replace("_", " "), element.get("aggregation")
        inputs = tuple(map(self._input, self.file.children(element, "input")))
        outputs = tuple(map(self._output, self.file.children(element, "output")))
        if reason := _why_invalid(policy, aggregation, outputs):
            raise self.file.refusal(element, f"The table of '{self.name}' {reason}")
        rows = enumerate(self.file.children(element, "rule"), 1)
        rules = tuple(self._rule(each, number, inputs, outputs) for number, each in rows)
        return Table(
            hit_policy=policy,
            aggregation=aggregation,
            inputs=inputs,
            outputs=outputs,
            rules=rules,
            line=line_of(element),
        )

    def _input(self, element: Element) -> InputColumn:
        expression = self.file.child(element, "inputExpression")
        if expression is None or not (text := self.file.text(expression)):
            reason = f"In '{self.name}', the column '{element.get('label', '')}' has no expression. Say what it reads."
            raise self.file.refusal(element, reason)
        label = " ".join((element.get("label") or text).split())
        kind = self.reader.column_type(expression, self.file.child(element, "inputValues"))
        return InputColumn(label=label, expression=self._cell(expression, f"the column '{label}'"), type=kind)

    def _output(self, element: Element) -> OutputColumn:
        default = self.file.child(element, "defaultOutputEntry")
        return OutputColumn(
            name=" ".join((element.get("name") or element.get("label", "")).split()),
            type=self.reader.column_type(element, self.file.child(element, "outputValues")),
            default=self._cell(default, "a default") if default is not None and self.file.text(default) else None,
        )

    def _rule(
        self, element: Element, number: int, inputs: tuple[InputColumn, ...], outputs: tuple[OutputColumn, ...]
    ) -> Rule:
        tests, entries = self.file.children(element, "inputEntry"), self.file.children(element, "outputEntry")
        if (len(tests), len(entries)) != (len(inputs), len(outputs)):
            raise self.file.refusal(
                element, f"In '{self.name}', rule {number} does not have one entry for each column."
            )
        notes = [text_of(self.file.child(element, "description"))]
        notes += map(self.file.text, self.file.children(element, "annotationEntry"))
        rule = Rule(
            number=number,
            tests=tuple(
                self._cell(each, f"rule {number}, column '{column.label}'", is_test=True)
                for each, column in zip(tests, inputs, strict=True)
            ),
            outputs=tuple(self._cell(each, f"the output of rule {number}") for each in entries),
            description=excerpt("; ".join(filter(None, notes)), 120),
            line=line_of(element),
        )
        for entry, cell, column in zip(entries, rule.outputs, outputs, strict=True):
            try:
                conformed(cell.term.value if cell.term.kind == "constant" else None, column.type)
            except EvaluationError as error:
                raise self.file.refusal(entry, f"In '{self.name}', the output of rule {number}: {error}") from error
        return rule


def _why_invalid(policy: str, aggregation: str | None, outputs: tuple[OutputColumn, ...]) -> str | None:
    names = {each.name for each in outputs}
    if policy not in (*SINGLE_HIT, *MULTIPLE_HIT):
        return f"has the hit policy '{policy}'. Choose one of {', '.join((*SINGLE_HIT, *MULTIPLE_HIT))}."
    if not outputs or (len(outputs) > 1 and (len(names) < len(outputs) or "" in names)):
        return "needs an output column, and a name of its own for each if there are several."
    if aggregation is not None and (aggregation not in AGGREGATIONS or policy != "COLLECT" or len(outputs) > 1):
        return f"has the aggregation '{aggregation}'. {', '.join(AGGREGATIONS)} need COLLECT and one output column."
    if policy in ("PRIORITY", "OUTPUT ORDER") and not any(each.type.allowed for each in outputs):
        return f"has the hit policy {policy}, and no output values to rank by. List them, the highest priority first."
    return None
