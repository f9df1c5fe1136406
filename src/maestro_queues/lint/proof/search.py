"""A search of the states that a diagram's tokens can reach.

It goes breadth first. Once it has grown large it goes depth first, so that it comes to the end of some runs even if it
cannot finish.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from maestro_queues.lint.proof.moves import Semantics
from maestro_queues.lint.proof.reduction import choose
from maestro_queues.lint.proof.routing import TooManyWays
from maestro_queues.lint.proof.state import End, SearchState, TokenMove
from maestro_queues.lint.proof.transition import apply

SMALL = 2_000

Verdict = Literal["unmarked", "double", "stalled", "undecided", "deadlock", "endless"]


class Witness(NamedTuple):
    verdict: Verdict
    element: str
    origin: SearchState
    moves: list[TokenMove]
    last: SearchState | End
    cycle: int = 0
    """How many of the last moves repeat for ever."""


class _Edge(NamedTuple):
    target: int
    move: TokenMove
    by_key: bool


class Search:
    def __init__(
        self, semantics: Semantics, *, kept: int, max_states: int, reduce: bool, bound_after_flaw: int | None = None
    ) -> None:
        """`bound_after_flaw` is a lower bound, which takes over once a run has gone wrong."""
        self.semantics, self.kept = semantics, kept | semantics.known
        self.states: list[SearchState | End] = []
        self.complete = True
        self.crowded: str | None = None
        """The node at which tokens pile up, or that splits in too many ways."""
        self.cut_short = False
        """Whether it stopped only because it had found enough."""
        self._max_states, self._bound_after_flaw = max_states, bound_after_flaw
        self._has_failed = False
        self._wasted = 0
        self._numbers: dict[SearchState | End, int] = {}
        self._edges: dict[int, list[_Edge]] = {}
        self._partial: set[int] = set()
        self._queue: deque[int] = deque()
        for state in semantics.beginnings():
            self._number(state)
        self._beginnings = len(self.states)
        self._drain(reduce)
        while self.complete and (ignored := self._ignoring()):
            for number in ignored:
                self._expand(number, reduce=False)
            self._drain(reduce)

    def witnesses(self) -> list[Witness]:
        """One for each verdict and element."""
        found: dict[tuple[str, str], Witness] = {}
        for witness in (*self._bad_ends(), *self._stuck()):
            if len(witness.moves) < len(found.setdefault(witness[:2], witness).moves):
                found[witness[:2]] = witness
        return list(found.values())

    def _number(self, state: SearchState | End) -> int:
        number = self._numbers.setdefault(state, len(self.states))
        if number == len(self.states):
            self.states.append(state)
            if isinstance(state, SearchState):
                self._queue.append(number)
            elif state.verdict == "crowded":
                self.complete, self.crowded = False, state.element
            elif state.verdict not in ("fine", "undecided"):
                self._has_failed = True
        return number

    def _drain(self, reduce: bool) -> None:
        while self._queue:
            effort = len(self.states) + self._wasted
            self.cut_short = self._has_failed and self._bound_after_flaw is not None and effort > self._bound_after_flaw
            if self.cut_short or effort > self._max_states:
                self.complete = False
                return
            self._expand(self._queue.popleft() if effort <= SMALL else self._queue.pop(), reduce=reduce)

    def _expand(self, number: int, *, reduce: bool) -> None:
        state = self.states[number]
        assert isinstance(state, SearchState)
        try:
            moves = self.semantics.moves(state)
        except TooManyWays as error:
            self.complete, self.crowded = False, str(error)
            self._queue.clear()
            return
        self._partial.discard(number)
        choice = choose(self.semantics, self.kept, state, moves) if reduce else None
        if reduce and len({move.actor for move in (choice.moves if choice else moves) if move.action != "fires"}) > 1:
            # Every token was tried as the key. Each try costs as much as a state, so the bound limits time too.
            self._wasted += len({move.actor for move in moves})
        if choice:
            moves = choice.moves
            self._partial.add(number)
        self._edges[number] = [
            _Edge(
                self._number(apply(self.semantics.net, self.kept, state, move)),
                move,
                choice is not None and move.actor == choice.key and move.action not in ("throws", "fires"),
            )
            for move in moves
        ]

    def _ignoring(self) -> list[int]:
        """A state from each loop that keys go round without ever giving the other tokens a turn."""
        if not self._partial:
            return []
        whole = (number for number in range(len(self.states)) if number not in self._partial)
        seen, found = self._leading_to(whole, lambda edge: edge.by_key), []
        for number in sorted(self._partial):
            walked = set()
            while number not in seen:
                seen.add(number)
                walked.add(number)
                number = next(edge.target for edge in self._edges[number] if edge.by_key)
            if number in walked:
                found.append(number)
        return found

    def _leading_to(self, goals: Iterable[int], usable: Callable[[_Edge], bool]) -> set[int]:
        sources: dict[int, list[int]] = {}
        for number, edges in self._edges.items():
            for edge in edges:
                if usable(edge):
                    sources.setdefault(edge.target, []).append(number)
        seen = set(goals)
        pending = list(seen)
        while pending:
            fresh = [each for each in sources.pop(pending.pop(), ()) if each not in seen]
            seen.update(fresh)
            pending += fresh
        return seen

    @cached_property
    def _parents(self) -> dict[int, tuple[int, TokenMove] | None]:
        """The last move of the shortest way to each state, however the search came upon it."""
        parents: dict[int, tuple[int, TokenMove] | None] = dict.fromkeys(range(self._beginnings))
        pending = deque(parents)
        while pending:
            for edge in self._edges.get(number := pending.popleft(), ()):
                if edge.target not in parents:
                    parents[edge.target] = number, edge.move
                    pending.append(edge.target)
        return parents

    def _run_to(self, number: int) -> tuple[SearchState, list[TokenMove]]:
        moves = []
        while parent := self._parents[number]:
            number = parent[0]
            moves.append(parent[1])
        origin = self.states[number]
        assert isinstance(origin, SearchState)
        return origin, moves[::-1]

    def _bad_ends(self) -> Iterator[Witness]:
        for number, state in enumerate(self.states):
            if isinstance(state, End) and state.verdict != "fine" and state.verdict != "crowded":
                origin, moves = self._run_to(number)
                element = state.element
                if state.verdict == "unmarked":
                    # The end of an event subprocess is a better place to look than the subprocess as a whole.
                    element = next(move.element for move in reversed(moves) if move.action != "completes")
                yield Witness(state.verdict, element, origin, moves, state)

    def _stuck(self) -> Iterator[Witness]:
        # A state that was never expanded may well lead to an end, and so may one that was only expanded in part.
        unsure = set() if self.complete else self._partial
        numbers = range(len(self.states))
        alive = self._leading_to((n for n in numbers if n not in self._edges or n in unsure), self._is_intended)
        if len(alive) == len(numbers):
            return
        dead = [number for number in numbers if self._edges.get(number) == []]
        for number in dead:
            state = self.states[number]
            assert isinstance(state, SearchState)
            token = state.root.tokens[0]
            while token.bodies:
                token = token.bodies[0].tokens[0]
            yield Witness("deadlock", token.node, *self._run_to(number), state)
        explained = alive | self._leading_to(dead, self._is_intended)
        for number in numbers:
            if number not in explained:
                entry, cycle = self._cycle_from(number)
                origin, moves = self._run_to(entry)
                yield Witness("endless", cycle[0].element, origin, moves + cycle, self.states[entry], len(cycle))
                explained |= self._leading_to([entry], self._is_intended)

    def _is_intended(self, edge: _Edge) -> bool:
        """A task's failure into a catch-all event subprocess is an accident, and so no way out of a loop."""
        if edge.move.action != "throws":
            return True
        # Nor is the failure of a task that asks nothing of the outside world.
        if not self.semantics.net.infos[edge.move.element].slow:
            return False
        catcher = self.semantics.diagram.nodes[edge.move.catcher or ""]
        return catcher.kind != "startEvent" or None not in catcher.caught_codes

    def _cycle_from(self, number: int) -> tuple[int, list[TokenMove]]:
        walked: dict[int, TokenMove] = {}
        while number not in walked:
            edge = next(edge for edge in self._edges[number] if self._is_intended(edge))
            walked[number], number = edge.move, edge.target
        ring = list(walked)[list(walked).index(number) :]
        turn = ring.index(min(ring))
        return ring[turn], [walked[each] for each in ring[turn:] + ring[:turn]]
