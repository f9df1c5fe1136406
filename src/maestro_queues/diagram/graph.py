"""A diagram, and the questions about its shape that the validator and the engine must answer alike."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from maestro_queues.diagram.analysis import Analysis
from maestro_queues.diagram.compensation import Compensation
from maestro_queues.diagram.dependencies import Dependencies
from maestro_queues.diagram.events import Events
from maestro_queues.diagram.layout import Layout
from maestro_queues.diagram.model import Behaviour, Binding, Flow, Node, Problem, Variable
from maestro_queues.expressions.errors import EvaluationError, ExpressionSyntaxError
from maestro_queues.expressions.expression import compile_value
from maestro_queues.expressions.python_text import Language
from maestro_queues.expressions.values import to_text

if TYPE_CHECKING:
    from maestro_queues.diagram.decisions import DecisionCall

_Key = TypeVar("_Key")
_Member = TypeVar("_Member")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Diagram:
    """The process of one file. A scope is the id of a subprocess, or None for the process itself."""

    name: str
    """The file, as it is named in messages."""
    source: bytes
    process_id: str
    process_name: str
    line: int
    nodes: dict[str, Node]
    """Of every scope, in document order."""
    flows: dict[str, Flow]
    """In document order, dangling ones included."""
    variables: dict[str, Variable]
    bindings: dict[str, Binding]
    errors: dict[str, str]
    """The code of each `bpmn:error`, by its id."""
    messages: dict[str, str]
    """The name of each `bpmn:message`, by its id."""
    documentation: str = ""
    layout: Layout = field(default_factory=Layout)
    other_nodes: dict[str, Node] = field(default_factory=dict)
    """Those of other pools, which are drawn and never run."""
    other_flows: dict[str, Flow] = field(default_factory=dict)
    duplicates: tuple[Problem, ...] = ()
    """Elements whose id was taken, or missing. The first holder of an id is the one kept."""
    rival_processes: tuple[Problem, ...] = ()
    """Other processes with as good a claim to be the one that runs."""
    dependencies: Dependencies = field(default_factory=Dependencies)
    called: "dict[str, Diagram]" = field(default_factory=dict)
    """By call activity, the process that it runs, as that is in its own file. `nodes` and `flows` hold a copy of it."""
    unlinked: "Diagram | None" = None
    """The process without those copies, if there are any."""
    bad_calls: tuple[Problem, ...] = ()
    unknown: tuple[Problem, ...] = ()
    """What its own process asks for and a run would leave out, such as another engine's extensions."""
    is_stored: bool = False
    """It was accepted once, perhaps by an earlier release, so the instances that began on it may finish."""
    decisions: "dict[str, DecisionCall]" = field(default_factory=dict)
    """By business rule task, what it runs."""
    bad_decisions: tuple[Problem, ...] = ()

    @cached_property
    def digest(self) -> str:
        """Of everything that makes this version what it is."""
        others = json.dumps(self.dependencies.as_json()).encode() if self.dependencies else b""
        return hashlib.sha256(self.source + others).hexdigest()

    @property
    def language(self) -> Language:
        """Whoever reads the file says which. Nothing in the file can."""
        return self.dependencies.language

    @property
    def processes(self) -> "list[Diagram]":
        """Its own process and each that it calls, as they are in their files."""
        return list(dict.fromkeys((self.unlinked or self, *self.called.values())))

    def process_of(self, element: str | None) -> "Diagram":
        """The process that a node or a flow was drawn in, with its file's name, its variables and its bindings."""
        found = self.nodes.get(element or "") or self.flows.get(element or "")
        return self.called[found.call] if found and found.call else self

    def with_nodes(self, changed: dict[str, Node]) -> "Diagram":
        """With new rows or a new behaviour for these nodes. The validator also reads each process by itself."""

        def as_in_file(process: Diagram, call: str | None) -> Diagram:
            nodes = {
                node.own_id: replace(process.nodes[node.own_id], wrapper=node.wrapper, behaviour=node.behaviour)
                for node in changed.values()
                if node.call == call
            }
            return replace(process, nodes=process.nodes | nodes) if nodes else process

        return replace(
            self,
            nodes=self.nodes | changed,
            unlinked=self.unlinked and as_in_file(self.unlinked, None),
            called={call: as_in_file(process, call) for call, process in self.called.items()},
        )

    def fixed_text(self, written: str, overrides: Mapping[str, Any]) -> str | None:
        """The value of a literal, or of an expression that reads only bindings. None when only a run can tell."""
        declared = {each.id: overrides.get(each.name, each.default) for each in self.bindings.values()}
        try:
            expression = compile_value(written)
            if expression.is_javascript or expression.usage.names - {"bindings"}:
                return None
            return to_text(expression.evaluate({"bindings": {**declared, **overrides}})).strip()
        except (ExpressionSyntaxError, EvaluationError):
            return None

    @cached_property
    def analysis(self) -> Analysis:
        return Analysis(self)

    @cached_property
    def events(self) -> Events:
        return Events(self)

    @cached_property
    def compensation(self) -> Compensation:
        return Compensation(self)

    @cached_property
    def handler_steps(self) -> tuple[Node, ...]:
        """The nodes that need a Python handler."""
        return self.having(Behaviour.HANDLER)

    def having(self, *behaviours: Behaviour) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes.values() if node.behaviour in behaviours)

    def outgoing(self, node: str) -> tuple[Flow, ...]:
        """In document order, which is the order in which an exclusive gateway tries them. None is dangling."""
        return self._outgoing.get(node, ())

    def incoming(self, node: str) -> tuple[Flow, ...]:
        return self._incoming.get(node, ())

    def children(self, scope: str | None) -> tuple[Node, ...]:
        return self._children.get(scope, ())

    def starts(self, scope: str | None = None) -> tuple[Node, ...]:
        return tuple(node for node in self.children(scope) if node.kind == "startEvent")

    def boundaries(self, node: str) -> tuple[Node, ...]:
        return self._boundaries.get(node, ())

    def event_starts(self, scope: str | None) -> tuple[Node, ...]:
        """The start events of the event subprocesses drawn directly in a scope."""
        return self._event_starts.get(scope, ())

    def ancestors(self, node: str) -> Iterator[Node]:
        """The subprocesses around a node, innermost first."""
        scope = self.nodes[node].scope
        while scope is not None:
            yield self.nodes[scope]
            scope = self.nodes[scope].scope

    def round_signs(self, node: Node) -> str:
        """What a node adds to the occurrences in it: `*` if it loops, and `~` if it can be undone."""
        is_undoable = node.id in self.compensation.handlers and (node.loop or node.scope)
        return "*" * bool(node.loop) + "~" * bool(is_undoable)

    def leads_to(self, node: str) -> Iterator[Node]:
        """Where tokens can appear because one is at a node: after it, on its border, inside it, or across a link."""
        yield from (self.nodes[flow.target] for flow in self.outgoing(node))
        yield from (*self.boundaries(node), *self.starts(node), *self.event_starts(node))
        if self.nodes[node].behaviour is Behaviour.LINK_THROW:
            yield from self.link_targets(node)
        if self.nodes[node].associated and (handler := self.compensation.handler_at(self.nodes[node])):
            yield handler

    def downstream(self, starts: Iterable[str]) -> set[str]:
        """These nodes, and all where tokens can appear because one is at them."""
        return reachable(starts, lambda node: (each.id for each in self.leads_to(node)))

    def link_target(self, node: str) -> Node | None:
        """The catch event, in the same scope, at which a link throw continues."""
        return next(iter(self.link_targets(node)), None)

    def link_targets(self, node: str) -> tuple[Node, ...]:
        return self._links.get(_link_key(self.nodes[node]), ())

    def error_handlers(self, node: str) -> Iterator[Node]:
        """Every catch event that an error raised at a node is offered to, in order.

        The node's own boundary events come first, then the event subprocesses of its scope, then the boundary
        events of that scope, and so on outward. At each stop, those that name a code precede the catch-all.
        An error that leaves an event subprocess is not offered to the event subprocesses beside it.
        One that leaves a compensation handler goes on from the event that asked for the undoing.
        """
        for holder in (self.nodes[node], *self.ancestors(node)):
            if self.compensation.is_handler(holder):
                return
            if holder.behaviour is not Behaviour.EVENT_SUBPROCESS:
                yield from _specific_first(self.boundaries(holder.id))
                yield from _specific_first(self.event_starts(holder.scope))

    def error_handler(self, node: str, code: str | None) -> Node | None:
        """The boundary event or event subprocess start that catches an error. None: the instance faults."""
        taking = [each for each in self.error_handlers(node) if {None, code}.intersection(each.caught_codes)]
        nearest = [each for each in taking if self._stop_of(each) == self._stop_of(taking[0])]
        return min(nearest, key=lambda each: code not in each.caught_codes, default=None)

    def _stop_of(self, catch: Node) -> tuple[str | None, str | None]:
        return catch.attached_to, None if catch.attached_to else self.nodes[catch.scope or ""].scope

    @cached_property
    def _whole_flows(self) -> list[Flow]:
        return [flow for flow in self.flows.values() if flow.source in self.nodes and flow.target in self.nodes]

    @cached_property
    def _outgoing(self) -> dict[str, tuple[Flow, ...]]:
        return _group(self._whole_flows, lambda flow: flow.source)

    @cached_property
    def _incoming(self) -> dict[str, tuple[Flow, ...]]:
        return _group(self._whole_flows, lambda flow: flow.target)

    @cached_property
    def _children(self) -> dict[str | None, tuple[Node, ...]]:
        return _group(self.nodes.values(), lambda node: node.scope)

    @cached_property
    def _boundaries(self) -> dict[str | None, tuple[Node, ...]]:
        return _group((node for node in self.nodes.values() if node.attached_to), lambda node: node.attached_to)

    @cached_property
    def _event_starts(self) -> dict[str | None, tuple[Node, ...]]:
        starts = (start for owner in self.having(Behaviour.EVENT_SUBPROCESS) for start in self.starts(owner.id))
        return _group(starts, lambda start: self.nodes[start.scope or ""].scope)

    @cached_property
    def _links(self) -> dict[tuple[str | None, str], tuple[Node, ...]]:
        return _group(self.having(Behaviour.LINK_CATCH), _link_key)


def reachable(starts: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    """The starts, and all that `following` leads to from them."""
    found, pending = set(), list(starts)
    while pending:
        if (element := pending.pop()) not in found:
            found.add(element)
            pending += following(element)
    return found


def _link_key(node: Node) -> tuple[str | None, str]:
    return node.scope, (node.event.name if node.event else None) or node.name


def _specific_first(events: Iterable[Node]) -> list[Node]:
    catching = (event for event in events if event.behaviour is Behaviour.CATCH_ERROR)
    return sorted(catching, key=lambda event: None in event.caught_codes)


def _group(members: Iterable[_Member], key: Callable[[_Member], _Key]) -> dict[_Key, tuple[_Member, ...]]:
    groups: dict[_Key, list[_Member]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return {name: tuple(group) for name, group in groups.items()}
