"""Reads the nodes and flows of a Python diagram as SpiffWorkflow means them. No Python is run here."""

import re
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from textwrap import dedent
from typing import Any

import SpiffWorkflow.spiff.parser
from lxml import etree
from SpiffWorkflow.spiff.parser.task_spec import SpiffTaskParser

from maestro_queues.diagram.behaviour import BUILT_IN_TYPES
from maestro_queues.diagram.document import BPMN, Element, bpmn_tag, child, children, tag_of, text_of
from maestro_queues.diagram.layout import read_layout
from maestro_queues.diagram.model import EventDefinition, Flow, MultiInstance, Node, Retry, Row, Wrapper
from maestro_queues.diagram.python_parts import DataObject, PythonEvent, PythonParts
from maestro_queues.diagram.spiff_extensions import CAMUNDA, SPIFF
from maestro_queues.expressions.python_text import PythonText

_TIME = re.compile(r"""(["'])([^"'\\=]*)\1|(R?[0-9]*/.*|PT?[0-9][0-9.TYMWDHS]*|[0-9]{4}-[0-9]{2}-.*)""")
_FIELD_TYPES = {"long": "integer", "boolean": "boolean", "string": "string", "enum": "string", "date": "string"}


class SpiffDialect:
    """Of one file."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._by_id = {each.get("id"): each for each in root.iter(f"{{{BPMN}}}*")}
        self._is_extended = next(root.iter(f"{{{SPIFF}}}*"), None) is not None

    def node(self, node: Node, element: Element) -> Node:
        problems = _schema_errors(element)
        given = {} if problems else _extensions(element, problems)
        loop = child(element, "multiInstanceLoopCharacteristics", "standardLoopCharacteristics")
        owner = element.getparent() if node.kind == "startEvent" and node.scope is None else None
        parts = PythonParts(
            prescript=_script(given.get("preScript")),
            postscript=_script(given.get("postScript")),
            scripts_on_rounds=loop is not None and loop.get(f"{{{SPIFF}}}scriptsOnInstances") == "true",
            inputs=_specified(element, "Input"),
            outputs=_specified(element, "Output"),
            process_inputs=_specified(owner, "Input"),
            process_outputs=_specified(owner, "Output"),
            objects_declared=_declared_objects(element.getparent()) if node.kind == "startEvent" else (),
            objects_read=self._objects(element, "dataInputAssociation", "sourceRef", problems),
            objects_written=self._objects(element, "dataOutputAssociation", "targetRef", problems),
            loop_output=text_of(child(loop, "loopDataOutputRef")),
            input_item=_id_of(child(loop, "inputDataItem")),
            output_item=_id_of(child(loop, "outputDataItem")),
            variable=(given.get("variableName") or "").strip() or None,
            form_file=given.get("properties", {}).get("formJsonSchemaFilename") or None,
            form_fields=_form_fields(element),
        )
        if parts.loop_output and not parts.output_item:
            problems.append(f"gathers '{parts.loop_output}', and has no outputDataItem. Name what each round adds.")
        events = tuple(self._event(event, element) for event in self._events_of(node, element))
        node = replace(node, python=replace(parts, problems=tuple(problems)), events=events)
        if node.kind == "scriptTask" and "python" in (node.script_format or "python").lower():
            script = child(element, "script")
            node = replace(node, script=_script(None if script is None else script.text) or PythonText())
        if operator := given.get("serviceTaskOperator"):
            node = _with_operator(node, operator)
        if node.kind in ("userTask", "manualTask") and node.wrapper is None:
            node = _with_details(node, given)
        return _with_loop(node, loop)

    def flows(self, flows: dict[str, Flow]) -> dict[str, Flow]:
        """Spiff tries a gateway's flows from the top of the drawing down, whatever their order in the file."""
        ordered = sorted(flows.values(), key=lambda flow: self._heights.get(flow.target, 0.0))
        return {flow.id: replace(flow, condition=_python(flow.condition)) for flow in ordered}

    @cached_property
    def _heights(self) -> dict[str, float]:
        return {key: shape.bounds.y for key, shape in read_layout(self._root).shapes.items()}

    def _objects(self, element: Element, association: str, end: str, problems: list[str]) -> tuple[DataObject, ...]:
        found = []
        for ref in (each for owner in children(element, association) for each in children(owner, end)):
            target = self._by_id.get(text_of(ref))
            if target is not None and bpmn_tag(target) == "dataObjectReference":
                target = self._by_id.get(target.get("dataObjectRef", ""))
            holder = target.getparent() if target is not None and bpmn_tag(target) == "dataObject" else None
            if target is None or holder is None or holder not in element.iterancestors():
                problems.append(
                    f"is associated with '{text_of(ref)}', which is no data object of its process. "
                    "Draw a data object, or reach a data store from a handler."
                )
            else:
                found.append(DataObject(target.get("id", ""), list(element.iterancestors()).index(holder)))
        return tuple(found)

    def _events_of(self, node: Node, element: Element) -> tuple[EventDefinition, ...]:
        if node.kind != "sendTask" or not (ref := element.get("messageRef")):
            return node.events
        name = self._by_id[ref].get("name") if ref in self._by_id else None
        return (EventDefinition(kind="message", ref=ref, name=name, line=node.line),)

    def _event(self, event: EventDefinition, element: Element) -> EventDefinition:
        definitions = children(element, f"{event.kind}EventDefinition")
        own = next((each for each in definitions if each.get(f"{event.kind}Ref") == event.ref), None)
        # The message or error that it refers to comes first, as in Spiff.
        holders = [self._by_id.get(event.ref) if event.ref else None, own, element]

        def setting(*tags: str) -> str | None:
            return next(filter(None, (text_of(each) for held in holders for each in _spiff(held, *tags))), None)

        expected = {
            text_of(child(each, "propertyId", namespace=SPIFF)) or "": text_of(
                child(each, "expression", namespace=SPIFF)
            )
            for held in holders
            for each in _spiff(held, "processVariableCorrelation")
        }
        python = PythonEvent(
            payload=_code(setting("messagePayload", "payloadExpression")),
            variable=setting("messageVariable", "variableName"),
            carries_data=event.kind == "message" and not self._is_extended,
            paths=self._paths(event.ref) if event.kind == "message" and event.ref else (),
            expected=tuple((key, PythonText(text)) for key, text in expected.items() if text),
        )
        return replace(event, python=python, timer_text=_time(event.timer_text), condition=_python(event.condition))

    def _paths(self, message: str) -> tuple[tuple[str, PythonText], ...]:
        return tuple(
            (owner.get("id", ""), PythonText(path))
            for owner in children(self._root, "correlationProperty")
            for each in children(owner, "correlationPropertyRetrievalExpression")
            if each.get("messageRef") == message and (path := text_of(child(each, "messagePath", "formalExpression")))
        )


