"""Bytes to an XML tree, safely, and the few ways in which the readers look at an element."""

import re
from functools import lru_cache
from pathlib import Path

from lxml import etree

from maestro_queues.errors import Invalid

Element = etree._Element

BPMN = "http://www.omg.org/spec/BPMN/20100524/MODEL"
UIPATH = "http://uipath.org/schema/bpmn"
ZEEBE = "http://camunda.org/schema/zeebe/1.0"
MAX_BYTES = 10 * 1024 * 1024


class DiagramError(Invalid):
    """A file that cannot be read as a BPMN diagram."""

    def __init__(self, name: str, reason: str, line: int | None = None) -> None:
        super().__init__(f"{name}:{line}: {reason}" if line else f"{name}: {reason}")
        self.name, self.reason, self.line = name, reason, line


class _HasDoctype(Exception):
    pass


class _PastProlog(Exception):
    pass


class _Prolog:
    """A parser target that stops at the first declaration or tag, before any entity can be expanded."""

    def doctype(self, *_: object) -> None:
        raise _HasDoctype

    def start(self, *_: object) -> None:
        raise _PastProlog

    def close(self) -> None:
        pass


def read_bytes(path: Path, name: str) -> bytes:
    """No more of a file than shows it to be too large."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError as error:
        raise DiagramError(name, "There is no such file. Check the path.") from error
    except OSError as error:
        raise DiagramError(name, f"The file cannot be read: {error.strerror}.") from error


def parse_document(source: bytes, name: str) -> Element:
    """The `definitions` element."""
    root = parse_xml(source, name, "BPMN 2.0")
    if bpmn_tag(root) != "definitions":
        reason = f"The file is XML, but not BPMN 2.0: its root must be 'definitions' in the namespace {BPMN}."
        raise DiagramError(name, reason, root.sourceline)
    return root


def parse_xml(source: bytes, name: str, notation: str) -> Element:
    if len(source) > MAX_BYTES:
        raise DiagramError(name, "The file is larger than 10 MB, the limit for a diagram.")
    if not source.strip():
        raise DiagramError(name, f"The file is empty. Save the diagram again as {notation} XML.")
    # XML takes a lone CR for a line end, but libxml2 does not count it. In UTF-16 that byte may be half of a letter.
    if b"\0" not in source:
        source = re.sub(rb"\r(?!\n)", b"\n", source)
    try:
        _refuse_doctype(source, name, notation)
        parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
        root = etree.fromstring(source, parser)
    except etree.XMLSyntaxError as error:
        # A wrong encoding shows as a fault in the declaration, in words that do not name it.
        cure = "check that it is saved in the encoding it declares" if error.lineno == 1 else "mend it there"
        reason = f"The file is not well-formed XML: {error.msg}. Export it again as {notation}, or {cure}."
        raise DiagramError(name, reason, error.lineno) from error
    return root


def _refuse_doctype(source: bytes, name: str, notation: str) -> None:
    try:
        etree.fromstring(source, etree.XMLParser(target=_Prolog(), resolve_entities=False))  # type: ignore[call-overload]
    except _HasDoctype:
        reason = f"The file has a DOCTYPE. {notation} needs none, and entities are never expanded"
        raise DiagramError(name, f"{reason}: delete the declaration.") from None
    except _PastProlog:
        pass


@lru_cache(maxsize=1024)
def _split(tag: str) -> tuple[str, str]:
    namespace, _, local = tag.rpartition("}")
    # Registry templates spell `bpmn:SendTask`, and such tags leak into files.
    return namespace[1:], local[:1].lower() + local[1:]


def tag_of(element: Element) -> str:
    return _split(str(element.tag))[1]


def bpmn_tag(element: Element) -> str | None:
    namespace, local = _split(str(element.tag))
    return local if namespace == BPMN else None


def children(element: Element | None, *tags: str, namespace: str = BPMN) -> list[Element]:
    if element is None:
        return []
    return [each for each in element if (name := _split(str(each.tag)))[1] in tags and name[0] == namespace]


def child(element: Element | None, *tags: str, namespace: str = BPMN) -> Element | None:
    return next(iter(children(element, *tags, namespace=namespace)), None)


def extensions(element: Element, *tags: str) -> list[Element]:
    """UiPath's elements of these names under `extensionElements`."""
    return [each for part in children(element, "extensionElements") for each in children(part, *tags, namespace=UIPATH)]


def text_of(element: Element | None) -> str | None:
    return None if element is None else (element.text or "").strip() or None


def flag(element: Element, attribute: str, *, default: bool = False) -> bool:
    written = element.get(attribute, "").strip().lower()
    return written in ("true", "1") if written else default


def line_of(element: Element) -> int:
    return element.sourceline or 1


def local_name(reference: str) -> str:
    """BPMN's references are QNames, and some modelers write them with the prefix of the file's own namespace."""
    return reference.rpartition(":")[2]
