"""The work that has begun, and that a deploy would strand or do again."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select

from maestro_queues.diagram.changes import Renaming, keeps_its_place, likely_renames
from maestro_queues.diagram.graph import Diagram
from maestro_queues.errors import MaestroError
from maestro_queues.operations.deploys.findings import NAMED, DeployFinding
from maestro_queues.project.folder import SETTINGS_FILE
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime.deployment import Deployment, Role
from maestro_queues.runtime.migration.applying import SHORT_DIGEST
from maestro_queues.runtime.migration.chains import (
    CHAINS_AT_ONCE,
    UNFINISHED_INSTANCES,
    StoredDiagrams,
    begun_chains,
    read_chains,
)
from maestro_queues.runtime.migration.finished_steps import FinishedSteps
from maestro_queues.runtime.migration.planning import why_lost
from maestro_queues.runtime.read_only import deployments, instances
from maestro_queues.runtime.versions import bindings_in_use, stored_diagram, stored_versions
from maestro_queues.store.transaction import Transaction

_CANCEL = "let them finish first, or end each with: maestro-queues instances cancel ID"


@dataclass(frozen=True, kw_only=True)
class VersionInUse:
    """A stored version with unfinished instances."""

    role: Role
    name: str
    digest: str
    count: int
    oldest: list[Any]
    """The `id`, `item_id` and `dispatch_id` of a few."""

    def finding(self, kind: Any, message: str, cure: str | None, *, harm: bool = True) -> DeployFinding:
        return DeployFinding(
            kind=kind,
            harm=harm,
            role=self.role,
            name=self.name,
            version=self.digest[:SHORT_DIGEST],
            message=message,
            cure=cure,
            count=self.count,
            item_ids=[row.item_id for row in self.oldest if row.item_id],
            instance_ids=[row.id for row in self.oldest],
        )


def versions_in_use(tx: Transaction) -> Iterator[VersionInUse]:
    counts = Counter[int]()
    for unfinished in UNFINISHED_INSTANCES:
        grouped = (
            select(instances.c.deployment_id, func.count().label("number"))
            .where(unfinished)
            .group_by(instances.c.deployment_id)
        )
        counts.update({row.deployment_id: row.number for row in tx.execute(grouped)})
    for row in tx.execute(select(deployments).where(deployments.c.id.in_(counts)).order_by(deployments.c.id)).all():
        its = select(instances.c.id, instances.c.item_id, instances.c.dispatch_id).filter_by(deployment_id=row.id)
        some = sorted(each for status in UNFINISHED_INSTANCES for each in tx.execute(its.where(status).limit(NAMED)))
        yield VersionInUse(role=row.role, name=row.name, digest=row.digest, count=counts[row.id], oldest=some[:NAMED])


def without_a_deployment(version: VersionInUse) -> DeployFinding:
    what = "performer for this queue" if version.role == "performer" else "such dispatcher"
    return version.finding(
        "stranded",
        f"No worker could carry on its instances: {SETTINGS_FILE} has no {what}.",
        f"Put it back, or {_CANCEL}",
    )


def stranded(tx: Transaction, version: VersionInUse, current: Deployment) -> Iterator[DeployFinding]:
    """By the rule that a worker follows: it takes a version only if it has a handler for every step."""
    cure = _CANCEL
    try:
        old = current.at_version(stored_diagram(tx, version.digest))
        if current.role == "performer":
            cure = f"move them: {_migrate_command(current, [old.program.diagram])}"
        if missing := [node.id for node in old.missing_handlers()]:
            steps = ", ".join(f"'{step}'" for step in missing[:NAMED]) + " and others" * (len(missing) > NAMED)
            message = f"No worker could carry on its instances: there is no handler for {steps}."
            yield version.finding("stranded", message, f"Put the handler back, or {cure}")
        if old.dispatcher and old.dispatcher.queue is None and None in old.program.queue_names(old.bindings):
            message = "Its instances add items without naming a queue, and the dispatcher no longer has `queue`."
            yield version.finding("stranded", message, f"Set it, or {cure}")
        yield from _lost_bindings(version, old, current, _dropped(tx, old), cure)
    except MaestroError as error:
        yield version.finding(
            "stranded", f"No worker could load the version that its instances are on. {error}", f"To go on, {cure}"
        )


def dropped_bindings(tx: Transaction, current: Deployment) -> Iterator[DeployFinding]:
    """A default, such as a test system's address, would quietly take the place of such a one."""
    for name, default in _dropped(tx, current).items():
        value = "no value" if default is None else "its default"
        yield DeployFinding(
            kind="binding",
            role=current.role,
            name=current.name,
            message=f"{SETTINGS_FILE} no longer sets the binding '{name}', so the diagram would get {value}.",
            cure="Set it, even if the default is what you mean. Check that --env is the workers' own.",
        )


