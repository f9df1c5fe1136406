"""What a person's task says about who decides it, and about its form."""

from typing import Any

from maestro_queues.diagram.model import Node, Row

ASSIGNEE, EXCLUDE, FORM = "assignee", "exclude", "form"


def named_people(node: Node, name: str) -> Any:
    """Its `assignee` or `exclude` as written. A row of that name comes before a key of the data that is shown."""
    rows = (row for row in (*node.context, *node.inputs) if row.name.casefold() == name and row.value)
    return next((row.data for row in rows), None) or node.argument(name)


def maestro_assignee(node: Node) -> Any:
    """As Maestro's designer writes it. A `recipient` among the data that is shown may well be a payment's."""
    rows = (row for name in ("recipient", "customAssignees") for row in node.context if row.name == name and row.value)
    return next((row.data for row in rows), None)


def task_form(node: Node) -> Any:
    """The form's JSON Schema as written, or None."""
    rows = (*node.context, *filter(_is_form, node.inputs))
    return next((row.data for row in rows if row.name.casefold() == FORM and row.value), None)


def shown_rows(node: Node) -> list[Row]:
    return [row for row in node.inputs if row.name.casefold() != EXCLUDE and not _is_form(row)]


def _is_form(row: Row) -> bool:
    """An input that is called `form` may also be data to show."""
    return row.name.casefold() == FORM and isinstance(row.data, dict) and "properties" in row.data
