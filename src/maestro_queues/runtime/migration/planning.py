"""Decide what becomes of a chain. Nothing here touches the database. All of a chain moves, or none of it."""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Literal

from maestro_queues.diagram.changes import Renaming
from maestro_queues.diagram.crossing import Crossing, Risk
from maestro_queues.engine.counterparts import CannotMove, Counterparts
from maestro_queues.engine.migration import Moved, move_instance
from maestro_queues.engine.program import load_program
from maestro_queues.engine.saved import SavedState
from maestro_queues.errors import MaestroError
from maestro_queues.lint.finding import RunStep
from maestro_queues.lint.proof.prover import Proof
from maestro_queues.lint.proof.resuming import Resumptions
from maestro_queues.queues.claim import Claim
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.driver import Driver
from maestro_queues.runtime.migration.chains import Chain, StoredDiagrams, StoredInstance
from maestro_queues.runtime.migration.finished_steps import FinishedSteps, StepChanges
from maestro_queues.runtime.run import Run

Outcome = Literal["moves", "stays", "running"]

_RISKS_TOLD = 3
_FLAWS = {
    "unmarked": "It could end at '{}' without marking its item.",
    "double": "It could mark its item a second time, at '{}'.",
    "deadlock": "It could wait for ever at '{}'.",
    "stalled": "It could come to '{}' and have no flow to take.",
    "endless": "It could enter the loop at '{}' and never leave it.",
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Move:
    stored: StoredInstance
    moved: Moved
    run: Run
    """On the current version."""


@dataclass(kw_only=True, slots=True)
class Plan:
    chain: Chain
    behind: list[StoredInstance]
    """The unfinished instances of other versions."""
    outcome: Outcome = "moves"
    reason: str | None = None
    """Why it stays. Like the notes, it quotes nothing but the diagrams."""
    witness: tuple[RunStep, ...] = ()
    notes: list[str] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    steps: StepChanges = field(default_factory=StepChanges)

    def stay(self, reason: str, witness: tuple[RunStep, ...] = ()) -> "Plan":
        return Plan(chain=self.chain, behind=self.behind, outcome="stays", reason=reason, witness=witness)

    @property
    def at(self) -> tuple[str, ...]:
        return tuple(sorted({element for each in self.behind for element in SavedState(each.snapshot).active}))


class Planner:
    def __init__(self, current: Deployment, deployment_id: int, queue: Queue, renaming: Renaming) -> None:
        self.current, self.renaming, self.diagrams = current, renaming, StoredDiagrams()
        self._deployment_id, self._queue, self._diagram = deployment_id, queue, current.program.diagram
        self._steps = FinishedSteps(current, self.diagrams, renaming)
        self._resumptions = Resumptions(self._diagram)
        self._counterparts: dict[str, Counterparts | str] = {}
        self._crossings: dict[tuple[str, frozenset[str]], Crossing] = {}

    @property
    def proofs(self) -> int:
        return len(self._resumptions.proofs)

    def plan(self, chain: Chain, now: datetime) -> Plan | None:
        """None if the chain has nothing of another version."""
        behind = [each for each in chain.unfinished if each.digest != self._diagram.digest]
        plan = Plan(chain=chain, behind=behind, steps=self._steps.changes(chain))
        if not (behind or plan.steps):
            return None
        if any(each.status == "running" for each in chain.unfinished):
            return Plan(chain=chain, behind=behind, outcome="running")
        try:
            plan.moves = [self._move(chain, each, now) for each in behind]
        except CannotMove as why:
            return plan.stay(str(why))
        if plan.steps.lost:
            return plan.stay(why_lost(min(plan.steps.lost), self.current, self.renaming))
        for move in plan.moves:
            proof = self._resumptions.prove(move.moved.situation, marked=move.stored.mark is not None)
            if (flawed := _flawed(plan, proof)) is not None:
                return flawed
            risks = self._risks(move)
            if open_risks := [each for each in risks if not self.renaming.forgets(each.step)]:
                texts = (f"{each.text} To accept that, map {each.step}= with no new id." for each in open_risks)
                return plan.stay(" ".join(islice(texts, _RISKS_TOLD)))
            plan.notes += (each.text for each in risks)
            plan.notes += (f"It no longer waits for '{each}'." for each in move.moved.dropped)
            plan.notes += (f"It waits for '{each}' too, from the move on." for each in move.moved.armed)
        plan.notes += (f"Its work at '{old}' is forgotten." for old, new in plan.steps.renames.items() if not new)
        return plan

    def _move(self, chain: Chain, stored: StoredInstance, now: datetime) -> Move:
        item = chain.attempts[stored.item_id]
        run = Run(
            id=stored.id,
            deployment=self.current,
            deployment_id=self._deployment_id,
            queue=self._queue,
            claim=Claim(item=item, token=stored.claim, instance_id=stored.id),
            mark=stored.mark,
        )
        counterparts = self._from(stored.digest)
        try:
            moved = move_instance(counterparts, stored.snapshot, now, **run.engine_settings(item))
        except (MaestroError, LookupError) as error:
            raise CannotMove(f"Its saved state cannot be read ({type(error).__name__}).") from error
        run.driver = Driver(moved.instance)
        return Move(stored=stored, moved=moved, run=run)

    def _from(self, digest: str) -> Counterparts:
        if digest not in self._counterparts:
            self._counterparts[digest] = self._compare(digest)
        if isinstance(found := self._counterparts[digest], str):
            raise CannotMove(found)
        return found

    def _compare(self, digest: str) -> Counterparts | str:
        old, sources = self.diagrams[digest], dict[str, str]()
        for element in old.nodes:
            if (other := sources.setdefault(self.renaming(element), element)) != element:
                return f"Its version has both '{other}' and '{element}', so they cannot become one element."
        try:
            return Counterparts(load_program(old), self.current.program, self.renaming)
        except MaestroError as error:
            return f"Its version can no longer be loaded. {error}"

    def _risks(self, move: Move) -> list[Risk]:
        digest, situation, found = move.stored.digest, move.moved.situation, list[Risk]()
        entered = set(move.moved.instance.trail.not_skipped)
        with_values = {key for names in situation.names for key, value in names["vars"].items() if value is not None}
        for at in sorted(situation.root.standpoints(), key=sorted):
            if (digest, at) not in self._crossings:
                self._crossings[digest, at] = Crossing(self.diagrams[digest], self._diagram, self.renaming, at)
            found += self._crossings[digest, at].risks(entered, with_values)
        return list(dict.fromkeys(found))


def why_lost(step: str, current: Deployment, renaming: Renaming) -> str:
    if step in current.positions or renaming(step) in current.positions:
        change = "has moved to another subprocess or loop, or has run under its new id too"
        cure = "If a subprocess was renamed, map that."
    else:
        change, cure = "the diagram no longer has", f"If it was renamed, map {step}=NEW."
    return (
        f"It has been through '{step}', which {change}, so a retry or a postponement could repeat it. "
        f"{cure} If it may run again or is gone for good, map {step}= with no new id."
    )


def _flawed(plan: Plan, proof: Proof) -> Plan | None:
    if flaws := [each for each in proof.flaws if each.verdict in _FLAWS]:
        flaw = min(flaws, key=lambda each: len(each.run))
        return plan.stay(_FLAWS[flaw.verdict].format(flaw.element), flaw.run)
    return None if proof.complete else plan.stay("There are too many ways on from where it stands to prove them all.")
