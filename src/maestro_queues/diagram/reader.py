"""Reads a BPMN file. The reader is tolerant: what dangles or repeats is kept, for `problems` to report."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from maestro_queues.diagram import payloads
from maestro_queues.diagram.behaviour import classify
from maestro_queues.diagram.dependencies import Dependencies
from maestro_queues.diagram.document import (
    BPMN,
    UIPATH,
    DiagramError,
    Element,
    bpmn_tag,
    child,
    children,
    extensions,
    flag,
    line_of,
    local_name,
    parse_document,
    read_bytes,
    tag_of,
    text_of,
)
from maestro_queues.diagram.extensions import find_unknown
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.layout import read_layout
from maestro_queues.diagram.model import (
    SUBPROCESSES,
    Binding,
    EventDefinition,
    Flow,
    MultiInstance,
    Node,
    Problem,
    StandardLoop,
    Variable,
)
from maestro_queues.diagram.rule_tasks import with_decision_ref
from maestro_queues.errors import did_you_mean
from maestro_queues.expressions.python_text import Language

if TYPE_CHECKING:
    from maestro_queues.diagram.spiff_dialect import SpiffDialect

# What a process or subprocess may hold besides nodes and flows. None of it affects a token.
_INERT = frozenset(
    {"documentation", "extensionElements", "incoming", "outgoing", "laneSet", "textAnnotation", "association", "group"}
    | {"dataObject", "dataObjectReference", "dataStoreReference", "dataInputAssociation", "dataOutputAssociation"}
    | {"ioSpecification", "ioBinding", "property", "auditing", "monitoring", "categoryValueRef", "supports"}
    | {"multiInstanceLoopCharacteristics", "standardLoopCharacteristics", "supportedInterfaceRef"}
    | {"performer", "humanPerformer", "potentialOwner", "resourceRole", "correlationSubscription"}
)


def read_diagram(
    path: Path | str, name: str | None = None, *, process: str | None = None, language: Language = "maestro"
) -> Diagram:
    name = name or str(path)
    source = read_bytes(Path(path), name)
    return parse_diagram(source, name, process=process, language=language)


def with_process(diagram: Diagram, process: str | None, source: bytes | None = None, name: str = "") -> Diagram:
    """Another process of a diagram's file, or of a file that it calls, read as the diagram was."""
    if source is None and process == diagram.dependencies.process:
        return diagram
    return parse_diagram(source or diagram.source, name or diagram.name, process=process, language=diagram.language)


def in_language(diagram: Diagram, language: Language) -> Diagram:
    """A file that was read before it was known what runs it."""
    if language == diagram.language:
        return diagram
    return parse_diagram(diagram.source, diagram.name, process=diagram.dependencies.process, language=language)


def parse_diagram(
    source: bytes, name: str = "diagram", *, process: str | None = None, language: Language = "maestro"
) -> Diagram:
    """`process` is the id of the one to run, for a file that holds several."""
    root = parse_document(source, name)
    catalogue = _Catalogue(root, language)
    processes = [_Process(element, catalogue) for element in children(root, "process")]
    if not processes:
        raise DiagramError(name, "The file holds no process. Draw one, with a start event.", line_of(root))
    ids = [each.id for each in processes]
    if process is not None and process not in ids:
        cure = did_you_mean(process, ids) or f" It has: {', '.join(ids[:10])}."
        raise DiagramError(name, f"The file has no process '{process}'.{cure}")
    called = {wanted for each in processes for wanted in each.calls()}

    def claim(each: _Process) -> tuple[bool, ...]:
        # Exports often say isExecutable="false" of their only process, so the flag only settles ties.
        is_called = not called.isdisjoint((each.id, each.element.get("name")))
        # Spiff runs a file's pools together, and those that wait for a message or a timer only answer the first.
        begins = language == "python" and any(
            node.kind == "startEvent" and node.scope is None and not node.events for node in each.nodes.values()
        )
        return each.id == process, bool(each.nodes), flag(each.element, "isExecutable"), not is_called, begins

    main = max(processes, key=claim)
    others = [each for each in processes if each is not main]
    cure = (
        f"Both '{main.id}' and this process could be the one to run. Name one, as {Path(name).name}#{main.id}, "
        'or set isExecutable="true" on just one.'
    )
    return Diagram(
        name=name,
        source=source,
        process_id=main.id,
        process_name=main.element.get("name", ""),
        line=line_of(main.element),
        nodes=main.nodes,
        flows=main.flows,
        variables=main.variables,
        bindings=main.bindings,
        errors=catalogue.codes,
        messages=catalogue.messages,
        documentation=_documentation(main.element),
        layout=read_layout(root),
        other_nodes={node.id: node for each in others for node in each.nodes.values()},
        other_flows={flow.id: flow for each in others for flow in each.flows.values()},
        duplicates=tuple(main.duplicates),
        unknown=find_unknown(root, main.element, language),
        rival_processes=tuple(
            Problem(element=each.id, line=line_of(each.element), message=cure)
            for each in others
            if each.nodes and claim(each) == claim(main)
        ),
        dependencies=Dependencies(process=process, language=language),
    )


