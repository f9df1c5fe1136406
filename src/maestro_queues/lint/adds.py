"""What can be told about a node that adds items, without running it."""

from typing import Any

from maestro_queues.diagram.behaviour import is_named
from maestro_queues.diagram.model import Node
from maestro_queues.lint.case import Case


def target_queue(case: Case, node: Node) -> str | None:
    """The queue's name. It is empty when nothing names one, and None when only a run can tell."""
    name = case.fixed_text(node, node.queue or "")
    return None if name is None else name or (case.use.default_queue if case.use else None) or ""


def literal_items(node: Node) -> list[dict[str, Any]]:
    """The items whose keys are written out in the node. Their values may be expressions."""
    body = node.item_data
    if body is None:
        body = {row.name: row.data for row in node.inputs if row.value and row.name != "CommitType"}
    # With an empty body, a dispatcher's bulk add reads sourceItems.
    if not body and (node.adds_in_bulk or is_named(node, "bulk_add")):
        return []
    return [item for item in (body if isinstance(body, list) else [body]) if isinstance(item, dict)]