def _dropped(tx: Transaction, deployment: Deployment) -> dict[str, str | None]:
    before = _unset_bindings(deployment, bindings_in_use(tx, deployment))
    return {name: each for name, each in _unset_bindings(deployment, deployment.bindings).items() if name not in before}


def _lost_bindings(
    version: VersionInUse, old: Deployment, current: Deployment, dropped: Collection[str], cure: str
) -> Iterator[DeployFinding]:
    """One that is not known to be dropped may have gone in an earlier deploy, or been set under format 1."""
    still_unset = _unset_bindings(current, current.bindings)
    for name, default in _unset_bindings(old, old.bindings).items():
        if name not in still_unset or (default is None and name not in dropped):
            value = "no value" if default is None else "their diagram's default"
            message = (
                f"Its instances read the binding '{name}', which {SETTINGS_FILE} does not set, and would get {value}."
            )
            was_set = name in dropped or default is None or _sets_a_new_binding(old, current)
            is_harm = name not in still_unset and was_set
            yield version.finding("binding", message, f"Set it, or {cure}" if is_harm else None, harm=is_harm)


def _unset_bindings(deployment: Deployment, given: Collection[str]) -> dict[str, str | None]:
    """Those that it reads and that are not given, each with its default."""
    found = {}
    for process in deployment.program.diagram.processes:
        for key in {key for site in process.analysis.sites for key in site.keys_read("bindings")}:
            declared = process.bindings.get(key)
            if {key, declared and declared.name}.isdisjoint(given):
                found[(declared and declared.name) or key] = (declared and declared.default) or None
    return dict(sorted(found.items()))


def _sets_a_new_binding(old: Deployment, current: Deployment) -> bool:
    """Then one may have been renamed, and a default such as a test system's address would take its place."""

    def declared(deployment: Deployment) -> set[str]:
        every = (each for process in deployment.program.diagram.processes for each in process.bindings.values())
        return {name for each in every for name in (each.id, each.name)}

    return not (declared(current) - declared(old)).isdisjoint(current.bindings)


def repeated_steps(tx: Transaction, queue: Queue, current: Deployment) -> Iterator[DeployFinding]:
    """For the items that have been through a step which the current diagram would not know."""
    diagram, diagrams, same = current.program.diagram, StoredDiagrams(), Renaming()
    versions = stored_versions(tx, "performer", queue.name)
    diagrams.load(tx, versions.values())
    changed = {
        digest
        for digest, old in diagrams.items()
        if not all(keeps_its_place(old, element, diagram, same) for element in old.nodes)
    }
    chains = begun_chains(tx, queue.id, [key for key, digest in versions.items() if digest in changed])
    steps, counts = FinishedSteps(current, diagrams, same), Counter[str]()
    named, ran_on = dict[str, list[int]](), dict[str, set[str]]()
    for first in range(0, len(chains), CHAINS_AT_ONCE):
        for chain in read_chains(tx, chains[first : first + CHAINS_AT_ONCE], diagrams).values():
            for step in steps.changes(chain).lost if chain.may_start_again else ():
                counts[step] += 1
                ran_on.setdefault(step, set()).update(each.digest for each in chain.instances)
                if counts[step] <= NAMED:
                    named.setdefault(step, []).append(chain.latest.id)
    for step in sorted(counts):
        command = _migrate_command(current, [diagrams[digest] for digest in sorted(ran_on[step])], step)
        yield DeployFinding(
            kind="repeated_step",
            name=queue.name,
            message=why_lost(step, current, same),
            cure=f"Put the step back, or run: {command}",
            count=counts[step],
            item_ids=named[step],
        )


def _migrate_command(current: Deployment, versions: Collection[Diagram], step: str | None = None) -> str:
    renames = {old: new for each in versions for old, new in likely_renames(each, current.program.diagram).items()}
    if step is not None and Renaming(renames)(step) not in current.positions:
        renames[step] = "NEW"
    options = (part for old, new in list(renames.items())[:NAMED] for part in ("--map", f"{old}={new}"))
    return shlex.join(("maestro-queues", "instances", "migrate", current.name, *options))
