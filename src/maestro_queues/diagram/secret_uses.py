"""Where a diagram may read a secret: only in what a step sends out, since everything else is stored."""

from collections.abc import Iterator, Mapping
from typing import Any

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.http import http_fields
from maestro_queues.diagram.model import Behaviour, MultiInstance, Node, Problem
from maestro_queues.diagram.sites import Site, leaves
from maestro_queues.project.secrets import reaches_secret


def misplaced_secrets(diagram: Diagram, overrides: Mapping[str, Any]) -> Iterator[Problem]:
    """`overrides` are maestro.toml's bindings, with their secrets withheld."""
    if not reaches_secret(overrides):
        return
    for site in diagram.analysis.sites:
        declared = diagram.process_of(site.owner.id).bindings.values()
        bindings = {each.id: overrides.get(each.name) for each in declared} | dict(overrides)
        paths = (path[1:] for path in site.usage.reads if path[0] == "bindings")
        secret = min((path for path in paths if reaches_secret(bindings, path)), key=str, default=None)
        if secret is not None and not _is_sent(site):
            what = f"the secret binding '{secret[0]}'" if secret else "every binding, secrets included,"
            message = (
                f"'{site.label}' reads {what} where its value could be stored or shown. Use it in an HTTP task's "
                "request or in a handler, or make it a plain value in maestro.toml."
            )
            yield Problem(element=site.owner.id, line=site.line, message=message)


def _is_sent(site: Site) -> bool:
    node = site.owner
    if site.kind != "value" or not isinstance(node, Node) or node.behaviour not in (Behaviour.HANDLER, Behaviour.HTTP):
        return False
    kept = [
        *(row.data for row in node.outputs),
        *(mapping.detail for mapping in node.error_mappings),
        http_fields(node).method if node.behaviour is Behaviour.HTTP else None,
    ]
    looped = (node.loop.collection or node.loop.cardinality or "") if isinstance(node.loop, MultiInstance) else ""
    return site.text not in leaves(kept) and site.text not in looped
