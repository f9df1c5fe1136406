"""Runs the searches that settle a diagram, cheapest first."""

from dataclasses import dataclass

from maestro_queues.diagram import Behaviour, Diagram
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
) -> Proof:
    """Explore a diagram that has no `problems`. A run must pass a mark exactly once, or an add at least once.

    Unless `exhaustive`, a large search ends soon after its first flaw.
    """
    patience = None if exhaustive else _PATIENCE
    net = Net(diagram, goal)
    search = _settle(Rules(net, net.conditions.unset), max_states, reduce, patience)
    flaws = _flaws(search)
    if_unset: tuple[Flaw, ...] = ()
    if net.conditions.unset and search.complete and not flaws:
        if_unset = _flaws(_settle(Rules(net, 0), max_states, reduce, _PATIENCE))
    return Proof(
        flaws=flaws,
        complete=search.complete,
        states=len(search.states),
        cut_short=search.cut_short,
        crowded=search.crowded,
        if_unset=if_unset,
    )


def _settle(rules: Rules, max_states: int, reduce: bool, patience: int | None) -> Search:
    net = rules.net
    if reduce and net.read_in_loops != net.correlated and max_states > SMALL:
        search = Search(rules, kept=net.correlated, max_states=SMALL, reduce=True)
        if search.complete:
            return search
        # Facts tie branches together. Forgetting them only adds runs, so a proof without them holds with them.
        search = Search(rules, kept=net.read_in_loops, max_states=max_states, reduce=True, patience=0)
        if search.complete and all(witness.verdict == "undecided" for witness in search.witnesses()):
            return search
    return Search(rules, kept=net.correlated, max_states=max_states, reduce=reduce, patience=patience)


def _flaws(search: Search) -> tuple[Flaw, ...]:
    rules, witnesses = search.rules, search.witnesses()
    if witnesses and (search.pruned or len(search.states) > SMALL):
        # The reduced search moves bystanders first. The full one finds the shortest run, where it is affordable.
        full = Search(rules, kept=search.kept, max_states=SMALL, reduce=False).witnesses()
        shortest = {(each.verdict, each.element): each for each in full}
        witnesses = [shortest.get(each[:2]) or shortened(rules, search.kept, each) for each in witnesses]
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
