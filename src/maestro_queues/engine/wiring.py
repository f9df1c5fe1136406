"""Builds Spiff's specs from a diagram, and connects them. Nothing is left to be wired while an instance runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, MultiInstance, Node, Problem
from maestro_queues.diagram.tries import keeping_keys
from maestro_queues.engine.called_variables import CalledVariables
from maestro_queues.engine.element import Element, Loading, Route
from maestro_queues.engine.evaluation import Compiler
from maestro_queues.engine.nets import elements_in_nets
from maestro_queues.engine.process import ProcessSpec
from maestro_queues.engine.specs import (
    adds,
    calls,
    compensation,
    events,
    gateways,
    http,
    loops,
    marks,
    subprocesses,
    tasks,
    watches,
)
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.specs.event_choice import build_event
from maestro_queues.engine.variables import Variables
from maestro_queues.expressions.errors import ExpressionSyntaxError

SPECS: dict[Behaviour, type[Element]] = {
    Behaviour.START: events.Start,
    Behaviour.END: Element,
    Behaviour.PASS: Activity,
    Behaviour.ASSIGN: Activity,
    Behaviour.HANDLER: tasks.HandlerTask,
    Behaviour.SCRIPT: tasks.ScriptTask,
    Behaviour.HUMAN: tasks.PersonTask,
    Behaviour.MARK: marks.MarkTask,
    Behaviour.PROGRESS: marks.ProgressTask,
    Behaviour.ADD: adds.AddTask,
    Behaviour.HTTP: http.HttpTask,
    Behaviour.SEND_MESSAGE: events.MessageThrow,
    Behaviour.AWAIT_MESSAGE: events.MessageCatch,
    Behaviour.TIMER: events.TimerCatch,
    Behaviour.CATCH_ERROR: events.ErrorCatch,
    Behaviour.THROW_ERROR: events.ErrorEnd,
    Behaviour.COMPENSATE: compensation.Compensate,
    Behaviour.CATCH_COMPENSATION: Element,
    Behaviour.CANCEL: compensation.CancelEnd,
    Behaviour.CATCH_CANCEL: Element,
    Behaviour.TERMINATE: events.Terminate,
    Behaviour.LINK_THROW: events.LinkThrow,
    Behaviour.LINK_CATCH: Element,
    Behaviour.SUBPROCESS: subprocesses.Subprocess,
    Behaviour.EVENT_SUBPROCESS: subprocesses.Subprocess,
    Behaviour.EXCLUSIVE: gateways.ExclusiveGateway,
    Behaviour.PARALLEL: gateways.ParallelGateway,
    Behaviour.INCLUSIVE: gateways.InclusiveGateway,
    Behaviour.EVENT_GATEWAY: gateways.EventGateway,
}
BY_DEFINITION = (Behaviour.CATCH_EVENT, Behaviour.THROW_EVENT)
"""Their specs depend on which events they have."""


def _spec_of(node: Node) -> type[Element]:
    if node.behaviour is not Behaviour.DECISION:
        return SPECS[node.behaviour]
    # Imported here, since most diagrams have no decision.
    from maestro_queues.engine.specs.decisions import DecisionTask

    return DecisionTask


class Wiring:
    """The specs of a diagram that has no structural problem. Text that does not compile is listed in `problems`."""

    def __init__(self, diagram: Diagram, script_engine: Any = None) -> None:
        self.diagram = diagram
        self.variables = Variables(diagram)
        self.compiler = Compiler(self.variables.refusal_ids)
        if diagram.language == "python":
            from maestro_queues.engine.python.runner import PythonRunner

            self.compiler.python = PythonRunner(diagram, script_engine)
        self._in_nets = elements_in_nets(diagram)
        self._keeping_keys = keeping_keys(diagram)
        self.problems: list[Problem] = []
        self.processes: dict[str | None, ProcessSpec] = {
            None: ProcessSpec(diagram.process_id, diagram.process_name, diagram.name)
        }
        for node in diagram.having(Behaviour.SUBPROCESS, Behaviour.EVENT_SUBPROCESS):
            self.processes[node.id] = ProcessSpec(node.id, node.name, diagram.name)
        self._called: dict[str | None, tuple[Compiler, Variables]] = {None: (self.compiler, self.variables)}
        # In a Python diagram a called process works on its caller's data, as a subprocess does.
        self._called |= dict.fromkeys(diagram.called, self._called[None])
        for call, process in diagram.called.items() if diagram.language != "python" else ():
            variables = self.processes[call].called = CalledVariables(process, self.variables)
            self._called[call] = Compiler(variables.refusal_ids), variables
        self.specs: dict[str, Element] = {}
        self.bodies: dict[str, Element] = {}
        """The spec that does each node's work. For a loop, that is one round."""
        for node in diagram.nodes.values():
            with self._blaming(node.id, node.label, node.line):
                self._build(node)
        self._conditions = {}
        for flow in diagram.flows.values():
            if (site := diagram.analysis.condition(flow.id, "flow")) is not None:
                with self._blaming(flow.id, flow.name or flow.id, flow.line):
                    self._conditions[flow.id] = self._called[flow.call][0].condition(site.text)
        if not self.problems:
            for node in diagram.nodes.values():
                self._connect(node)
        self.compiler.runs_scripts = any(compiler.runs_scripts for compiler, _ in self._called.values())

    @contextmanager
    def _blaming(self, element: str, label: str, line: int) -> Iterator[None]:
        try:
            yield
        except ExpressionSyntaxError as error:
            self.problems.append(Problem(element=element, line=line, message=f"In '{label}': {error}"))

    def _loading(self, scope: str | None) -> Loading:
        call = scope if scope is None or scope in self._called else self.diagram.nodes[scope].call
        return Loading(self.diagram, self.processes[scope], *self._called[call], self._in_nets, self._keeping_keys)

    def _build(self, node: Node) -> None:
        loading = self._loading(node.scope)
        if node.behaviour in BY_DEFINITION or (node.behaviour is Behaviour.SEND_MESSAGE and len(node.events) > 1):
            scope = self.diagram.nodes[node.scope].scope if node.scope and node.kind == "startEvent" else node.scope
            self.specs[node.id] = self.bodies[node.id] = build_event(node, loading, self._loading(scope))
            return
        looped = node.loop is not None and node.is_activity
        kind = calls.CallActivity if node.id in self.diagram.called else _spec_of(node)
        repeat: type[loops.Loop] = loops.EachLoop if isinstance(node.loop, MultiInstance) else loops.WhileLoop
        if node.python is not None:
            from maestro_queues.engine.specs.python.choice import loop_spec, work_spec

            kind, repeat = work_spec(node, _spec_of(node), is_round=looped), loop_spec(node, repeat)
        spec = self.bodies[node.id] = kind(node, loading, "#each" if looped else "")
        if looped:
            loop = repeat(node, loading)
            loop.body, spec = spec, loop
        self.specs[node.id] = spec

    def owed_compensation(self) -> Element:
        return compensation.OwedCompensation(self.diagram.starts()[0], self._loading(None), "#owed")

    def _connect(self, node: Node) -> None:
        spec = self.specs[node.id]
        for flow in self.diagram.outgoing(node.id):
            route = Route(flow.id, self.specs[flow.target], self._conditions.get(flow.id))
            takes_all = node.behaviour in (Behaviour.PARALLEL, Behaviour.EVENT_GATEWAY)
            spec.add_route(route, is_default=flow.id == node.default and not takes_all)
        if isinstance(spec, events.LinkThrow):
            spec.target = self.specs[self.diagram.link_targets(node.id)[0].id]
        elif isinstance(spec, compensation.CancelEnd):
            spec.boundary = self.specs[(self.diagram.events.cancel_boundary(node) or node).id]
        elif node.behaviour is Behaviour.EVENT_GATEWAY:
            self._race(spec)
        elif node.kind == "boundaryEvent":
            self._attach(spec, self.specs[node.attached_to or ""])
        elif node.kind == "startEvent":
            self.processes[node.scope].starts.append(spec)
            if node.scope and self.diagram.nodes[node.scope].triggered_by_event:
                self._guard(spec, self.specs[node.scope])

    def _attach(self, event: Element, host: Element) -> None:
        if event.node.behaviour is Behaviour.CATCH_ERROR:
            host.catchers.add(event.node, event)
        elif isinstance(event, events.Catch) and host.node.behaviour is not Behaviour.MARK:
            # A mark is one transaction, which nothing can interrupt.
            host.watches.append(watches.Watch(event, event, self._loading(host.node.scope)))

    def _guard(self, start: Element, subprocess: Element) -> None:
        scope = subprocess.node.scope
        if isinstance(start, events.Catch):
            self.processes[scope].watches.append(watches.ScopeWatch(start, subprocess, self._loading(scope)))
        elif start.node.behaviour is Behaviour.CATCH_ERROR:
            self.processes[scope].catchers.add(start.node, subprocess)

    def _race(self, gateway: Element) -> None:
        racers = [(route, self.bodies[route.target.bpmn_id]) for route in gateway.routes]
        gateway.routes = [route for route, event in racers if not isinstance(event, events.Catch)][:1]
        for route, event in () if gateway.routes else racers:
            assert isinstance(event, events.Catch)
            arm = watches.Arm(event, route.target, self._loading(gateway.node.scope), f"#{route.flow}")
            arm.flow = route.flow
            gateway.watches.append(arm)
