"""Leaves out orders of moves that cannot matter, so that parallel branches add up and do not multiply.

One token is the *key*. Its moves are explored, with those of every token that could interfere with them, and the
rest, the *outsiders*, wait. That loses no verdict, because of what any run from here does first:

- It makes one of the chosen moves. Nothing that outsiders can do before then interferes with it, so the move can be
  made now, and the run carried on to the same end.
- It cancels the key, by an error, a timer or a terminate. The key has a move that neither marks nor cancels, and
  whatever that move writes is forgotten when its scope is cut short. So the run can follow that move, to the same end.

A key that goes round a loop could keep the outsiders waiting for ever. The search sees to that.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.lint.proof.moves import Semantics
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.state import Address, Frame, SearchState, TokenMove


class AmpleSet(NamedTuple):
    moves: list[TokenMove]
    key: Address


@dataclass
class _Level:
    """One of the frames around the key, outermost first."""

    frame: Frame
    scope: str | None
    address: Address
    index: int
    """Of the key, or of the token that holds it."""
    frozen: set[int] = field(default_factory=set)
    """The tokens that are no outsiders."""
    siblings_frozen: bool = False
    """Whether the holder's other bodies are."""


def choose(semantics: Semantics, kept: int, state: SearchState, moves: list[TokenMove]) -> AmpleSet | None:
    """Some of the moves that are enough, or None if all are needed."""
    # Any write may bring a condition about, and who hears a throw depends on where every token is.
    net = semantics.net
    if net.conditionals or (net.throws and (semantics.is_throwing(state.root) or any(move.before for move in moves))):
        return None
    best = None
    keys = dict.fromkeys(move.actor for move in moves if move.action != "fires")
    # One branch is followed to its join before the next. Taking turns would keep every branch's choices apart.
    for key in sorted(keys, key=lambda key: _ranks(semantics.net, state.root, key)) if len(keys) > 1 else ():
        chosen = _Around(semantics, kept, state, moves, key).enough()
        if chosen is not None and len(chosen) < len(best.moves if best else moves):
            best = AmpleSet(chosen, key)
            if all(move.actor == key or move.action == "fires" for move in chosen):
                break
    return best


def _ranks(net: Net, frame: Frame, key: Address) -> tuple[int, ...]:
    token = frame.tokens[key[0]]
    return net.ranks[token.node], *(_ranks(net, token.bodies[key[1]], key[2:]) if key[1:] else ())


