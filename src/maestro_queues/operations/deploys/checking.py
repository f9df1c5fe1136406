"""Compare a project's folder with a live database. Nothing is upgraded, made or stored."""

from collections.abc import Iterator

from sqlalchemy import func, select

from maestro_queues.errors import MaestroError
from maestro_queues.intake.read_only import dispatches
from maestro_queues.operations.deploys import begun_work
from maestro_queues.operations.deploys.begun_work import VersionInUse
from maestro_queues.operations.deploys.findings import NAMED, DeployCheck, DeployFinding, RuleChange
from maestro_queues.operations.deploys.rules import refused_items, rule_changes
from maestro_queues.project.folder import SETTINGS_FILE
from maestro_queues.queues.item import Status
from maestro_queues.queues.queue import Queue, UnknownQueue, list_queues
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.deployment import Deployment, Role, load_dispatcher, load_performer
from maestro_queues.runtime.ownership import (
    NotOwnQueue,
    declaration_of,
    may_declare,
    require_free_dispatcher_name,
    require_same_rules,
)
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.reading import Reading

_FINDINGS = 100


def check_deploy(workspace: Workspace) -> DeployCheck:
    """It imports the handlers, as a worker would. What it reports quotes no item's data, so any reader may see it."""
    with workspace.reading() as reading:
        check = _Check(workspace, reading)
        findings = sorted(check.findings(), key=lambda each: not each.harm)
        return DeployCheck(
            database=reading.name,
            upgrades_from=reading.format if reading.is_copy else None,
            new_queues=check.new_queues,
            rules=check.rules,
            findings=findings[:_FINDINGS],
            more_findings=len(findings[_FINDINGS:]),
        )


class _Check:
    def __init__(self, workspace: Workspace, reading: Reading) -> None:
        self._project, self._reading, self._tx = workspace.project, reading, reading.tx
        self._owns_all = workspace.is_in_own_folder
        self._stored = {queue.name.casefold(): queue for queue in list_queues(self._tx)}
        self._deployments: dict[tuple[Role, str], Deployment] = {}
        self.new_queues: list[str] = []
        self.rules: list[RuleChange] = []

    def findings(self) -> Iterator[DeployFinding]:
        settings = self._project.settings
        parts: list[tuple[Role, str]] = [("performer", name) for name in settings.queues]
        parts += [("dispatcher", name) for name in settings.dispatchers]
        for role, name in parts:
            try:
                yield from self._of_queue(name) if role == "performer" else self._of_dispatcher(name)
            except MaestroError as error:
                yield DeployFinding(
                    kind="cannot_start", role=role, name=name, message=f"No worker would start. {error}"
                )
        for deployment in self._deployments.values():
            yield from begun_work.dropped_bindings(self._tx, deployment)
        for queue in self._stored.values():
            if queue.origin == "project" and self._is_own(queue):
                yield from self._left_unserved(queue)
        for version in begun_work.versions_in_use(self._tx):
            yield from self._of_version(version)

    def _of_queue(self, name: str) -> Iterator[DeployFinding]:
        wanted, stored = declaration_of(self._project, name), self._stored.get(name.casefold())
        if stored is None:
            self.new_queues.append(name)
        elif self._owns_all or may_declare(wanted, stored):
            self.rules += rule_changes(self._reading, stored, wanted)
            yield from refused_items(self._tx, stored, wanted)
        elif wanted.has_performer:
            raise NotOwnQueue(self._project, stored, "perform it")
        else:
            require_same_rules(self._project, wanted, stored)
        if wanted.has_performer:
            performer = self._runnable(load_performer(self._project, name))
            if stored is not None:
                yield from begun_work.repeated_steps(self._tx, stored, performer)

    def _of_dispatcher(self, name: str) -> list[DeployFinding]:
        dispatcher = self._runnable(load_dispatcher(self._project, name))
        if not self._owns_all:
            require_free_dispatcher_name(self._tx, self._project, name, dispatcher.source_queue)
        return []

    def _runnable(self, deployment: Deployment) -> Deployment:
        deployment.require_handlers()
        for name in filter(None, deployment.program.queue_names(deployment.bindings)):
            if name.casefold() not in self._stored and self._project.find_queue(name) is None:
                raise UnknownQueue(f"{deployment.program.diagram.name} adds to '{name}', and there is no such queue.")
        self._deployments[deployment.role, deployment.name] = deployment
        return deployment

    def _is_own(self, queue: Queue) -> bool:
        """Format 1 names no owner. Such a queue counts, since passing over it could hide harm."""
        return self._owns_all or queue.project in (None, self._project.name)

    def _left_unserved(self, queue: Queue) -> Iterator[DeployFinding]:
        settings = self._project.find_queue(queue.name)
        if not queue.has_performer or (settings is not None and settings.performer is not None):
            return
        new = select(items.c.id).where(items.c.queue_id == queue.id, items.c.status == Status.NEW.value)
        if count := self._tx.execute(new.with_only_columns(func.count(items.c.id))).scalar_one():
            change = "is no longer in" if settings is None else "no longer has a performer in"
            yield DeployFinding(
                kind="unserved_queue",
                # One that is still declared may be meant for outside robots now.
                harm=settings is None,
                name=queue.name,
                message=f"The queue {change} {SETTINGS_FILE}, so no worker would take its new items.",
                cure="Drain it first, or delete it." if settings is None else None,
                count=count,
                item_ids=list(self._tx.execute(new.order_by(items.c.id).limit(NAMED)).scalars()),
            )

    def _of_version(self, version: VersionInUse) -> Iterator[DeployFinding]:
        name, queue = version.name, self._stored.get(version.name.casefold())
        if version.role == "performer":
            settings = self._project.find_queue(name)
            is_declared = settings is not None and settings.performer is not None
            name = self._project.queue_name(name) if is_declared else name
        else:
            is_declared = name in self._project.settings.dispatchers
            fed = select(dispatches.c.queue_id).where(dispatches.c.id == version.oldest[0].dispatch_id)
            queue_id = self._tx.execute(fed).scalar()
            queue = next((each for each in self._stored.values() if each.id == queue_id), None)
        if (current := self._deployments.get((version.role, name))) is not None:
            yield from begun_work.stranded(self._tx, version, current)
        elif not is_declared and (queue is None or self._is_own(queue) or self._feeds(version, queue)):
            yield begun_work.without_a_deployment(version)

    def _feeds(self, version: VersionInUse, queue: Queue) -> bool:
        """A dispatcher that feeds another project's queue may be this project's, if this one names that queue."""
        return version.role == "dispatcher" and self._project.find_queue(queue.name) is not None
