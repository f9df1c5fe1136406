"""The request that an HTTP task describes, in whichever of the dialect's forms it is written."""

from typing import Any, NamedTuple

from maestro_queues.diagram.literals import typed
from maestro_queues.diagram.model import Node


class HttpFields(NamedTuple):
    """Each is a literal, an expression, or JSON that holds expressions. One that is not given is None."""

    url: Any
    method: Any
    headers: Any
    query: Any
    body: Any


def http_fields(node: Node) -> HttpFields:
    rows: dict[str, Any] = {row.name: row.value for row in (*node.context, *node.inputs) if row.value}
    body = _document(rows.get("body"))
    # This type's context describes the call to UiPath's connector. The request itself is the body row.
    if node.type == "Intsvc.UnifiedHttpRequest" and isinstance(body, dict) and ("url" in body or "path" in body):
        rows = body
    return HttpFields(
        url=rows.get("url") or rows.get("path"),
        method=rows.get("method"),
        headers=_document(rows.get("headers")),
        query=_document(rows.get("parameters") or rows.get("query")),
        body=_document(rows.get("body")),
    )


def _document(value: Any) -> Any:
    return typed(value, "json") if isinstance(value, str) else value
