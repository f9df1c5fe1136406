"""Finds a run in which a step finishes, and its item then comes back: postponed, or retried after a failure.

The proof of marks supposes that any handler may write anything. That is too coarse here: a handler that defers has not
finished, and the steps after it are skipped. So this search follows the same moves, and keeps the outcome beside them.
It keeps one outcome for all tokens, which is enough to find a run. It proves nothing: the runtime is the guard.
"""

from collections import deque
from collections.abc import Collection, Iterator
from functools import cache
from typing import Literal, NamedTuple

from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.diagram.python_scripts import scripts_of
from maestro_queues.diagram.sites import literal_text
from maestro_queues.diagram.tries import tried_again_by_flow
from maestro_queues.diagram.vocabulary import failure_type, severity
from maestro_queues.lint.finding import RunStep
from maestro_queues.lint.proof.conditions import result_may_refuse
from maestro_queues.lint.proof.moves import Semantics
from maestro_queues.lint.proof.net import Net, may_throw
from maestro_queues.lint.proof.python_data import may_set_outcome
from maestro_queues.lint.proof.reduction import choose
from maestro_queues.lint.proof.routing import TooManyWays
from maestro_queues.lint.proof.runs import steps_of
from maestro_queues.lint.proof.search import SMALL
from maestro_queues.lint.proof.state import End, SearchState, TokenMove
from maestro_queues.lint.proof.transition import apply

Cause = Literal["postponement", "retry", "subprocess", "cycle"]

_STATES_IN_EVERY_ORDER = 200
_TOKENS_IN_EVERY_ORDER = 5
"""With more tokens than this moving at once, trying every order is too slow."""
_SKIPPED = frozenset(
    {Behaviour.HANDLER, Behaviour.HTTP, Behaviour.ADD, Behaviour.HUMAN, Behaviour.SEND_MESSAGE, Behaviour.AWAIT_MESSAGE}
    | {Behaviour.DECISION}
)


class Repeat(NamedTuple):
    step: str
    cause: Cause
    run: tuple[RunStep, ...]


class _Delivery(NamedTuple):
    """What has happened to the item so far."""

    outcome: str = "success"
    unread: bool = False
    """A refusal that no condition has yet told from a success."""
    refused_at: str | None = None
    """Where that was, so that a step on a parallel branch may still finish. Forgotten once one has."""
    technical: bool = False
    """Whether a failure that is marked now may be a technical one."""
    guessed: bool = False
    """JavaScript that cannot be followed chose the way by the outcome, so a success may be on a refusal's branch."""
    finished: str | None = None
    """One of the steps that have finished. Each gets a search of its own from there on."""
    cut_short: bool = False
    """The loop that it finished in did not get through, so a flow back to it is another try."""
    comes_back: Cause | None = None


class _Way(NamedTuple):
    move: TokenMove
    delivery: _Delivery


_Point = tuple[SearchState | End, _Delivery]


def _has_effect(node: Node) -> bool:
    scripts = (code for position, _, code in scripts_of(node) if position == "script")
    return node.behaviour in _SKIPPED or any(code.acts or code.effect for code in scripts)


def find_repeats(net: Net, steps: Collection[str], *, always: Collection[str], retries: bool) -> list[Repeat]:
    """A shortest run for each of `steps` that has one. Steps in `always` run under a refusal too."""
    search = _RepeatSearch(net, set(steps), always, retries)
    if not search.run(reduce=False):
        search.run(reduce=True)
    return list(search.found.values())


