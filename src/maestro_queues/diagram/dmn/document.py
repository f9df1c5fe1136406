"""A DMN file's XML, and the decisions that it declares."""

import re
from typing import NamedTuple

from lxml import etree

from maestro_queues.diagram.document import DiagramError, Element, children, line_of, parse_xml, tag_of, text_of

_NAMESPACE = re.compile(r"https?://www\.omg\.org/spec/DMN/[0-9]{8}(/MODEL/?|/dmn(11)?\.xsd)?")


class Declared(NamedTuple):
    id: str
    name: str
    element: Element


class DecisionFile:
    """Of DMN 1.1 to 1.5, which differ in their namespace and not in their tables. Raises DiagramError."""

    def __init__(self, source: bytes, name: str) -> None:
        self.name, self.root = name, parse_xml(source, name, "DMN")
        self.namespace = etree.QName(self.root).namespace or ""
        if tag_of(self.root) != "definitions" or not _NAMESPACE.fullmatch(self.namespace):
            raise self.refusal(self.root, "The file is XML, but not DMN: its root must be DMN's 'definitions'.")
        self.decisions = [
            Declared(each.get("id") or self.name_of(each), self.name_of(each), each)
            for each in self.children(self.root, "decision")
        ]

    def children(self, element: Element | None, *tags: str) -> list[Element]:
        return children(element, *tags, namespace=self.namespace)

    def child(self, element: Element | None, *tags: str) -> Element | None:
        return next(iter(self.children(element, *tags)), None)

    def text(self, element: Element | None) -> str:
        return text_of(self.child(element, "text")) or ""

    def name_of(self, element: Element) -> str:
        return " ".join((element.get("name") or element.get("id", "")).split())

    def refusal(self, element: Element, reason: str) -> DiagramError:
        return DiagramError(self.name, reason, line_of(element))
