"""Finds what a file asks for and a run would leave out: extensions that we do not know, and a few parts of BPMN."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches

from lxml import etree

from maestro_queues.diagram import known_extensions as known
from maestro_queues.diagram import spiff_extensions as spiff
from maestro_queues.diagram.document import BPMN, UIPATH, ZEEBE, Element, bpmn_tag, line_of, local_name, tag_of, text_of
from maestro_queues.diagram.model import EVENTS, SUBPROCESSES, TASKS, Problem
from maestro_queues.diagram.spiff_extensions import CAMUNDA, SPIFF
from maestro_queues.errors import did_you_mean
from maestro_queues.expressions.python_text import Language

_NEVER_RUN = ("assignment", "transformation", "resourceAssignmentExpression", "complexBehaviorDefinition")
_ONLY_IN_PYTHON = ("loopDataOutputRef", "correlationSubscription")
_IN_PYTHON = 'It belongs to a Python diagram: set language = "python"'
_UIPATH_HOSTS = {
    "variables": {"process", *SUBPROCESSES},
    "bindings": {"process", *SUBPROCESSES},
    "retry": TASKS | SUBPROCESSES | EVENTS,
    "errorMapping": TASKS | SUBPROCESSES | EVENTS,
}

_Found = tuple[Element, str, str]
"""Where it is, its name as written, and the cure."""


def find_unknown(root: Element, process: Element, language: Language) -> tuple[Problem, ...]:
    """In the process that runs, and in the messages, errors and signals that it refers to."""
    referred = {local_name(str(value)) for each in process.iter(f"{{{BPMN}}}*") for value in each.values()}
    parts = [each for each in root if each.get("id") in referred and bpmn_tag(each) not in (None, "process")]
    found = [*_attributes(root, language), *(each for part in (process, *parts) for each in _within(part, language))]
    return tuple(_problem(*each, process) for each in found)


def _problem(element: Element, name: str, cure: str, process: Element) -> Problem:
    holders = [each for each in (element, *element.iterancestors()) if bpmn_tag(each) and each.get("id")]
    # An event definition or an association has an id too, but findings are about nodes and flows.
    drawn = (each for each in holders if tag_of(next(each.iterancestors(), each)) in ("process", *SUBPROCESSES))
    owner = next(drawn, None)
    named = next(iter(holders), process) if owner is None else owner
    message = f"'{named.get('name') or named.get('id', '')}' has {name}, which does not run here. "
    return Problem(
        element=(process if owner is None else owner).get("id", "process"),
        line=line_of(element),
        message=message + (cure if cure.endswith("?") else f"{cure}, or delete it." if cure else "Delete it."),
    )


def _within(top: Element, language: Language) -> Iterator[_Found]:
    pending = [top]
    while pending:
        element = pending.pop()
        tag, parent = bpmn_tag(element), element.getparent()
        if tag is None:
            assert parent is not None
            yield from _extension(element, parent, language)
        elif (tag in _NEVER_RUN or (tag in _ONLY_IN_PYTHON and language != "python")) and _says_anything(element):
            yield element, f"BPMN's {tag}", known.CURES.get(tag, _IN_PYTHON if tag in _ONLY_IN_PYTHON else "")
        elif tag not in ("documentation", "textAnnotation"):
            yield from _attributes(element, language)
            pending += reversed(element)


def _attributes(element: Element, language: Language) -> Iterator[_Found]:
    for key, value in element.items():
        namespace, _, name = str(key).removeprefix("{").rpartition("}")
        if name in ("startQuantity", "completionQuantity") and not namespace and value != "1":
            yield element, f'{name}="{value!s:.20}"', "Draw a parallel gateway"
        elif namespace and value and not _is_known_attribute(element, namespace, name, language):
            prefix = next((f"{each}:" for each, uri in element.nsmap.items() if each and uri == namespace), "")
            is_spiffs = namespace == SPIFF and name in spiff.ATTRIBUTES
            yield element, f"the attribute {prefix}{name}", _IN_PYTHON if is_spiffs else known.CURES.get(name, "")


def _is_known_attribute(element: Element, namespace: str, name: str, language: Language) -> bool:
    key = f"{{{namespace}}}{name}"
    if namespace == UIPATH:
        return name in known.UIPATH_LABELS
    if namespace == SPIFF:
        return name in spiff.ATTRIBUTES and (language == "python" or name != "scriptsOnInstances")
    if key in known.DECISION_ATTRIBUTES:
        return tag_of(element) == "businessRuleTask" and bool(element.get(f"{{{CAMUNDA}}}decisionRef"))
    if namespace == CAMUNDA and name in ("decisionRefBinding", "calledElementBinding"):
        return element.get(key) in ("latest", "deployment")
    if namespace in (CAMUNDA, ZEEBE):
        return name in known.CAMUNDA_INERT_ATTRIBUTES or (name == "formKey" and language == "python")
    return _is_descriptive(namespace)


def _is_descriptive(namespace: str) -> bool:
    return namespace.partition("://")[2].startswith(known.DESCRIPTIVE_NAMESPACES)


def _extension(element: Element, parent: Element, language: Language) -> Iterator[_Found]:
    namespace, tag = etree.QName(element).namespace or "", tag_of(element)
    host = tag_of(next(parent.iterancestors(), parent))
    if _is_descriptive(namespace):
        return
    if bpmn_tag(parent) != "extensionElements":
        yield element, _written(element), "Move it into extensionElements" if namespace in (UIPATH, SPIFF) else ""
    elif namespace == UIPATH and host not in _UIPATH_HOSTS.get(tag, (host,)):
        yield element, _written(element), f"It does nothing on a {host}. Move it"
    elif namespace == UIPATH:
        yield from _of_uipath(element, "extensionElements")
    elif namespace == SPIFF and tag in spiff.RUNS:
        if language != "python" and (tag, host) != ("calledDecisionId", "businessRuleTask"):
            yield from [(element, _written(element), _IN_PYTHON)] * _says_anything(element)
        elif host not in spiff.RUNS[tag] and _says_anything(element):
            yield element, _written(element), f"It does nothing on a {host}. Move it"
    elif namespace == SPIFF:
        if tag not in spiff.INERT:
            yield element, _written(element), _suggestion(tag, {*spiff.RUNS, *spiff.INERT})
    elif namespace not in (CAMUNDA, ZEEBE):
        yield element, _written(element), ""
    elif not _is_known_of_camunda(element, host, language):
        yield element, _written(element), known.CURES.get(tag, "")


def _is_known_of_camunda(element: Element, host: str, language: Language) -> bool:
    tag = tag_of(element)
    if tag in known.CAMUNDA_INERT or (tag, host) == ("calledDecision", "businessRuleTask"):
        return True
    # An input parameter with no value gives its step nothing.
    is_empty = all(tag_of(each) == "inputParameter" and not len(each) and not text_of(each) for each in element)
    return (tag in known.CAMUNDA_LISTS and is_empty) or (tag == "formData" and language == "python")


def _of_uipath(element: Element, parent: str) -> Iterator[_Found]:
    tag, allowed = tag_of(element), known.UIPATH_RUNS.get(parent, frozenset())
    if tag in known.UIPATH_INERT:
        return
    if tag not in allowed or etree.QName(element).namespace != UIPATH:
        yield element, _written(element), _suggestion(tag, allowed - {tag})
        return
    for name in map(str, element.keys()):
        if (settings := known.UIPATH_SETTINGS.get(tag)) is not None:
            if name not in (*settings, "id", "name", "version") and not _is_descriptive(name[1:]):
                cure = _suggestion(name, settings) or f"It takes {', '.join(sorted(settings))}. Use those"
                yield element, f"the attribute {name} on {_written(element)}", cure
        elif name not in (*known.UIPATH_ROW_SETTINGS, "id", "name", "version", "elementId", "resource"):
            for near in get_close_matches(name.lower(), known.UIPATH_ROW_SETTINGS, 1, 0.8):
                yield element, f"the attribute {name} on {_written(element)}", f"Did you mean '{near}'?"
    for each in element:
        yield from _of_uipath(each, tag)


def _says_anything(element: Element) -> bool:
    return any(text_of(each) for each in element.iter()) or (bpmn_tag(element) is None and bool(element.attrib))


def _suggestion(name: str, names: Collection[str]) -> str:
    return did_you_mean(name, sorted(names)).strip()


def _written(element: Element) -> str:
    name = etree.QName(element).localname
    return f"{element.prefix}:{name}" if element.prefix else name
