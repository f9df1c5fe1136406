"""A typed node's payload fits its template in the registry."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from maestro_queues.diagram.behaviour import BUILT_IN_TYPES, plain_name
from maestro_queues.diagram.form_files import form_file
from maestro_queues.diagram.model import TASKS, Behaviour, Node
from maestro_queues.diagram.people import ASSIGNEE, EXCLUDE, task_form
from maestro_queues.errors import did_you_mean
from maestro_queues.lint.adds import literal_items
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule
from maestro_queues.queues.form_schema import form_problem
from maestro_queues.registry.catalog import find_template
from maestro_queues.registry.template import Field, Template


@rule("error")
def check(case: Case) -> Iterator[Violation]:
    for node in case.diagram.nodes.values():
        yield from _broken_json(node)
        if node.behaviour is Behaviour.HUMAN:
            yield from _of_person(node)
        if name := form_file(node):
            message = f"The form of '{node.label}' is in {name}, which was not found. Put it beside the diagram."
            yield at(node, message, severity=None if case.use else "warning")
        if (
            node.type == "Orchestrator.SetTransactionStatus"
            and node.mark is None
            and not _is_computed(node.argument("Status"))
        ):
            yield at(node, f"The Status of '{node.label}' must be Successful or Failed, or an expression.")
        if node.type and (template := find_template(node.type)):
            yield from _against(node, template)
        elif (
            node.type
            and node.behaviour is Behaviour.HANDLER
            and (near := get_close_matches(node.type, BUILT_IN_TYPES, 1, 0.93))
        ):
            yield at(
                node,
                f"'{node.label}' has the type {node.type}, which needs a handler. Did you mean {near[0]}?",
                severity="warning",
            )


def _broken_json(node: Node) -> Iterator[Violation]:
    for row in node.inputs:
        if row.is_json and (row.type or row.target) and isinstance(row.data, str):
            message = f"The input '{row.name}' of '{node.label}' is not valid JSON. Quote its keys and its expressions."
            yield Violation(node.id, row.line, message)


def _of_person(node: Node) -> Iterator[Violation]:
    if problem := form_problem(task_form(node), node.label):
        yield at(node, problem)
    for row in node.context:
        near = get_close_matches(row.name.casefold(), (ASSIGNEE, EXCLUDE), 1, 0.8)
        if near and near[0] != row.name.casefold():
            message = f"Nothing reads the row '{row.name}' of '{node.label}'. Did you mean '{near[0]}'?"
            yield Violation(node.id, row.line, message)


def _against(node: Node, template: Template) -> Iterator[Violation]:
    see = f"See: maestro-queues registry get {template.type}"
    if node.kind not in template.elements:
        # On a task the type decides what happens, whatever the tag. Anywhere else it would be passed over.
        message = f"{template.type} belongs on a {template.elements[0]}, and '{node.label}' is a {node.kind}. {see}"
        yield at(node, message, severity="warning" if node.kind in TASKS or node.is_bare else None)
    items = literal_items(node) if node.behaviour is Behaviour.ADD else []
    for field in template.fields:
        values = [item.get(field.name) for item in items] if field.place == "body" and items else [_given(node, field)]
        for value in values:
            if field.required and value in (None, ""):
                yield at(node, f"'{node.label}' has no {field.name}, which {template.type} requires. {see}")
            elif (
                field.choices
                and value
                and not _is_computed(value)
                and plain_name(str(value)) not in map(plain_name, field.choices)
            ):
                yield at(
                    node, f"The {field.name} of '{node.label}' is '{value}'. Write one of: {', '.join(field.choices)}."
                )
    for item in items:
        for key in item if "SpecificContent" in item and template.body_keys else ():
            if key.casefold() not in map(str.casefold, template.body_keys):
                cure = did_you_mean(key, template.body_keys) or " Move it into SpecificContent."
                yield at(
                    node, f"The item in '{node.label}' has the key '{key}', which is no part of the envelope.{cure}"
                )


def _given(node: Node, field: Field) -> Any:
    return next((value for name in (field.name, *field.aliases) if (value := node.argument(name)) is not None), None)


def _is_computed(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("=")