def _spiff(element: Element | None, *tags: str) -> list[Element]:
    return [each for part in children(element, "extensionElements") for each in children(part, *tags, namespace=SPIFF)]


@cache
def _schema() -> etree.XMLSchema:
    return etree.XMLSchema(file=str(Path(SpiffWorkflow.spiff.parser.__file__).parent / "schema" / "spiffworkflow.xsd"))


def _schema_errors(element: Element) -> list[str]:
    """By Spiff's own schema, so that a misspelt parameter is not dropped. Its parser is laxer, and rightly so about
    an operator that lists no parameters."""
    checked = [each for each in _spiff(element, "serviceTaskOperator") if _has_parameters(each)]
    errors = []
    for each in (*checked, *_spiff(element, "preScript", "postScript")):
        try:
            _schema().assertValid(each)
        except etree.DocumentInvalid as error:
            errors.append(f"has an invalid {tag_of(each)}: {str(error).replace(f'{{{SPIFF}}}', '')}.")
    return errors


def _has_parameters(operator: Element) -> bool:
    return any(tag_of(each) != "retry" for each in operator)


def _extensions(element: Element, problems: list[str]) -> dict[str, Any]:
    if any(len(_spiff(element, tag)) > 1 for tag in ("preScript", "postScript", "serviceTaskOperator")):
        problems.append("has two pre-scripts, post-scripts or operators, of which only the last would run. Keep one.")
    try:
        return dict(SpiffTaskParser._parse_extensions(element))
    except (KeyError, IndexError, ValueError) as error:
        problems.append(f"has a Spiff extension with a part missing or wrong: {error}. Save it again in the modeler.")
        return {}