class _Catalogue:
    """What the file declares beside its processes."""

    def __init__(self, root: Element, language: Language) -> None:
        self.dialect: SpiffDialect | None = None
        if language == "python":
            # Imported here, since it loads SpiffWorkflow's parsers.
            from maestro_queues.diagram import spiff_dialect

            self.dialect = spiff_dialect.SpiffDialect(root)
        self.declared = {
            (tag_of(each), each.get("id", "")): each
            for each in children(root, "error", "escalation", "signal", "message")
        }
        errors = {each.get("id", ""): each for each in children(root, "error")}
        self.codes = {key: each.get("errorCode") or each.get("name") or key for key, each in errors.items()}
        self.associations: dict[str, list[str]] = {}
        for each in root.iter(f"{{{BPMN}}}association"):
            ends = [local_name(each.get(end, "")) for end in ("sourceRef", "targetRef")]
            for one, other in (ends, ends[::-1]):
                self.associations.setdefault(one, []).append(other)
        self.messages = {each.get("id", ""): each.get("name", "") for each in children(root, "message")}
        self.definitions = {each.get("id"): each for each in root if tag_of(each).endswith("EventDefinition")}


class _Process:
    def __init__(self, element: Element, catalogue: _Catalogue) -> None:
        self.element, self.catalogue, self.id = element, catalogue, element.get("id", "process")
        self.nodes: dict[str, Node] = {}
        self.flows: dict[str, Flow] = {}
        self.variables: dict[str, Variable] = {}
        self.bindings: dict[str, Binding] = {}
        self.duplicates: list[Problem] = []
        self._read_scope(element, None)
        if catalogue.dialect is not None:
            self.flows = catalogue.dialect.flows(self.flows)

    def calls(self) -> set[str]:
        """The names by which it may call other processes."""
        calls = [node for node in self.nodes.values() if node.may_call]
        written = (text for node in calls for text in (node.attributes.get("calledElement"), node.setting("name")))
        return {local_name(text) for text in written if text}

    def _read_scope(self, owner: Element, scope: str | None) -> None:
        for variable in payloads.read_variables(owner, scope):
            self.variables.setdefault(variable.id, variable)
        for binding in payloads.read_bindings(owner):
            self.bindings.setdefault(binding.id, binding)
        for element in owner:
            kind = bpmn_tag(element)
            if kind is None or kind in _INERT:
                continue
            identity = element.get("id") or f"{kind}@{line_of(element)}.{owner.index(element)}"
            if first := self.nodes.get(identity) or self.flows.get(identity):
                message = f"The id '{identity}' is already used on line {first.line}. Give each element its own."
                self.duplicates.append(Problem(element=identity, line=line_of(element), message=message))
            elif kind == "sequenceFlow":
                self.flows[identity] = _flow(element, identity, scope)
            else:
                node = self._node(element, identity, kind, scope)
                if self.catalogue.dialect is not None:
                    node = self.catalogue.dialect.node(node, element)
                behaviour, mark = classify(node, in_event_subprocess=flag(owner, "triggeredByEvent"))
                self.nodes[identity] = replace(with_decision_ref(node, element), behaviour=behaviour, mark=mark)
                if kind in SUBPROCESSES:
                    self._read_scope(element, identity)

    def _node(self, element: Element, identity: str, kind: str, scope: str | None) -> Node:
        events = self._events(element)
        interrupts = flag(element, "cancelActivity" if kind == "boundaryEvent" else "isInterrupting", default=True)
        undoes = kind == "boundaryEvent" and any(event.kind == "compensate" for event in events)
        return Node(
            id=identity,
            kind=kind,
            name=element.get("name", "").strip(),
            line=line_of(element),
            scope=scope,
            wrapper=payloads.read_wrapper(element),
            events=events,
            default=element.get("default") or None,
            attached_to=local_name(element.get("attachedToRef", "")) or None,
            associated=tuple(dict.fromkeys(self.catalogue.associations.get(identity, ()))) if undoes else (),
            interrupting=interrupts or any(event.kind in ("error", "cancel", "compensate") for event in events),
            triggered_by_event=flag(element, "triggeredByEvent"),
            script=text_of(child(element, "script")),
            script_format=element.get("scriptFormat") or None,
            script_version=next((each.get("value") for each in extensions(element, "scriptVersion")), None),
            loop=_loop(element),
            retry=payloads.read_retry(element, self.catalogue.codes),
            error_mappings=payloads.read_error_mappings(element, self.catalogue.codes),
            documentation=_documentation(element),
            attributes={str(key).replace(f"{{{UIPATH}}}", "uipath:"): str(value) for key, value in element.items()},
        )

    def _events(self, node: Element) -> tuple[EventDefinition, ...]:
        if bpmn_tag(node) == "receiveTask" and node.get("messageRef"):
            return (self._event(node, "message"),)
        shared = [
            self.catalogue.definitions.get(local_name(text_of(ref) or ""))
            for ref in children(node, "eventDefinitionRef")
        ]
        return tuple(
            self._event(element, tag_of(element).removesuffix("EventDefinition"))
            for element in (*node, *shared)
            if element is not None and (bpmn_tag(element) or "").endswith("EventDefinition")
        )

    def _event(self, element: Element, kind: str) -> EventDefinition:
        written = element.get(f"{kind}Ref", "").strip()
        ref = (written if (kind, written) in self.catalogue.declared else local_name(written)) or None
        declared = self.catalogue.declared.get((kind, ref or ""))
        name, code = (None, None) if declared is None else (declared.get("name"), declared.get(f"{kind}Code"))
        has_codes = kind in ("error", "escalation")
        times = children(element, "timeDuration", "timeDate", "timeCycle")
        time = next((each for each in times if text_of(each)), None)
        return EventDefinition(
            kind=kind,
            ref=ref,
            name=(element.get("name") if kind == "link" else name) or (ref if kind == "signal" else None),
            code=code or name or ref if has_codes else None,
            lacks_code=has_codes and declared is not None and not code,
            condition=text_of(child(element, "condition")),
            activity=local_name(element.get("activityRef", "")) or None,
            timer_kind=None if time is None else cast(Any, tag_of(time).removeprefix("time").lower()),
            timer_text=text_of(time),
            line=line_of(element if time is None else time),
        )