class _Around:
    def __init__(
        self, semantics: Semantics, kept: int, state: SearchState, moves: list[TokenMove], key: Address
    ) -> None:
        self.net: Net = semantics.net
        self.kept, self.moves, self.key = kept, moves, key
        self.levels: list[_Level] = []
        frame, scope = state.root, None
        for cut in range(0, len(key), 2):
            self.levels.append(_Level(frame, scope, key[:cut], key[cut], {key[cut]}))
            token = frame.tokens[key[cut]]
            if cut + 1 < len(key):
                frame, scope = token.bodies[key[cut + 1]], token.node
        # A key that waits keeps the timers around it armed, and may disarm them by moving. So they go with it.
        self.with_triggers = semantics.is_slow(token)
        self.levels[-1].siblings_frozen = True

    def enough(self) -> list[TokenMove] | None:
        own = [move for move in self.moves if move.actor == self.key and move.action not in ("throws", "fires")]
        quiet = not any(move.marks or move.cancels is not None for move in own)
        while True:
            chosen = [move for move in self.moves if self._is_chosen(move)]
            grown = False
            for depth, level in enumerate(self.levels):
                for culprit in self._conflicts(depth, level, chosen, quiet):
                    if not self._freeze(level, culprit):
                        return None
                    grown = True
                    break
            if not grown:
                return chosen

    def _is_chosen(self, move: TokenMove) -> bool:
        for level in self.levels:
            cut = len(level.address)
            index, deeper = move.actor[cut], len(move.actor) > cut + 1
            if move.action == "fires" and not deeper and index in (-1, level.index):
                return self.with_triggers
            if index != level.index:
                return index in level.frozen
            if level is self.levels[-1] or not deeper or move.actor[cut + 1] != self.key[cut + 1]:
                return level.siblings_frozen
        return False

    def _conflicts(self, depth: int, level: _Level, chosen: list[TokenMove], quiet: bool) -> Iterator[str]:
        """The nodes of one frame at which outsiders could interfere."""
        reads = writes = assigns = 0
        doomed = False
        for move in chosen:
            if move.cancels is not None and move.cancels <= depth:
                doomed = True
            else:
                reads, writes, assigns = reads | move.reads, writes | move.writes, assigns | move.assigns
        reads, writes, assigns = reads & self.kept, writes & self.kept, assigns & self.kept
        holder = level.frame.tokens[level.index]
        siblings = len(holder.bodies) > 1 and not level.siblings_frozen
        doomed_siblings = siblings and any(move.cancels == depth + 1 for move in chosen)
        watched = self._inclusive_joins(level)
        if quiet and not (reads or writes or doomed or doomed_siblings or watched or self.net.throws):
            return
        future, contested = self._future(level, watched)
        yield from contested
        if not (quiet or self.with_triggers) and any(each.interrupting for each in self._triggers(level)):
            yield ""
        for node in [holder.node] * siblings + sorted(future):
            footprint = self.net.footprints[node]
            if (
                (reads | assigns) & footprint.writes
                or writes & (footprint.reads | footprint.assigns)
                or (footprint.marks and (doomed or (doomed_siblings and node == holder.node)))
                or (footprint.cancels and not quiet)
                or footprint.throws
            ):
                yield node

    def _freeze(self, level: _Level, culprit: str) -> bool:
        """Take in the outsiders that can reach a node. False if there are none to take."""
        tokens, holder = level.frame.tokens, level.frame.tokens[level.index]
        if culprit == holder.node and len(holder.bodies) > 1 and not level.siblings_frozen:
            level.siblings_frozen = True
            return True
        moving = {
            move.actor[len(level.address)] for move in self.moves if move.actor[: len(level.address)] == level.address
        }
        found = {index for index in moving - level.frozen - {-1} if culprit in self.net.reach(tokens[index].node)}
        level.frozen |= found
        return bool(found)

    def _triggers(self, level: _Level) -> list[Node]:
        boundaries = self.net.infos[level.frame.tokens[level.index].node].triggers
        return [*boundaries, *(() if level.frame.closed else self.net.event_triggers(level.scope))]

    def _inclusive_joins(self, level: _Level) -> set[str]:
        """Those whose firing depends on where the chosen tokens are."""
        joins = self.net.inclusive_joins
        places = {level.frame.tokens[index].node for index in level.frozen}
        return {join for place in places for join in joins & self.net.reach(place)} if joins else set()

    def _future(self, level: _Level, watched: set[str]) -> tuple[set[str], list[str]]:
        """The nodes that outsiders can pass while the chosen tokens stay, and the inclusive joins that they contest."""
        net, tokens = self.net, level.frame.tokens
        frozen = {tokens[index].node for index in level.frozen}
        filled: dict[str, set[str]] = {}
        pending = []
        for index, token in enumerate(tokens):
            if token.via:
                filled.setdefault(token.node, set()).add(token.via)
            elif index not in level.frozen:
                pending.append(token.node)
        if not self.with_triggers:
            spawning = (each for each in self._triggers(level) if not each.interrupting)
            pending += [each.id if each.attached_to else each.scope or "" for each in spawning]
        future: set[str] = set()
        contested = []
        while True:
            while pending:
                if (node := pending.pop()) in future:
                    continue
                future.add(node)
                for flow in net.diagram.outgoing(node):
                    if net.infos[flow.target].joins:
                        filled.setdefault(flow.target, set()).add(flow.id)
                        if flow.target in watched and flow.target in frozen:
                            contested.append(flow.target)
                pending += (each for each in net.infos[node].successors if not net.infos[each].joins)
            for join, flows in filled.items():
                # A join that is frozen can fire now, and its next firing is one of the chosen moves.
                if join in future or join in frozen:
                    continue
                if net.diagram.nodes[join].behaviour is Behaviour.PARALLEL:
                    passes = len(flows) == len(net.diagram.incoming(join))
                else:
                    passes = not any((fed := net.feeds(join, place)) and fed.isdisjoint(flows) for place in frozen)
                if passes:
                    pending.append(join)
                    contested += [join] * (join in watched)
            if not pending:
                return future, contested
