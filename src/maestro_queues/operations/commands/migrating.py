"""Move a queue's waiting instances to the current version of its diagram."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from maestro_queues.access.roles import Right
from maestro_queues.diagram.changes import Renaming, likely_renames
from maestro_queues.diagram.graph import Diagram
from maestro_queues.errors import Conflict, Invalid, did_you_mean
from maestro_queues.handlers.declaration import Handlers
from maestro_queues.lint.finding import RunStep
from maestro_queues.operations.bulk import BREATH_SECONDS
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.command import Command
from maestro_queues.operations.views import View
from maestro_queues.project.folder import SETTINGS_FILE
from maestro_queues.runtime.deployment import load_performer
from maestro_queues.runtime.migration.applying import SHORT_DIGEST, migrate_chains, plan_chains
from maestro_queues.runtime.migration.chains import CHAINS_AT_ONCE, begun_chains
from maestro_queues.runtime.migration.planning import Outcome, Plan, Planner
from maestro_queues.runtime.versions import register, stored_diagram, stored_versions
from maestro_queues.store.transaction import Transaction

NAMED = 10
_GROUPS = 50

ElementId = Annotated[str, Field(max_length=500)]


class MigrationGroup(View):
    """Items whose work stands at the same place, and fares alike."""

    outcome: Outcome
    """`running`: a worker has it in hand, so it was left alone."""
    versions: list[str]
    """Of the instances. Empty for items that have none to move, only finished steps."""
    at: list[str]
    count: int
    item_ids: list[int]
    """The first few."""
    instance_ids: list[str]
    reason: str | None
    run: list[RunStep]
    """Where the proof has failed, the run that shows why."""
    notes: list[str]

    @property
    def heading(self) -> str:
        fate = {"moves": "Moving", "stays": "Staying", "running": "Running"}[self.outcome]
        where = f"at {', '.join(self.at)} on version {', '.join(self.versions)}" if self.at else "with finished steps"
        return f"{fate}, {_counted(self.count, 'item')} {where}"


class MigrationReport(View):
    queue: str
    version: str
    """Of the current diagram."""
    dry_run: bool
    moved: int
    """How many instances."""
    renamed: int
    """How many items that have no instance to move had their finished steps renamed."""
    stayed: int
    """How many items have work that cannot move."""
    running: int
    proofs: int
    """How many distinct states were proved."""
    groups: list[MigrationGroup]
    """Those that stay come first."""
    more_groups: int
    suggested_map: dict[str, str]
    """Elements that look renamed and are not mapped, if anything stays."""

    @property
    def deed(self) -> str:
        moving = f"move {_counted(self.moved, 'instance')} to version {self.version}"
        return moving + f", and rename the finished steps of {_counted(self.renamed, 'other item')}" * bool(
            self.renamed
        )

    @property
    def summary(self) -> str:
        if not self.groups:
            return f"Nothing of the queue '{self.queue}' is left on another version."
        done = self.deed.replace("move", "Moved", 1).replace("rename", "renamed", 1)
        parts = [f"This would {self.deed}. Nothing was changed." if self.dry_run else f"{done}."]
        parts += [f"{_counted(self.stayed, 'item')} cannot move."] * bool(self.stayed)
        if self.running:
            parts.append(f"A worker has {_counted(self.running, 'item')} in hand: run this again later.")
            parts.append("If that worker has died, first start another, which frees them.")
        return " ".join(parts)


class MigrateInstances(Command[MigrationReport]):
    """Move waiting instances to the current diagram, each only if it is proved to mark its item exactly once."""

    queue: str
    map: dict[ElementId, ElementId] = Field(default_factory=dict, max_length=1000, examples=[{}])
    """For each element that was renamed, its new id. An empty one accepts the risk that was named for a step."""
    dry_run: bool = False
    version: str | None = None
    """From a dry run. The move is refused if the diagram has changed since."""

    right = Right.OPERATE

    def perform(self, caller: Caller) -> MigrationReport:
        workspace = caller.workspace
        if self.queue in workspace.project.settings.dispatchers and workspace.project.find_queue(self.queue) is None:
            raise Invalid(
                f"'{self.queue}' is a dispatcher, whose instances cannot be moved. "
                "Keep their handlers until they have finished, or end them with `instances cancel`."
            )
        with caller.read() as context:
            queue = context.queue(self.queue)
            hides_values = bool(context.viewer.hidden_names())
        if workspace.project.find_queue(queue.name) is None:
            raise Invalid(f"The queue '{queue.name}' is not in {SETTINGS_FILE}, so it has no diagram to move to.")
        workspace.require_own(queue.name, "move its instances")
        # Without its handlers, as for starting a dispatcher: none of them runs here.
        current = load_performer(workspace.project, queue.name, Handlers())
        diagram = current.program.diagram
        if self.version not in (None, version := diagram.digest[:SHORT_DIGEST]):
            raise Conflict(f"{diagram.name} has changed since the preview, so nothing was moved. Look at it again.")
        with caller.read() as context:
            stored = stored_versions(context.tx, "performer", queue.name)
            self._check_map(context.tx, diagram, [stored[each] for each in sorted(stored, reverse=True)])
            chains = begun_chains(context.tx, queue.id, [key for key in stored if stored[key] != diagram.digest])
        deployment_id = 0
        if chains and not self.dry_run:
            with caller.write() as context:
                deployment_id = register(context.tx, current)
        planner, tally = Planner(current, deployment_id, queue, Renaming(self.map)), _Tally(hides_values)
        for first in range(0, len(chains), CHAINS_AT_ONCE):
            some = chains[first : first + CHAINS_AT_ONCE]
            if self.dry_run:
                tally.add(plan_chains(workspace.database, planner, some).values())
            else:
                tally.add(migrate_chains(workspace.database, caller.actor, planner, some))
                time.sleep(BREATH_SECONDS)
            if caller.progress is not None:
                caller.progress(first + len(some), len(chains))
        likely = (likely_renames(planner.diagrams[digest], diagram) for digest in sorted(tally.versions_left))
        groups = sorted(tally.groups.values(), key=lambda group: (group.outcome == "moves", -group.count))
        return MigrationReport(
            queue=queue.name,
            version=version,
            dry_run=self.dry_run,
            **tally.counts,
            proofs=planner.proofs,
            groups=groups[:_GROUPS],
            more_groups=len(groups[_GROUPS:]),
            suggested_map={old: new for each in likely for old, new in each.items() if old not in self.map},
        )

    def _check_map(self, tx: Transaction, current: Diagram, digests: list[str]) -> None:
        unseen, known = self.map.keys() - current.nodes.keys(), set(current.nodes)
        for digest in digests:
            if unseen:
                known.update(stored_diagram(tx, digest).nodes)
                unseen -= known
        for old, new in self.map.items():
            if old in unseen:
                raise Invalid(f"No version that this queue has run has an element '{old}'.{did_you_mean(old, known)}")
            if new and new not in current.nodes:
                raise Invalid(f"{current.name} has no element '{new}'.{did_you_mean(new, current.nodes)}")
            if new and old in current.nodes:
                raise Invalid(
                    f"{current.name} still has '{old}'. Map only an element that was renamed, as OLD=NEW. "
                    f"If a new step has taken the id '{old}', give it another before any worker starts, "
                    "or it would count as the old one."
                )


def parse_map(pairs: Iterable[str]) -> dict[str, str]:
    """From `OLD=NEW`, as people type it."""
    given: dict[str, str] = {}
    for pair in pairs:
        old, equals, new = (part.strip() for part in pair.partition("="))
        if not (old and equals):
            raise Invalid(f"'{pair:.80}' maps nothing. Write OLD=NEW, with the ids of two elements.")
        if given.setdefault(old, new) != new:
            raise Invalid(f"'{old:.80}' is mapped twice.")
    return given


class _Tally:
    def __init__(self, hides_values: bool) -> None:
        self._hides_values = hides_values
        self.counts = dict.fromkeys(("moved", "renamed", "stayed", "running"), 0)
        self.groups: dict[object, MigrationGroup] = {}
        self.versions_left: set[str] = set()

    def add(self, plans: Iterable[Plan]) -> None:
        for plan in plans:
            if plan.outcome == "moves":
                self.counts["moved" if plan.behind else "renamed"] += len(plan.behind) or 1
            else:
                self.counts["stayed" if plan.outcome == "stays" else "running"] += 1
            if plan.outcome == "stays":
                self.versions_left.update(each.digest for each in plan.chain.instances)
            versions = sorted({each.digest[:SHORT_DIGEST] for each in plan.behind})
            key = (plan.outcome, *versions, plan.at, plan.reason, *sorted(plan.notes))
            group = self.groups.get(key) or self._group(plan, versions)
            if group.count < NAMED:
                group.item_ids.append(plan.chain.latest.id)
                group.instance_ids.extend(each.id for each in plan.behind)
            self.groups[key] = group.model_copy(update={"count": group.count + 1})

    def _group(self, plan: Plan, versions: list[str]) -> MigrationGroup:
        return MigrationGroup(
            outcome=plan.outcome,
            versions=versions,
            at=list(plan.at),
            count=0,
            item_ids=[],
            instance_ids=[],
            reason=plan.reason,
            run=[_without_values(step) if self._hides_values else step for step in plan.witness],
            notes=sorted(plan.notes),
        )


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _without_values(step: RunStep) -> RunStep:
    """A run's values are the diagram's own literals, but the instance's variables have chosen among them."""
    return replace(step, text=step.text.partition(", with ")[0], values={}) if step.values else step
