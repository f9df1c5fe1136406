"""Runs the searches that settle a diagram, cheapest first."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour
from maestro_queues.expressions.tree import Parts
from maestro_queues.lint.finding import Step
from maestro_queues.lint.proof.moves import Rules
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.runs import shortened, steps_of
from maestro_queues.lint.proof.search import SMALL, Search, Verdict, Witness
from maestro_queues.lint.proof.state import Frame, State

MAX_STATES = 50_000
_PATIENCE = 5_000


@dataclass(frozen=True, kw_only=True)
class Flaw:
    verdict: Verdict
    element: str
    run: tuple[Step, ...]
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
    search, flaws = _examine(Rules(net, supposed), max_states, reduce, None if exhaustive else _PATIENCE)
    if_unset: tuple[Flaw, ...] = ()
    if supposed != certain and search.complete and all(flaw.verdict == "undecided" for flaw in flaws):
        _, found = _examine(Rules(net, certain), max_states, reduce, _PATIENCE)
        if_unset = tuple(flaw for flaw in found if flaw.verdict != "undecided")
    return Proof(
        flaws=flaws,
        complete=search.complete,
        states=len(search.states),
        cut_short=search.cut_short,
        crowded=search.crowded,
        if_unset=if_unset,
    )


def _examine(rules: Rules, max_states: int, reduce: bool, patience: int | None) -> tuple[Search, tuple[Flaw, ...]]:
    if not reduce:
        search = _in_every_order(rules, max_states)
        return search, _flaws(rules, search.witnesses())
    search = _settle(rules, max_states, patience)
    witnesses = search.witnesses()
    if not (witnesses or rules.net.read_in_loops):
        return search, ()
    # The reduced search moves bystanders first, and forgets what a scope that is cut short might have written.
    # That can add a flaw, or a way out of a loop. The full one has the last word where it is affordable.
    full = _in_every_order(rules, min(SMALL, max_states))
    if full.complete:
        return full, _flaws(rules, full.witnesses())
    shortest = {each[:2]: each for each in full.witnesses()}
    return search, _flaws(rules, [shortest.get(w[:2]) or shortened(search.rules, search.kept, w) for w in witnesses])


def _in_every_order(rules: Rules, max_states: int) -> Search:
    return Search(replace(rules, in_every_order=True), kept=rules.net.correlated, max_states=max_states, reduce=False)


def _settle(rules: Rules, max_states: int, patience: int | None) -> Search:
    net = rules.net
    # Facts tie branches together. Forgetting them only adds runs, as bundles do, so a proof that way holds without.
    shortcuts = []
    if net.has_wide_split:
        shortcuts = [(replace(rules, splits="bundled"), kept) for kept in sorted({net.read_in_loops, net.correlated})]
    elif net.read_in_loops != net.correlated and max_states > SMALL:
        if (search := Search(rules, kept=net.correlated, max_states=SMALL, reduce=True)).complete:
            return search
        shortcuts = [(rules, net.read_in_loops)]
    for looser, kept in shortcuts:
        search = Search(looser, kept=kept, max_states=max_states, reduce=True, patience=0)
        if search.complete and not _verdicts(search):
            return search
    if net.has_wide_split and patience is not None:
        fewest = replace(rules, splits="fewest")
        search = Search(fewest, kept=net.correlated, max_states=max_states, reduce=True, patience=patience)
        # A way that was left out may be the way out of a loop. Any other flaw is real.
        if (verdicts := _verdicts(search)) and "endless" not in verdicts:
            search.complete, search.cut_short = False, True
            return search
    return Search(rules, kept=net.correlated, max_states=max_states, reduce=True, patience=patience)


def _verdicts(search: Search) -> set[Verdict]:
    return {witness.verdict for witness in search.witnesses()} - {"undecided"}


def _flaws(rules: Rules, witnesses: list[Witness]) -> tuple[Flaw, ...]:
    return tuple(
        Flaw(
            verdict=witness.verdict,
            element=witness.element,
            run=steps_of(rules.diagram, rules.net.conditions, witness),
            missing=_missing(rules.diagram, witness),
        )
        for witness in witnesses
    )


def _missing(diagram: Diagram, witness: Witness) -> tuple[str, ...]:
    if witness.verdict != "deadlock" or not isinstance(witness.last, State):
        return ()
    frame: Frame = witness.last.root
    while frame.tokens[0].bodies:
        frame = frame.tokens[0].bodies[0]
    filled = {token.via for token in frame.tokens}
    return tuple(flow.id for flow in diagram.incoming(witness.element) if flow.id not in filled)
