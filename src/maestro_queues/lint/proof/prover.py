"""Runs the searches that settle a diagram, cheapest first."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour
from maestro_queues.expressions.tree import Parts
from maestro_queues.lint.finding import RunStep
from maestro_queues.lint.proof.moves import Semantics
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.runs import shortened, steps_of
from maestro_queues.lint.proof.search import SMALL, Search, Verdict, Witness
from maestro_queues.lint.proof.state import Frame, SearchState

MAX_STATES = 50_000
_STATES_AFTER_A_FLAW = 5_000


@dataclass(frozen=True, kw_only=True)
class Flaw:
    verdict: Verdict
    element: str
    run: tuple[RunStep, ...]
    missing: tuple[str, ...] = ()
    """For a deadlock, the flows that the join waits for."""


@dataclass(frozen=True, kw_only=True)
class Proof:
    flaws: tuple[Flaw, ...]
    complete: bool
    """False when a bound was reached. Its flaws are real even so, but there may be others."""
    states: int
    cut_short: bool = False
    """Whether it is incomplete only because it had already found a flaw."""
    crowded: str | None = None
    if_unset: tuple[Flaw, ...] = ()
    """The flaws that appear only when a variable that conditions compare has no value."""

    def having(self, *verdicts: Verdict) -> list[Flaw]:
        return [flaw for flaw in self.flaws if flaw.verdict in verdicts]


def prove(
    diagram: Diagram,
    goal: Behaviour = Behaviour.MARK,
    *,
    max_states: int = MAX_STATES,
    reduce: bool = True,
    exhaustive: bool = True,
    is_always_set: Callable[[Parts], bool | None] = lambda _: None,
) -> Proof:
    """Explore a diagram that has no `problems`. A run must pass a mark exactly once, or an add at least once.

    Unless `exhaustive`, a large search ends soon after its first flaw. Where `is_always_set` cannot tell, a path is
    supposed to have a value, and what happens otherwise is in `if_unset`.
    """
    net = Net(diagram, goal)
    supposed = certain = net.conditions.unset
    for subject in net.conditions.subjects:
        # A run shows the first as the one with no value.
        subject.operands = tuple(
            sorted(subject.operands, key=lambda path: (False, None, True).index(is_always_set(path)))
        )
        answers = [is_always_set(path) for path in subject.operands]
        supposed &= ~subject.bits if False in answers else -1
        certain &= -1 if all(answers) else ~subject.bits
    search, flaws = _examine(Semantics(net, supposed), max_states, reduce, None if exhaustive else _STATES_AFTER_A_FLAW)
    if_unset: tuple[Flaw, ...] = ()
    if supposed != certain and search.complete and all(flaw.verdict == "undecided" for flaw in flaws):
        _, found = _examine(Semantics(net, certain), max_states, reduce, _STATES_AFTER_A_FLAW)
        if_unset = tuple(flaw for flaw in found if flaw.verdict != "undecided")
    return Proof(
        flaws=flaws,
        complete=search.complete,
        states=len(search.states),
        cut_short=search.cut_short,
        crowded=search.crowded,
        if_unset=if_unset,
    )


def prove_from(semantics: Semantics) -> Proof:
    """Explore what can follow the origin of these semantics."""
    search, flaws = _examine(semantics, MAX_STATES, True, _STATES_AFTER_A_FLAW)
    return Proof(flaws=flaws, complete=search.complete, states=len(search.states), crowded=search.crowded)


def _examine(
    semantics: Semantics, max_states: int, reduce: bool, bound_after_flaw: int | None
) -> tuple[Search, tuple[Flaw, ...]]:
    if not reduce:
        search = _in_every_order(semantics, max_states)
        return search, _flaws(semantics, search.witnesses())
    search = _settle(semantics, max_states, bound_after_flaw)
    witnesses = search.witnesses()
    if not (witnesses or semantics.net.read_in_loops):
        return search, ()
    # The reduced search moves bystanders first, and forgets what a scope that is cut short might have written.
    # That can add a flaw, or a way out of a loop. The full one has the last word where it is affordable.
    full = _in_every_order(semantics, min(SMALL, max_states))
    if full.complete:
        return full, _flaws(semantics, full.witnesses())
    shortest = {each[:2]: each for each in full.witnesses()}
    return search, _flaws(
        semantics, [shortest.get(w[:2]) or shortened(search.semantics, search.kept, w) for w in witnesses]
    )


def _in_every_order(semantics: Semantics, max_states: int) -> Search:
    return Search(
        replace(semantics, in_every_order=True), kept=semantics.net.correlated, max_states=max_states, reduce=False
    )


def _settle(semantics: Semantics, max_states: int, bound_after_flaw: int | None) -> Search:
    net = semantics.net
    # Facts tie branches together. Forgetting them only adds runs, as bundles do, so a proof that way holds without.
    shortcuts = []
    if net.has_wide_split:
        shortcuts = [
            (replace(semantics, splits="bundled"), kept) for kept in sorted({net.read_in_loops, net.correlated})
        ]
    elif net.read_in_loops != net.correlated and max_states > SMALL:
        if (search := Search(semantics, kept=net.correlated, max_states=SMALL, reduce=True)).complete:
            return search
        shortcuts = [(semantics, net.read_in_loops)]
    for looser, kept in shortcuts:
        search = Search(looser, kept=kept, max_states=max_states, reduce=True, bound_after_flaw=0)
        if search.complete and not _verdicts(search):
            return search
    if net.has_wide_split and bound_after_flaw is not None:
        fewest = replace(semantics, splits="fewest")
        search = Search(
            fewest, kept=net.correlated, max_states=max_states, reduce=True, bound_after_flaw=bound_after_flaw
        )
        # A way that was left out may be the way out of a loop. Any other flaw is real.
        if (verdicts := _verdicts(search)) and "endless" not in verdicts:
            search.complete, search.cut_short = False, True
            return search
    return Search(semantics, kept=net.correlated, max_states=max_states, reduce=True, bound_after_flaw=bound_after_flaw)


def _verdicts(search: Search) -> set[Verdict]:
    return {witness.verdict for witness in search.witnesses()} - {"undecided"}


def _flaws(semantics: Semantics, witnesses: list[Witness]) -> tuple[Flaw, ...]:
    return tuple(
        Flaw(
            verdict=witness.verdict,
            element=witness.element,
            run=steps_of(semantics.diagram, semantics.net.conditions, witness.moves),
            missing=_missing(semantics.diagram, witness),
        )
        for witness in witnesses
    )


def _missing(diagram: Diagram, witness: Witness) -> tuple[str, ...]:
    if witness.verdict != "deadlock" or not isinstance(witness.last, SearchState):
        return ()
    frame: Frame = witness.last.root
    while frame.tokens[0].bodies:
        frame = frame.tokens[0].bodies[0]
    filled = {token.via for token in frame.tokens}
    return tuple(flow.id for flow in diagram.incoming(witness.element) if flow.id not in filled)
