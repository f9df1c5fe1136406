"""`lint-ignore RULE: REASON`, written in the documentation of an element or of the process.

Documentation is the one place that every modeler shows, and keeps when it saves the file.
"""

import re
from dataclasses import dataclass

from maestro_queues.diagram.graph import Diagram

_DIRECTIVE = re.compile(r"^[ \t]*lint-ignore\b([^:\n]*):?(.*)$", re.MULTILINE | re.IGNORECASE)
# Some modelers edit documentation as rich text, and save its lines as HTML.
_PARAGRAPH = re.compile(r"</?(?:p|div|br)\s*/?>", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Suppression:
    rule: str
    reason: str
    element: str
    """The process, for the whole file."""
    line: int

    def covers(self, diagram: Diagram, element: str | None) -> bool:
        if self.element in (diagram.process_id, element):
            return True
        inner = diagram.flows[element].source if element in diagram.flows else element
        return inner in diagram.nodes and any(each.id == self.element for each in diagram.ancestors(inner))


def find_suppressions(diagram: Diagram) -> list[Suppression]:
    documented = [
        (diagram.process_id, diagram.line, diagram.documentation),
        *((node.id, node.line, node.documentation) for node in diagram.nodes.values()),
        *((flow.id, flow.line, flow.documentation) for flow in diagram.flows.values()),
    ]
    return [
        Suppression(rule=name.strip(), reason=reason.strip(), element=element, line=line)
        for element, line, text in documented
        for names, reason in _DIRECTIVE.findall(_PARAGRAPH.sub("\n", text))
        for name in names.split(",")
    ]