def _flow(element: Element, identity: str, scope: str | None) -> Flow:
    return Flow(
        id=identity,
        source=element.get("sourceRef", ""),
        target=element.get("targetRef", ""),
        name=element.get("name", "").strip(),
        condition=text_of(child(element, "conditionExpression")),
        documentation=_documentation(element),
        scope=scope,
        line=line_of(element),
    )


def _loop(node: Element) -> MultiInstance | StandardLoop | None:
    if (element := child(node, "multiInstanceLoopCharacteristics")) is not None:
        settings = [*extensions(element, "loopCharacteristics"), *extensions(node, "loopCharacteristics"), element][0]
        return MultiInstance(
            sequential=flag(element, "isSequential"),
            collection=settings.get("inputCollection") or None,
            element=settings.get("inputElement") or None,
            cardinality=text_of(child(element, "loopCardinality")),
            completion_condition=text_of(child(element, "completionCondition")),
            line=line_of(element),
        )
    if (element := child(node, "standardLoopCharacteristics")) is not None:
        return StandardLoop(
            condition=text_of(child(element, "loopCondition")),
            test_before=flag(element, "testBefore"),
            maximum=element.get("loopMaximum") or None,
            line=line_of(element),
        )
    return None


def _documentation(element: Element) -> str:
    return "\n".join(text for each in children(element, "documentation") if (text := text_of(each)))
