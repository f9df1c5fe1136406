"""What is known about each node before any token moves: what it touches, and where it can lead."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from maestro_queues.diagram.events import thrown_by
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, MultiInstance, Node
from maestro_queues.lint.proof.conditions import Conditions, union
from maestro_queues.lint.proof.state import Note, TokenMove

_SLOW = frozenset(
    {Behaviour.HANDLER, Behaviour.HTTP, Behaviour.HUMAN, Behaviour.ADD, Behaviour.SCRIPT, Behaviour.PROGRESS}
    | {Behaviour.SEND_MESSAGE, Behaviour.AWAIT_MESSAGE, Behaviour.TIMER, Behaviour.EVENT_GATEWAY}
    | {Behaviour.DECISION}
    | {Behaviour.CATCH_EVENT}
)
_TRIGGERS = (Behaviour.TIMER, Behaviour.AWAIT_MESSAGE, Behaviour.CATCH_EVENT)
_WIDE = 7
SUBPROCESSES = (Behaviour.SUBPROCESS, Behaviour.EVENT_SUBPROCESS)


class Footprint(NamedTuple):
    """What a node, with all that is inside it, can do that other tokens might notice."""

    reads: int = 0
    writes: int = 0
    """The samples that it can give variables: one for a literal, and otherwise all."""
    assigns: int = 0
    marks: bool = False
    cancels: bool = False
    throws: bool = False
    """Signals or escalations."""


def combined(footprints: Iterable[Footprint]) -> Footprint:
    reads = writes = assigns = 0
    marks = cancels = throws = False
    for footprint in footprints:
        reads, writes, assigns = reads | footprint.reads, writes | footprint.writes, assigns | footprint.assigns
        marks, cancels = marks or footprint.marks, cancels or footprint.cancels
        throws = throws or footprint.throws
    return Footprint(reads, writes, assigns, marks, cancels, throws)


@dataclass(frozen=True, kw_only=True, slots=True)
class NodeInfo:
    """A node, as the tokens see it."""

    node: Node
    reads: int
    writes: int
    writes_on_failure: int
    assigns: int
    """The bits of the variables that it sets to literals."""
    learns: int
    """The facts that those literals give."""
    slow: bool
    """Time passes while a token is here, so timers can fire and messages arrive."""
    joins: bool
    catchers: tuple[Node | None, ...]
    """Where its errors can go: a handler for each code, a subprocess that is retried, or None for a fault."""
    triggers: tuple[Node, ...]
    successors: tuple[str, ...]


class Net:
    def __init__(self, diagram: Diagram, goal: Behaviour = Behaviour.MARK) -> None:
        self.diagram, self.goal = diagram, goal
        self.conditions = Conditions(diagram)
        self.inner = {node.id: _inner_parts(diagram, node) for node in diagram.nodes.values()}
        """For each event, which of its definitions only the instance itself can bring about."""
        self.throws = any(map(thrown_by, diagram.nodes.values()))
        self.listens = self.throws or any(self.inner.values())
        self.conditionals = [
            (Note("checked", node.id, part), node, each.condition)
            for node in diagram.having(Behaviour.CATCH_EVENT)
            for part, each in enumerate(node.events)
            if each.condition
        ]
        self.infos = {node.id: self._info(node) for node in diagram.nodes.values()}
        self.footprints: dict[str, Footprint] = {}
        # A subprocess precedes its children in the document.
        for node in reversed(diagram.nodes.values()):
            inside = (self.footprints[child.id] for child in diagram.children(node.id))
            self.footprints[node.id] = combined((self._own_footprint(node), *inside))
        self._reach: dict[str, frozenset[str]] = {}
        self._ahead: dict[str, Footprint] = {}
        self._feeds: dict[str, dict[str, frozenset[str]]] = {}

    def reach(self, node: str) -> frozenset[str]:
        """The nodes of its scope that a token here may yet visit, this one included."""
        if node not in self._reach:
            self._reach[node] = frozenset(self.walk([node], lambda _: True))
        return self._reach[node]

    def ahead(self, node: str) -> Footprint:
        if node not in self._ahead:
            self._ahead[node] = combined(self.footprints[each] for each in self.reach(node))
        return self._ahead[node]

    def feeds(self, join: str, node: str) -> frozenset[str]:
        """The incoming flows of a join that a token at a node can reach without passing through the join."""
        if join not in self._feeds:
            found: dict[str, set[str]] = {}
            for flow in self.diagram.incoming(join):
                pending = [flow.source]
                while pending:
                    if (each := pending.pop()) != join and flow.id not in found.setdefault(each, set()):
                        found[each].add(flow.id)
                        pending += self._predecessors.get(each, ())
            self._feeds[join] = {each: frozenset(flows) for each, flows in found.items()}
        return self._feeds[join].get(node, frozenset())

    def meets_a_join(self, node: str) -> bool:
        return any(self.infos[each].joins for each in self.reach(node))

    @cached_property
    def has_wide_split(self) -> bool:
        splits = (node for node in self.diagram.nodes.values() if node.behaviour is not Behaviour.EXCLUSIVE)
        return any(sum(bool(flow.condition) for flow in self.diagram.outgoing(node.id)) >= _WIDE for node in splits)

    def event_triggers(self, scope: str | None) -> list[Node]:
        return [start for start in self.diagram.event_starts(scope) if self._is_trigger(start)]

    def _is_trigger(self, event: Node) -> bool:
        """Whether the outside world can fire it."""
        inner = self.inner[event.id]
        return event.behaviour in _TRIGGERS and not (inner and len(inner) == len(event.events))

    @cached_property
    def listeners(self) -> dict[str, list[Node]]:
        """The events of the instance's own that a token at each node waits for."""
        diagram, found = self.diagram, {}
        for name, info in self.infos.items():
            events = (
                [] if info.node.attached_to or (info.node.kind == "startEvent" and info.node.scope) else [info.node]
            )
            if info.node.behaviour is Behaviour.EVENT_GATEWAY:
                events = [diagram.nodes[flow.target] for flow in diagram.outgoing(name)]
            elif info.slow or info.node.behaviour in SUBPROCESSES:
                events += diagram.boundaries(name)
            found[name] = [event for event in events if self.inner[event.id]]
        return found

    def stale_after(self, move: TokenMove) -> set[Note]:
        """The conditions that a move may have changed. One that cannot be followed may change with any step."""
        conditions, node = self.conditions, self.diagram.nodes[move.element]
        works = move.action in ("passes", "completes", "throws") and (node.is_activity or bool(node.outputs))
        works = works and node.behaviour is not Behaviour.MARK
        return {
            note
            for note, event, text in self.conditionals
            if conditions.bits(event, text) & move.writes or (works and not conditions.is_followed(event, text))
        }

    def is_computed(self, event: Node, text: str) -> bool:
        """Whether a condition depends on more than the inputs and the literals that the diagram assigns."""
        computed = union(info.writes & ~info.assigns for info in self.infos.values())
        return not self.conditions.is_understood(event, text) or bool(self.conditions.bits(event, text) & computed)

    def at_borders(self, node: Node) -> int:
        """What is no longer known where a body begins or ends. Rounds see no other's refusal until all are merged."""
        merged = self.footprints[node.id].writes & self.conditions.refusal_bits if node.loop else 0
        return self.conditions.mapped(node) | union(self._subjects(merged))

    def racing_writes(self, scope: str | None) -> int:
        """What is no longer known once a scope is cut short, since its other tokens might be anywhere."""
        footprint = self._root_footprint if scope is None else self.footprints[scope]
        return footprint.writes if scope in self._concurrent_scopes else 0

    @cached_property
    def ranks(self) -> dict[str, int]:
        """An order of the nodes in which each branch is one stretch: depth first, and last finished first."""
        ranks: dict[str, int] = {}
        seen = set()
        pending = [(node.id, False) for node in self.diagram.nodes.values() if node.kind == "startEvent"]
        while pending:
            node, finished = pending.pop()
            if finished:
                ranks[node] = -len(ranks)
            elif node not in seen:
                seen.add(node)
                pending += [(node, True), *((each, False) for each in self.infos[node].successors)]
        return dict.fromkeys(self.infos, 1) | ranks

    @cached_property
    def inclusive_joins(self) -> frozenset[str]:
        return frozenset(node.id for node in self.diagram.having(Behaviour.INCLUSIVE) if self.infos[node.id].joins)

    @cached_property
    def read_by_handlers(self) -> int:
        return union(self.footprints[each.id].reads for each in self.diagram.having(Behaviour.EVENT_SUBPROCESS))

    @cached_property
    def correlated(self) -> int:
        """The facts worth keeping. What one node alone reads, and never finds unchanged, tells nobody anything."""
        infos = self.infos.values()
        kept = union(info.assigns for info in infos)
        readers = Counter(subject for info in infos for subject in self._subjects(info.reads))
        kept |= union(bits for bits, count in readers.items() if count > 1 or bits & self.conditions.initial)
        for info in infos:
            for bits in self._subjects(info.reads & ~kept):
                if self._repeats(info.node, unless_written=bits):
                    kept |= bits
        return kept

    @cached_property
    def read_in_loops(self) -> int:
        """The facts that decide whether a loop has a way out. Forgetting any other only adds runs."""
        infos = self.infos.values()
        return self.correlated & union(each.reads for each in infos if each.reads and self._repeats(each.node))

    def _subjects(self, mask: int) -> list[int]:
        return [subject.bits for subject in self.conditions.subjects if subject.bits & mask] if mask else []

    def _repeats(self, node: Node, unless_written: int = 0) -> bool:
        def passable(each: str) -> bool:
            return not self.infos[each].writes & unless_written

        return any(
            holder.loop or holder.retry or holder.id in self.walk(self.infos[holder.id].successors, passable)
            for holder in (node, *self.diagram.ancestors(node.id))
        )

    def walk(self, origins: Iterable[str], passable: Callable[[str], bool]) -> set[str]:
        seen, pending = set(), list(origins)
        while pending:
            if (node := pending.pop()) not in seen and passable(node):
                seen.add(node)
                pending += self.infos[node].successors
        return seen

    @cached_property
    def _predecessors(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for node, info in self.infos.items():
            for successor in info.successors:
                found.setdefault(successor, []).append(node)
        return found

    @cached_property
    def _root_footprint(self) -> Footprint:
        return combined(self.footprints[node.id] for node in self.diagram.children(None))

    @cached_property
    def _concurrent_scopes(self) -> set[str | None]:
        scopes: set[str | None] = set()
        for node in self.diagram.nodes.values():
            chooses = node.behaviour in (Behaviour.EXCLUSIVE, Behaviour.EVENT_GATEWAY)
            side_by_side = isinstance(node.loop, MultiInstance) and not node.loop.sequential
            if side_by_side or not node.interrupting or (len(self.diagram.outgoing(node.id)) > 1 and not chooses):
                scopes |= {None, *(each.id for each in self.diagram.ancestors(node.id)), *[node.id] * side_by_side}
        return scopes

    def _info(self, node: Node) -> NodeInfo:
        diagram, conditions = self.diagram, self.conditions
        boundaries = diagram.boundaries(node.id)
        takes_time = node.behaviour in _SLOW or node.behaviour in SUBPROCESSES
        triggers = tuple(each for each in boundaries if takes_time and self._is_trigger(each))
        link = diagram.link_targets(node.id) if node.behaviour is Behaviour.LINK_THROW else ()
        learns = conditions.assigns(node, overrules=self._overrules(node))
        undoing = diagram.compensation.steps_of(node)
        handlers = (diagram.compensation.within(diagram.compensation.handlers[step].id) for step in undoing)
        undo_writes = union(conditions.writes(each) for handler in handlers for each in handler)
        return NodeInfo(
            node=node,
            reads=conditions.reads(node),
            writes=conditions.writes(node) | undo_writes,
            writes_on_failure=conditions.writes_on_failure(node) | undo_writes,
            assigns=union(self._subjects(conditions.assigns(node, overrules=True))),
            learns=learns,
            slow=node.behaviour in _SLOW or bool(undoing),
            joins=self._joins(node),
            catchers=self._catchers(node),
            triggers=triggers,
            successors=(*(flow.target for flow in diagram.outgoing(node.id)), *(n.id for n in (*boundaries, *link))),
        )

    def _overrules(self, node: Node) -> bool:
        """Whether the outcome that it sets surely takes effect: no refusal can reach it, or only along its branch."""
        diagram, conditions = self.diagram, self.conditions
        if not conditions.mapped(node) & conditions.outcome_bits:
            return True
        seen, pending = {node.id}, [node]
        while pending:
            here = pending.pop()
            if not (flows := diagram.incoming(here.id)) and (here.scope or here.kind != "startEvent"):
                return False
            for flow in flows:
                source = diagram.nodes[flow.source]
                if conditions.is_refusal_branch(flow):
                    continue
                if conditions.may_refuse(source) or source.behaviour in SUBPROCESSES or self._joins(source):
                    return False
                if source.id not in seen:
                    seen.add(source.id)
                    pending.append(source)
        return True

    def _joins(self, node: Node) -> bool:
        return node.behaviour in (Behaviour.PARALLEL, Behaviour.INCLUSIVE) and len(self.diagram.incoming(node.id)) > 1

    def _catchers(self, node: Node) -> tuple[Node | None, ...]:
        ends_in_error = node.behaviour is Behaviour.THROW_ERROR
        if not (ends_in_error or may_throw(self.diagram, node)):
            return ()
        around = list(self.diagram.ancestors(node.id))
        if (undoing := self.diagram.compensation.handler_around(node)) is not None:
            around = around[: around.index(undoing) + 1] if undoing in around else []
        by_code: dict[str | None, Node] = {}
        for handler in self.diagram.error_handlers(node.id):
            for code in handler.caught_codes:
                if None not in by_code or self.diagram.error_handler(node.id, code) is handler:
                    by_code.setdefault(code, handler)
        catchers: list[Node | None] = list(dict.fromkeys(by_code.values()))
        # An error end with no code passes on whichever error was caught, and a mapping may change any code.
        if ends_in_error and node.events[0].code and not any(each.error_mappings for each in around):
            catchers = [self.diagram.error_handler(node.id, node.events[0].code)]
        elif ends_in_error and None not in by_code:
            catchers.append(None)
        last = catchers[-1] if ends_in_error else by_code.get(None)
        left = {each.id for each in around} - {each.id for each in (self.diagram.ancestors(last.id) if last else ())}
        return (*catchers, *(each for each in around if each.id in left and each.retry and each.retry.max_count))

    def _own_footprint(self, node: Node) -> Footprint:
        info, flows = self.infos[node.id], self.diagram.outgoing(node.id)
        cancels = (
            node.behaviour in (Behaviour.TERMINATE, Behaviour.THROW_ERROR, Behaviour.CANCEL)
            or any(not catcher or catcher.attached_to != node.id for catcher in info.catchers)
            or (node.kind == "startEvent" and node.behaviour in _TRIGGERS and node.interrupting)
            or (isinstance(node.loop, MultiInstance) and bool(node.loop.completion_condition))
            # With no flow to take, the whole instance faults.
            or (bool(flows) and not node.default and all(flow.condition for flow in flows))
        )
        marks = node.behaviour is Behaviour.MARK and self.goal is Behaviour.MARK
        return Footprint(info.reads, info.writes & ~info.learns, info.assigns, marks, cancels, bool(thrown_by(node)))


def _inner_parts(diagram: Diagram, node: Node) -> tuple[int, ...]:
    events = node.events if node.behaviour is Behaviour.CATCH_EVENT else ()
    return tuple(part for part, each in enumerate(events) if not diagram.events.comes_from_outside(each))


def may_throw(diagram: Diagram, node: Node) -> bool:
    """Every task may, but for a mark. One that does nothing, or sets literals, may if it has its own boundary."""
    if diagram.compensation.steps_of(node):
        return True
    if not node.is_activity or node.behaviour in (Behaviour.MARK, *SUBPROCESSES):
        return False
    if node.behaviour not in (Behaviour.PASS, Behaviour.ASSIGN) or node.loop:
        return True
    computes = any(not _is_constant(row.value or "") for row in node.outputs)
    return computes or any(each.behaviour is Behaviour.CATCH_ERROR for each in diagram.boundaries(node.id))


def _is_constant(text: str) -> bool:
    return not text.startswith("=") or text[1:].strip() in ("true", "false") or text[1:].strip().isdecimal()