def _code(text: str | None) -> PythonText | None:
    return PythonText(text.strip()) if text and text.strip() else None


def _python(text: str | None) -> str | None:
    """No Python begins with `=`, so the pattern's own conditions stay what they are."""
    return text if text is None or text.startswith("=") else _code(text)


def _script(text: str | None) -> PythonText | None:
    return _code(dedent(text or ""))


def _time(text: str | None) -> str | None:
    """A time that is written out needs no Python, and can be checked before a run."""
    written = _TIME.fullmatch(text or "")
    return written[2] or written[3] if written else _python(text)


def _id_of(element: Element | None) -> str | None:
    return None if element is None else element.get("id") or None


def _declared_objects(scope: Element | None) -> tuple[str, ...]:
    return tuple(each.get("id", "") for each in children(scope, "dataObject"))


def _specified(element: Element | None, direction: str) -> tuple[str, ...]:
    specification = child(element, "ioSpecification")
    declared = {each.get("id") for each in children(specification, f"data{direction}")}
    sets = children(specification, f"{direction.lower()}Set")
    listed = (text_of(ref) for each in sets for ref in children(each, f"data{direction}Refs"))
    return tuple(name for name in listed if name and name in declared)


def _form_fields(element: Element) -> tuple[tuple[str, str], ...]:
    forms = children(child(element, "extensionElements"), "formData", namespace=CAMUNDA)
    fields = (each for form in forms for each in children(form, "formField", namespace=CAMUNDA))
    return tuple((each.get("id", ""), _FIELD_TYPES.get(each.get("type", ""), "any")) for each in fields)


def _row(name: str, text: str | None, line: int) -> Row:
    return Row(name=name, value=_code(text), type="python", line=line)


def _with_operator(node: Node, operator: dict[str, Any]) -> Node:
    """An operator is a typed task: its name is the type, and its parameters are the input rows."""
    parameters = operator["parameters"].items()
    rows = tuple(_row(name, each["value"], node.line) for name, each in parameters if each["value"].strip())
    variable = operator["resultVariable"] or f"spiff__{node.id.replace('-', '_')}_result"
    settings = ("queueName", "effect") if operator["name"] in BUILT_IN_TYPES else ()
    wrapper = Wrapper(
        tag="activity",
        type=operator["name"],
        context=tuple(_as_setting(row) for row in rows if row.name in settings),
        inputs=tuple(row for row in rows if row.name not in settings),
        outputs=(Row(name="result", value="=result", var=variable, line=node.line),),
        line=node.line,
    )
    retry = node.retry
    if "retries" in operator:
        base = operator.get("retryBackoffBase", 0)
        count, first = str(operator["retries"]), f"PT{base}S"
        retry = Retry(max_count=count, backoff=first, exponential=base > 1, base=str(base), all_errors=True)
    return replace(node, wrapper=wrapper, retry=retry)


def _as_setting(row: Row) -> Row:
    quoted = re.fullmatch(r"""(["'])([^"'\\=]*)\1""", row.value or "")
    return replace(row, value=quoted[2], type="string") if quoted else row


def _with_details(node: Node, given: dict[str, Any]) -> Node:
    """What a person is shown beside the task."""
    rows = [_row(name, text, node.line) for name, text in given.get("taskMetadataValues", {}).items()]
    if instructions := dedent(given.get("instructionsForEndUser") or "").strip():
        rows.append(Row(name="instructions", value=f"=jsonString:{instructions}", type="string", line=node.line))
    return (
        replace(node, wrapper=Wrapper(tag="activity", type=None, inputs=tuple(rows), line=node.line)) if rows else node
    )


def _with_loop(node: Node, element: Element | None) -> Node:
    loop = node.loop
    if isinstance(loop, MultiInstance):
        loop = replace(
            loop,
            collection=loop.collection or _code(text_of(child(element, "loopDataInputRef"))),
            cardinality=_python(loop.cardinality),
            completion_condition=_python(loop.completion_condition),
        )
    elif loop is not None:
        loop = replace(loop, condition=_python(loop.condition))
    return replace(node, loop=loop)
