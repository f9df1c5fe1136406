"""The proof for an instance that has begun: from where its tokens stand, and with what its variables hold."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import MultiInstance, Node
from maestro_queues.diagram.places import Body, Firings, Place, Situation
from maestro_queues.expressions.tree import Binary, Parts
from maestro_queues.expressions.values import is_number
from maestro_queues.lint.proof.conditions import ORDER, union
from maestro_queues.lint.proof.formulas import Subject
from maestro_queues.lint.proof.hearing import Notes, adding, noting, posts
from maestro_queues.lint.proof.loops import ANY_NUMBER, counted_rounds
from maestro_queues.lint.proof.moves import Semantics, firings
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.prover import Proof, prove_from
from maestro_queues.lint.proof.state import AbstractToken, Frame, Location, Note, Phase, SearchState
from maestro_queues.lint.proof.transition import Crowded, holding, volatile_in

_UNKNOWN = object()


class Resumptions:
    """Situations that differ in nothing that the rest of a run could depend on share one proof."""

    def __init__(self, diagram: Diagram) -> None:
        self._net = Net(diagram)
        self._semantics = Semantics(self._net, self._net.conditions.unset)
        self.proofs: dict[SearchState, Proof] = {}

    def prove(self, situation: Situation, *, marked: bool) -> Proof:
        try:
            state = self._state(situation, marked)
        except Crowded as crowd:
            return Proof(flaws=(), complete=False, states=0, crowded=str(crowd))
        if state not in self.proofs:
            self.proofs[state] = prove_from(self._semantics.resumed_at(state))
        return self.proofs[state]

    def _state(self, situation: Situation, marked: bool) -> SearchState:
        net, root = self._net, self._frame(situation.root)
        read = net.read_by_handlers | union(net.ahead(token.node).reads for token in root.tokens)
        personal = net.conditions.refusal_bits & read if situation.has_uncarried_refusal else 0
        facts = disputed = 0
        for subject in net.conditions.subjects:
            if subject.bits & read & ~personal:
                seen = {_samples(subject, names) for names in situation.names} - {0}
                if len(seen) == 1:
                    facts |= subject.bits & ~seen.pop()
                elif seen:
                    disputed |= subject.bits
        # The engine has looked at every condition that is waited for.
        for post in list(posts(net, Location(root))) if net.conditionals else ():
            checked = {note for note, event, _ in net.conditionals if event is post.event}
            root = noting(root, post.place.address, post.token, partial(_with, checked))
        root = root._replace(volatile=root.volatile | disputed)
        return SearchState(root, facts & ~volatile_in(root), marked, diverged=bool(personal))

    def _frame(self, body: Body, volatile: int = 0) -> Frame:
        empty = Frame((), self._fired(body.fired), body.closed, volatile)
        return holding(self._net, empty, (), tuple(sorted(map(self._token, body.places))))

    def _token(self, place: Place) -> AbstractToken:
        node = self._net.diagram.nodes[place.element]
        if not place.begun:
            return self._semantics.arrival(node.id, "")
        token = AbstractToken(node.id, Phase.READY, place.via, self._fired(place.fired))
        if not place.bodies:
            return token
        bodies, rounds = place.bodies, 0
        if isinstance(node.loop, MultiInstance) and node.loop.sequential:
            rounds = place.rounds if place.rounds < 2 else ANY_NUMBER
        elif isinstance(node.loop, MultiInstance):
            bodies += (None,) * min(place.rounds, 2)
        elif node.loop:
            rounds = counted_rounds(node.loop, place.rounds)
        volatile = self._net.footprints[node.id].writes if len(bodies) > 1 else 0
        # Two rounds that are alike stand for any number, as they do from the start.
        alike = Counter(self._round(node, body, volatile) for body in bodies)
        frames = sorted(frame for frame, count in alike.items() for _ in range(min(count, 2)))
        return token._replace(phase=Phase.RUNNING, rounds=rounds, bodies=tuple(frames))

    def _round(self, node: Node, body: Body | None, volatile: int) -> Frame:
        return Frame(self._semantics.inside(node), volatile=volatile) if body is None else self._frame(body, volatile)

    def _fired(self, fired: Firings) -> tuple[str, ...]:
        most = {event: firings(self._net.diagram.nodes[event]) or 0 for event, _ in fired}
        return tuple(sorted(event for event, count in fired for _ in range(min(count or most[event], most[event]))))


def _with(more: set[Note], notes: Notes) -> Notes:
    return adding(notes, *more)


def _samples(subject: Subject, names: Mapping[str, Any]) -> int:
    """Those that stand for its present value. 0 if that cannot be told, and then every way is tried."""
    values = [_value(path, names) for path in subject.operands]
    if isinstance(subject.tree, Binary) and subject.tree.operator == ORDER and len(values) == 2:
        value = values[0] - values[1] if all(map(is_number, values)) else _UNKNOWN
    else:
        value = values[0] if subject.path else _UNKNOWN
    if not (value is None or isinstance(value, bool | int | float | str)):
        return 0
    answers = [test.holds(value) for test in subject.tests]
    return union(
        bit
        for bit, sample in subject.samples.items()
        # JavaScript would convert a value of another type.
        if (type(sample) is type(value) or (is_number(sample) and is_number(value)) or value is None)
        and answers == [test.holds(sample) for test in subject.tests]
    )


def _value(path: Parts, names: Mapping[str, Any]) -> Any:
    value: Any = names
    for part in path:
        if not isinstance(value, Mapping) or part not in value:
            return _UNKNOWN
        value = value[part]
    return value
