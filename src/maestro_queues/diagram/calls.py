"""Links a diagram with the processes that it calls.

Each called process is copied under its call, as a subprocess whose ids begin with the call's: `pay/transfer`. So the
engine, the proof, the record of steps and the drawing all go through a call as they go through a subprocess.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from maestro_queues.diagram.callees import Callees, called_name
from maestro_queues.diagram.dependencies import Dependencies, Folder
from maestro_queues.diagram.document import DiagramError
from maestro_queues.diagram.form_files import find_forms, with_forms
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.layout import Layout
from maestro_queues.diagram.model import Behaviour, Flow, Node, Problem, qualified
from maestro_queues.diagram.reader import in_language, with_process

_MOST_NODES = 20_000
_DEEPEST = 32

_Locate = Callable[[Node, Diagram, str], str | None]
"""Given a step, its process and that one's file: the `file#process` that it runs, or None for a handler."""


class _BadCall(Exception):
    pass


def link(
    diagram: Diagram,
    folder: Folder | None = None,
    *,
    has_handler: Callable[[Node], bool] = lambda _: False,
    bindings: Mapping[str, Any] | None = None,
) -> Diagram:
    """A call that has a handler is left to it, and so is one whose process is nowhere to be found."""
    callees = Callees(diagram.source, folder)
    label = folder.label if folder else str

    def locate(node: Node, process: Diagram, file: str) -> str | None:
        if (wanted := called_name(node, process, bindings or {})) is None or has_handler(node):
            return None
        found = callees.named(wanted, file)
        if len(found) > 1:
            places = " and ".join(
                f"{label(each.file) if each.file else diagram.name}#{each.process}" for each in found[:5]
            )
            raise _BadCall(f"calls '{wanted}', which may be {places}. Give the processes different ids, and call one.")
        return found[0].target if found else None

    linked = find_forms(_Linker(diagram, locate, callees.sources, label).linked(), folder)
    if folder is None or not _names_decisions(linked):
        return linked
    from maestro_queues.diagram.decisions import find_decisions

    return find_decisions(linked, folder, has_handler, bindings or {})


def relink(diagram: Diagram, dependencies: Dependencies) -> Diagram:
    """A stored version, from its own file and what was stored with it."""
    own = with_process(in_language(diagram, dependencies.language), dependencies.process)
    sources = {"": diagram.source, **dependencies.files}
    linked = _Linker(own, lambda node, *_: dependencies.targets.get(node.id) if node.may_call else None, sources, str)
    whole = with_forms(replace(linked.linked(), dependencies=dependencies, is_stored=True))
    if not _names_decisions(whole):
        return whole
    from maestro_queues.diagram.decisions import with_decisions

    return with_decisions(whole)


def _names_decisions(diagram: Diagram) -> bool:
    """DMN and FEEL are imported only for a diagram that does."""
    return any(node.decision for node in diagram.handler_steps)