class _RepeatSearch:
    def __init__(self, net: Net, steps: set[str], always: Collection[str], retries: bool) -> None:
        self.net, self.steps, self.always, self.retries = net, steps, always, retries
        self.diagram, self.analysis = net.diagram, net.diagram.analysis
        self.kept = net.correlated & ~net.conditions.outcome_bits
        self.given = cache(net.conditions.given_outcome)
        self.held_back_by = cache(self._held_back_by)
        self.undone_by = cache(lambda event: self.diagram.compensation.undone_by(self.diagram.nodes[event]))
        self.tried_again = tried_again_by_flow(self.diagram)
        self.found: dict[str, Repeat] = {}

    def run(self, *, reduce: bool) -> bool:
        """Whether it came to an end within its bound. With `reduce`, it tries only some orders of parallel steps."""
        splits: Literal["exact", "fewest"] = "fewest" if self.net.has_wide_split else "exact"
        semantics = Semantics(self.net, self.net.conditions.unset, splits, in_every_order=True)
        starts = [state._replace(facts=state.facts & self.kept, marked=False) for state in semantics.beginnings()]
        parents: dict[_Point, tuple[_Point, _Way] | None] = {(state, _Delivery()): None for state in starts}
        pending = deque(parents)
        # A plain sequence has a few states for each node, and must fit however long it is.
        bound = (SMALL if reduce else _STATES_IN_EVERY_ORDER) + 3 * len(self.diagram.nodes)

        @cache
        def successors(state: SearchState) -> list[tuple[TokenMove, SearchState | End]]:
            try:
                moves = semantics.moves(state)
            except TooManyWays:
                return []
            choice = choose(semantics, self.kept, state, moves) if reduce else None
            moves = list(self._with_faults(choice.moves if choice else moves))
            return [(move, apply(self.net, self.kept, state, move)) for move in moves]

        while pending and len(self.found) < len(self.steps):
            if successors.cache_info().currsize > bound:
                return False
            state, delivery = point = pending.popleft()
            if isinstance(state, End) or delivery.finished in self.found:
                continue
            if not reduce and len({move.actor for move, _ in successors(state)}) > _TOKENS_IN_EVERY_ORDER:
                return False
            for move, target in successors(state):
                for edge in self._edges(state, self._undone(delivery, move), move):
                    if (reached := (target, self._cycled(edge))) not in parents:
                        parents[reached] = point, edge
                        pending.append(reached)
                        self._note(reached, parents)
        return True

    def _with_faults(self, moves: list[TokenMove]) -> Iterator[TokenMove]:
        """The proof leaves out failures that nothing catches, but the queue retries those too."""
        yield from moves
        for move in {move.actor: move for move in moves if move.action == "passes" and self.retries}.values():
            node = self.diagram.nodes[move.element]
            if may_throw(self.diagram, node) and self.diagram.error_handler(node.id, None) is None:
                yield TokenMove(node.id, "throws", 0, ends="fault")

    def _note(self, point: _Point, parents: dict[_Point, tuple[_Point, _Way] | None]) -> None:
        step, cause = point[1].finished, point[1].comes_back
        if step is None or cause is None or step in self.found:
            return
        moves = []
        while parent := parents[point]:
            point = parent[0]
            moves.append(parent[1].move)
        self.found[step] = Repeat(step, cause, steps_of(self.diagram, self.net.conditions, moves[::-1]))

    def _undone(self, delivery: _Delivery, move: TokenMove) -> _Delivery:
        """If the undoing fails, the next delivery finishes it first."""
        is_undone = delivery.finished is not None and delivery.finished in self.undone_by(move.element)
        return delivery._replace(finished=None, cut_short=False) if is_undone else delivery

    def _cycled(self, edge: _Way) -> _Delivery:
        move, delivery = edge
        if delivery.finished is None or not self.tried_again:
            return delivery
        around = self._chain(delivery.finished)
        loops = [each for each in around if each in self.tried_again]
        if move.action == "enters" and move.element in loops:
            return delivery._replace(comes_back="cycle") if delivery.cut_short else delivery
        holders = set(around[around.index(loops[0]) :] if loops else ())
        node, catcher = self.diagram.nodes[move.element], self.diagram.nodes.get(move.catcher or "")
        if move.action == "fires" and node.interrupting:
            catcher = node
        if catcher is not None:
            # What a catch cuts short: its own activity or scope, and whatever the error left on its way there.
            stopped = catcher.attached_to or self.diagram.nodes[catcher.scope or catcher.id].scope
            left = {stopped, *self._chain(node.id)} - set(self._chain(stopped)[1:] if stopped else ())
            return delivery._replace(cut_short=True) if holders & left else delivery
        is_refused = move.refusal is not None and not holders.isdisjoint(self._chain(node.id))
        return delivery._replace(cut_short=True) if is_refused else delivery

    def _chain(self, element: str) -> list[str]:
        return [element, *(each.id for each in self.diagram.ancestors(element))]

    def _edges(self, state: SearchState, before: _Delivery, move: TokenMove) -> Iterator[_Way]:
        node = self.diagram.nodes[move.element]
        skipped = before.unread and _has_effect(node) and node.id not in self.always
        skipped = skipped and (before.refused_at is None or node.id in self.held_back_by(before.refused_at))
        if move.action == "throws" or node.behaviour is Behaviour.THROW_ERROR:
            if not (before.unread and move.action == "throws"):
                yield _Way(move, self._thrown(state, before, node, move))
            return
        if move.action == "fires":
            if not (before.unread and node.attached_to):
                yield _Way(move, before)
            return
        if move.action != "passes":
            ways = [_Way(move, before)]
        elif skipped:
            ways = [_Way(move._replace(action="skips"), before)]
        elif node.behaviour is Behaviour.MARK:
            ways = [_Way(move, before._replace(comes_back=self._marked(before, node)))]
        else:
            ways = list(self._results(before, node, move))
        for way in ways:
            yield from self._steered(way)

    def _held_back_by(self, step: str) -> set[str]:
        """The nodes to which a refusal may be carried from this step."""
        around = (*self.diagram.ancestors(step), *self.diagram.event_starts(None))
        return self.diagram.downstream([step, *(node.id for node in around)])

    def _results(self, before: _Delivery, node: Node, move: TokenMove) -> Iterator[_Way]:
        """Each way in which a node's work can end, other than by an error."""
        words, after = [before.outcome], before
        is_handler = result_may_refuse(self.diagram, node) or may_set_outcome(node)
        if is_handler and node.id not in self.always:
            words = list(self.analysis.outcome_words)
        for row in node.outputs:
            word = literal_text(row.value or "=result")
            variable = row.var and self.analysis.variable_at(node.call, row.var)
            if variable in self.analysis.outcome_ids and not is_handler:
                words = [word] if word else list(self.analysis.outcome_words)
            elif variable in self.analysis.ids_of("failureType"):
                after = after._replace(technical=word is None or failure_type(word) == "technical")
        # On a refusal's branch, a handler that returns nothing leaves the outcome as it is.
        results = [(word, is_handler and severity(word) > 0) for word in words if words != [before.outcome]]
        for word, refuses in dict.fromkeys([*[(before.outcome, False)] * (is_handler or not results), *results]):
            told = move._replace(refusal=word if refuses else None)
            delivery = after
            if not before.unread or severity(word) > severity(before.outcome):
                is_new = severity(word) > 0 and (refuses or word != before.outcome)
                refused_at = node.id if is_new and before.finished is None and not before.unread else None
                delivery = after._replace(outcome=word, unread=is_new, refused_at=refused_at)
            yield _Way(told, delivery._replace(technical=True) if refuses and word == "failure" else delivery)
            if node.id in self.steps and not refuses and before.finished is None:
                yield _Way(told, delivery._replace(finished=node.id, refused_at=None))

    def _steered(self, edge: _Way) -> Iterator[_Way]:
        """The edge, if the conditions that it passed agree with the outcome."""
        move, delivery = edge
        conditions = self.net.conditions
        facts = move.facts | self.given(delivery.outcome)
        if not conditions.is_possible(facts):
            return
        if conditions.is_opaque_on_outcome(self.diagram.nodes[move.element]):
            delivery = delivery._replace(unread=False, guessed=True)
        elif delivery.unread and move.reads & conditions.outcome_bits:
            # It stays unread for as long as a success would have gone the same way.
            delivery = delivery._replace(unread=conditions.is_possible(move.facts | self.given("success")))
        yield _Way(move._replace(facts=facts), delivery)

    def _thrown(self, state: SearchState, before: _Delivery, node: Node, move: TokenMove) -> _Delivery:
        # An error end event raises a business error, unless it passes on a technical one.
        after = before._replace(technical=before.technical or move.action == "throws")
        if move.catcher is None:
            is_retried = self.retries and after.technical and not state.marked
            return after._replace(comes_back="retry") if is_retried else after
        around = (each.id for each in self.diagram.ancestors(before.finished)) if before.finished else ()
        return after._replace(comes_back="subprocess") if move.catcher in around else after

    def _marked(self, before: _Delivery, mark: Node) -> Cause | None:
        if mark.mark == "postponed":
            return None if before.guessed and before.outcome == "success" else "postponement"
        written = mark.argument("ErrorType") if not mark.is_bare else None
        word = literal_text(written) if isinstance(written, str) else None
        technical = before.technical if written is None else word is None or failure_type(word) == "technical"
        return "retry" if self.retries and technical and mark.mark != "successful" else None
