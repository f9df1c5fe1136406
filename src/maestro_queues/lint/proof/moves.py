"""The rules by which tokens move.

Tasks, waits and people take time; gateways, events and marks take none. So a timer or a message can interrupt a
scope only while something in it is waiting, and never between a mark and the end event after it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from maestro_queues.diagram.events import thrown_by
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, MultiInstance, Node, StandardLoop
from maestro_queues.diagram.timers import parse_timer
from maestro_queues.lint.proof.bundles import Bundle, bundles_at
from maestro_queues.lint.proof.conditions import union
from maestro_queues.lint.proof.hearing import SCOPE, Post, after_throw, may_come_from_outside
from maestro_queues.lint.proof.inner_events import is_instant, urgent_moves, waiting_in_vain
from maestro_queues.lint.proof.loops import ANY_NUMBER, another_round, element_counts
from maestro_queues.lint.proof.net import Net, NodeInfo
from maestro_queues.lint.proof.routing import is_open, ways_out
from maestro_queues.lint.proof.state import AbstractToken, Frame, Location, Phase, SearchState, TokenMove
from maestro_queues.times import BadTime

_COUNTED_FIRINGS = 3


@dataclass(frozen=True)
class Semantics:
    net: Net
    assumed: int
    """The facts that always hold."""
    splits: Literal["exact", "bundled", "fewest"] = "exact"
    """Bundling the ways out of a wide split only adds runs, and taking the fewest flows only leaves some out."""
    in_every_order: bool = False
    """Whether the search tries every order of moves, and so knows what a scope had written when it was cut short."""
    origin: SearchState | None = None
    """Where an instance that has begun stands."""
    known: int = 0
    """The bits of what the origin has facts about."""
    unset: tuple[tuple[int, int], ...] = ()
    """For each variable that has no value at the origin, its bits and the facts that say so."""

    def resumed_at(self, origin: SearchState) -> "Semantics":
        known = [(each.bits, each.bits & origin.facts) for each in self.net.conditions.subjects]
        unset = tuple((bits, facts) for bits, facts in known if facts | self.assumed & bits == bits)
        return replace(self, origin=origin, known=union(bits for bits, facts in known if facts), unset=unset)

    def _assuming(self, facts: int) -> int:
        """A variable is supposed to have a value, except while it is known to have none."""
        assumed = self.assumed
        for bits, saying_so in self.unset:
            if facts & bits == saying_so:
                assumed &= ~bits
        return facts | assumed

    @property
    def diagram(self) -> Diagram:
        return self.net.diagram

    def beginnings(self) -> list[SearchState]:
        if self.origin is not None:
            return [self.origin]
        initial = self.net.conditions.initial
        return [
            SearchState(Frame((AbstractToken(start.id, Phase.READY),)), initial, False)
            for start in self.diagram.starts()
        ] + [
            # To the event that asks for it, undoing is one step. Each handler's inside is proved by itself.
            SearchState(Frame((self._handler_token(handler),), closed=True), 0, True)
            for handler in dict.fromkeys(self.diagram.compensation.handlers.values())
            if self.diagram.children(handler.id)
        ]

    def _handler_token(self, handler: Node) -> AbstractToken:
        if handler.triggered_by_event:
            return _event_subprocess(self.diagram.starts(handler.id)[0])
        return self.arrival(handler.id, "")

    def moves(self, state: SearchState) -> list[TokenMove]:
        found: list[TokenMove] = []
        net, root, facts = self.net, state.root, self._assuming(state.facts)
        if net.listens and (urgent := urgent_moves(net, root, facts, self._answers)):
            return urgent
        self._in_frame(Location(root), facts, found)
        if net.throws and any(is_instant(net, root, move) for move in found):
            return [move for move in found if move.before is None]
        return found or (waiting_in_vain(net, root, facts) if net.conditionals else [])

    def _answers(self, post: Post, facts: int) -> TokenMove:
        if post.token == SCOPE:
            return self._event_subprocess_fires(post.place, post.event, facts)
        return self._boundary_fires(post.place, post.token, post.event, facts)

    def is_throwing(self, frame: Frame) -> bool:
        return any(
            (token.phase is not Phase.CAUGHT and thrown_by(self.diagram.nodes[token.node]))
            or any(map(self.is_throwing, token.bodies))
            for token in frame.tokens
        )

    def is_slow(self, token: AbstractToken) -> bool:
        if token.phase is Phase.RUNNING:
            return any(self.is_slow(inner) for body in token.bodies for inner in body.tokens)
        return token.phase in (Phase.READY, Phase.ROUND) and self.net.infos[token.node].slow

    def _in_frame(self, place: Location, facts: int, found: list[TokenMove]) -> None:
        frame, first = place.frame, len(found)
        for index, token in enumerate(frame.tokens):
            info, own_first = self.net.infos[token.node], len(found)
            for number, body in enumerate(token.bodies):
                if body.tokens:
                    self._in_frame(Location(body, (*place.address, index, number), token.node, place), facts, found)
            found += self._of_token(place, index, info, facts)
            if info.triggers and token.phase in (Phase.READY, Phase.RUNNING):
                armed = self._armed(info.triggers, token, self.is_slow(token), len(found) == own_first)
                found += [self._boundary_fires(place, index, event, facts) for event in armed]
        if not frame.closed and (triggers := self.net.event_triggers(place.scope)):
            armed = self._armed(triggers, frame, any(map(self.is_slow, frame.tokens)), len(found) == first)
            found += [self._event_subprocess_fires(place, event, facts) for event in armed]

    def _of_token(self, place: Location, index: int, info: NodeInfo, facts: int) -> Iterator[TokenMove]:
        token, node = place.frame.tokens[index], info.node
        here = TokenMove(node.id, "passes", facts, (*place.address, index), place.address, (index,), reads=info.reads)
        if token.phase is Phase.RUNNING:
            yield from self._body_ends(place, token, info, here)
        elif node.behaviour is Behaviour.CANCEL:
            yield from self._cancels(place, index, info, here)
        elif token.phase is Phase.ARRIVED:
            yield from self._arrives(info, here)
        elif info.joins:
            if consumed := is_open(self.net, place.frame, index):
                yield from self._leaves(info, here._replace(removes=consumed))
        elif token.phase is not Phase.CAUGHT and node.events and thrown_by(node):
            yield self._throws_events(place, token, node, here)
        elif token.phase is Phase.READY and not may_come_from_outside(self.net, node, token.notes):
            return
        elif node.behaviour is Behaviour.INCLUSIVE and self.splits == "bundled" and not self.net.listens:
            yield from self._leaves(info, self._written(info, here), bundles_at(self.net, place.frame, index))
        elif node.behaviour is Behaviour.SUBPROCESS:
            yield self._runs(token, here._replace(action="enters"), 1)
        elif node.behaviour is Behaviour.EVENT_GATEWAY and (flows := self.diagram.outgoing(node.id)):
            at_once = [flow for flow in flows if self.diagram.nodes[flow.target].behaviour is Behaviour.PASS]
            for flow in at_once[:1] or flows:
                if may_come_from_outside(self.net, self.diagram.nodes[flow.target], token.notes):
                    yield here._replace(adds=(AbstractToken(flow.target, Phase.CAUGHT),), flows=(flow.id,))
        elif node.behaviour is Behaviour.TERMINATE:
            yield self._terminates(place, self._written(info, here))
        elif node.behaviour is Behaviour.THROW_ERROR:
            for catcher in info.catchers:
                yield self._throws(place, index, catcher, self._written(info, here))
        else:
            done = self._written(info, here)._replace(marks=node.behaviour is self.net.goal)
            yield from [done] if token.phase is Phase.ROUND else self._leaves(info, done)
            for catcher in info.catchers:
                failing = self._forgetting(here._replace(action="throws", reads=0), info.writes_on_failure)
                yield self._throws(place, index, catcher, failing)

    def _throws_events(self, place: Location, token: AbstractToken, node: Node, here: TokenMove) -> TokenMove:
        if node.behaviour is Behaviour.SEND_MESSAGE and token.phase is Phase.READY:
            return here._replace(action="prepares", adds=(AbstractToken(node.id, Phase.THROWING),))
        while place.outer:
            place = place.outer
        heard = after_throw(self.net, place.frame, node, here.actor)
        return here._replace(action="signals", adds=(AbstractToken(node.id, Phase.CAUGHT),), before=heard)

    def _cancels(self, place: Location, index: int, info: NodeInfo, here: TokenMove) -> Iterator[TokenMove]:
        """First the rest of the transaction stops. Undoing then takes time, and may fail."""
        if place.frame.tokens[index].phase is Phase.ARRIVED:
            alone = (AbstractToken(info.node.id, Phase.READY),)
            yield self._closes(place, here._replace(action="prepares"))._replace(adds=alone)
            return
        yield self._throws(place, index, self.diagram.events.cancel_boundary(info.node), self._written(info, here))
        for catcher in info.catchers:
            yield self._throws(place, index, catcher, self._forgetting(here._replace(action="throws"), info.writes))

    def _forgetting(self, move: TokenMove, bits: int) -> TokenMove:
        return move._replace(facts=self._assuming(move.facts & ~bits), writes=move.writes | bits) if bits else move

    def _cutting_short(self, move: TokenMove, scope: str | None) -> TokenMove:
        return move if self.in_every_order else self._forgetting(move, self.net.racing_writes(scope))

    def _written(self, info: NodeInfo, move: TokenMove) -> TokenMove:
        if not info.writes:
            return move
        facts = self._assuming(move.facts & ~info.writes | info.learns)
        return move._replace(facts=facts, writes=move.writes | info.writes, assigns=info.assigns)

    def _leaves(self, info: NodeInfo, move: TokenMove, bundles: Sequence[Bundle] = ()) -> Iterator[TokenMove]:
        node = info.node
        if node.behaviour is Behaviour.LINK_THROW:
            yield move._replace(adds=tuple(AbstractToken(target, Phase.CAUGHT) for target in info.successors))
            return
        for flows, facts in ways_out(self.net, node, move.facts, bundles, fewest=self.splits == "fewest"):
            if flows is None:
                texts = (flow.condition or "" for flow in self.diagram.outgoing(node.id))
                certain = all(self.net.conditions.is_understood(node, text) for text in texts)
                yield move._replace(action="stalls", facts=facts, cancels=0, ends="stalled" if certain else "undecided")
            else:
                adds = tuple(self.arrival(flow.target, flow.id) for flow in flows)
                yield move._replace(facts=facts, adds=adds, flows=tuple(flow.id for flow in flows))

    def arrival(self, target: str, flow: str) -> AbstractToken:
        info = self.net.infos[target]
        if info.joins:
            return AbstractToken(target, Phase.READY, flow)
        # Other tokens may write before its watchers are in place.
        is_watched = self.net.conditionals and self.net.listeners[target]
        prepares = info.node.loop or info.node.skip_condition or info.node.behaviour is Behaviour.CANCEL or is_watched
        return AbstractToken(target, Phase.ARRIVED if prepares else Phase.READY)

    def _arrives(self, info: NodeInfo, here: TokenMove) -> Iterator[TokenMove]:
        node, token = info.node, AbstractToken(info.node.id, Phase.READY)
        skips = self.net.conditions.split(node, node.skip_condition, here.facts) if node.skip_condition else None
        for skipped, facts in skips or [(False, here.facts)]:
            move = here._replace(facts=facts, action="enters")
            if skipped:
                yield from self._leaves(info, move._replace(action="skips"))
            elif isinstance(node.loop, MultiInstance):
                # A dispatcher with nothing to add has not failed to add it.
                for count in element_counts(node.loop, may_be_empty=self.net.goal is Behaviour.MARK):
                    counted = move._replace(elements=count)
                    if not count:
                        yield from self._leaves(info, self._forgetting(counted, info.writes))
                    elif node.loop.sequential:
                        yield self._runs(token._replace(rounds=count - 1 if count < 3 else ANY_NUMBER), counted, 1)
                    else:
                        yield self._runs(token, counted, min(count, 2))
            elif node.loop:
                yield from self._loops(token, info, node.loop, move)
            else:
                yield move._replace(action="prepares", adds=(token,))

    def _runs(self, token: AbstractToken, move: TokenMove, count: int) -> TokenMove:
        """Open bodies. Two that run side by side stand for any number, if nothing is believed of what they write."""
        node = self.diagram.nodes[token.node]
        volatile = self.net.footprints[node.id].writes if count > 1 else 0
        holder = token._replace(phase=Phase.RUNNING, bodies=(Frame(self.inside(node), volatile=volatile),) * count)
        return self._forgetting(move, volatile | self.net.at_borders(node))._replace(adds=(holder,))

    def inside(self, node: Node) -> tuple[AbstractToken, ...]:
        """The tokens with which a subprocess or a round begins."""
        if node.behaviour is Behaviour.SUBPROCESS:
            return tuple(AbstractToken(start.id, Phase.READY) for start in self.diagram.starts(node.id))
        return (AbstractToken(node.id, Phase.ROUND),)

    def _loops(self, token: AbstractToken, info: NodeInfo, loop: StandardLoop, move: TokenMove) -> Iterator[TokenMove]:
        for rounds, facts in another_round(self.net.conditions, info.node, loop, token.rounds, move.facts):
            if rounds is None:
                yield from self._leaves(info, move._replace(action="completes", facts=facts))
            else:
                yield self._runs(token._replace(rounds=rounds), move._replace(facts=facts), 1)

    def _body_ends(self, place: Location, token: AbstractToken, info: NodeInfo, here: TokenMove) -> Iterator[TokenMove]:
        # Bodies are sorted, so one that is empty comes first.
        if token.bodies[0].tokens:
            return
        loop, rest = info.node.loop, token._replace(bodies=token.bodies[1:])
        move = here._replace(action="completes")
        if info.node.behaviour is Behaviour.SUBPROCESS or isinstance(loop, MultiInstance):
            move = self._forgetting(move, self.net.at_borders(info.node))
        if isinstance(loop, StandardLoop):
            yield from self._loops(rest, info, loop, move._replace(action="repeats"))
            return
        enough = loop.completion_condition if loop else None
        endings = self.net.conditions.split(info.node, enough, move.facts) if enough else [(False, move.facts)]
        for finished, facts in endings:
            move = move._replace(facts=facts)
            if finished:
                yield from self._leaves(info, move._replace(cancels=place.depth + 1 if rest.bodies else None))
            elif rest.bodies:
                yield move._replace(action="prepares", adds=(rest,))
            else:
                if token.rounds in (0, ANY_NUMBER):
                    yield from self._leaves(info, move)
                if token.rounds:
                    left = rest._replace(rounds=max(token.rounds - 1, ANY_NUMBER))
                    yield self._runs(left, move._replace(action="repeats"), 1)

    def _terminates(self, place: Location, move: TokenMove) -> TokenMove:
        while place.outer and self.diagram.nodes[place.scope or ""].behaviour is Behaviour.EVENT_SUBPROCESS:
            place = place.outer
        return self._closes(place, move)

    def _closes(self, place: Location, move: TokenMove) -> TokenMove:
        move = self._cutting_short(move, place.scope)
        return move._replace(frame=place.address, closes=True, cancels=place.depth)

    def _throws(self, place: Location, index: int, catcher: Node | None, move: TokenMove) -> TokenMove:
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
        token = AbstractToken(catcher.id, Phase.CAUGHT) if catcher.attached_to else self.arrival(catcher.id, "")
        return move._replace(frame=place.address, removes=(index,), adds=(token,))

    def _escaping(self, place: Location, move: TokenMove) -> TokenMove:
        """A subprocess that an error leaves may store it in a variable."""
        return self._forgetting(move, self.net.at_borders(self.diagram.nodes[place.scope or ""]))

    def _armed(self, events: Iterable[Node], holder: AbstractToken | Frame, slow: bool, stuck: bool) -> list[Node]:
        return [
            event
            for event in events
            if (slow or (stuck and event.interrupting))
            and holder.fired.count(event.id) != firings(event)
            and may_come_from_outside(self.net, event, holder.notes)
        ]

    def _boundary_fires(self, place: Location, index: int, event: Node, facts: int) -> TokenMove:
        token, caught = place.frame.tokens[index], AbstractToken(event.id, Phase.CAUGHT)
        move = self._fires(event, facts, place, index)._replace(removes=(index,))
        if event.interrupting:
            move = self._cutting_short(move, token.node)
            return move._replace(adds=(caught,), cancels=place.depth + 1 if token.bodies else None)
        fired = tuple(sorted((*token.fired, event.id))) if firings(event) else token.fired
        return move._replace(adds=(token._replace(fired=fired), caught))

    def _event_subprocess_fires(self, place: Location, event: Node, facts: int) -> TokenMove:
        move = self._fires(event, facts, place, -1)._replace(adds=(_event_subprocess(event),))
        if event.interrupting:
            return self._closes(place, move)
        return move._replace(counted=event.id if firings(event) else "")

    def _fires(self, event: Node, facts: int, place: Location, index: int) -> TokenMove:
        # Only a dispatcher's normal paths must add, so an interruption excuses it.
        excused = event.interrupting and self.net.goal is not Behaviour.MARK
        return TokenMove(event.id, "fires", facts, (*place.address, index), place.address, marks=excused)


def _event_subprocess(start: Node) -> AbstractToken:
    return AbstractToken(start.scope or "", Phase.RUNNING, bodies=(Frame((AbstractToken(start.id, Phase.CAUGHT),)),))


def firings(event: Node) -> int | None:
    """How often a trigger can fire. None is any number of times."""
    definition = event.event
    if definition is None or definition.kind != "timer" or len(event.events) > 1:
        return None
    if definition.timer_kind != "cycle":
        return 1
    try:
        repeats = parse_timer("cycle", definition.timer_text).repeats
    except BadTime:
        return None
    return repeats if repeats and repeats <= _COUNTED_FIRINGS else None