class _Linker:
    def __init__(
        self, diagram: Diagram, locate: _Locate, sources: Mapping[str, bytes], label: Callable[[str], str]
    ) -> None:
        self.diagram, self.locate, self.sources, self.label = diagram, locate, sources, label
        self.nodes: dict[str, Node] = {}
        self.flows: dict[str, Flow] = {}
        self.called: dict[str, Diagram] = {}
        self.targets: dict[str, str] = {}
        self.problems: list[Problem] = []
        self._read: dict[str, Diagram] = {}

    def linked(self) -> Diagram:
        diagram = self.diagram
        self._copy(diagram, "", None, (f"#{diagram.process_id}",))
        if not (self.called or self.problems):
            return diagram
        everything = (*self._read.values(), diagram)
        files = {file: self.sources[file] for target in self.targets.values() if (file := target.rpartition("#")[0])}
        layout = diagram.layout
        for call, process in self.called.items():
            layout = _with_plane(layout, process, call)
        return replace(
            diagram,
            nodes=self.nodes,
            flows=self.flows,
            errors={key: code for each in everything for key, code in each.errors.items()},
            messages={key: name for each in everything for key, name in each.messages.items()},
            layout=layout,
            duplicates=(*diagram.duplicates, *self._duplicates()),
            unlinked=diagram,
            called=self.called,
            bad_calls=tuple(self.problems),
            dependencies=diagram.dependencies.adding(self.targets, files),
        )

    def _duplicates(self) -> list[Problem]:
        return [
            replace(each, element=qualified(call, each.element))
            for call, process in self.called.items()
            for each in process.duplicates
        ]

    def _copy(self, process: Diagram, file: str, call: str | None, callers: tuple[str, ...]) -> None:
        # A call is no message and no timer, so it takes the plain start if there is one.
        unused = {each.id for each in sorted(process.starts(), key=lambda each: bool(each.events))[1:] if call}
        for own in process.nodes.values():
            if own.id not in unused:
                node = self.nodes[qualified(call, own.id)] = _under(call, own)
                try:
                    if (target := self.locate(node, process, file)) is not None:
                        self._call(node, target, callers)
                except _BadCall as bad:
                    self.nodes[node.id] = replace(node, behaviour=Behaviour.SUBPROCESS)
                    self.problems.append(Problem(element=node.id, line=node.line, message=f"'{node.label}' {bad}"))
        for flow in process.flows.values():
            if flow.source not in unused:
                self.flows[qualified(call, flow.id)] = _flow_under(call, flow)

    def _call(self, node: Node, target: str, callers: tuple[str, ...]) -> None:
        file, _, process_id = target.rpartition("#")
        if target in callers:
            circle = " > ".join(each.rpartition("#")[2] for each in (*callers[callers.index(target) :], target))
            raise _BadCall(f"makes a process call itself: {circle}. Draw a loop, or add an item to a queue.")
        if len(self.nodes) > _MOST_NODES or len(callers) > _DEEPEST:
            raise _BadCall(
                f"is one call too many: calls may be {_DEEPEST} deep, and add up to {_MOST_NODES:,} elements. "
                "Hand some of the work to another queue."
            )
        if target not in self._read:
            name = self.label(file) if file else self.diagram.name
            try:
                self._read[target] = with_process(self.diagram, process_id, self.sources[file], name)
            except DiagramError as error:
                raise _BadCall(f"calls a process that cannot be read. {error}") from error
        process = self._read[target]
        if not process.starts():
            raise _BadCall(f"calls the process '{process_id}', which has no start event. Draw one in {process.name}.")
        self.called[node.id], self.targets[node.id] = process, target
        # So what the called process says of itself, such as a rule to ignore, covers its elements.
        documentation = "\n".join(filter(None, (node.documentation, process.documentation)))
        self.nodes[node.id] = replace(node, behaviour=Behaviour.SUBPROCESS, documentation=documentation)
        self._copy(process, file, node.id, (*callers, target))


def _under(call: str | None, node: Node) -> Node:
    if call is None:
        return node
    return replace(
        node,
        id=qualified(call, node.id),
        call=call,
        scope=qualified(call, node.scope) if node.scope else call,
        default=node.default and qualified(call, node.default),
        attached_to=node.attached_to and qualified(call, node.attached_to),
        associated=tuple(qualified(call, each) for each in node.associated),
        events=tuple(replace(each, activity=each.activity and qualified(call, each.activity)) for each in node.events),
    )


def _flow_under(call: str | None, flow: Flow) -> Flow:
    if call is None:
        return flow
    return replace(
        flow,
        id=qualified(call, flow.id),
        call=call,
        scope=qualified(call, flow.scope) if flow.scope else call,
        source=qualified(call, flow.source),
        target=qualified(call, flow.target),
    )


def _with_plane(layout: Layout, process: Diagram, call: str) -> Layout:
    """The called process as a plane of its own, like that of a collapsed subprocess."""
    own = process.layout

    def plane(owner: str | None) -> str:
        return qualified(call, owner) if owner in process.nodes and owner else call

    lanes = [each for each in own.lanes if not process.nodes.keys().isdisjoint(each.members)]
    links = [each for each in own.connectors if each.kind != "messageFlow"]
    links = [each for each in links if each.source in process.nodes or each.target in process.nodes]
    ends = {end for each in links for end in (each.source, each.target)}
    artifacts = [each for each in own.artifacts if each.id in ends]
    drawn = {*process.nodes, *process.flows, *(each.id for each in lanes + artifacts), *(each.id for each in links)}
    shapes = {qualified(call, id): replace(s, plane=plane(s.plane)) for id, s in own.shapes.items() if id in drawn}
    edges = {qualified(call, id): replace(e, plane=plane(e.plane)) for id, e in own.edges.items() if id in drawn}
    links = [
        replace(
            each, id=qualified(call, each.id), source=qualified(call, each.source), target=qualified(call, each.target)
        )
        for each in links
    ]
    return replace(
        layout,
        shapes=layout.shapes | shapes,
        edges=layout.edges | edges,
        lanes=(*layout.lanes, *(replace(each, id=qualified(call, each.id)) for each in lanes)),
        artifacts=(*layout.artifacts, *(replace(each, id=qualified(call, each.id)) for each in artifacts)),
        connectors=(*layout.connectors, *links),
    )
