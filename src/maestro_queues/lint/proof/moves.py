"""The rules by which tokens move.

Tasks, waits and people take time; gateways, events and marks take none. So a timer or a message can interrupt a
scope only while something in it is waiting, and never between a mark and the end event after it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, MultiInstance, Node, StandardLoop
from maestro_queues.diagram.timers import parse_timer
from maestro_queues.lint.proof.bundles import Bundle, bundles_at
from maestro_queues.lint.proof.loops import ANY_NUMBER, another_round, element_counts
from maestro_queues.lint.proof.net import Net, Station
from maestro_queues.lint.proof.routing import is_open, ways_out
from maestro_queues.lint.proof.state import Address, Frame, Move, Phase, State, Token
from maestro_queues.times import BadTime

_COUNTED_FIRINGS = 3


class Place(NamedTuple):
    """A frame, and the way back out of it."""

    frame: Frame
    address: Address = ()
    scope: str | None = None
    outer: "Place | None" = None

    @property
    def depth(self) -> int:
        return len(self.address) // 2


@dataclass(frozen=True)
class Rules:
    net: Net
    assumed: int
    """The facts that always hold."""
    splits: Literal["exact", "bundled", "fewest"] = "exact"
    """Bundling the ways out of a wide split only adds runs, and taking the fewest flows only leaves some out."""
    in_every_order: bool = False
    """Whether the search tries every order of moves, and so knows what a scope had written when it was cut short."""

    @property
    def diagram(self) -> Diagram:
        return self.net.diagram

    def beginnings(self) -> list[State]:
        initial = self.net.conditions.initial
        return [State(Frame((Token(start.id, Phase.READY),)), initial, False) for start in self.diagram.starts()]

    def moves(self, state: State) -> list[Move]:
        found: list[Move] = []
        self._in_frame(Place(state.root), state.facts | self.assumed, found)
        return found

    def is_slow(self, token: Token) -> bool:
        if token.phase is Phase.RUNNING:
            return any(self.is_slow(inner) for body in token.bodies for inner in body.tokens)
        return token.phase in (Phase.READY, Phase.ROUND) and self.net.stations[token.node].slow

    def _in_frame(self, place: Place, facts: int, found: list[Move]) -> None:
        frame, first = place.frame, len(found)
        for index, token in enumerate(frame.tokens):
            station, own_first = self.net.stations[token.node], len(found)
            for number, body in enumerate(token.bodies):
                if body.tokens:
                    self._in_frame(Place(body, (*place.address, index, number), token.node, place), facts, found)
            found += self._of_token(place, index, station, facts)
            if station.triggers and token.phase in (Phase.READY, Phase.RUNNING):
                armed = self._armed(station.triggers, token.fired, self.is_slow(token), len(found) == own_first)
                found += [self._boundary_fires(place, index, event, facts) for event in armed]
        if not frame.closed and (triggers := self.net.event_triggers(place.scope)):
            armed = self._armed(triggers, frame.fired, any(map(self.is_slow, frame.tokens)), len(found) == first)
            found += [self._event_subprocess_fires(place, event, facts) for event in armed]

    def _of_token(self, place: Place, index: int, station: Station, facts: int) -> Iterator[Move]:
        token, node = place.frame.tokens[index], station.node
        here = Move(node.id, "passes", facts, (*place.address, index), place.address, (index,), reads=station.reads)
        if token.phase is Phase.RUNNING:
            yield from self._body_ends(place, token, station, here)
        elif token.phase is Phase.ARRIVED:
            yield from self._arrives(station, here)
        elif station.joins:
            if consumed := is_open(self.net, place.frame, index):
                yield from self._leaves(station, here._replace(removes=consumed))
        elif node.behaviour is Behaviour.INCLUSIVE and self.splits == "bundled":
            yield from self._leaves(station, self._written(station, here), bundles_at(self.net, place.frame, index))
        elif node.behaviour is Behaviour.SUBPROCESS:
            yield self._runs(token, here._replace(action="enters"), 1)
        elif node.behaviour is Behaviour.EVENT_GATEWAY and (flows := self.diagram.outgoing(node.id)):
            at_once = [flow for flow in flows if self.diagram.nodes[flow.target].behaviour is Behaviour.PASS]
            for flow in at_once[:1] or flows:
                yield here._replace(adds=(Token(flow.target, Phase.CAUGHT),), flows=(flow.id,))
        elif node.behaviour is Behaviour.TERMINATE:
            yield self._terminates(place, self._written(station, here))
        elif node.behaviour is Behaviour.THROW_ERROR:
            for catcher in station.catchers:
                yield self._throws(place, index, catcher, self._written(station, here))
        else:
            done = self._written(station, here)._replace(marks=node.behaviour is self.net.goal)
            yield from [done] if token.phase is Phase.ROUND else self._leaves(station, done)
            for catcher in station.catchers:
                failing = self._forgetting(here._replace(action="throws", reads=0), station.writes_on_failure)
                yield self._throws(place, index, catcher, failing)

    def _forgetting(self, move: Move, bits: int) -> Move:
        return move._replace(facts=move.facts & ~bits | self.assumed, writes=move.writes | bits) if bits else move

    def _cutting_short(self, move: Move, scope: str | None) -> Move:
        return move if self.in_every_order else self._forgetting(move, self.net.racing_writes(scope))

    def _written(self, station: Station, move: Move) -> Move:
        if not station.writes:
            return move
        facts = move.facts & ~station.writes | station.learns | self.assumed
        return move._replace(facts=facts, writes=move.writes | station.writes, assigns=station.assigns)

    def _leaves(self, station: Station, move: Move, bundles: Sequence[Bundle] = ()) -> Iterator[Move]:
        node = station.node
        if node.behaviour is Behaviour.LINK_THROW:
            yield move._replace(adds=tuple(Token(target, Phase.CAUGHT) for target in station.successors))
            return
        for flows, facts in ways_out(self.net, node, move.facts, bundles, fewest=self.splits == "fewest"):
            if flows is None:
                texts = (flow.condition or "" for flow in self.diagram.outgoing(node.id))
                certain = all(map(self.net.conditions.is_understood, texts))
                yield move._replace(action="stalls", facts=facts, cancels=0, ends="stalled" if certain else "undecided")
            else:
                adds = tuple(self._arrival(flow.target, flow.id) for flow in flows)
                yield move._replace(facts=facts, adds=adds, flows=tuple(flow.id for flow in flows))

    def _arrival(self, target: str, flow: str) -> Token:
        station = self.net.stations[target]
        if station.joins:
            return Token(target, Phase.READY, flow)
        return Token(target, Phase.ARRIVED if station.node.loop or station.node.skip_condition else Phase.READY)

    def _arrives(self, station: Station, here: Move) -> Iterator[Move]:
        node, token = station.node, Token(station.node.id, Phase.READY)
        skips = self.net.conditions.split(node.skip_condition, here.facts) if node.skip_condition else None
        for skipped, facts in skips or [(False, here.facts)]:
            move = here._replace(facts=facts, action="enters")
            if skipped:
                yield from self._leaves(station, move._replace(action="skips"))
            elif isinstance(node.loop, MultiInstance):
                # A dispatcher with nothing to add has not failed to add it.
                for count in element_counts(node.loop, may_be_empty=self.net.goal is Behaviour.MARK):
                    counted = move._replace(elements=count)
                    if not count:
                        yield from self._leaves(station, self._forgetting(counted, station.writes))
                    elif node.loop.sequential:
                        yield self._runs(token._replace(rounds=count - 1 if count < 3 else ANY_NUMBER), counted, 1)
                    else:
                        yield self._runs(token, counted, min(count, 2))
            elif node.loop:
                yield from self._loops(token, station, node.loop, move)
            else:
                yield move._replace(action="prepares", adds=(token,))

    def _runs(self, token: Token, move: Move, count: int) -> Move:
        """Open bodies. Two that run side by side stand for any number, if nothing is believed of what they write."""
        node = self.diagram.nodes[token.node]
        if node.behaviour is Behaviour.SUBPROCESS:
            inside = tuple(Token(start.id, Phase.READY) for start in self.diagram.starts(node.id))
        else:
            inside = (Token(node.id, Phase.ROUND),)
        volatile = self.net.effects[node.id].writes if count > 1 else 0
        holder = token._replace(phase=Phase.RUNNING, bodies=(Frame(inside, volatile=volatile),) * count)
        return self._forgetting(move, volatile | self.net.conditions.mapped(node))._replace(adds=(holder,))

    def _loops(self, token: Token, station: Station, loop: StandardLoop, move: Move) -> Iterator[Move]:
        for rounds, facts in another_round(self.net.conditions, loop, token.rounds, move.facts):
            if rounds is None:
                yield from self._leaves(station, move._replace(action="completes", facts=facts))
            else:
                yield self._runs(token._replace(rounds=rounds), move._replace(facts=facts), 1)

    def _body_ends(self, place: Place, token: Token, station: Station, here: Move) -> Iterator[Move]:
        # Bodies are sorted, so one that is empty comes first.
        if token.bodies[0].tokens:
            return
        loop, rest = station.node.loop, token._replace(bodies=token.bodies[1:])
        move = here._replace(action="completes")
        if station.node.behaviour is Behaviour.SUBPROCESS or isinstance(loop, MultiInstance):
            move = self._forgetting(move, self.net.conditions.mapped(station.node))
        if isinstance(loop, StandardLoop):
            yield from self._loops(rest, station, loop, move._replace(action="repeats"))
            return
        enough = loop.completion_condition if loop else None
        for finished, facts in self.net.conditions.split(enough, move.facts) if enough else [(False, move.facts)]:
            move = move._replace(facts=facts)
            if finished:
                yield from self._leaves(station, move._replace(cancels=place.depth + 1 if rest.bodies else None))
            elif rest.bodies:
                yield move._replace(action="prepares", adds=(rest,))
            else:
                if token.rounds in (0, ANY_NUMBER):
                    yield from self._leaves(station, move)
                if token.rounds:
                    left = rest._replace(rounds=max(token.rounds - 1, ANY_NUMBER))
                    yield self._runs(left, move._replace(action="repeats"), 1)

    def _terminates(self, place: Place, move: Move) -> Move:
        while place.outer and self.diagram.nodes[place.scope or ""].behaviour is Behaviour.EVENT_SUBPROCESS:
            place = place.outer
        return self._closes(place, move)

    def _closes(self, place: Place, move: Move) -> Move:
        move = self._cutting_short(move, place.scope)
        return move._replace(frame=place.address, closes=True, cancels=place.depth)

    def _throws(self, place: Place, index: int, catcher: Node | None, move: Move) -> Move:
        move = move._replace(marks=self.net.goal is not Behaviour.MARK)
        if catcher is None:
            return move._replace(ends="fault", cancels=0)
        move = move._replace(catcher=catcher.id)
        if catcher.kind == "startEvent":
            owner = self.diagram.nodes[catcher.scope or ""]
            while place.outer and place.scope != owner.scope:
                place, move = place.outer, self._escaping(place, move)
            return self._closes(place, move)._replace(adds=(_event_subprocess(catcher),))
        while place.outer and place.scope != catcher.scope:
            move = self._escaping(place, move)._replace(cancels=place.depth)
            place, index = place.outer, place.address[-2]
        move = self._cutting_short(move, catcher.attached_to or catcher.id)
        token = Token(catcher.id, Phase.CAUGHT) if catcher.attached_to else self._arrival(catcher.id, "")
        return move._replace(frame=place.address, removes=(index,), adds=(token,))

    def _escaping(self, place: Place, move: Move) -> Move:
        """A subprocess that an error leaves may store it in a variable."""
        return self._forgetting(move, self.net.conditions.mapped(self.diagram.nodes[place.scope or ""]))

    def _armed(self, events: Iterable[Node], fired: tuple[str, ...], slow: bool, stuck: bool) -> list[Node]:
        return [
            event
            for event in events
            if (slow or (stuck and event.interrupting)) and fired.count(event.id) != _firings(event)
        ]

    def _boundary_fires(self, place: Place, index: int, event: Node, facts: int) -> Move:
        token, caught = place.frame.tokens[index], Token(event.id, Phase.CAUGHT)
        move = self._fires(event, facts, place, index)._replace(removes=(index,))
        if event.interrupting:
            move = self._cutting_short(move, token.node)
            return move._replace(adds=(caught,), cancels=place.depth + 1 if token.bodies else None)
        fired = tuple(sorted((*token.fired, event.id))) if _firings(event) else token.fired
        return move._replace(adds=(token._replace(fired=fired), caught))

    def _event_subprocess_fires(self, place: Place, event: Node, facts: int) -> Move:
        move = self._fires(event, facts, place, -1)._replace(adds=(_event_subprocess(event),))
        if event.interrupting:
            return self._closes(place, move)
        return move._replace(counted=event.id if _firings(event) else "")

    def _fires(self, event: Node, facts: int, place: Place, index: int) -> Move:
        # Only a dispatcher's normal paths must add, so an interruption excuses it.
        excused = event.interrupting and self.net.goal is not Behaviour.MARK
        return Move(event.id, "fires", facts, (*place.address, index), place.address, marks=excused)


def _event_subprocess(start: Node) -> Token:
    return Token(start.scope or "", Phase.RUNNING, bodies=(Frame((Token(start.id, Phase.CAUGHT),)),))


def _firings(event: Node) -> int | None:
    """How often a trigger can fire. None is any number of times."""
    definition = event.event
    if definition is None or definition.kind != "timer":
        return None
    if definition.timer_kind != "cycle":
        return 1
    try:
        repeats = parse_timer("cycle", definition.timer_text).repeats
    except BadTime:
        return None
    return repeats if repeats and repeats <= _COUNTED_FIRINGS else None
